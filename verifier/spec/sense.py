"""What the schema cannot say of a check, and of the keys that all sources share."""

from collections.abc import Iterator
from typing import Any

from verifier.model.errors import VerifierError
from verifier.model.wording import as_list, did_you_mean
from verifier.sources import kinds
from verifier.sources.kinds import Objection, Options, unknown_inputs
from verifier.spec.schema import source_kinds, spec_schema
from verifier.system import plugins


def kind_of(source: Options) -> str:
    names = [key for key in source if key in source_kinds()]
    names = names or [key for key in source if key in plugins.installed(plugins.SOURCES)]
    if not names:
        raise VerifierError(f"this source does not say what it is. Give one of: {', '.join(source_kinds())}.")
    return names[0]


def about_source(source: Options, inputs: list[str], role: str) -> Iterator[Objection]:
    """`role` is `input`, or the side's name."""
    if "layout" in source and role != "input":
        yield Objection("layout", "`layout` has no effect here: it belongs to an entry of `inputs`.")
    if "runs" in source and role not in ("actual", "expected"):
        yield Objection("runs", "`runs` has no effect here: it belongs to `actual` or `expected`.")
    if "weights" in source and role not in ("actual", "baseline"):
        yield Objection("weights", "`weights` has no effect here: it gives expected's weights to `actual`.")
    if "env" in source and "run" not in source:
        yield Objection("env", "`env` has no effect without `run`.")
    yield from kinds.named(kind_of(source)).objections(source, inputs)


def about_layout(layout: object) -> Iterator[Objection]:
    names = spec_schema()["definitions"]["layout"]["examples"]
    if isinstance(layout, str) and layout not in names:
        yield Objection("layout", f"`layout` cannot be `{layout}`.{did_you_mean(layout, names)}")


def about_options(kind: str, options: Options) -> Iterator[Objection]:
    """For a source whose fields have been computed."""
    yield from kinds.named(kind).objections_when_computed(options)
    yield from about_layout(options.get("layout"))
    # `chars` leaves its end out, and `step_range` includes it.
    for key, least_width in (("chars", 1), ("step_range", 0)):
        if not isinstance(ends := options.get(key), list):
            continue
        are_numbers = all(isinstance(end, int | float) for end in ends)
        if len(ends) != 2 or (are_numbers and ends[1] - ends[0] < least_width):
            yield Objection(key, f"`{key}` is {ends}, which holds nothing. Give [start, end].")
    for old, new in options.get("rename", {}).items():
        if isinstance(new, str) and new.count("*") > old.count("*"):
            yield Objection("rename", f"`{new}` has more `*` than `{old}` can fill.")


def _about_actual(check: dict[str, Any], own: dict[str, Any]) -> Iterator[Objection]:
    actual, gradients = check["actual"], check.get("gradients")
    described = [kinds.named(key) for key in actual if key in source_kinds()]
    if gradients and not any(kind.gives_gradients(actual) for kind in described):
        needed = "an `actual` that returns tensors: a `python` call or a `torch` expression"
        yield Objection("gradients", f"`gradients` needs {needed}.")
    listed = as_list(gradients["inputs"] if isinstance(gradients, dict) else gradients)
    known = [*check.get("inputs", {}), "parameters"] if "init" in actual else list(check.get("inputs", {}))
    if "parameters" in listed and "parameters" not in known:
        yield Objection("gradients", "`parameters` needs a module as `actual`: a `python` source with `init`.")
    else:
        yield from unknown_inputs("gradients", listed, known)
    if own.get("benchmark") is True and not any(kind.is_live for kind in described):
        live = ", ".join(name for name in source_kinds() if kinds.named(name).is_live)
        yield Objection("benchmark", f"`benchmark` has no effect: it times a live `actual` ({live}).")
    if "weights" in actual and "init" not in check.get("expected", {}):
        yield Objection("actual", "`weights: expected` needs a module as `expected`: a `python` source with `init`.")


def _about_runs(check: dict[str, Any], own: dict[str, Any]) -> Iterator[Objection]:
    if not any("runs" in check.get(side, {}) for side in ("actual", "expected")):
        return
    for key in ("baseline", "ranks", "benchmark", "gradients"):
        if check.get(key):
            yield Objection(
                key, f"`{key}` does not work with `runs`, which judges the means of whole runs. Remove one."
            )


def about_check(check: dict[str, Any], own: dict[str, Any]) -> Iterator[Objection]:
    """`check` has the defaults merged in; `own` has not."""
    if "actual" in check:
        yield from _about_actual(check, own)
    else:
        yield Objection(None, "the check needs `actual`.")
    if ("expected" in check) == ("bounds" in check):
        yield Objection("bounds", "a check needs exactly one of `expected` and `bounds`.")
    elif "bounds" in check:
        tolerance = own.get("tolerance")
        is_confidence = isinstance(tolerance, dict) and list(tolerance) == ["confidence"]
        sets_confidence = is_confidence and "runs" in check.get("actual", {})
        for key in own.keys() & ({"baseline"} if sets_confidence else {"tolerance", "baseline"}):
            yield Objection(key, f"`{key}` has no effect with `bounds`. Remove it, or give `expected`.")
    if isinstance(check.get("must_fail"), bool | str) and check["must_fail"] and check.get("xfail"):
        yield Objection("xfail", "`must_fail` and `xfail` contradict each other. Keep one.")
    if "examples" in own and "fuzz" not in check:
        yield Objection("examples", "`examples` has no effect without `fuzz`.")
    yield from _about_runs(check, own)
