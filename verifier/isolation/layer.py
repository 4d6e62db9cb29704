"""One layer of actual, beside what expected's layer makes of the same inputs."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

from verifier.arrays import dtypes
from verifier.isolation import vectors
from verifier.live.noise import Noise, is_inexact
from verifier.numerics.rules.rounding import OF_A_LAYER, Rounding

# Further below zero than this, a value of expected is a mask, such as its own dtype's minimum.
MASKED_BELOW = -1e38
# Most layers are well within a few roundoffs of their values. They are spared the cost of asking what noise does.
PLAINLY_RIGHT = 0.6
HEALTHY = 4  # epsilons of own error


def _pooled(moves: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """One vector's noise can be small by chance: it may all lie in one outsized channel, or behind a ReLU.

    So each gets at least what most of the others show for their size.
    """
    scales = sizes + np.median(sizes)
    relative = np.divide(moves, scales, out=np.zeros_like(moves), where=scales > 0)
    return np.maximum(np.maximum(moves, np.median(moves)), scales * np.quantile(relative, 0.9))


@dataclass
class Layer:
    """The call's own results are measured as layers are."""

    name: str  # after `rename`
    actual: torch.Tensor  # in the shape of expected's
    dtype: str  # that it ran in
    is_result: bool = False
    is_by_rounding: bool = True  # no other tolerance was given for it
    eps: float | None = None  # the tolerance's
    problem: str = ""  # why it was not checked, to follow its name
    expected: torch.Tensor | None = None  # what expected's layer made of actual's inputs
    own_error: float | None = None  # in epsilons of `dtype`
    total_error: float | None = None
    makes_non_finite: bool = False  # a NaN or an infinity, where expected has a number
    # Each vector's mean size, which stands for what a port rounds and expected does not, such as a product before
    # its bias is added. To that comes the most that noise moved any of its elements.
    sensitivity: np.ndarray = field(default_factory=lambda: np.zeros(1))
    used: float = 0.0  # the largest share of what rounding allows
    is_drowned: bool = False  # rounding alone may change most of its vectors by as much as their largest value
    _sizes: np.ndarray = field(init=False, repr=False)

    @property
    def rule(self) -> Rounding | None:
        if not self.is_by_rounding or dtypes.is_whole(self.dtype):
            return None
        return Rounding.of(dtypes.real_part(self.dtype), self.eps, OF_A_LAYER)

    @property
    def roundoff(self) -> float:
        """With the accumulator's share."""
        assert self.rule
        return self.rule.per_value / OF_A_LAYER.of_value

    @cached_property
    def _is_tame(self) -> bool:
        """Actual holds no mask, NaN or infinity, which spares looking for them."""
        if not self.actual.is_floating_point() or self.actual.element_size() == 1 or not self.actual.numel():
            return False
        low, high = self.actual.aminmax()
        return low.item() > -torch.finfo(self.actual.dtype).max / 2 and high.item() < math.inf

    def _masked(self, expected: torch.Tensor) -> torch.Tensor | None:
        """Where both sides mask. `-inf`, -1e9 and the lowest number differ between dtypes, and mean the same."""
        if self._is_tame or not self.actual.is_floating_point():
            return None
        lowest = torch.finfo(self.actual.dtype).min
        return (expected < max(lowest, MASKED_BELOW)) & (self.actual.double() <= lowest / 2)

    def _without_masks(self, expected: torch.Tensor) -> torch.Tensor:
        masked = self._masked(expected)
        return expected if masked is None else expected.masked_fill(masked, -math.inf)

    def _is_non_finite_alone(self, expected: torch.Tensor) -> bool:
        return not self._is_tame and bool((~self.actual.to(expected.dtype).isfinite() & expected.isfinite()).any())

    def _in_epsilons(self, error: float, expected: torch.Tensor) -> float:
        eps = dtypes.FLOATS[dtypes.real_part(self.dtype)].eps
        return math.inf if self._is_non_finite_alone(expected) else error / eps

    def measure_total(self, untouched: torch.Tensor) -> None:
        if is_inexact(untouched):
            expected = self._without_masks(untouched)
            self.total_error = self._in_epsilons(vectors.relative_error(self.actual, expected), expected)

    def measure_own(self, given: torch.Tensor, noise: Noise) -> bool:
        """`given` is expected's output. Later draws of noise only widen the limits. False if it cannot serve."""
        if given.shape != self.actual.shape:
            self.problem = "has another shape in expected, once that is given actual's earlier layers"
            return False
        if self.expected is None and self._is_tame and is_inexact(given) and torch.equal(given, self.actual):
            self.expected, self.own_error, self.sensitivity = self.actual, 0.0, vectors.mean_sizes(self.actual)
        if self.is_exact:
            return True
        is_first, masked = self.expected is None, self._masked(given)
        if is_first:
            self.expected = given.clone() if masked is None else given.double().where(~masked, self.actual.double())
        if not is_inexact(given):
            return True
        expected, rule = self._without_masks(given), self.rule
        if is_first:
            share, floor = (rule.per_value, rule.floor) if rule else (1, 1)
            weight = max(noise.summing_in(given) / self.roundoff, 1) if rule else 1
            look = vectors.first_look(self.actual, expected, weight, share, floor)
            self.own_error = self._in_epsilons(look.relative_error, expected)
            self.makes_non_finite = self._is_non_finite_alone(expected)
            self._sizes, self.sensitivity, self.used = look.sizes, look.sensitivity, look.used if rule else 0.0
        if rule and self.used > PLAINLY_RIGHT and (twin := noise.twin(given)) is not given:
            self._allow_for(twin, expected, rule)
        return True

    def _allow_for(self, twin: torch.Tensor, expected: torch.Tensor, rule: Rounding) -> None:
        moves = vectors.largest_moves(twin, expected, self.roundoff)
        self.sensitivity = np.maximum(self.sensitivity, self._sizes + _pooled(moves, self._sizes))
        self.used = vectors.largest_share(self.actual, expected, self.sensitivity, rule.per_value, rule.floor)
        allowed = rule.per_sensitivity * self.sensitivity
        if (allowed > self._sizes).any():
            peaks = vectors.peaks(expected)
            self.is_drowned = bool(2 * np.count_nonzero((allowed > peaks) & (peaks > 0)) > np.count_nonzero(peaks))

    @property
    def plainly_holds(self) -> bool:
        return bool(self.rule) and self._is_tame and self.used < 1

    @property
    def only_rounds(self) -> bool:
        return self.used <= 1 if self.rule else (self.own_error or 0) <= HEALTHY

    @property
    def is_exact(self) -> bool:
        """As a third of a model's layers are, which only hand on what a layer inside them gave."""
        return self.expected is self.actual

    def equals(self, expected: torch.Tensor) -> bool:
        return self.is_exact or (not self.own_error and torch.equal(self.actual.to(expected.dtype), expected))

    def stand_in(self, expected: torch.Tensor) -> torch.Tensor:
        """Actual's values, in the dtype and layout of expected's."""
        values, masked = torch.empty_like(expected).copy_(self.actual), self._masked(expected)
        return values if masked is None else values.where(~masked, expected)
