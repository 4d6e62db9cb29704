"""`random`: seeded values."""

from collections.abc import Iterator

from verifier.sources.kinds import Objection, Options, SourceKind, deferred


def _objections(source: Options, inputs: list[str]) -> Iterator[Objection]:
    distribution = source["random"]
    if not isinstance(distribution, str):
        return
    for key in source.keys() & ({"low", "high"} if distribution == "normal" else {"mean", "std"}):
        yield Objection(key, f"`{key}` has no effect on `random: {distribution}`.")
    if distribution == "integers" and "high" not in source:
        yield Objection("random", "`random: integers` needs `high`, the exclusive upper end.")


KIND = SourceKind(load=deferred("verifier.sources.random:load"), objections=_objections)
