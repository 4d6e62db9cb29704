"""Why a launch did not finish. Each message is a finished sentence."""


class SimulatorError(Exception):
    pass


class CannotRun(SimulatorError):
    """The code needs an instruction, a register or a library call that the simulator lacks. It may be correct."""


class NoCompiler(CannotRun):
    """There is no working C compiler."""


class Rejected(SimulatorError):
    """A GPU would not load the code: its assembler refuses it, or it is for another card."""


class OverBudget(SimulatorError):
    """The run has used its budget, or plainly would. Its buffers are partly written."""


class NeverEnds(OverBudget):
    """One launch spent the whole budget and finished no block."""


class DeviceFault(SimulatorError):
    """A thread failed an `assert`, trapped or overflowed its stack."""


class InvalidLaunch(SimulatorError):
    """CUDA would refuse the launch."""
