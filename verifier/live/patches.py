"""Keeping what `actual` changes to `actual`.

Code under test often replaces a library's function with its own, or changes the state of a module, which may be the
very thing that a reference then uses. So all that can hold state is compared before and after it runs. What it changed
is put back for everything else, and changed again whenever it runs once more: it may have done so only when imported.
"""

import builtins
import contextlib
import sys
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from functools import partial
from types import FunctionType
from typing import Any

from verifier.live.holders import Functions, Holder, LibraryList, LibraryNames, Patch
from verifier.live.imports import globals_of, is_users
from verifier.live.operators import Override, noting_overrides
from verifier.live.own_state import IMMUTABLE_TYPE, UNWATCHED, OwnState
from verifier.live.switches import Switch, host_switches, torch_switches

LARGEST_TABLE = 1000  # items. A library's larger dicts and lists are data or caches, and no registries of functions


def _is_loading(module: object) -> bool:
    return getattr(globals_of(module).get("__spec__"), "_initializing", False)


class LibraryState:
    """Their modules' globals, their classes and functions, and their public tables."""

    def __init__(self) -> None:
        self.holders: dict[int, Holder] = {}  # by the identity of the owner, which each keeps alive
        self._functions: dict[int, FunctionType] = {}
        self._unwatched_functions: list[FunctionType] = []

    def _watch(self, owner: dict[Any, Any] | type, is_module: bool = False) -> None:
        self.holders[id(owner)] = names = LibraryNames(owner)
        for name, value in names.saved.items():
            kind = type(value)
            is_public = not str(name).startswith("_") or name in ("__call__", "__init__")
            if kind is FunctionType:
                if is_public and id(value) not in self._functions:
                    self._functions[id(value)] = value
                    self._unwatched_functions.append(value)
            elif not is_module or id(value) in self.holders:
                continue
            elif issubclass(kind, type):
                if not value.__flags__ & IMMUTABLE_TYPE and not is_users(sys.modules.get(str(value.__module__))):
                    self._watch(value)
            elif is_public and kind is list and len(value) <= LARGEST_TABLE:
                self.holders[id(value)] = LibraryList(value)
            elif is_public and issubclass(kind, dict) and value is not sys.modules and self._is_plain_table(value):
                self.holders[id(value)] = LibraryNames(value)

    @staticmethod
    def _is_plain_table(table: dict[Any, Any]) -> bool:
        """A lazy one would import all that it lists."""
        return type(table).items in (dict.items, OrderedDict.items) and dict.__len__(table) <= LARGEST_TABLE

    def add(self, modules: Iterable[dict[str, object]]) -> None:
        for module_globals in modules:
            self._watch(module_globals, is_module=True)
        if self._unwatched_functions:
            self.holders[id(self._unwatched_functions)] = Functions(self._unwatched_functions)
            self._unwatched_functions = []

    def refresh(self) -> None:
        """Take what others have changed since as the way that things are."""
        for key, holder in list(self.holders.items()):
            if holder.is_unchanged():
                continue
            if isinstance(holder, LibraryNames):
                self._watch(holder.owner, is_module="__spec__" in holder.saved)
            elif isinstance(holder, Functions):
                self.holders[key] = Functions(holder.functions)
            elif isinstance(holder, LibraryList):
                holder.saved = holder.read()
        self.add(())


class Patches:
    def __init__(self) -> None:
        self.found: list[Patch] = []
        self.kept: list[Patch] = []  # left in place by `keep`
        self.overrides: dict[tuple[str, str], Override] = {}
        self.libraries, self.own = LibraryState(), OwnState()
        self.switches: list[tuple[Switch, Any]] = []  # with their values
        self.seen: dict[str, object] = {}  # `sys.modules`, as last looked at
        self.shared: set[str] = set()  # the modules that anything but `actual` has imported
        self.loaded: set[str] = set()  # all that were there when `actual` last ended

    def _watch_new_modules(self) -> None:
        """A module is looked at once it has loaded. Libraries may also patch each other until they all have."""
        new = {name: module for name, module in sys.modules.copy().items() if self.seen.get(name) is not module}
        if any(_is_loading(module) and not is_users(module) for module in new.values()):
            return
        new = {name: module for name, module in new.items() if not _is_loading(module)}
        self.seen |= new
        libraries = []
        for name, module in new.items():
            if is_users(module):
                self.own.add(globals_of(module), name in self.shared)
            elif "._" not in f".{name}" and name.partition(".")[0] not in UNWATCHED:
                libraries.append(globals_of(module))
        self.libraries.add(space for space in libraries if id(space) not in self.libraries.holders)
        if "torch" in new:
            self._read_switches(torch_switches())

    def _refresh(self) -> None:
        self.shared |= sys.modules.keys() - self.loaded
        self.libraries.refresh()
        self.own.refresh()
        self._watch_new_modules()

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
            with noting_overrides(self.overrides):
                yield
        finally:
            builtins.__import__ = original

    def _changes(self, runs_python: bool) -> Iterator[Patch]:
        for switch, original in self.switches:
            if original is not None and (now := switch.value()) not in (original, None):
                yield Patch(switch.assign, original, now, partial(switch.has, now) if switch.holds_code else None)
        if runs_python:
            yield from (override.patch for override in self.overrides.values())
            for holder in (*self.libraries.holders.values(), *self.own.holders):
                if not holder.is_unchanged():
                    yield from holder.patches()

    def _apply(self) -> None:
        for patch in self.found:
            patch.assign(patch.replacement)

    def keep(self) -> None:
        """Leave the process as `actual` would have left it."""
        self._apply()
        self.kept += [patch for patch in self.found if patch.is_in_place]
        self.found = []

    def _take_back(self) -> None:
        """Or the second check of code that patches a library would compare the patch with itself."""
        for patch in self.kept:
            if patch.is_in_place and patch.is_in_place():
                patch.assign(patch.original)
                self.found.append(patch)
        self.kept = []

    @contextlib.contextmanager
    def applied(self, runs_python: bool = True) -> Iterator[None]:
        """The block in which `actual`'s code is imported or called. Compiled code can only set switches."""
        self._take_back()
        if runs_python:
            self._refresh()
        self.switches = []
        self._read_switches([*host_switches(), *torch_switches()])
        self._apply()
        try:
            with self._watching_imports() if runs_python else contextlib.nullcontext():
                yield
        finally:
            self.found, self.loaded = [], set(sys.modules)
            try:
                self.found += self._changes(runs_python)
            finally:
                for patch in self.found:
                    patch.assign(patch.original)
