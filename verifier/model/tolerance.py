"""A tolerance that has been checked. `numerics/keys.py` makes one from what the user wrote."""

import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from verifier.model.errors import VerifierError
from verifier.model.wording import as_list, did_you_mean

Written = dict[str, Any]  # a tolerance's keys and values, as in a spec
Direction = Literal["at_most", "at_least"]
Expression = Any  # code, a number or an array: anything that `expr.computed` takes


@dataclass(frozen=True)
class Tolerance:
    """Each field is a key of docs/tolerances.md, and is None or empty where the key was not given."""

    preset: str | None = None  # a built-in one
    limits: Mapping[str, float] = field(default_factory=dict)  # the keys of the rules, such as `atol` and `cosine`
    eps: float | None = None
    beta: Expression | None = None
    combine: Literal["sum", "max"] | None = None
    relative_to: Expression | None = None
    along: int | str | None = None
    direction: Direction | None = None
    allow: int | str | None = None
    where: Expression | None = None
    nan: Literal["fail", "equal"] | None = None
    inf: Literal["equal", "saturate", "fail"] | None = None
    same: tuple[str, ...] = ()
    align: Literal["interpolate"] | None = None
    ignore: tuple[str, ...] = ()
    confidence: float | None = None
    per_key: Mapping[str, "Tolerance"] = field(default_factory=dict)
    pending: Mapping[str, Any] = field(default_factory=dict)  # keys whose values only the running case can compute

    @classmethod
    def of(cls, written: Mapping[str, Any]) -> "Tolerance":
        """From keys that are known to be sound."""
        given = {key: value for key, value in written.items() if key in _FIELDS}
        given |= {key: tuple(as_list(given[key])) for key in ("same", "ignore") if key in given}
        given["per_key"] = {glob: cls.of(entry) for glob, entry in given.get("per_key", {}).items()}
        return cls(limits={key: value for key, value in written.items() if key not in _FIELDS}, **given)

    def written(self) -> Written:
        """The keys that were given: the preset, the rules, and then the modifiers."""
        keys: Written = {"preset": self.preset, **self.limits} | {name: getattr(self, name) for name in _FIELDS}
        keys |= {"same": list(self.same) or None, "ignore": list(self.ignore) or None}
        keys["per_key"] = {glob: entry.written() for glob, entry in self.per_key.items()} or None
        return {key: value for key, value in keys.items() if value is not None} | dict(self.pending)

    def uses_preset(self, name: str) -> bool:
        return self.preset == name or any(entry.uses_preset(name) for entry in self.per_key.values())

    @property
    def stored_only(self) -> bool:
        return isinstance(self.where, str) and self.where == "stored"


_FIELDS = [item.name for item in fields(Tolerance) if item.name not in ("limits", "pending")]


def allowance(allow: object, population: int) -> int:
    """How many of `population` elements `allow` excuses."""
    if re.fullmatch(r"[0-9]+", str(allow)):
        return int(str(allow))
    share = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e-?\d+)?) ?%", str(allow))
    if not share or float(share[1]) >= 100:
        raise VerifierError(f"`allow` is a count such as 3 or a share below 100% such as 0.1%, not {allow!r}.")
    from fractions import Fraction

    return math.floor(Fraction(share[1]) * population / 100)


# What follows is replaced by numerics/keys.py.
PRESET_KEYS = {
    "auto": {"atol", "rtol"},
    "exact": {"atol"},
    "printed": {"printed"},
    "gtest": {"ulps"},
    "paddle": {"atol", "rtol", "eps"},
    "xla": {"atol", "rtol", "eps"},
    "benchdnn": {"rtol", "eps", "beta"},
    "benchdnn-norm": {"l1", "l2", "linf", "eps"},
}
NORMS = ("l1", "l2", "linf")
ELEMENT_RULES = ("atol", "rtol", "percent", "ulps", "baseline_factor")
CLOSENESS_RULES = (*ELEMENT_RULES, *NORMS, "cosine")
CHOICES = {
    "combine": ("sum", "max"),
    "direction": ("at_most", "at_least"),
    "nan": ("fail", "equal"),
    "inf": ("equal", "saturate", "fail"),
}
SCALES = ("expected", "actual", "larger")
SAME = ("dtype", "layout", "structure")
KEYS = (*CLOSENESS_RULES, *CHOICES, "relative_to", "allow", "where", "same", "per_key", "preset", "eps", "beta")


