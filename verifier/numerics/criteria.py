"""A tolerance resolved for one pair: its rules, and how the values are treated before the rules see them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from verifier.arrays import dtypes
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Direction, Tolerance
from verifier.numerics import presets, rules
from verifier.numerics.pair import Pair
from verifier.numerics.precision import less_precise, own_dtype
from verifier.numerics.rules.base import ElementRule, Rule, Setting, Trusted, VectorRule
from verifier.numerics.rules.bounds import Bounds

ERROR_TEXT = {None: "|actual - expected|", "at_most": "actual - expected", "at_least": "expected - actual"}


@dataclass(frozen=True)
class Criteria:
    rules: tuple[Rule, ...]
    precision: str | None = None  # the less precise float dtype; None between whole numbers
    direction: Direction | None = None
    allow: int | str = 0
    nan: str = "fail"
    inf: str = "equal"
    round_actual: str | None = None
    round_expected: str | None = None
    tolerance: Tolerance | None = None  # this and the next are what it was made from
    baseline: Trusted | None = None

    @cached_property
    def element_rules(self) -> list[ElementRule]:
        return [rule for rule in self.rules if isinstance(rule, ElementRule)]

    @cached_property
    def array_rules(self) -> list[VectorRule]:
        """Those that judge the whole array as one vector."""
        return [rule for rule in self.rules if isinstance(rule, VectorRule)]

    @cached_property
    def bounds_rule(self) -> Bounds | None:
        return next((rule for rule in self.rules if isinstance(rule, Bounds)), None)

    @property
    def bounds(self) -> tuple[float | None, float | None] | None:
        return (self.bounds_rule.low, self.bounds_rule.high) if self.bounds_rule else None

    @property
    def judges_elements(self) -> bool:
        return bool(self.element_rules)

    @property
    def judges_only_elements(self) -> bool:
        return len(self.element_rules) == len(self.rules)

    def with_rules(self, *others: Rule) -> "Criteria":
        """The same treatment of the values, under other rules and with nothing excused."""
        return replace(self, rules=others, allow=0)

    def element_formula(self) -> str:
        return " and ".join(rule.formula(ERROR_TEXT[self.direction]) for rule in self.element_rules)

    def formula(self) -> str:
        parts = [self.element_formula(), *(rule.formula() for rule in self.array_rules)]
        return " and ".join(filter(None, parts)) + (f", except for {self.allow} of the values" if self.allow else "")


def resolve(tolerance: Tolerance, pair: Pair, baseline: Trusted | None = None) -> Criteria:
    """The tolerance has a rule or a preset. `baseline_factor` needs the `baseline`."""
    criteria, setting = _treatment(tolerance, pair)
    return replace(criteria, rules=rules.build(replace(setting, baseline=baseline)), baseline=baseline)


def without_rules(tolerance: Tolerance, pair: Pair) -> Criteria:
    return _treatment(tolerance, pair)[0]


def _treatment(tolerance: Tolerance, pair: Pair) -> tuple[Criteria, Setting]:
    actual, expected = pair.actual, pair.expected
    actual_dtype = own_dtype(actual, expected)
    precision = less_precise(actual_dtype, own_dtype(expected, actual))
    filled = presets.filled_in(tolerance, actual_dtype, precision)
    if filled.direction and {actual.dtype, expected.dtype} & dtypes.COMPLEX_PARTS.keys():
        raise VerifierError("complex numbers have no order, so `direction` cannot apply. Use `transform: abs(value)`.")
    rounded = precision if filled.preset == "exact" and actual.traits.text != expected.traits.text else None
    criteria = Criteria(
        (),
        precision,
        direction=filled.direction,
        allow=filled.allow or 0,
        nan=filled.nan or "fail",
        inf=filled.inf or "equal",
        round_actual=rounded,
        round_expected=less_precise(actual_dtype) if filled.preset == "benchdnn" else rounded,
        tolerance=tolerance,
    )
    return criteria, Setting(filled, pair, actual_dtype, precision)


def for_bounds(bounds: Mapping[str, float], pair: Pair) -> Criteria:
    return Criteria((Bounds.of(bounds, pair.actual),), less_precise(pair.actual.dtype), inf="fail")
