"""What the forkserver should import for a plan, so that no worker pays for it."""

import os

from verifier.arrays import dtypes
from verifier.devices.placement import place
from verifier.model.case import Case
from verifier.model.sources import LiveSource


def modules_for(cases: list[Case]) -> list[str]:
    sources = [source for case in cases for source in case.sources()]
    devices = {place(case).device for case in cases}
    has_triton = any(source.uses_triton for source in sources)
    live = [source for source in sources if isinstance(source, LiveSource)]
    wanted = {
        "torch": any(source.needs_torch for source in sources)
        or any(case.ranks for case in cases)
        or "cuda" in devices,
        "ml_dtypes": any(source.dtype in dtypes.NOT_IN_NUMPY for source in sources),
        "verifier.devices.triton_on_host.hooks": has_triton and "cuda" not in devices,
        "verifier.devices.simulator": any(not source.runs_users_python for source in live),
        "verifier.devices.simulated_python": any(source.runs_users_python for source in live),
        "verifier.sources.call": any(case.is_live for case in cases),
        "verifier.diagnose.explain": any(case.is_live or case.ranks for case in cases),
    }
    return [module for module, needed in wanted.items() if needed]


def environment_for(cases: list[Case], jobs: int) -> dict[str, str]:
    """Defaults that must be set before those imports."""
    defaults = {}
    if jobs > 1:
        # Thread counts stay as they are, since they decide the order of sums. Idle threads must not spin, though.
        defaults["OMP_WAIT_POLICY"] = "PASSIVE"
    return {name: value for name, value in defaults.items() if name not in os.environ}
