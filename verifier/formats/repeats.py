"""JSON allows a key twice, and parsers keep the last. The first would be dropped in silence."""

from typing import Any

from verifier.model.errors import VerifierError


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise VerifierError(f"the key `{key}` is repeated. Remove one.")
            seen.add(key)
    return mapping
