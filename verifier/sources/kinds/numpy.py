"""`numpy`: an expression over copies of the inputs."""

from verifier.sources.kinds import SourceKind, deferred

KIND = SourceKind(load=deferred("verifier.sources.expression:load"), stays_on_host=lambda _: True)
