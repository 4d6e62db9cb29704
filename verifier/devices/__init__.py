"""Where a call's memory lives and its kernels run. `placement` decides which device a case gets.

To add one, write a module with a subclass of `Device`, list it here, and add its name to the schema.
Importing this package imports neither torch nor Triton, so the parent process can ask it too.
"""

from importlib import import_module

from verifier.devices.device import Allowance, Device

DEVICES = {
    "cpu": "host.Host",
    "cuda": "cuda.Cuda",
    "simulator": "simulator.Simulator",
    "interpreter": "interpreter.Interpreter",
}


def device_class(name: str) -> type[Device]:
    module, _, attribute = DEVICES[name].partition(".")
    return getattr(import_module(f"{__name__}.{module}"), attribute)


def open_device(name: str, allowance: Allowance | None = None) -> Device:
    """A device for the calls of one source. It gathers what it finds in them."""
    return device_class(name)(allowance)
