"""`torch`: an expression over copies of the inputs, as tensors."""

from verifier.sources.kinds import SourceKind, deferred

KIND = SourceKind(
    load=deferred("verifier.sources.expression:load"), needs_torch=lambda _: True, gives_gradients=lambda _: True
)
