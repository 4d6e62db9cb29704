"""`ramp`: values that rise by a constant step."""

from verifier.sources.kinds import SourceKind, deferred

KIND = SourceKind(load=deferred("verifier.sources.ramp:load"))
