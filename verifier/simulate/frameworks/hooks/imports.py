"""Running code just before or just after a module is imported."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


class ImportHook:
    """For `sys.meta_path`. The module is found and loaded as it would have been."""

    def __init__(
        self,
        before: Mapping[str, Callable[[ModuleSpec], object]],
        after: Mapping[str, Callable[[ModuleType], object]],
        purpose: str = "",
    ) -> None:
        self.before, self.after, self.purpose = before, after, purpose

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.before and name not in self.after:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        # A later finder may have asked this one in its turn.
        if spec and spec.loader and getattr(spec.loader, "hook", None) is not self:
            spec.loader = _Loader(self, spec)  # type: ignore[assignment]
        return spec


class _Loader:
    """A module may be found and never loaded, so the work is done here. A loader may be shared, so it stays as is."""

    def __init__(self, hook: ImportHook, spec: ModuleSpec) -> None:
        assert spec.loader
        self.hook, self.spec, self.loader = hook, spec, spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(self.loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        if before := self.hook.before.get(spec.name):
            before(spec)
        return self.loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self.spec.loader = self.loader
        self.loader.exec_module(module)
        if self.hook in sys.meta_path and (after := self.hook.after.get(self.spec.name)):
            after(module)
