"""`cuda`: a kernel or a host launcher in a .cu file, called under guard."""

from collections.abc import Iterator

from verifier.sources.kinds import Objection, Options, SourceKind, deferred
from verifier.sources.kinds._calls import about_compiled_call


def _objections(source: Options, inputs: list[str]) -> Iterator[Objection]:
    yield from about_compiled_call("cuda", source, inputs)
    if ("kernel" in source) == ("function" in source):
        choices = "`kernel` (a __global__ function) and `function` (a host launcher)"
        yield Objection("cuda", f"a `cuda` source needs one of {choices}.")
    elif "kernel" in source and not {"grid", "block"} <= source.keys():
        yield Objection("kernel", "a `kernel` needs `grid` and `block`.")
    elif "function" in source:
        for key in source.keys() & {"grid", "block", "shared_memory"}:
            yield Objection(key, f"`{key}` has no effect with `function`, which makes its own launch.")


KIND = SourceKind(
    launcher=deferred("verifier.live.cuda.launcher:prepare"),
    names_a_file=True,
    objections=_objections,
)
