"""`onnx`: a model that ONNX Runtime runs, under guard."""

from verifier.sources.kinds import SourceKind, deferred

KIND = SourceKind(launcher=deferred("verifier.live.onnx:prepare"), names_a_file=True, stays_on_host=lambda _: True)
