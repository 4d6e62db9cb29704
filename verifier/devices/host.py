"""The former name of `cpu`, until the guard imports that."""

from verifier.devices.cpu import Host

__all__ = ["Host"]
