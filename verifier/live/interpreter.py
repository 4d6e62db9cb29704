"""Triton's interpreter: it must say that it ran, it cannot autotune, and it gets bfloat16 and float8 wrong."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from verifier.model.errors import Unavailable

NARROW = {"bf16": "bfloat16", "fp8": "float8"}


@contextlib.contextmanager
def watching(notes: list[str]) -> Iterator[None]:
    """Every value in the interpreter is a TensorHandle, so this also sees kernels that a Python wrapper launches."""
    module = sys.modules.get("triton.runtime.interpreter")
    if module is None or os.environ.get("TRITON_INTERPRET") != "1":
        yield
        return
    original, seen = module.TensorHandle.__init__, set()

    def record(handle: Any, *args: Any, **kwargs: Any) -> None:
        original(handle, *args, **kwargs)
        seen.add(getattr(getattr(handle.dtype, "element_ty", handle.dtype), "name", ""))

    tuner_type = sys.modules["triton.runtime.autotuner"].Autotuner
    tune = tuner_type.run

    def take_the_first(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        tuner.configs = tuner.configs[:1]
        notes.append("the interpreter cannot autotune, so it took the first configuration")
        return tune(tuner, *args, **kwargs)

    module.TensorHandle.__init__, tuner_type.run = record, take_the_first
    try:
        yield
    finally:
        module.TensorHandle.__init__, tuner_type.run = original, tune
        for prefix, dtype in NARROW.items():
            if any(name.startswith(prefix) for name in seen):
                raise Unavailable("cuda", f"Triton's interpreter gets {dtype} wrong, so this case needs a GPU")
        notes += ["ran on the CPU in Triton's interpreter"] * bool(seen)
