"""A tolerance resolved for one pair: its rules, and how the values are treated before the rules see them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from verifier.arrays import dtypes
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Direction, Tolerance
from verifier.model.wording import counted, did_you_mean
from verifier.numerics import presets, rules
from verifier.numerics.layout import Layout
from verifier.numerics.pair import Pair
from verifier.numerics.presets import less_precise, own_dtype
from verifier.numerics.rules.auto import WholeNumbers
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
    layout: Layout | None = None  # where vectors are judged; `allow` then counts them
    tolerance: Tolerance | None = None  # this and the next are what it was made from
    baseline: Trusted | None = None

    @cached_property
    def element_rules(self) -> list[ElementRule]:
        return [rule for rule in self.rules if isinstance(rule, ElementRule)]

    @cached_property
    def array_rules(self) -> list[VectorRule]:
        """Those that judge the whole array as one vector."""
        return [rule for rule in self.rules if isinstance(rule, VectorRule) and rule not in self.vector_rules]

    @cached_property
    def vector_rules(self) -> list[VectorRule]:
        """Those that judge each vector."""
        along = self.tolerance is not None and self.tolerance.along is not None
        return [rule for rule in self.rules if isinstance(rule, VectorRule) and (along or rule.is_for_logits)]

    @cached_property
    def bounds_rule(self) -> Bounds | None:
        return next((rule for rule in self.rules if isinstance(rule, Bounds)), None)

    @property
    def bounds(self) -> tuple[float | None, float | None] | None:
        return (self.bounds_rule.low, self.bounds_rule.high) if self.bounds_rule else None

    @property
    def is_auto(self) -> bool:
        """Whether we chose the absolute limit, and not the user."""
        return self.tolerance is not None and self.tolerance.preset == "auto" and "atol" not in self.tolerance.limits

    @property
    def judges_elements(self) -> bool:
        return bool(self.element_rules)

    @property
    def judges_only_elements(self) -> bool:
        return len(self.element_rules) == len(self.rules) and not self.layout

    def with_rules(self, *others: Rule) -> "Criteria":
        """The same treatment of the values, under other rules and with nothing excused."""
        return replace(self, rules=others, allow=0, layout=None)

    def element_formula(self) -> str:
        return " and ".join(rule.formula(ERROR_TEXT[self.direction]) for rule in self.element_rules)

    def vector_formula(self) -> str:
        """What a vector must meet."""
        return " and ".join(filter(None, [self.element_formula(), *(rule.formula() for rule in self.vector_rules)]))

    def formula(self) -> str:
        each, counts = self.vector_formula(), "values"
        if self.layout:
            each, counts = f"{each} for each vector along axis {self.layout.axis}", "vectors"
        parts = filter(None, [each, *(rule.formula() for rule in self.array_rules)])
        return " and ".join(parts) + (f", except for {self.allow} of the {counts}" if self.allow else "")


def resolve(tolerance: Tolerance, pair: Pair, baseline: Trusted | None = None) -> Criteria:
    """The tolerance has a rule or a preset. `baseline_factor` needs the `baseline`."""
    setting = _setting(tolerance, pair, baseline)
    built = rules.build(setting)
    if tolerance.preset == "auto" and not tolerance.limits and pair.actual.traits.excess is not None:
        built = (*built, WholeNumbers())
    return _criteria(built, tolerance, setting)


def without_rules(tolerance: Tolerance, pair: Pair) -> Criteria:
    return _criteria((), tolerance, _setting(tolerance, pair, None))


def _setting(tolerance: Tolerance, pair: Pair, baseline: Trusted | None) -> Setting:
    actual, expected = pair.actual, pair.expected
    actual_dtype = own_dtype(actual, expected)
    precision = less_precise(actual_dtype, own_dtype(expected, actual))
    filled = presets.filled_in(tolerance, "int64" if actual.traits.was_whole else actual_dtype, precision)
    if filled.direction and {actual.dtype, expected.dtype} & dtypes.COMPLEX_PARTS.keys():
        raise VerifierError("complex numbers have no order, so `direction` cannot apply. Use `transform: abs(value)`.")
    return Setting(filled, pair, actual_dtype, precision, _layout(filled, pair), baseline)


def _criteria(built: tuple[Rule, ...], tolerance: Tolerance, setting: Setting) -> Criteria:
    filled, pair = setting.tolerance, setting.pair
    is_one_text = pair.actual.traits.text != pair.expected.traits.text
    rounded = setting.precision if filled.preset == "exact" and is_one_text else None
    return Criteria(
        built,
        setting.precision,
        layout=setting.layout,
        direction=filled.direction,
        allow=filled.allow or 0,
        nan=filled.nan or "fail",
        inf=filled.inf or "equal",
        round_actual=rounded,
        round_expected=less_precise(setting.actual_dtype) if filled.preset == "benchdnn" else rounded,
        tolerance=tolerance,
        baseline=setting.baseline,
    )


def _layout(tolerance: Tolerance, pair: Pair) -> Layout | None:
    kinds = {key: rules.REGISTRY.get(key, Rule) for key in tolerance.limits}
    for_logits = [key for key, kind in kinds.items() if issubclass(kind, VectorRule) and kind.is_for_logits]
    if tolerance.along is None and not for_logits:
        return None
    key = for_logits[0] if tolerance.along is None else "along"
    if pair.positions is not None:
        raise VerifierError(f"`{key}` needs dense arrays.", hint="Add `transform: value.toarray()`.", key=key)
    if for_logits and {pair.actual.dtype, pair.expected.dtype} & dtypes.COMPLEX_PARTS.keys():
        raise VerifierError(f"`{for_logits[0]}` takes logits, and these numbers are complex.", key=for_logits[0])
    return Layout(pair.shape, _axis(-1 if tolerance.along is None else tolerance.along, pair, key))


def _axis(along: int | str, pair: Pair, key: str) -> int:
    rank = len(pair.shape)
    if isinstance(along, str):
        if along not in pair.axes:
            hint = did_you_mean(along, pair.axes) or "Name the axes there, or give a number."
            raise VerifierError(f"`along` is `{along}`, which is not in the check's `axes`.", hint=hint, key=key)
        if len(pair.axes) != rank:
            problem = f"`axes` has {counted(len(pair.axes), 'name')}, and the shape is {list(pair.shape)}."
            raise VerifierError(problem, hint="Give `along` a number, such as -1.", key=key)
        return list(pair.axes).index(along)
    if not -rank <= along < rank:
        what = f"the shape {list(pair.shape)} has no axis {along}" if rank else "this is a single number"
        hint = "Name another with `along`, or set this entry apart with `per_key`."
        raise VerifierError(f"`{key}` judges vectors, and {what}.", hint=hint, key=key)
    return int(along) % rank


def for_bounds(bounds: Mapping[str, float], pair: Pair) -> Criteria:
    return Criteria((Bounds.of(bounds, pair.actual),), less_precise(pair.actual.dtype), inf="fail")
