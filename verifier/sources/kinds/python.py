"""`python`: a function or a module, called under guard."""

from collections.abc import Iterator

from verifier.sources.kinds import Objection, Options, SourceKind, deferred
from verifier.sources.kinds._calls import about_buffers, about_target


def _has_buffers(source: Options) -> bool:
    return bool(source.get("outputs") or source.get("inplace"))


def _takes_tensors(source: Options) -> bool:
    return source.get("as") != "numpy"


def _objections(source: Options, inputs: list[str]) -> Iterator[Objection]:
    yield from about_target("python", source)
    yield from about_buffers(source, inputs)
    if "returns" in source and _has_buffers(source):
        yield Objection(
            "returns", "`returns` has no effect: with `outputs` or `inplace`, those buffers are the result."
        )
    for key in ("weights", "layers"):
        if key in source and "init" not in source:
            yield Objection(key, f"`{key}` needs a module. Add `init`, with `[]` if it is made with no arguments.")


KIND = SourceKind(
    launcher=deferred("verifier.live.python:prepare"),
    names_a_file=True,
    objections=_objections,
    needs_torch=_takes_tensors,
    gives_gradients=lambda source: _takes_tensors(source) and not _has_buffers(source),
    stays_on_host=lambda source: not _takes_tensors(source),
)
