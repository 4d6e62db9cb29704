"""Keeping what `actual` patches to `actual`.

Code under test often replaces a library's function or class with its own, which is the very thing that a reference
would call. So the namespaces of modules and classes are compared before and after it runs. What it replaced is put
back for everything else, and replaced again whenever it runs once more: it may have patched only when imported.
"""

import builtins
import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from types import FunctionType, ModuleType
from typing import Any

from verifier.live.imports import globals_of, is_users
from verifier.live.switches import Switch, host_switches, torch_switches

IMMUTABLE_TYPE = 1 << 8
INHERITED = object()  # in place of the original, where a class or an object had no attribute of its own
# Their state follows the process, or is kept by the guard itself.
UNWATCHED = ("sys", "importlib", "threading", "multiprocessing", "verifier", "triton")


@dataclass
class Patch:
    assign: Callable[[Any], Any]
    original: Any
    replacement: Any


def _assign(owner: Any, name: str, value: Any) -> None:
    if isinstance(owner, dict):
        if value is INHERITED:
            owner.pop(name, None)
        else:
            owner[name] = value
        return
    with contextlib.suppress(AttributeError, TypeError):  # a metaclass may forbid it
        if value is INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, value)


def _is_patch(name: object, original: Any, replacement: Any) -> bool:
    """`np.tanh = mine` and `helpers.scale = 9` are. A library's `_ready = True` or `cache = None` filled in is not."""
    if original is replacement or original is None:
        return False
    return callable(original) or hasattr(type(original), "__get__") or not str(name).startswith("_")


class Namespace:
    """A module's globals, a class or an object's attributes, and what it held when it was last looked at."""

    def __init__(self, owner: dict[str, Any] | type, bases: tuple[type, ...] = ()) -> None:
        self.owner = owner
        self.bases = owner.__mro__[1:] if isinstance(owner, type) else bases  # what a new name may hide
        self.live: Mapping[str, Any] = owner if isinstance(owner, dict) else vars(owner)
        self.saved = dict(self.live)

    def is_unchanged(self) -> bool:
        try:
            return self.live == self.saved  # by identity first, so this is quick
        except Exception:  # only a replaced value is asked whether it is equal, and an array cannot say
            return False

    def patches(self) -> Iterator[Patch]:
        for name, value in list(self.live.items()):
            assign = partial(_assign, self.owner, name)
            if name in self.saved:
                if _is_patch(name, self.saved[name], value):
                    yield Patch(assign, self.saved[name], value)
            else:
                inherited = next((vars(base)[name] for base in self.bases if name in vars(base)), None)
                if _is_patch(name, inherited, value) and not isinstance(inherited, cached_property):
                    yield Patch(assign, INHERITED, value)


def _attributes_of(item: object) -> dict[str, Any] | None:
    """Those of a plain object, without waking a lazy one."""
    kind = type(item)
    if issubclass(kind, type | ModuleType | FunctionType) or kind.__module__.partition(".")[0] in UNWATCHED:
        return None
    try:
        attributes = object.__getattribute__(item, "__dict__")
    except AttributeError:
        return None
    return attributes if type(attributes) is dict else None


def _is_loading_library(module: object) -> bool:
    return getattr(globals_of(module).get("__spec__"), "_initializing", False) and not is_users(module)


class Patches:
    def __init__(self) -> None:
        self.found: list[Patch] = []
        self.namespaces: dict[int, Namespace] = {}  # by the identity of the owner, which each keeps alive
        self.switches: list[tuple[Switch, Any]] = []  # with their values
        self.seen: dict[str, object] = {}  # `sys.modules`, as last looked at

    def _watch(self, owner: dict[str, Any] | type, bases: tuple[type, ...] = ()) -> None:
        self.namespaces[id(owner)] = namespace = Namespace(owner, bases)
        if not isinstance(owner, dict):
            return
        # The user's own tables and objects of settings are watched too. A library's are mostly caches.
        with_tables = "__spec__" in owner and is_users(sys.modules.get(owner.get("__name__", "")))
        for name, value in namespace.saved.items():
            is_class = issubclass(type(value), type) and not value.__flags__ & IMMUTABLE_TYPE
            is_own = with_tables and not name.startswith("_")
            if is_class or (is_own and type(value) is dict):
                if id(value) not in self.namespaces:
                    self._watch(value)
            elif is_own and (held := _attributes_of(value)) is not None and id(held) not in self.namespaces:
                self._watch(held, type(value).__mro__)

    def _watch_new_modules(self) -> None:
        """A library may patch itself while it loads, so none is looked at until that is over."""
        new = {name: module for name, module in sys.modules.copy().items() if self.seen.get(name) is not module}
        if any(map(_is_loading_library, new.values())):
            return
        self.seen |= new
        for name, module in new.items():
            is_internal = "._" in f".{name}" and not is_users(module)
            is_known = id(globals_of(module)) in self.namespaces
            if not (is_internal or is_known or name.partition(".")[0] in UNWATCHED):
                self._watch(globals_of(module))
        if "torch" in new:
            self._read_switches(torch_switches())

    def _read_switches(self, switches: Iterable[Switch]) -> None:
        self.switches += [(switch, switch.value()) for switch in switches]

    @contextlib.contextmanager
    def _watching_imports(self) -> Iterator[None]:
        """A module that `actual` is the first to import must be looked at before `actual` goes on to patch it."""
        original = builtins.__import__

        def import_and_watch(*args: Any, **kwargs: Any) -> Any:
            before = len(sys.modules)
            module = original(*args, **kwargs)
            if len(sys.modules) != before:
                self._watch_new_modules()
            return module

        builtins.__import__ = import_and_watch
        try:
            yield
        finally:
            builtins.__import__ = original

    def _changes(self) -> Iterator[Patch]:
        for namespace in self.namespaces.values():
            if not namespace.is_unchanged():
                yield from namespace.patches()
        for switch, original in self.switches:
            if original is not None and (now := switch.value()) not in (original, None):
                yield Patch(switch.assign, original, now)

    def _apply(self) -> None:
        for patch in self.found:
            patch.assign(patch.replacement)

    def keep(self) -> None:
        """Leave the process as `actual` would have left it."""
        self._apply()
        self.found = []

    @contextlib.contextmanager
    def applied(self, runs_python: bool = True) -> Iterator[None]:
        """The block in which `actual`'s code is imported or called. Compiled code can only set switches."""
        if runs_python:
            for namespace in list(self.namespaces.values()):
                if not namespace.is_unchanged():
                    self._watch(namespace.owner, namespace.bases)
            self._watch_new_modules()
        self.switches = []
        self._read_switches([*host_switches(), *torch_switches()])
        self._apply()
        try:
            with self._watching_imports() if runs_python else contextlib.nullcontext():
                yield
        finally:
            self.found = list(self._changes())
            for patch in self.found:
                patch.assign(patch.original)
