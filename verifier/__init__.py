"""Are these numbers still right? See `run`, `compare`, `assert_close` and `check`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verifier.api import CaseResult, Results, VerifierError, VerifierWarning, assert_close, compare, run
    from verifier.api.checking import check

__version__ = "0.3.0"
__all__ = ["CaseResult", "Results", "VerifierError", "VerifierWarning", "assert_close", "check", "compare", "run"]

if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> object:
        # Lazy, so that the command line and the workers import only what they use.
        if name in __all__:
            return getattr(import_module("verifier.api.checking" if name == "check" else "verifier.api"), name)
        raise AttributeError(f"module 'verifier' has no attribute {name!r}")
