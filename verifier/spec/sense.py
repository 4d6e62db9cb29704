"""What the schema cannot say: keys that need each other, exclude each other, or name something."""

import re
from collections.abc import Iterator
from typing import Any

from verifier.model.case import FINDERS, LIVE_KINDS
from verifier.model.errors import VerifierError
from verifier.model.tolerance import as_list
from verifier.model.wording import did_you_mean
from verifier.spec.schema import source_kinds
from verifier.system import plugins

Objection = tuple[str | None, str]  # the key at fault, and why


def kind_of(source: dict[str, Any]) -> str:
    kinds = [key for key in source if key in source_kinds()]
    kinds = kinds or [key for key in source if key in plugins.installed(plugins.SOURCES)]
    if not kinds:
        raise VerifierError(f"this source does not say what it is. Give one of: {', '.join(source_kinds())}.")
    return kinds[0]


def _unknown(key: str, names: Any, known: list[str]) -> Iterator[Objection]:
    for name in as_list(names):
        if isinstance(name, str) and name not in known:
            yield key, f"`{key}` names `{name}`, which is not an input.{did_you_mean(name, known)}"


def _about_call(kind: str, source: dict[str, Any], inputs: list[str]) -> Iterator[Objection]:
    outputs = source.get("outputs", {})
    if kind in ("python", "triton") and isinstance(source[kind], str) and not re.fullmatch(r".+:[\w.]+", source[kind]):
        yield kind, f"`{kind}` names a function in a file or module, as in `kernels.py:softmax`."
    if kind != "python" and not outputs and not source.get("inplace"):
        yield kind, f"a `{kind}` call returns nothing. Declare its `outputs`, or list inputs in `inplace`."
    if "returns" in source and (outputs or source.get("inplace")):
        yield "returns", "`returns` has no effect: with `outputs` or `inplace`, those buffers are the result."
    yield from _unknown("inplace", source.get("inplace"), inputs)
    for number, (name, declared) in enumerate(outputs.items()):
        if name in inputs:
            yield "outputs", f"`{name}` is an input too. Rename the output, or list the input in `inplace`."
        if "like" not in declared and "shape" not in declared:
            yield "outputs", f"the output `{name}` needs `like`, or `shape` and `dtype`."
        yield from (
            ("outputs", why) for _, why in _unknown("like", declared.get("like"), [*inputs, *list(outputs)[:number]])
        )
    if kind == "cuda":
        if ("kernel" in source) == ("function" in source):
            yield (
                kind,
                "a `cuda` source needs one of `kernel` (a __global__ function) and `function` (a host launcher).",
            )
        elif "kernel" in source and not {"grid", "block"} <= source.keys():
            yield "kernel", "a `kernel` needs `grid` and `block`."
        elif "function" in source:
            for key in source.keys() & {"grid", "block", "shared_memory"}:
                yield key, f"`{key}` has no effect with `function`, which makes its own launch."


def about_source(source: dict[str, Any], inputs: list[str], is_input: bool) -> Iterator[Objection]:
    kind = kind_of(source)
    if "layout" in source and not is_input:
        yield "layout", "`layout` has no effect here: it belongs to an entry of `inputs`."
    if "env" in source and "run" not in source:
        yield "env", "`env` has no effect without `run`."
    if kind == "log" and sum(key in source for key in FINDERS) != 1:
        yield (
            kind,
            "a log needs exactly one of `metric`, `pattern`, `field` and `chars`. `verifier inspect` suggests one.",
        )
    if kind == "random" and isinstance(source[kind], str):
        for key in source.keys() & ({"low", "high"} if source[kind] == "normal" else {"mean", "std"}):
            yield key, f"`{key}` has no effect on `random: {source[kind]}`."
        if source[kind] == "integers" and "high" not in source:
            yield kind, "`random: integers` needs `high`, the exclusive upper end."
    if kind in LIVE_KINDS:
        yield from _about_call(kind, source, inputs)


def about_options(options: dict[str, Any]) -> Iterator[Objection]:
    """For a source whose fields have been computed."""
    for key in ("pattern", "lines"):
        if isinstance(options.get(key), str):
            try:
                compiled = re.compile(options[key])
            except (re.error, OverflowError, RecursionError) as error:
                yield key, f"`{key}` is not a regular expression: {error}."
                continue
            if key == "pattern" and compiled.groups <= ("step" in compiled.groupindex):
                yield key, r"`pattern` needs a group around the value, as in 'loss (\S+)'."
    for key in options.keys() & {"chars", "step_range"}:
        ends = options[key]
        if isinstance(ends, list) and (
            len(ends) != 2 or (all(isinstance(x, int | float) for x in ends) and ends[0] + (key == "chars") > ends[1])
        ):
            yield key, f"`{key}` is {ends}, which holds nothing. Give [start, end]."
    for old, new in options.get("rename", {}).items():
        if isinstance(new, str) and new.count("*") > old.count("*"):
            yield "rename", f"`{new}` has more `*` than `{old}` can fill."


def about_check(check: dict[str, Any], own: dict[str, Any]) -> Iterator[Objection]:
    """`check` has the defaults merged in; `own` has not."""
    if "actual" not in check:
        yield None, "the check needs `actual`."
    if ("expected" in check) == ("bounds" in check):
        yield "bounds", "a check needs exactly one of `expected` and `bounds`."
    for key in own.keys() & {"tolerance", "baseline"} if "bounds" in check and "expected" not in check else ():
        yield key, f"`{key}` has no effect with `bounds`. Remove it, or give `expected`."
    if check.get("must_fail") is True and check.get("xfail"):
        yield "xfail", "`must_fail` and `xfail` contradict each other. Keep one."
    yield from _unknown("gradients", check.get("gradients"), list(check.get("inputs", {})))
    actual = check.get("actual", {})
    differentiable = "torch" in actual or (
        "python" in actual and actual.get("as") != "numpy" and not actual.keys() & {"outputs", "inplace"}
    )
    if check.get("gradients") and not differentiable:
        yield (
            "gradients",
            "`gradients` needs an `actual` that returns tensors: a `python` call or a `torch` expression.",
        )
    if own.get("benchmark") is True and not actual.keys() & set(LIVE_KINDS):
        yield "benchmark", "`benchmark` has no effect: it times a live `actual` (python, c, cuda or triton)."
