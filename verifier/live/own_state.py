"""Finding every place in which the user's own modules keep state."""

import functools
import operator
import sys
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from verifier.live.holders import (
    MOST_COPIED,
    PLAIN_DICTS,
    CachedFunction,
    Functions,
    Holder,
    LibraryNames,
    OwnNames,
    Whole,
    array_holders,
    cell_holder,
    generator_holder,
    items_of,
    slot_holder,
    tensor_holders,
)
from verifier.live.imports import is_users

# Their state follows the process, or is kept by the guard itself.
UNWATCHED = ("sys", "importlib", "threading", "multiprocessing", "verifier", "triton")
IMMUTABLE_TYPE = 1 << 8
_STATELESS = {int, float, complex, bool, str, bytes, type(None), ModuleType}
_CACHED_FUNCTION = type(functools.cache(abs))


def _is_users(definition: object) -> bool:
    return is_users(sys.modules.get(str(getattr(definition, "__module__", ""))))


def _attributes_of(item: object) -> dict[str, object] | None:
    """Without waking a lazy object."""
    try:
        attributes = object.__getattribute__(item, "__dict__")
    except AttributeError:
        return None
    return attributes if type(attributes) is dict else None


class OwnState:
    """All that the user's modules hold, at any depth, short of the insides of libraries' objects."""

    def __init__(self) -> None:
        self._watched: dict[int, tuple[object, list[Holder]]] = {}  # it keeps each alive, so no other takes its id
        self._functions: list[Functions] = []
        self._modules: list[tuple[dict[str, object], bool]] = []
        self._copied, self._lacks_room = 0, False
        self._met_since = 0  # objects that `refresh` has added
        self._is_shared = True
        self._new_holders: list[Holder] = []  # of the object that is being visited

    @property
    def holders(self) -> Iterator[Holder]:
        yield from self._functions
        for _, holders in self._watched.values():
            yield from holders

    def add(self, module_globals: dict[str, object], is_shared: bool) -> None:
        """A module that only `actual` has imported is not shared, and may change arrays of any size."""
        self._modules.append((module_globals, is_shared))
        self._walk([module_globals], is_shared)

    def refresh(self) -> None:
        """Take what others have changed since as the way that things are."""
        self._functions = [one if one.is_unchanged() else Functions(one.functions) for one in self._functions]
        changed = [item for item, own in self._watched.values() if own and not all(one.is_unchanged() for one in own)]
        count, self._lacks_room = len(self._watched), False
        for item in changed:
            del self._watched[id(item)]
        self._walk(changed, is_shared=True)
        self._met_since += len(self._watched) - count
        # What the modules have let go of is still held here, and may be using up the room for copies.
        if 2 * self._met_since > len(self._watched) or self._lacks_room:
            modules, self._modules = self._modules, []
            self._watched, self._functions, self._copied, self._met_since = {}, [], 0, 0
            for module in modules:
                self.add(*module)

    def _walk(self, roots: Iterable[object], is_shared: bool) -> None:
        self._is_shared, waiting, functions = is_shared, deque(roots), []
        while waiting:
            if id(item := waiting.popleft()) in self._watched:
                continue
            self._new_holders = []
            self._watched[id(item)] = item, self._new_holders
            if type(item) is FunctionType and _is_users(item):
                functions.append(item)
            waiting += [inner for inner in self._visit(item) if type(inner) not in _STATELESS]
        if functions:
            self._functions.append(Functions(functions))

    def _names(self, owner: dict[Any, Any] | type) -> Iterable[object]:
        self._new_holders.append(names := OwnNames(owner))
        held = {name: value for name, value in names.saved.items() if name not in ("__builtins__", "__annotations__")}
        for name, value in held.items():
            if type(value) is _CACHED_FUNCTION and _is_users(value.__wrapped__):
                self._new_holders.append(CachedFunction(owner, name, value))
        return held.values()

    def _array(self, holders: Callable[[Any, bool], Iterable[Holder]], array: Any) -> None:
        fits = self._copied + array.nbytes <= MOST_COPIED
        self._copied += array.nbytes if fits else 0
        self._lacks_room |= not fits
        if fits or self._is_shared:
            self._new_holders += holders(array, fits)

    def _visit(self, item: Any) -> Iterable[object]:
        """Watch one object, and return those that it holds."""
        kind, torch = type(item), sys.modules.get("torch")
        if kind in PLAIN_DICTS:
            is_a_librarys = "__spec__" in item and not is_users(sys.modules.get(item.get("__name__", "")))
            return () if is_a_librarys or item is sys.modules else self._names(item)
        if kind in (list, deque, set):
            self._new_holders.append(items := items_of(item))
            return () if item is sys.path else items.saved
        if issubclass(kind, tuple | frozenset):
            return item
        if kind is bytearray:
            self._new_holders.append(Whole(partial(bytes, item), partial(item.__setitem__, slice(None)), operator.eq))
        elif kind is np.ndarray:
            if item.flags.writeable and item.size and not item.dtype.hasobject:
                self._array(array_holders, item)
        elif torch and kind in (torch.Tensor, torch.nn.Parameter):
            is_dense = item.layout is torch.strided and not (item.is_meta or item.is_nested or item.is_quantized)
            if is_dense and item.numel():
                self._array(tensor_holders, item)
        elif kind is CellType:
            self._new_holders.append(cell := cell_holder(item))
            return [cell.saved]
        elif generator := generator_holder(item):
            self._new_holders.append(generator)
        else:
            return self._visit_code_or_object(item)
        return ()

    def _visit_code_or_object(self, item: Any) -> Iterable[object]:
        kind = type(item)
        if kind is FunctionType:
            # A decorator's wrapper carries the name of the user's module, and the closure of a library's.
            if not is_users(sys.modules.get(item.__globals__.get("__name__", ""))):
                return [vars(item).get("__wrapped__")]
            return [vars(item), item.__defaults__, item.__kwdefaults__, item.__closure__]
        if kind in (staticmethod, classmethod, _CACHED_FUNCTION):
            return [item.__wrapped__]
        if kind is MethodType:
            return [item.__self__, item.__func__]
        if kind is partial:
            return [item.func, item.args, item.keywords]
        if kind is property:
            return [item.fget]
        if issubclass(kind, type):
            return self._names(item) if _is_users(item) and not item.__flags__ & IMMUTABLE_TYPE else ()
        if issubclass(kind, ModuleType) or str(kind.__module__).partition(".")[0] in UNWATCHED:
            return ()
        return self._visit_object(item)

    def _visit_object(self, item: Any) -> Iterator[object]:
        kind, attributes, torch = type(item), _attributes_of(item), sys.modules.get("torch")
        is_torch_module = torch and issubclass(kind, torch.nn.Module) and kind.__name__ != "OptimizedModule"
        if not (_is_users(kind) or is_torch_module or kind in (SimpleNamespace, Namespace)):
            if attributes:
                self._new_holders.append(LibraryNames(attributes, kind.__mro__))
            return
        yield from (attributes, kind)
        if issubclass(kind, dict):
            yield from self._names(item)
        elif issubclass(kind, list | set | deque):
            self._new_holders.append(items := items_of(item))
            yield from items.saved
        for base in filter(_is_users, kind.__mro__):
            for slot in vars(base).values():
                if type(slot) is MemberDescriptorType:
                    self._new_holders.append(held := slot_holder(item, slot))
                    yield held.saved
