"""Acting on a package once someone else imports it, without importing it first."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Finder:
    def __init__(self, name: str, then: Callable[[ModuleType], object]) -> None:
        self.name, self.then = name, then
        self.is_asking = False  # another finder of this sort asks all the others too

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self.name or self.is_asking:
            return None
        self.is_asking = True
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self.is_asking = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_then(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name and self in sys.meta_path:  # a loader may serve many modules
                    sys.meta_path.remove(self)
                    self.then(module)

            spec.loader.exec_module = execute_then  # type: ignore[method-assign]
        return spec


@contextlib.contextmanager
def after_import(name: str, then: Callable[[ModuleType], object]) -> Iterator[None]:
    """Calls `then` with the module: at once if it is imported, or else when that happens inside the block."""
    finder = _Finder(name, then)
    if module := sys.modules.get(name):
        then(module)
    else:
        sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)
