"""Where a call's memory lives and its kernels run. `placement` decides which device a case gets.

Each is a subclass of `Device`, as `DEVICE` in the module of its name. The schema lists the names.
Importing this package and `placement` imports no device, so the parent process can ask too.
"""

from importlib import import_module

from verifier.devices.device import Allowance, Device


def device_class(name: str) -> type[Device]:
    return import_module(f"{__name__}.{name}").DEVICE


def open_device(name: str, allowance: Allowance | None = None) -> Device:
    """A device for the calls of one source. It gathers what it finds in them."""
    return device_class(name)(allowance)
