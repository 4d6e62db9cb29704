"""The places in which Python code keeps state. Each remembers what it held, and can be set to that or back."""

import contextlib
import functools
import operator
import pickle
import random
import sys
import zlib
from abc import ABC, abstractmethod
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from types import CellType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np

from verifier.model.errors import VerifierError

ABSENT = object()  # in place of a value, where there is none
MOST_COPIED = 256 << 20  # bytes of arrays. A change to any more is seen, and cannot be undone
PLAIN_DICTS = (dict, OrderedDict, defaultdict, Counter)
FUNCTION_PARTS = ("__code__", "__defaults__", "__kwdefaults__")


@dataclass
class Patch:
    assign: Callable[[Any], Any]
    original: Any
    replacement: Any
    # For one that replaces code: whether it is in place. It is hidden from the references of later checks too.
    is_in_place: Callable[[], bool] | None = None


class Holder(ABC):
    @abstractmethod
    def is_unchanged(self) -> bool: ...

    @abstractmethod
    def patches(self) -> Iterator[Patch]:
        """What has changed."""


def _are_same(first: Iterable[object], second: Iterable[object]) -> bool:
    return all(map(operator.is_, first, second))


def _assign(owner: Any, name: Any, value: Any) -> None:
    if not isinstance(owner, dict):
        with contextlib.suppress(AttributeError, TypeError):  # a metaclass may forbid it
            delattr(owner, name) if value is ABSENT else setattr(owner, name, value)
    elif value is ABSENT:
        owner.pop(name, None)
    else:
        owner[name] = value


class _StoredItems(Mapping[Any, Any]):
    """What a subclass of dict holds. Its own methods may be lazy, and import all that it lists."""

    def __init__(self, table: dict[Any, Any]) -> None:
        self._table = table

    def __getitem__(self, key: Any) -> Any:
        if (value := dict.get(self._table, key, ABSENT)) is ABSENT:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[Any]:
        return dict.__iter__(self._table)

    def __len__(self) -> int:
        return dict.__len__(self._table)


def _names_in(owner: dict[Any, Any] | type) -> Mapping[Any, Any]:
    if isinstance(owner, type):
        return vars(owner)
    return owner if type(owner) in PLAIN_DICTS else _StoredItems(owner)


class LibraryNames(Holder):
    """A library's globals, class, object or table. It fills caches of its own, so only a replacement counts."""

    def __init__(self, owner: dict[Any, Any] | type, bases: tuple[type, ...] = ()) -> None:
        self.owner = owner
        self.bases = owner.__mro__[1:] if isinstance(owner, type) else bases  # what a new name may hide
        self.live = _names_in(owner)
        self.saved = dict.copy(owner) if type(owner) is dict else dict(self.live.items())

    def is_unchanged(self) -> bool:
        try:
            return self.saved == self.live  # by identity first, so this is quick
        except Exception:  # only a replaced value is asked whether it is equal, and an array cannot say
            return False

    def _test_for(self, name: object, value: object) -> Callable[[], bool] | None:
        is_code = callable(value) or hasattr(type(value), "__get__")
        return (lambda: self.live.get(name) is value) if is_code else None

    @staticmethod
    def _is_patch(name: object, original: Any, replacement: Any) -> bool:
        """`np.tanh = mine` is. A library's `_ready = True`, or a None or () that it fills in, is not."""
        if original is replacement or original is None or (type(original) is tuple and not original):
            return False
        return callable(original) or hasattr(type(original), "__get__") or not str(name).startswith("_")

    def patches(self) -> Iterator[Patch]:
        for name, value in list(self.live.items()):
            assign = partial(_assign, self.owner, name)
            if name in self.saved:
                if self._is_patch(name, self.saved[name], value):
                    yield Patch(assign, self.saved[name], value, self._test_for(name, value))
            else:
                inherited = next((vars(base)[name] for base in self.bases if name in vars(base)), None)
                if self._is_patch(name, inherited, value) and not isinstance(inherited, cached_property):
                    yield Patch(assign, ABSENT, value, self._test_for(name, value))


