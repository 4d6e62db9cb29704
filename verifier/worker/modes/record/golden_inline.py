"""Updating the numbers that a spec itself holds for a log, as `init` writes them.

Only the numbers' own characters are replaced, so comments, layout and line numbers stay.
"""

import shutil
from pathlib import Path
from typing import Any

import yaml

from verifier.arrays.values import Bundle, Value, stored_values
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.wording import counted, flow_yaml
from verifier.system.files import replacing
from verifier.worker.modes.record.golden_steps import numbers_of, values_at

Edit = tuple[int, int, str]  # text[start:stop] becomes this


def _member(node: yaml.Node | None, key: str) -> Any:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return next((value for name, value in pairs if name.value == key), None)


def _typed_numbers(text: str, case: Case) -> yaml.Node:
    """The node of the check's `expected`, or of its `values`."""
    # Not the C loader, whose marks are out by one after a byte-order mark.
    checks = getattr(_member(yaml.compose(text, yaml.SafeLoader), "checks"), "value", [])
    named = [check for check in checks if getattr(_member(check, "name"), "value", None) == case.check]
    expected = _member(named[0], "expected") if named else None
    if expected is None:
        raise VerifierError("`expected` is not written in the check itself.", hint="Edit it by hand.")
    node = _member(expected, "values") or expected
    # An alias has the marks of its anchor, so both start with `&`.
    if any(text.startswith("&", one.start_mark.index) for one in (named[0], expected, node)):
        raise VerifierError("it has a YAML anchor, so other checks may share it.", hint="Edit it by hand.")
    return node


def _number(node: yaml.Node, text: str) -> float:
    try:
        return float(text[node.start_mark.index : node.end_mark.index].strip("'\""))
    except ValueError:
        raise VerifierError("`expected` holds more than plain numbers.", hint="Edit it by hand.") from None


def _edits(node: yaml.Node, text: str, actual: Value) -> tuple[list[Edit], Any]:
    """What to change in the text, and the `values` that it then has."""
    if isinstance(actual, Bundle):
        raise VerifierError("actual is a bundle.", hint="Name a .json file as `expected`, and record that.")
    is_mapping, is_list = isinstance(node, yaml.MappingNode), isinstance(node, yaml.SequenceNode)
    if not (is_mapping or is_list):
        raise VerifierError("`expected` is not written out as numbers.", hint="Edit it by hand.")
    items = [value for _, value in node.value] if is_mapping else node.value
    old = [_number(item, text) for item in items]
    data: Any
    if is_mapping:
        steps = [_number(step, text) for step, _ in node.value]
        new = values_at(actual, [int(step) if step.is_integer() else step for step in steps])
        data = {step.value: flow_yaml(number) for (step, _), number in zip(node.value, new, strict=True)}
    else:
        new = numbers_of(stored_values(actual))
        data = list(map(flow_yaml, new))
    if len(new) > len(old) and is_list and node.start_mark.line == node.end_mark.line:
        return [(node.start_mark.index, node.end_mark.index, f"[{', '.join(data)}]")], data
    if len(new) != len(old):
        raise VerifierError(
            f"it holds {counted(len(old), 'value')}, and actual has {len(new):,}.",
            hint="If that is as it should be, make it that long first.",
        )
    changed = [(item, now) for item, was, now in zip(items, old, new, strict=True) if was != now]
    return [(item.start_mark.index, item.end_mark.index, flow_yaml(now)) for item, now in changed], data


def refresh(spec: Path, case: Case, actual: Value) -> Any:
    """Rewrite the case's `expected` in its spec, and return its new `values`."""
    try:
        text = spec.read_bytes().decode()
        edits, data = _edits(_typed_numbers(text, case), text, actual)
    except (UnicodeDecodeError, yaml.YAMLError):
        raise VerifierError("the spec can be rewritten only as valid YAML in UTF-8.") from None
    for start, stop, number in reversed(edits):
        text = text[:start] + number + text[stop:]
    with replacing(spec) as temporary:
        temporary.write_bytes(text.encode())
        shutil.copymode(spec, temporary)
    return data
