"""Moved to `rounding_level`."""

from verifier.diagnose.rounding_level import is_rounding_level

__all__ = ["is_rounding_level"]
