"""Runs sm_80 PTX on the host, and checks every memory access and barrier while it does.

    module = Module(ptx)
    run = Run(Toolchain(cache))
    run.add(Buffer("y", y.ctypes.data, y.nbytes))
    run.launch(module, "fill", grid=(2,), block=(64,), arguments=[struct.pack("P", y.ctypes.data)])
    print(run.findings, run.output, run.instructions)

`HostLibrary` does the same for host code that launches its own kernels. The package knows nothing of specs.
"""

from verifier.simulator.build import Toolchain
from verifier.simulator.errors import CannotRun, DeviceFault, InvalidLaunch, NoCompiler, OverBudget, SimulatorError
from verifier.simulator.host.library import HostLibrary, host_flags
from verifier.simulator.module import Module
from verifier.simulator.records import Buffer, Finding, FindingKind, Kernel, Parameter, Place, Site
from verifier.simulator.run import Run

__all__ = [
    "Buffer",
    "CannotRun",
    "DeviceFault",
    "Finding",
    "FindingKind",
    "HostLibrary",
    "InvalidLaunch",
    "Kernel",
    "Module",
    "NoCompiler",
    "OverBudget",
    "Parameter",
    "Place",
    "Run",
    "SimulatorError",
    "Site",
    "Toolchain",
    "host_flags",
]
