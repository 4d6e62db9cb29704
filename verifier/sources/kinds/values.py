"""`values`: numbers typed in the spec."""

from verifier.sources.kinds import SourceKind, deferred

KIND = SourceKind(load=deferred("verifier.sources.values:load"))
