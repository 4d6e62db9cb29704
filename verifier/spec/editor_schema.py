"""`schemas/spec.schema.json`, for editors, made from `schemas/keys.json`. Run this module to write it again.

The loader reads each value as its key's type, and computes `${{ }}` later. An editor does neither: to it,
`name: 1e5` is a number and `strict: ${{ ci }}` is text. So its schema has to take more than the loader's.
"""

import json
from typing import Any

from verifier.formats.registry import FORMATS
from verifier.spec.coerce import OLD_TRUTH, types_of
from verifier.spec.schema import schema_text

COMPUTED = {"type": "string", "pattern": r"\$\{\{"}
TRUTH_WORDS = {"enum": [form(word) for word in OLD_TRUTH for form in (str.lower, str.title, str.upper)]}
ANNOTATIONS = ("description", "examples")


def _loosened(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    own, types = {key: item for key, item in schema.items() if not key.startswith("x-")}, types_of(schema)
    for key in own.keys() & {"properties", "definitions"}:
        own[key] = {name: _loosened(item) for name, item in own[key].items()}
    for key in own.keys() & {"items", "additionalProperties"}:
        own[key] = _loosened(own[key])
    if schema.get("x-role") == "source":
        # A key that is not ours may name a plugin's source. Beside one of our kinds, `dependencies` refuses it.
        own["additionalProperties"] = True
    if "string" in types and "enum" not in schema:
        return own | {"type": list(dict.fromkeys([*types, "number", "boolean"]))}
    if not types or "object" in types:
        return own
    annotations = {key: own.pop(key) for key in ANNOTATIONS if key in own}
    return annotations | {"anyOf": [own, TRUTH_WORDS, COMPUTED] if "boolean" in types else [own, COMPUTED]}


def editor_schema() -> str:
    schema = json.loads(schema_text("keys.json"))
    schema["$comment"] = "Made from keys.json by `make schema`. `verifier validate` checks more than this can."
    schema["definitions"]["source"]["properties"]["format"]["examples"] = list(FORMATS)
    return json.dumps(_loosened(schema), indent=1) + "\n"


if __name__ == "__main__":
    print(editor_schema(), end="")
