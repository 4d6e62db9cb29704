"""Keeping to `actual` the kernels that it registers over torch's own, as libraries of faster operators do.

torch has no call that suspends a kernel, but the latest one wins. So the earlier kernel is registered once more on top,
for as long as anything else runs.
"""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from verifier.live.holders import Patch


class Override:
    def __init__(self, name: str, key: str) -> None:
        self.name, self.key = name, key
        self.earlier = sys.modules["torch"].library.get_kernel(f"aten::{name}", key)
        self.cover: Any = None

    def _show(self, is_shown: bool) -> None:
        if self.cover:
            self.cover._destroy()
            self.cover = None
        if not is_shown:
            self.cover = sys.modules["torch"].library.Library("aten", "IMPL")
            with warnings.catch_warnings(action="ignore"):
                self.cover.impl(self.name, self.earlier.call_boxed, self.key, with_keyset=True, allow_override=True)

    @property
    def patch(self) -> Patch:
        return Patch(self._show, False, True)


@contextlib.contextmanager
def noting_overrides(found: dict[tuple[str, str], Override]) -> Iterator[None]:
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    register = torch.library.Library.impl

    def note_and_register(library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any) -> Any:
        # The simulator registers kernels of its own.
        is_foreign = str(sys._getframe(1).f_globals.get("__name__")).partition(".")[0] != "verifier"
        key = dispatch_key or library.dispatch_key
        if library.ns == "aten" and key in ("CPU", "CUDA") and is_foreign:
            name = (op_name if isinstance(op_name, str) else op_name.name()).removeprefix("aten::")
            with contextlib.suppress(RuntimeError):  # there was no kernel to replace
                found.setdefault((name, key), Override(name, key))
        return register(library, op_name, fn, dispatch_key, **options)

    torch.library.Library.impl = note_and_register
    try:
        yield
    finally:
        torch.library.Library.impl = register
