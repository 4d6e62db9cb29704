"""`triton`: a Triton kernel, launched under guard."""

from collections.abc import Iterator

from verifier.sources.kinds import Objection, Options, SourceKind, deferred
from verifier.sources.kinds._calls import about_compiled_call, about_target


def _objections(source: Options, inputs: list[str]) -> Iterator[Objection]:
    yield from about_target("triton", source)
    yield from about_compiled_call("triton", source, inputs)


KIND = SourceKind(
    launcher=deferred("verifier.live.triton:prepare"),
    names_a_file=True,
    objections=_objections,
    needs_torch=lambda _: True,
)
