"""Importing the user's code, so that `new/helpers.py` and `old/helpers.py` are never taken for each other.

Python has one `sys.path` and one `sys.modules`. Each folder of code therefore gets its own path, and while it is in
use, the modules that it would not have found by itself are put away. The rest are shared.
"""

import hashlib
import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from verifier.model.errors import VerifierError, describe_exception
from verifier.model.wording import did_you_mean
from verifier.system import bytecode

NOT_THE_USERS = (str(Path(__file__).parent.parent) + os.sep, sysconfig.get_path("stdlib") + os.sep)


def globals_of(module: object) -> dict[str, object]:
    """Without waking a lazy module. `sys.modules` may hold anything."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def _place_of(spec: Any) -> str | None:
    """The file that a module comes from, or the first folder of a package that has none."""
    if spec is None:
        return None
    return spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None)


def _is_installed(place: str) -> bool:
    return "site-packages" in place or "dist-packages" in place or place.startswith(NOT_THE_USERS)


def is_users(module: object) -> bool:
    file = globals_of(module).get("__file__")
    return isinstance(file, str) and not _is_installed(file)


_last_scan: tuple[dict[str, ModuleType], list[dict[str, object]]] = {}, []


def users_namespaces() -> list[dict[str, object]]:
    """The globals of the user's own modules, picked again from the thousands only when those have changed."""
    modules, namespaces = _last_scan
    if modules != sys.modules:
        modules.clear()
        modules.update(sys.modules)
        namespaces[:] = [globals_of(module) for module in modules.values() if is_users(module)]
    return namespaces


def _would_find(name: str) -> str | None:
    """Where `import name` would lead now, if nothing of that name were loaded."""
    specs = (finder.find_spec(name, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    return _place_of(next(filter(None, specs), None))


def _top(name: str) -> str:
    return name.partition(".")[0]


_get_code = SourceFileLoader.get_code


def _get_current_code(loader: SourceFileLoader, name: str) -> CodeType | None:
    """Never the bytecode of what the user's file held a moment ago."""
    path = loader.get_filename(name)
    if _is_installed(path) or bytecode.drop_if_outdated(importlib.util.cache_from_source(path), path):
        return _get_code(loader, name)
    return loader.source_to_code(loader.get_data(path), path)


@dataclass(eq=False)
class Home:
    """Where some of the user's code lives."""

    path: list[str]
    modules: dict[str, ModuleType] = field(default_factory=dict)  # those imported since any home was first entered
    places: dict[str, str] = field(default_factory=dict)  # where each top-level one came from


class Homes:
    def __init__(self) -> None:
        self.known: dict[tuple[str, ...], Home] = {}
        self.current: Home | None = None
        self.common_path: list[str] = []
        self.common_modules: frozenset[str] = frozenset()

    def of(self, *folders: str) -> Home:
        if not self.known:
            self.common_path, self.common_modules = list(sys.path), frozenset(sys.modules)
            SourceFileLoader.get_code = _get_current_code  # type: ignore[assignment,method-assign]
        folders = tuple(dict.fromkeys(folders))
        return self.known.setdefault(folders, Home([*folders, *self.common_path]))

    def enter(self, home: Home) -> None:
        """It stays in use until another is entered, for the imports that its code makes later."""
        if home is self.current:
            return
        left, self.current = self.current, home
        if left:
            self._remember(left)
        sys.path[:] = home.path
        if left:
            foreign = set(self._foreign(left, home))
            for name in left.modules:
                if _top(name) in foreign:
                    del sys.modules[name]
        sys.modules.update(home.modules)

    def _remember(self, home: Home) -> None:
        home.path = list(sys.path)
        home.modules = {name: module for name, module in sys.modules.items() if _top(name) not in self.common_modules}
        for name, module in home.modules.items():
            if "." not in name and name not in home.places:
                # Found once: a package without `__init__.py` works its folders out anew from `sys.path`.
                home.places[name] = _place_of(globals_of(module).get("__spec__")) or ""

    def _foreign(self, left: Home, home: Home) -> Iterator[str]:
        """The top-level names that `left` has loaded and `home` must not see."""
        loaded = {name: place for name, place in left.places.items() if place and name in left.modules}
        found = {name: home.places.get(name) or _would_find(name) for name in loaded}
        rivals = {name for name, place in found.items() if place and not _is_same_file(place, loaded[name])}
        for name, place in loaded.items():
            # Where there is a rival, even a module that both would find may have imported the wrong one.
            if name in rivals or (not _is_installed(place) and (rivals or not found[name])):
                yield name


def _is_same_file(first: str, second: str) -> bool:
    return first == second or os.path.realpath(first) == os.path.realpath(second)


HOMES = Homes()


def _import_file(path: Path) -> ModuleType:
    # A file may be called `triton.py` or `random.py`, so its module's name comes from the whole path.
    name = f"{path.stem.replace('.', '_')}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if name not in sys.modules:
        found = importlib.util.spec_from_file_location(name, path)
        assert found and found.loader
        sys.modules[name] = importlib.util.module_from_spec(found)
        found._initializing = True  # type: ignore[attr-defined]  # as `import` marks it
        try:
            found.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
        found._initializing = False  # type: ignore[attr-defined]
    return sys.modules[name]


def import_module(name: str, path: Path | None) -> ModuleType:
    """The file at `path` if there is one, else the module of that name."""
    try:
        return _import_file(path) if path else importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise VerifierError(
            f"importing {name} raised {describe_exception(error)}\n"
            f"Install it, or add `requires: [{error.name}]` to skip the check where it is missing."
        ) from None
    except (Exception, SystemExit) as error:
        raise VerifierError(f"importing {name} raised {describe_exception(error)}") from None


def attribute_of(module: ModuleType, name: str, attributes: str) -> Any:
    found: Any = module
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            public = [other for other in dir(found) if not other.startswith("_")]
            raise VerifierError(f"{name} has no `{attribute}`.{did_you_mean(attribute, public)}")
        found = getattr(found, attribute)
    return found
