"""What the forkserver should import for a plan, so that no worker pays for it."""

import os

from verifier.arrays import dtypes
from verifier.model.case import Case, SourceSpec
from verifier.system import machine


def _needs_torch(source: SourceSpec) -> bool:
    if source.kind == "python":
        return source.options.get("as") != "numpy"
    return source.kind in ("torch", "cuda", "triton") or (source.path or "").endswith((".pt", ".pth", ".ckpt"))


def modules_for(cases: list[Case]) -> list[str]:
    sources = [source for case in cases for source in case.sources()]
    kinds = {source.kind for source in sources}
    wanted = {
        "torch": any(map(_needs_torch, sources)) or any(case.ranks for case in cases),
        "ml_dtypes": any(source.options.get("dtype") in dtypes.NOT_IN_NUMPY for source in sources),
        "triton.runtime.interpreter": "triton" in kinds and not machine.gpus(),
        "verifier.sources.call": any(case.is_live for case in cases),
        "verifier.diagnose.explain": any(case.is_live or case.ranks for case in cases),
    }
    return [module for module, needed in wanted.items() if needed]


def environment_for(cases: list[Case], jobs: int) -> dict[str, str]:
    """Defaults that must be set before those imports."""
    defaults = {}
    if any(source.kind in ("triton", "python") for case in cases for source in case.sources()) and not machine.gpus():
        defaults["TRITON_INTERPRET"] = "1"
    if jobs > 1:
        # Thread counts stay as they are, since they decide the order of sums. Idle threads must not spin, though.
        defaults["OMP_WAIT_POLICY"] = "PASSIVE"
    return {name: value for name, value in defaults.items() if name not in os.environ}
