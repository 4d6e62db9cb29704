"""Are these numbers still right? See `run`, `compare` and `assert_close`."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"
__all__ = ["VerifierError", "assert_close", "compare", "run"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the command line and the workers import only what they use.
    if name in __all__:
        return getattr(import_module("verifier.api"), name)
    raise AttributeError(f"module 'verifier' has no attribute {name!r}")
