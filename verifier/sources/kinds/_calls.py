"""What the live kinds demand of the keys that they share."""

import re
from collections.abc import Iterator

from verifier.model.wording import as_list
from verifier.sources.kinds import Objection, Options, unknown_inputs


def about_target(kind: str, source: Options) -> Iterator[Objection]:
    if isinstance(source[kind], str) and not re.fullmatch(r".+:[\w.]+", source[kind]):
        yield Objection(kind, f"`{kind}` names a function in a file or module, as in `kernels.py:softmax`.")


def about_buffers(source: Options, inputs: list[str]) -> Iterator[Objection]:
    yield from unknown_inputs("inplace", source.get("inplace"), inputs)
    yield from unknown_inputs("clobbers", source.get("clobbers"), inputs)
    for name in as_list(source.get("clobbers")):
        if name in as_list(source.get("inplace")):
            yield Objection("clobbers", f"`{name}` is in `inplace` too, which makes it part of the result. Keep one.")
    models = list(inputs)
    for name, declared in source.get("outputs", {}).items():
        if name in inputs:
            yield Objection("outputs", f"`{name}` is an input too. Rename the output, or list the input in `inplace`.")
        if "like" not in declared and "shape" not in declared:
            yield Objection("outputs", f"the output `{name}` needs `like`, or `shape` and `dtype`.")
        for objection in unknown_inputs("like", declared.get("like"), models):
            yield Objection("outputs", objection.why)
        models.append(name)


def about_compiled_call(kind: str, source: Options, inputs: list[str]) -> Iterator[Objection]:
    if not source.get("outputs") and not source.get("inplace"):
        yield Objection(kind, f"a `{kind}` call returns nothing. Declare its `outputs`, or list inputs in `inplace`.")
    yield from about_buffers(source, inputs)
