"""Which cases give torch a simulated `cuda` device. The parent asks too, since they need workers of their own."""

from verifier.model.case import Case
from verifier.model.sources import PythonSource, Source, TorchSource


def _wants_them(source: Source, is_actual: bool) -> bool:
    if isinstance(source, TorchSource):  # a reference computes the same on the host, unless it names the device
        return is_actual or "cuda" in str(source.code)
    return isinstance(source, PythonSource) and source.needs_torch


def needed_by(case: Case) -> bool:
    """A `cuda` or `triton` source alone runs as well on the host's memory, which needs no bridge to be built.

    Ranks keep to the host's memory too, since the simulator has no collectives.
    """
    if case.device != "simulator" or case.ranks:
        return False
    return any(_wants_them(side, role == "actual") for role, side in case.sides.items())