def flatten(policy: Any, named: Mapping[str, Any], trail: tuple[str, ...] = ()) -> Written:
    """One mapping whose `preset`, if any, is a built-in one."""
    if isinstance(policy, str):
        policy = {"preset": policy}
    if not isinstance(policy, Mapping):
        raise VerifierError(f"a tolerance is a preset, a name or a mapping such as {{rtol: 1e-5}}, not {policy!r}.")
    own = dict(policy)
    if isinstance(own.get("per_key"), Mapping):
        own["per_key"] = {glob: flatten(entry, named, trail) for glob, entry in own["per_key"].items()}
    if "percent" in own and "rtol" in own:
        raise VerifierError("`percent` is another way to write `rtol`. Give one of them.")
    name = own.get("preset")
    if name is None or (name := str(name)) in PRESET_KEYS:
        return own
    if re.fullmatch(r"[0-9.e-]+%?", name) and name not in named:
        raise VerifierError(f"is {name} absolute or relative? Write {{atol: ...}}, {{rtol: ...}} or {{percent: ...}}.")
    if name not in named:
        raise VerifierError(f"unknown tolerance `{name}`.{did_you_mean(str(name), [*PRESET_KEYS, *named])}")
    if name in trail:
        raise VerifierError(f"the tolerance `{name}` starts from itself: {' -> '.join((*trail, name))}.")
    del own["preset"]
    base = flatten(named[name], named, (*trail, name))
    replaced = ("rtol", "percent") if "rtol" in own or "percent" in own else ()
    return {key: value for key, value in base.items() if key not in replaced} | own


def with_default_rule(tolerance: Written, has_baseline: bool) -> Written:
    if "preset" in tolerance or any(key in tolerance for key in CLOSENESS_RULES):
        return tolerance
    return ({"baseline_factor": 2} if has_baseline else {"preset": "auto"}) | tolerance


def check_effects(tolerance: Written, has_baseline: bool) -> None:
    """Refuse a key that would change nothing: its author believes that it does."""
    own = with_default_rule(tolerance, has_baseline)
    from_preset = PRESET_KEYS.get(own.get("preset", ""), set())
    rules = {"rtol" if key == "percent" else key for key in own if key in CLOSENESS_RULES} | from_preset
    needs = {
        "eps": ("eps" in from_preset, "the preset paddle, xla, benchdnn or benchdnn-norm"),
        "beta": ("beta" in from_preset and "relative_to" not in own, "the preset benchdnn, with its own scale"),
        "combine": ({"atol", "rtol"} <= rules, "both `atol` and `rtol`"),
        "relative_to": ("rtol" in rules, "`rtol` or `percent`"),
        "allow": (bool(rules & {*ELEMENT_RULES, "printed"}), "a rule for each element, such as `atol` or `ulps`"),
        "direction": (rules != {"cosine"}, "a rule other than `cosine`"),
        "baseline_factor": (has_baseline, "a `baseline` in the check"),
    }
    for key, (met, need) in needs.items():
        if key in own and not met:
            raise VerifierError(f"`{key}` has no effect here: it needs {need}. Add that, or remove `{key}`.", key=key)
    for entry in own.get("per_key", {}).values():
        if "per_key" in entry:
            raise VerifierError("`per_key` has no effect inside `per_key`. List all the globs in the outer one.")
        check_effects(entry, has_baseline)


def check_values(tolerance: Written) -> None:
    """What the schema checks in a spec, for tolerances that come from Python, flags or variables."""
    if isinstance(tolerance, Tolerance):
        return
    for key, value in tolerance.items():
        if key not in KEYS:
            raise VerifierError(f"unknown tolerance key `{key}`.{did_you_mean(key, KEYS)}")
        if key in CHOICES and value not in CHOICES[key]:
            raise VerifierError(f"`{key}` cannot be {value!r}.{did_you_mean(str(value), CHOICES[key])}")
        if key in (*CLOSENESS_RULES, "eps"):
            low, high = (-1, 1) if key == "cosine" else (0, math.inf)
            if isinstance(value, bool) or not (
                isinstance(value, numbers.Real) and math.isfinite(value) and low <= float(value) <= high
            ):
                span = "from -1 to 1" if key == "cosine" else "that is finite and at least 0"
                raise VerifierError(f"`{key}` must be a number {span}, not {value!r}.")
    allowance(tolerance.get("allow", 0), 1)
    for aspect in as_list(tolerance.get("same")):
        if aspect not in SAME:
            raise VerifierError(f"`same` cannot hold {aspect!r}.{did_you_mean(str(aspect), SAME)}")
    if not isinstance(entries := tolerance.get("per_key", {}), Mapping):
        raise VerifierError("`per_key` maps globs to tolerances, as in {'*.grad': {atol: 1e-3}}.")
    for entry in entries.values():
        check_values(entry)
