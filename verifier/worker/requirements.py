"""`requires`: what a case needs of this machine. Nothing is imported to find out."""

import importlib.util
import sys
from functools import cache
from importlib.machinery import PathFinder

from verifier.model.case import Case
from verifier.model.errors import Unavailable, UsageError
from verifier.model.result import CaseResult
from verifier.model.wording import did_you_mean
from verifier.system import machine


@cache
def is_importable(name: str, folder: str = "") -> bool:
    top, *inner = name.split(".")
    try:
        found = importlib.util.find_spec(top) or PathFinder.find_spec(top, [folder] if folder else [])
    except (ImportError, ValueError):
        return top in sys.modules
    for part in inner:
        found = found and PathFinder.find_spec(part, list(found.submodule_search_locations or ()))
    return found is not None


def gpus_needed(case: Case) -> int:
    return (case.ranks or 1) if "cuda" in case.requires or case.uses_gpu else 0


def missing_for(case: Case) -> Unavailable | None:
    for name in case.requires:
        if name == "cuda" and not machine.gpus():
            return Unavailable(name, "needs an NVIDIA GPU, and none is visible")
        if name == "nvcc" and not machine.nvcc():
            return Unavailable(name, "needs nvcc, which was not found")
        if name not in ("cuda", "nvcc") and not is_importable(name, case.folder):
            return Unavailable(name, f"needs the package `{name}`, which is not installed")
    if (needed := gpus_needed(case)) and needed > len(machine.gpus()):
        return Unavailable("cuda", f"needs {needed} GPUs, one for each rank, and there are {len(machine.gpus())}")
    return None


def refuse_unknown(require: tuple[str, ...], cases: list[Case]) -> None:
    """A mistyped name would require nothing."""
    known = sorted({"all", "cuda", "nvcc", *(name for case in cases for name in case.requires)})
    for name in require:
        if name not in known and not is_importable(name):
            raise UsageError(f"--require {name}: no check requires that.{did_you_mean(name, known)}")


def unmet(missing: Unavailable, require: tuple[str, ...]) -> CaseResult:
    if "all" in require or missing.requirement in require:
        return CaseResult(status="error", message=f"{missing}; --require makes that an error")
    return CaseResult(status="skipped", message=str(missing))
