"""Old names, until their users have moved."""

from verifier.numerics.criteria import Criteria as Rule
from verifier.numerics.precision import less_precise, own_dtype

__all__ = ["Rule", "less_precise", "own_dtype"]
