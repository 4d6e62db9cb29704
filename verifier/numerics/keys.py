"""From what the user wrote to a `Tolerance`: names are followed, and whatever needs no data is checked.

The parent process calls this, so it imports neither NumPy nor the rules. It knows them by their entries in the schema.
"""

import json
import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any

from verifier import expr
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Tolerance, Written, allowance
from verifier.model.wording import as_list, did_you_mean, listing

# The keys that each preset stands for. `presets.py` gives their values.
PRESETS = {
    "auto": {"atol", "rtol"},
    "exact": {"atol"},
    "printed": {"printed"},
    "gtest": {"ulps"},
    "paddle": {"atol", "rtol", "eps"},
    "xla": {"atol", "rtol", "eps"},
    "benchdnn": {"rtol", "eps", "beta"},
    "benchdnn-norm": {"l1", "l2", "linf", "eps"},
    "rounding": {"rounding", "eps"},
}
# Specs were free to give these names to tolerances of their own before they were presets, so those win.
YIELDING_PRESETS = ("rounding",)
RESERVED_NAMES = PRESETS.keys() - YIELDING_PRESETS
# Element rules that only a preset gives. Having no key, they have no entry in the schema.
PRESET_RULES = {"printed": ["direction", "allow"], "rounding": ["direction", "allow"]}

_UNSTATED, _AUTO = Tolerance(), Tolerance(preset="auto")  # most cases have these, and `replace` is slow


@cache
def described() -> dict[str, dict[str, Any]]:
    """Each key's entry in the schema."""
    schema = json.loads(files("verifier.schemas").joinpath("keys.json").read_text("utf-8"))
    return schema["definitions"]["tolerance"]["properties"]


@cache
def rule_keys() -> dict[str, list[str]]:
    """Each key that sets a rule, with the modifiers that act on that rule."""
    return {key: entry["x-rule"] for key, entry in described().items() if "x-rule" in entry} | PRESET_RULES


def is_numeric(key: str) -> bool:
    return described()[key].get("x-role") == "expression"


def read(policy: Any, named: Mapping[str, Any] | None = None, has_baseline: bool = False) -> Tolerance:
    """`policy` is a preset, one of the `named` tolerances or a mapping. An error's `key` is the key at fault."""
    written = _flattened(policy, named or {}, ())
    tolerance = _checked(written)
    _check_effects(tolerance, has_baseline)
    return tolerance


def resolved(tolerance: Tolerance, scope: expr.Scope) -> Tolerance:
    """With its pending values computed and checked."""
    if tolerance.pending or any(entry.pending for entry in tolerance.per_key.values()):
        return _checked(expr.resolve(tolerance.written(), scope))
    return tolerance


def with_default_rule(tolerance: Tolerance, has_baseline: bool) -> Tolerance:
    if tolerance.preset or tolerance.limits or tolerance.pending.keys() & rule_keys().keys():
        return tolerance
    if has_baseline:
        return replace(tolerance, limits={"baseline_factor": 2})
    return _AUTO if tolerance == _UNSTATED else replace(tolerance, preset="auto")


def _flattened(policy: Any, named: Mapping[str, Any], trail: tuple[str, ...]) -> Written:
    """One mapping whose `preset`, if any, is a built-in one."""
    if isinstance(policy, str):
        policy = {"preset": policy}
    if not isinstance(policy, Mapping):
        raise VerifierError(f"a tolerance is a preset, a name or a mapping such as {{rtol: 1e-5}}, not {policy!r}.")
    own = dict(policy)
    if isinstance(own.get("per_key"), Mapping):
        own["per_key"] = {glob: _flattened(entry, named, trail) for glob, entry in own["per_key"].items()}
    if "percent" in own and "rtol" in own:
        raise VerifierError("`percent` is another way to write `rtol`.", hint="Give one of them.", key="percent")
    if own.get("preset") is None:
        return own
    name = str(own["preset"])
    # Inside the spec's own `rounding`, that name is the preset again.
    if name in PRESETS and not (name in YIELDING_PRESETS and name in named and name not in trail):
        return own
    if re.fullmatch(r"[0-9.e-]+%?", name) and name not in named:
        raise VerifierError(f"is {name} absolute or relative? Write {{atol: ...}}, {{rtol: ...}} or {{percent: ...}}.")
    if name not in named:
        raise VerifierError(f"unknown tolerance `{name}`.", hint=did_you_mean(name, [*PRESETS, *named]))
    if name in trail:
        raise VerifierError(f"the tolerance `{name}` starts from itself: {' -> '.join((*trail, name))}.")
    del own["preset"]
    base = _flattened(named[name], named, (*trail, name))
    replaced = ("rtol", "percent") if "rtol" in own or "percent" in own else ()
    return {key: value for key, value in base.items() if key not in replaced} | own