class OwnNames(LibraryNames):
    """The user's globals, class, object or dict, in which every change counts."""

    def is_unchanged(self) -> bool:
        live, saved = self.live, self.saved
        return len(live) == len(saved) and _are_same(live.values(), saved.values()) and _are_same(live, saved)

    @staticmethod
    def _is_installed_by_a_tool(name: object, value: object) -> bool:
        """Python, torch.compile and Triton add globals, and count on finding them again."""
        origin = (
            getattr(value, "__module__", None) if isinstance(value, type | FunctionType) else type(value).__module__
        )
        return str(name).startswith("__") or isinstance(value, ModuleType) or str(origin).partition(".")[0] == "triton"

    def patches(self) -> Iterator[Patch]:
        is_module = "__spec__" in self.saved
        for name in [*self.saved, *(name for name in self.live if name not in self.saved)]:
            original, value = self.saved.get(name, ABSENT), self.live.get(name, ABSENT)
            is_tools = is_module and original is ABSENT and self._is_installed_by_a_tool(name, value)
            if value is not original and not is_tools:
                is_in_place = self._test_for(name, value) if callable(original) else None
                yield Patch(partial(_assign, self.owner, name), original, value, is_in_place)


class Whole(Holder):
    """Anything that is read and written in one piece."""

    def __init__(
        self, read: Callable[[], Any], write: Callable[[Any], Any], same: Callable[[Any, Any], bool] = operator.is_
    ) -> None:
        self.read, self.write, self.same, self.saved = read, write, same, read()

    def is_unchanged(self) -> bool:
        return self.same(self.saved, self.read())

    def patches(self) -> Iterator[Patch]:
        yield Patch(self.write, self.saved, self.read())


def _same_items(first: list[object], second: list[object]) -> bool:
    return len(first) == len(second) and _are_same(first, second)


def items_of(container: list[Any] | deque[Any] | set[Any]) -> Whole:
    def write(items: list[object]) -> None:
        container.clear()
        container.update(items) if isinstance(container, set) else container.extend(items)

    return Whole(partial(list, container), write, _same_items)


class LibraryList(Whole):
    """As with a library's names, what it adds is its own business."""

    def __init__(self, items: list[object]) -> None:
        super().__init__(items.copy, partial(items.__setitem__, slice(None)), _same_items)

    def patches(self) -> Iterator[Patch]:
        if len(self.saved) == len(self.read()):
            yield from super().patches()


class Functions(Holder):
    """The code and the defaults of many functions at once, since a library has tens of thousands."""

    def __init__(self, functions: list[FunctionType]) -> None:
        self.functions = functions
        self.saved = {part: list(self._read(part)) for part in FUNCTION_PARTS}

    def _read(self, part: str) -> Iterator[object]:
        return map(operator.attrgetter(part), self.functions)

    def is_unchanged(self) -> bool:
        return all(_are_same(saved, self._read(part)) for part, saved in self.saved.items())

    def patches(self) -> Iterator[Patch]:
        for part, saved in self.saved.items():
            for function, original, now in zip(self.functions, saved, self._read(part), strict=True):
                if now is not original:
                    yield Patch(partial(setattr, function, part), original, now, partial(_has, function, part, now))


def _has(owner: object, name: str, value: object) -> bool:
    return getattr(owner, name) is value


class TooLarge(Whole):
    """An array of which only a fingerprint is kept."""

    def __init__(self, fingerprint: Callable[[], object], shape: Iterable[int]) -> None:
        super().__init__(fingerprint, lambda _: None, operator.eq)
        self.shape = list(shape)

    def patches(self) -> Iterator[Patch]:
        raise VerifierError(
            f"it changed an array of shape {self.shape} that a module holds, and `expected` could see that. "
            f"No more than {MOST_COPIED >> 20} MiB of such arrays can be put back.",
            hint="Pass the array as an input, or have the code make its own with `init`.",
        )


