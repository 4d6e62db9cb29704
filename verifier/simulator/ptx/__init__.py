"""PTX text to typed records."""

from verifier.simulator.ptx.linking import link

__all__ = ["link"]
