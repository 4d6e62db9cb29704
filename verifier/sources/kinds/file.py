"""`file`: an array, series or bundle on disk."""

from verifier.sources.kinds import SourceKind, deferred

KIND = SourceKind(
    load=deferred("verifier.sources.file:load"),
    names_a_file=True,
    needs_torch=lambda options: str(options["file"]).endswith((".pt", ".pth", ".ckpt")),
)