class ReadableTensor(Whole):
    """It may be a model's weight, so it is compared where it lies, eight bytes at a time."""

    def __init__(self, memory: Any, copy: Callable[[], Any], write: Callable[[Any], Any]) -> None:
        super().__init__(copy, write)
        self.memory = memory

    def is_unchanged(self) -> bool:
        torch = sys.modules["torch"]
        now = self.memory.resolve_conj().resolve_neg().contiguous()
        both = [one.as_strided([one.numel()], [1]).view(torch.uint8) for one in (self.saved, now)]
        is_aligned = not any(len(one) % 8 or one.storage_offset() % 8 for one in both)
        return bool(torch.equal(*(one.view(torch.int64) if is_aligned else one for one in both)))


class DeviceTensor(Whole):
    """A tensor whose values are not read: that would wait for the device, and the simulator would check the read."""

    def __init__(self, copy: Callable[[], Any], write: Callable[[Any], Any], version: Callable[[], int]) -> None:
        super().__init__(copy, write)
        self.version, self.saved_version = version, version()

    def is_unchanged(self) -> bool:
        return self.version() == self.saved_version


def array_holders(array: np.ndarray, fits: bool) -> list[Holder]:
    if not fits:
        return [TooLarge(lambda: zlib.crc32(array.ravel("K").view(np.uint8).data), array.shape)]

    def write(data: bytes) -> None:
        array[...] = np.frombuffer(data, array.dtype).reshape(array.shape)

    return [Whole(array.tobytes, write, operator.eq)]


def tensor_holders(tensor: Any, fits: bool) -> Iterator[Holder]:
    torch, memory = sys.modules["torch"], tensor.data

    def write(data: Any) -> None:
        with torch.inference_mode(memory.is_inference()):
            memory.copy_(data)

    def same_memory(*both: Any) -> bool:
        return len({(one.data_ptr(), one.shape, one.stride(), one.dtype) for one in both}) == 1

    yield Whole(lambda: tensor.data, partial(setattr, tensor, "data"), same_memory)
    copy = partial(memory.clone, memory_format=torch.contiguous_format)
    if fits and 0 not in memory.stride() and (memory.is_cpu or memory.is_inference()):
        yield ReadableTensor(memory, copy, write)
    elif fits and 0 not in memory.stride():
        yield DeviceTensor(copy, write, lambda: tensor._version)
    elif not tensor.is_inference():
        yield TooLarge(lambda: tensor._version, tensor.shape)


def _same_state(first: object, second: object) -> bool:
    return pickle.dumps(first) == pickle.dumps(second)


def generator_holder(item: Any) -> Holder | None:
    torch, numpys = sys.modules.get("torch"), sys.modules.get("numpy.random")
    if type(item) is random.Random:
        return Whole(item.getstate, item.setstate, operator.eq)
    if numpys and type(item) is numpys.Generator:
        bits = item.bit_generator
        return Whole(lambda: bits.state, partial(setattr, bits, "state"), _same_state)
    if numpys and type(item) is numpys.RandomState:
        return Whole(item.get_state, item.set_state, _same_state)
    return Whole(item.get_state, item.set_state, torch.equal) if torch and type(item) is torch.Generator else None


def cell_holder(cell: CellType) -> Whole:
    def read() -> object:
        try:
            return cell.cell_contents
        except ValueError:
            return ABSENT

    return Whole(read, partial(_assign, cell, "cell_contents"))


def slot_holder(item: object, slot: MemberDescriptorType) -> Whole:
    def read() -> object:
        try:
            return slot.__get__(item)
        except AttributeError:
            return ABSENT

    return Whole(read, lambda value: slot.__delete__(item) if value is ABSENT else slot.__set__(item, value))


class CachedFunction(Holder):
    """A cache of functools' cannot be set back. Once `actual` has used it, everything else gets a new one."""

    def __init__(self, owner: dict[Any, Any] | type, name: object, function: Any) -> None:
        self.assign, self.function, self.saved = partial(_assign, owner, name), function, function.cache_info()

    def is_unchanged(self) -> bool:
        return self.function.cache_info().misses == self.saved.misses

    def patches(self) -> Iterator[Patch]:
        anew = functools.lru_cache(**self.function.cache_parameters())(self.function.__wrapped__)
        yield Patch(self.assign, anew, self.function)
