"""Runs PTX on the host, while checks watch every access, barrier and value.

    module, run = Module(ptx, A100, toolchain), Run(toolchain, A100)
    run.add(Buffer("y", y.ctypes.data, y.nbytes))
    run.launch(module, "fill", grid=(2,), block=(64,), arguments=[struct.pack("P", y.ctypes.data)])
    print(run.findings, run.output, run.instructions)

The stand-in for CUDA's runtime uses machine/api.h in place of `Run`. The package knows nothing of specs.
"""

from verifier.simulator.build import INCLUDE, Toolchain, machine_library
from verifier.simulator.cards import CARDS, DEFAULT_CARD, Card, card_bytes, card_for
from verifier.simulator.errors import (
    CannotRun,
    DeviceFault,
    InvalidLaunch,
    NeverEnds,
    NoCompiler,
    OverBudget,
    Rejected,
    SimulatorError,
)
from verifier.simulator.module import Module
from verifier.simulator.records import Buffer, Fault, Kernel, Parameter, Place
from verifier.simulator.run import Run

__all__ = [
    "CARDS",
    "DEFAULT_CARD",
    "INCLUDE",
    "Buffer",
    "CannotRun",
    "Card",
    "DeviceFault",
    "Fault",
    "InvalidLaunch",
    "Kernel",
    "Module",
    "NeverEnds",
    "NoCompiler",
    "OverBudget",
    "Parameter",
    "Place",
    "Rejected",
    "Run",
    "SimulatorError",
    "Toolchain",
    "card_bytes",
    "card_for",
    "machine_library",
]
