"""What the schema cannot say of a check, and of the keys that all sources share."""

from collections.abc import Iterator
from typing import Any

from verifier.model.case import Case
from verifier.model.command import Command
from verifier.model.errors import VerifierError
from verifier.model.sources import KINDS, LiveSource, Objection, PluginSource, PythonSource, Source, unknown_inputs
from verifier.model.wording import as_list, did_you_mean
from verifier.spec.coerce import Mapping
from verifier.spec.schema import spec_schema
from verifier.system import plugins


def record_of(keys: dict[str, Any], written: Mapping, command: Command | None = None) -> Source:
    """`keys` are those of `written`, as they stand or computed."""
    folder, where = written.folder, f"{written.position.file}:{written.position.line}"
    for key in keys:
        if key in KINDS:
            return KINDS[key].read(keys, folder, where, command)
    for key in keys:
        if key in plugins.installed(plugins.SOURCES):
            return PluginSource.named(key, keys, folder, where)
    raise VerifierError(f"this source does not say what it is. Give one of: {', '.join(KINDS)}.")


def about_source(source: Mapping, inputs: list[str], role: str) -> Iterator[Objection]:
    """`role` is `input`, or the side's name."""
    if "layout" in source and role != "input":
        yield Objection("layout", "`layout` has no effect here: it belongs to an entry of `inputs`.")
    if "runs" in source and role not in ("actual", "expected"):
        yield Objection("runs", "`runs` has no effect here: it belongs to `actual` or `expected`.")
    if "weights" in source and role not in ("actual", "baseline"):
        yield Objection("weights", "`weights` has no effect here: it gives expected's weights to `actual`.")
    if "env" in source and "run" not in source:
        yield Objection("env", "`env` has no effect without `run`.")
    yield from record_of(source, source).objections(inputs)


def about_layout(layout: object) -> Iterator[Objection]:
    names = spec_schema()["definitions"]["layout"]["examples"]
    if isinstance(layout, str) and layout not in names:
        yield Objection("layout", f"`layout` cannot be `{layout}`.{did_you_mean(layout, names)}")


def _about_actual(check: Mapping, own: Mapping) -> Iterator[Objection]:
    actual, gradients = check["actual"], check.get("gradients")
    described = [record_of(actual, actual)] if KINDS.keys() & actual else []
    if gradients and not any(source.gives_gradients for source in described):
        needed = "an `actual` that returns tensors: a `python` call or a `torch` expression"
        yield Objection("gradients", f"`gradients` needs {needed}.")
    listed = as_list(gradients["inputs"] if isinstance(gradients, dict) else gradients)
    known = [*check.get("inputs", {}), "parameters"] if "init" in actual else list(check.get("inputs", {}))
    if "parameters" in listed and "parameters" not in known:
        yield Objection("gradients", "`parameters` needs a module as `actual`: a `python` source with `init`.")
    else:
        yield from unknown_inputs("gradients", listed, known)
    if own.get("benchmark") is True and not any(source.is_live for source in described):
        live = ", ".join(kind for kind, record in KINDS.items() if record.is_live)
        yield Objection("benchmark", f"`benchmark` has no effect: it times a live `actual` ({live}).")
    if described and not (described[0].is_computed or "run" in actual):
        for key in ("repeat", "deterministic"):
            if own.get(key, False) is not False:
                needed = "an `actual` that can run again: a call, an expression, or a source with `run`"
                yield Objection(key, f"`{key}` has no effect here. It needs {needed}.")
    if "weights" in actual and "init" not in check.get("expected", {}):
        yield Objection("actual", "`weights: expected` needs a module as `expected`: a `python` source with `init`.")


def _about_runs(check: Mapping, own: Mapping) -> Iterator[Objection]:
    if not any("runs" in check.get(side, {}) for side in ("actual", "expected")):
        return
    if "repeat" in own and "runs" in check.get("actual", {}):
        yield Objection("repeat", "`repeat` has no effect with `runs`, which are the repeats. Remove it.")
    for key in ("baseline", "ranks", "benchmark", "gradients", "isolate"):
        if check.get(key):
            yield Objection(
                key, f"`{key}` does not work with `runs`, which judges the means of whole runs. Remove one."
            )


def about_check(check: Mapping, own: Mapping) -> Iterator[Objection]:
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


def about_isolate(case: Case) -> Iterator[Objection]:
    """For a case that has been made, since a matrix may sweep `isolate`."""
    for key, is_given in (
        ("gradients", case.gradients),
        ("baseline", "baseline" in case.sides),
        ("bounds", case.bounds is not None),
    ):
        if is_given:
            yield Objection(key, f"`{key}` does not work with `isolate`, which judges each layer's output. Remove one.")
    for role, side in case.sides.items():
        if not (isinstance(side, LiveSource) and side.layers):
            yield Objection("isolate", f"`isolate` needs `layers` on both sides, and `{role}` has none.")
        for key in ("key", "reduce"):
            if key in side.stated:
                yield Objection(role, f"`{key}` does not work with `isolate`, which needs each layer's whole output.")
    expected = case.sides["expected"]
    if not isinstance(expected, PythonSource):
        yield Objection("expected", "`isolate` needs a module as `expected`: a `python` source with `init`.")
    if expected.transform is not None:
        yield Objection("expected", "with `isolate`, expected's layers get actual's values. Put `transform` on actual.")