def _is_pending(value: Any) -> bool:
    """Code over arrays, such as `where`, is a finished value: the comparison evaluates it."""
    if isinstance(value, list):
        return any(map(_is_pending, value))
    return isinstance(value, expr.Field) and not (isinstance(value, expr.Code) and value.bare)


def _checked(written: Written) -> Tolerance:
    """The schema cannot check values that come from Python, flags or variables, so this does."""
    known, pending = {}, {}
    for key, value in written.items():
        if key not in described():
            raise VerifierError(f"unknown tolerance key `{key}`.", hint=did_you_mean(key, described()), key=key)
        if _is_pending(value):
            pending[key] = value
        else:
            _check_value(key, value)
            known[key] = value
    per_key = {glob: _checked(entry) for glob, entry in known.pop("per_key", {}).items()}
    return replace(Tolerance.of(known), per_key=per_key, pending=pending)


def _check_value(key: str, value: Any) -> None:
    entry = described()[key]
    if "enum" in entry and value not in entry["enum"]:
        raise VerifierError(f"`{key}` cannot be {value!r}.", hint=did_you_mean(str(value), entry["enum"]), key=key)
    if is_numeric(key):
        _check_number(key, value)
    elif key == "allow":
        allowance(value, 1)
    elif key == "along" and (isinstance(value, bool) or not isinstance(value, numbers.Integral | str)):
        raise VerifierError(f"`along` is an axis: a number such as -1, or a name in `axes`, not {value!r}.", key=key)
    elif key == "same":
        choices = entry["items"]["enum"]
        for aspect in as_list(value):
            if aspect not in choices:
                raise VerifierError(f"`same` cannot hold {aspect!r}.", hint=did_you_mean(str(aspect), choices), key=key)
    elif key == "ignore":
        for pattern in as_list(value):
            try:
                re.compile(pattern)
            except (re.error, TypeError) as error:
                raise VerifierError(f"`ignore` takes regular expressions. In {pattern!r}: {error}.", key=key) from None
    elif key == "per_key" and not isinstance(value, Mapping):
        raise VerifierError("`per_key` maps globs to tolerances, as in {'*.grad': {atol: 1e-3}}.", key=key)


def _check_number(key: str, value: Any) -> None:
    entry = described()[key]
    whole = "number" not in entry["type"]
    low = entry.get("minimum", entry.get("exclusiveMinimum", -math.inf))
    high = entry.get("maximum", entry.get("exclusiveMaximum", math.inf))
    excluded = [entry[end] for end in ("exclusiveMinimum", "exclusiveMaximum") if end in entry]
    is_number = isinstance(value, numbers.Integral if whole else numbers.Real) and not isinstance(value, bool)
    if is_number and math.isfinite(value) and low <= value <= high and value not in excluded:
        return
    if high < math.inf:
        span = f"from {low} to {high}" + (f" (but not {listing(excluded)})" if excluded else "")
    else:
        span = f"from {low}" if whole else f"that is finite and at least {low}"
    raise VerifierError(f"`{key}` must be a {'whole ' if whole else ''}number {span}, not {value!r}.", key=key)


def _check_effects(tolerance: Tolerance, has_baseline: bool) -> None:
    """Refuse a key that would change nothing: its author believes that it does."""
    own = with_default_rule(tolerance, has_baseline).written()
    from_preset = PRESETS.get(own.get("preset", ""), set())
    rules = {"rtol" if key == "percent" else key for key in own.keys() | from_preset if key in rule_keys()}
    modifiers = {modifier for rule in rules for modifier in rule_keys()[rule]}
    counts_vectors = "along" in own and "allow" in own

    def takers(modifier: str) -> str:
        return listing(f"`{key}`" for key in described() if modifier in rule_keys().get(key, ()))

    needs = {
        "eps": ("eps" in from_preset, f"one of the presets {listing(p for p in PRESETS if 'eps' in PRESETS[p])}"),
        "beta": ("beta" in from_preset and "relative_to" not in own, "the preset benchdnn, with its own scale"),
        "combine": ({"atol", "rtol"} <= rules, "both `atol` and `rtol`"),
        "relative_to": ("rtol" in rules, "`rtol` or `percent`"),
        "allow": ("allow" in modifiers or counts_vectors, "a rule for each element, such as `atol`, or `along`"),
        "along": ("along" in modifiers or counts_vectors, f"`allow`, or one of {takers('along')}"),
        "direction": ("direction" in modifiers, f"one of {takers('direction')}"),
        "baseline_factor": (has_baseline, "a `baseline` in the check"),
    }
    for key, (met, need) in needs.items():
        if key in own and not met:
            raise VerifierError(
                f"`{key}` has no effect here: it needs {need}.", hint=f"Add that, or remove `{key}`.", key=key
            )
    for entry in tolerance.per_key.values():
        if entry.per_key:
            raise VerifierError(
                "`per_key` has no effect inside `per_key`.", hint="List all the globs in the outer one.", key="per_key"
            )
        _check_effects(entry, has_baseline)
