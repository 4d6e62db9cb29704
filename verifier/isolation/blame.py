"""The judgement of an isolated comparison: which layers are at fault, and which were not checked."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from verifier.isolation.comparison import Isolated
from verifier.isolation.layer import Layer
from verifier.isolation.matching import HALVES, Matching
from verifier.judging import judge as judging
from verifier.judging.entry import Telling, judge_entry
from verifier.judging.judgement import Judgement
from verifier.model.findings import Finding, Kind, unchecked
from verifier.model.result import Entry, Status
from verifier.model.tolerance import Tolerance
from verifier.model.wording import counted, listing, suggestion
from verifier.numerics.comparison import Comparison
from verifier.numerics.criteria import ERROR_TEXT

MOST_NAMED = 8  # of the layers that were not checked for one reason. The table of entries has them all


def _quoted(names: Sequence[str]) -> str:
    return listing((f"`{name}`" for name in names), MOST_NAMED)


def _described(layer: Layer) -> str:
    if layer.makes_non_finite:
        amount = "NaN or infinity"
    elif _unmasks(layer):
        amount = "numbers where expected is infinite"
    elif layer.own_error is None:
        amount = "other whole numbers"
    else:
        amount = f"{layer.own_error:{',.0f' if 100 <= layer.own_error < 1e7 else '.3g'}} eps of {layer.dtype}"
    return f"`{layer.name}` ({'after the last layer; ' if layer.is_result else ''}{amount})"


def _own_error(faulty: list[Layer], comparison: Isolated) -> Finding:
    limit = "rounding explains" if all(layer.is_by_rounding for layer in faulty) else "is allowed"
    subject = "layer makes more error of its" if len(faulty) == 1 else "layers make more error of their"
    text = (
        f"{len(faulty):,} {subject} own than {limit}: {', '.join(map(_described, faulty))}. "
        "Look in each, and in the code that leads to it from the layer before."
    )
    following = dict(zip(comparison.order, comparison.order[1:], strict=False))
    if any(following.get(layer.name) in comparison.matching.only_in_expected for layer in faulty):
        text += " If actual has fused one with the next layer, which only expected has, give it that layer's name."
    return Finding(Kind.OWN_ERROR, text)


def _guess(names: Sequence[str], others: Sequence[str], matching: Matching) -> str:
    if not matching.likely:
        return suggestion(names[0], others)
    old, new = next(iter(matching.likely.items()))
    several = f" `{old}` gives several tensors in expected: try `rename: {{'{old}': '{new}'}}` on actual."
    return several if old in names else ""


def _unchecked(comparison: Isolated) -> Iterator[Finding]:
    matching = comparison.matching
    advice = "Line the names up with `rename`, or leave layers out with `keys: ['!NAME']`."
    for side, names, others in (
        ("actual", matching.only_in_actual, matching.only_in_expected),
        ("expected", matching.only_in_expected, matching.only_in_actual),
    ):
        if names:
            are = counted(len(names), "layer is", "layers are")
            yield unchecked(f"{are} only in {side}: {_quoted(names)}.{_guess(names, others, matching)} {advice}")
    by_problem: dict[str, list[str]] = {}
    for name, problem in matching.problems.items():
        by_problem.setdefault(problem, []).append(name)
    for problem, names in by_problem.items():
        yield unchecked(
            f"{'each of ' if names[1:] else ''}{_quoted(names)} {problem}. It was not replaced, so its error counts "
            "towards the next layer. Make the sides alike there, or leave it out with `keys: ['!NAME']`."
        )
    if drowned := [name for name, layer in comparison.layers.items() if layer.is_drowned and layer.used <= 1]:
        yield unchecked(
            f"rounding alone can change {_quoted(drowned)} by as much as the values themselves, so a fault there "
            "would not show. Name the layers inside in `layers`, or run the port in a wider dtype."
        )


def _rows(judged: list[Entry], comparison: Isolated) -> list[Entry]:
    matching, rows = comparison.matching, {row.key: row for row in judged}
    for name, layer in comparison.layers.items():
        rows[name].own_error, rows[name].total_error = layer.own_error, layer.total_error
    rows |= {name: Entry(name, Status.SKIPPED) for name in matching.problems if name not in rows}
    rows |= {name: Entry(name, Status.SKIPPED, missing_from="actual") for name in matching.only_in_expected}
    rows |= {name: Entry(name, Status.SKIPPED, missing_from="expected") for name in matching.only_in_actual}
    place = {name: number for number, name in enumerate(comparison.order)}
    return sorted(rows.values(), key=lambda row: place.get(row.key, len(place)))


def _notes(comparison: Isolated) -> Iterator[str]:
    if idle := comparison.matching.idle:
        yield f"actual lacks {_quoted(idle)}, which in expected only hand their input on"
    ran_in = Counter(layer.dtype for layer in comparison.layers.values() if layer.rule)
    if len(ran_in) > 1:
        counts = listing(f"{count:,} in {name}" for name, count in ran_in.items())
        yield f"each layer is held to its own dtype: {counts}"


def _unmasks(layer: Layer) -> bool:
    """It gives a number where expected masks with an infinity. A NaN there may be inherited, or expected's fault."""
    expected = layer.expected
    return expected is not None and bool((expected.isinf() & layer.actual.to(expected.dtype).isfinite()).any())


def _already_judged(layer: Layer, comparison: Isolated) -> Judgement | None:
    """A layer was held to its rule as it ran. For the other statistics, the fast engine will do."""
    tolerance = comparison.tolerance_for(layer.name)
    if not layer.plainly_holds or tolerance.where is not None or tolerance.direction or tolerance.same:
        return None
    assert layer.rule
    sides = comparison.entries(layer.name)
    part = judge_entry(Comparison(*sides, Tolerance(limits={"atol": sys.float_info.max})), None, Telling(samples=0))
    return replace(part, tolerance_used=layer.used, rule=layer.rule.formula(ERROR_TEXT[None])) if part.holds else None


def judge(comparison: Isolated, axes: Sequence[str], show_all: bool) -> Judgement:
    faulty: list[Layer] = []

    def judge_layer(_: Comparison, key: str | None, telling: Telling) -> Judgement:
        layer = comparison.layers.get(key or "")
        part = (layer and _already_judged(layer, comparison)) or judge_entry(comparison, key, telling)
        if layer and (part.disagrees or (part.objection and _unmasks(layer))):
            faulty.append(layer)
        if layer and layer.rule:  # small values are judged on their vector's scale by design; see `is_drowned`
            part.findings = [finding for finding in part.findings if finding.kind is not Kind.WEAK]
        if layer and layer.rule and layer.dtype in HALVES:  # a larger `eps` would describe no hardware's rounding
            part.would_pass = ""
        return part

    whole = judging.judge(comparison, axes, show_all, judge_layer)
    whole.entries = _rows(whole.entries, comparison)
    others = [finding for finding in whole.findings if finding.kind is not Kind.FIRST_DIVERGENCE]
    whole.findings = [*([_own_error(faulty, comparison)] if faulty else []), *others, *_unchecked(comparison)]
    whole.notes += _notes(comparison)
    if whole.holds and all(layer.is_by_rounding for layer in comparison.layers.values()):
        whole.rule = "what rounding alone can do to each layer"
    return whole
