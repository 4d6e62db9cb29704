"""The one place that decides where a case runs."""

from collections.abc import Iterable
from dataclasses import dataclass

from verifier.devices import cuda_tensors, open_device
from verifier.devices.device import Allowance, Device
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.sources import LiveSource, Source
from verifier.system import machine

GPU = "cuda"
STAND_IN_SHARE = 0.8  # of `timeout`; a stand-in that is still at work then gives up, so that the case is skipped


@dataclass(frozen=True)
class Placement:
    device: str  # the name of its module
    insisted: bool  # the spec or --device named it
    gpus: int  # the real GPUs that it needs here
    wanted_gpus: int  # those that it takes on a machine that has any


def has_kernels(case: Case) -> bool:
    return any(source.has_kernels for source in case.sources())


def place(case: Case) -> Placement:
    """
    | `device`           | With a GPU | With none                  |
    | none, with kernels | cuda       | simulator                  |
    | auto               | cuda       | simulator, if with kernels |
    | none, or cpu       | cpu        | cpu                        |
    """
    on_host = "simulator" if has_kernels(case) else "cpu"
    prefers_gpu = case.device == "auto" or (case.device is None and has_kernels(case))
    if prefers_gpu:
        device = GPU if machine.gpus() else on_host
    else:
        device = on_host if case.device in (None, "cpu") else str(case.device)
    needs_gpu, ranks = device == GPU or "cuda" in case.requires, case.ranks or 1
    return Placement(
        device,
        insisted=device == case.device,
        gpus=ranks if needs_gpu else 0,
        wanted_gpus=ranks if needs_gpu or prefers_gpu else 0,
    )


def device_for(case: Case, source: Source, started: float) -> Device:
    """For one source of a case that began at `started`, by time.monotonic()."""
    placement = place(case)
    name = "cpu" if source.stays_on_host and placement.device == GPU else placement.device
    # Any call may launch kernels: Python through Triton, on the host memory that it is given, and a `c` function
    # from its .cu file. Only the second can use a GPU that the case does not have.
    if name == "cpu" and source.is_live and not (source.finds_own_gpu and machine.gpus()):
        name = "simulator"
    deadline = started + STAND_IN_SHARE * case.timeout
    insisted = placement.insisted and name == placement.device
    if name == "simulator" and not source.stays_on_host and source.needs_torch and cuda_tensors.needed_by(case):
        name = "simulated_torch"
    elif name == "simulator" and isinstance(source, LiveSource) and source.runs_users_python:
        name = "simulated_python"
    return open_device(name, Allowance(insisted, deadline, case.gpu, case.autotune))


def refuse_fallback(case: Case, devices: Iterable[Device]) -> None:
    """For after a live `actual` has run, with its devices and its inputs'."""
    if case.must_launch and where_it_ran(devices) == "cpu":
        raise VerifierError(
            "`device: simulator` is set, and actual launched no kernel.",
            hint="A fallback to the CPU must not pass for the kernel. If none is meant to run, remove `device`.",
        )


def where_it_ran(devices: Iterable[Device]) -> str:
    """For the results. Give actual's device first: the first that is more than the host is named."""
    return next((device.ran_on for device in devices if device.ran_on != "cpu"), "cpu")
