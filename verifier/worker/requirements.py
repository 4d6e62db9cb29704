"""`requires`: what a case needs of this machine. Nothing is imported to find out."""

import importlib.util
import sys
from functools import cache
from importlib.machinery import PathFinder

from verifier.devices.placement import place
from verifier.model.case import Case
from verifier.model.errors import Unavailable, UsageError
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
    return place(case).gpus


def missing_for(case: Case, require: tuple[str, ...] = ()) -> Unavailable | None:
    """With `--require cuda`, nothing stands in for a GPU that the case would have used."""
    placement = place(case)
    needed = placement.wanted_gpus if "cuda" in require else placement.gpus
    present = len(machine.gpus()) if needed else 0
    if needed and not present:
        return Unavailable("cuda", "needs an NVIDIA GPU, and none is visible")
    for name in case.requires:
        if name == "nvcc" and not machine.nvcc():
            return Unavailable(name, "needs nvcc, which was not found")
        if name not in ("cuda", "nvcc") and not is_importable(name, case.folder):
            return Unavailable(name, f"needs the package `{name}`, which is not installed")
    if needed > present:
        return Unavailable("cuda", f"needs {needed} GPUs, one for each rank, and there are {present}")
    return None


def refuse_unknown(require: tuple[str, ...], cases: list[Case]) -> None:
    """A mistyped name would require nothing."""
    known = sorted({"all", "cuda", "nvcc", *(name for case in cases for name in case.requires)})
    for name in require:
        if name not in known and not is_importable(name):
            raise UsageError(f"--require {name}: no check requires that.{did_you_mean(name, known)}")
