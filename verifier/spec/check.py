"""One check as it was written, with its file's defaults merged in."""

from dataclasses import dataclass, field
from typing import Any

from verifier.model.errors import Position
from verifier.model.given import GivenKeys
from verifier.model.space import Params
from verifier.spec.coerce import Mapping
from verifier.spec.document import Document

# A check that has the first key does not inherit the others, which would contradict it.
REPLACES = {"expected": ("bounds",), "bounds": ("expected", "tolerance", "baseline")}


@dataclass
class Overrides:
    """What the command line says."""

    variables: Params = field(default_factory=dict)
    seed: int | None = None
    keys: GivenKeys = field(default_factory=GivenKeys)
    used: set[str] = field(default_factory=set)  # the names that some spec declares or uses


class Check:
    def __init__(self, document: Document, own: Mapping) -> None:
        self.document, self.own = document, own
        dropped = {key for present, keys in REPLACES.items() if present in own for key in keys}
        inherited = {key: item for key, item in document.sections["defaults"].items() if key not in dropped}
        self.keys = Mapping(inherited | own)
        self.keys.position, self.keys.folder = own.position, own.folder
        self.keys.positions = {key: document.positions["defaults", key] for key in inherited} | own.positions

    def position(self, key: str | None) -> Position:
        return self.keys.positions.get(key, self.keys.position)

    def policies(self) -> list[Any]:
        """The check's tolerance, and the named ones that it may reach."""
        named, found = self.document.sections["tolerances"], [self.keys.get("tolerance", {})]
        for policy in found:
            if isinstance(policy, dict):
                reached = [policy.get("preset"), *policy.get("per_key", {}).values()]
            else:
                reached = [named.get(policy)] if isinstance(policy, str) else []
            found += [item for item in reached if item is not None and not any(item is seen for seen in found)]
        return found
