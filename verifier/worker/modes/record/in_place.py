"""Updating the numbers in a text that people or other tools laid out: a JSON golden, or a spec.

Only the numbers' own characters are replaced. So comments, layout, other entries and their printed digits all stay.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import Bundle, Dense, Entry, Series, Value, stored_values
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.wording import counted, flow_yaml, listing

Number = int | float


class Edit(NamedTuple):
    start: int
    stop: int
    text: str


def _edited(text: str, edits: Iterable[Edit]) -> str:
    pieces, at = [], 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        pieces += [text[at : edit.start], edit.text]
        at = edit.stop
    return "".join(pieces) + text[at:]


def _numbers_of(values: Dense) -> list[Number]:
    if values.dtype in dtypes.COMPLEX_PARTS:
        raise VerifierError("actual is complex.")
    return (values.whole() if dtypes.is_whole(values.dtype) else widen(values.whole())).reshape(-1).tolist()


def refuse_lacking_steps(steps: Iterable[Number], present: Iterable[Number]) -> None:
    """A run that died early must not become the reference."""
    if lacking := sorted(set(steps).difference(present)):
        raise VerifierError(
            f"actual has no step {listing((f'{step:.15g}' for step in lacking), 5)}.",
            hint="If that is as it should be, take those steps out of the golden first.",
        )


def _values_at(actual: Entry, steps: Sequence[Number]) -> list[Number]:
    if isinstance(actual, Dense) and actual.size == len(steps):
        return _numbers_of(actual)
    if not isinstance(actual, Series):
        raise VerifierError(f"actual has no steps, and not the golden's {len(steps):,} values either.")
    found = dict(zip(actual.steps.tolist(), _numbers_of(actual.values), strict=True))
    refuse_lacking_steps(steps, found)
    return [found[step] for step in steps]


# JSON.


class JsonSpan(NamedTuple):
    """One value in a JSON text."""

    start: int
    stop: int
    value: Any


_BETWEEN = re.compile(r"[\s,:\ufeff]*")


def _is_megatrons(item: object) -> bool:
    """{"start_step": 1, "step_interval": 5, "values": {"1": 10.8, "5": 10.7}}. Older files list the values."""
    return isinstance(item, dict) and {"start_step", "values"} <= item.keys()


def _like(old: object, new: Number) -> str:
    """A count that was stored as 1743.0 stays a float. JSON has no infinity, so that is text."""
    return json.dumps(str(new) if not math.isfinite(new) else float(new) if isinstance(old, float) else new)


class JsonGolden:
    """Raises ValueError for a text that is not one JSON document."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.root = self._span_at(0)
        if text[self.root.stop :].strip():
            raise ValueError("more follows the document")

    def _skip(self, at: int) -> int:
        between = _BETWEEN.match(self.text, at)
        return between.end() if between else at

    def _span_at(self, at: int) -> JsonSpan:
        value, stop = json.JSONDecoder().raw_decode(self.text, start := self._skip(at))
        return JsonSpan(start, stop, value)

    def _items(self, container: JsonSpan) -> list[JsonSpan]:
        """A list's items, or a mapping's keys and values in turn."""
        spans, at = [], container.start + 1
        while self._skip(at) < container.stop - 1:
            spans.append(self._span_at(at))
            at = spans[-1].stop
        return spans

    def _members(self, mapping: JsonSpan) -> dict[str, JsonSpan]:
        items = self._items(mapping) if isinstance(mapping.value, dict) else []
        return {key.value: value for key, value in zip(items[::2], items[1::2], strict=True)}

    def _named(self, mapping: JsonSpan, prefix: str = "") -> Iterator[tuple[str, JsonSpan]]:
        """As the reader names them."""
        for key, span in self._members(mapping).items():
            yield prefix + key, span
            if isinstance(span.value, dict) and not _is_megatrons(span.value):
                yield from self._named(span, f"{prefix}{key}.")

    def _steps(self, series: JsonSpan) -> dict[Number, JsonSpan]:
        values = self._members(series)["values"] if _is_megatrons(series.value) else series
        if isinstance(values.value, dict):
            return {float(step): span for step, span in self._members(values).items()}
        if values is series:
            raise VerifierError("`step_range` can update only steps that are mapped to their values.")
        start, interval = series.value["start_step"], series.value.get("step_interval", 1)
        return {start + i * interval: span for i, span in enumerate(self._items(values))}

    def _at_its_steps(
        self, series: JsonSpan, actual: Entry, step_range: Sequence[float | None] | None
    ) -> Iterator[Edit]:
        first, last = step_range or (None, None)
        spans = self._steps(series)
        steps = [step for step in sorted(spans) if (first is None or step >= first) and (last is None or step <= last)]
        for step, new in zip(steps, _values_at(actual, steps), strict=True):
            if new != (old := spans[step]).value:
                yield Edit(old.start, old.stop, _like(old.value, new))

    def _laid_out(self, value: object, like: JsonSpan) -> str:
        """On one line or indented, as what it replaces was."""
        old = self.text[like.start : like.stop]
        if not (inner := re.match(r".[ \t]*(\r?\n)([ \t]*)", old)):
            return json.dumps(value)
        outer = old[:-1].rpartition("\n")[2] if not old[:-1].rpartition("\n")[2].strip() else ""
        return json.dumps(value, indent=inner[2][len(outer) :]).replace("\n", inner[1] + outer)

    def _addition(self, name: str, value: object) -> Edit:
        items = self._items(self.root)
        at = items[-1].stop if items else self.root.start + 1
        space = self.text[self.root.start + 1 : items[0].start] if items else ""
        return Edit(at, at, f"{',' + (space or ' ') if items else ''}{json.dumps(name)}: {json.dumps(value)}")

    def holds(self, names: Iterable[str]) -> bool:
        """Whether each has a place of its own, as a column of records has not."""
        return {name for name, _ in self._named(self.root)}.issuperset(filter(None, names))

    def updated(
        self, entries: Mapping[str, Entry], plain: Mapping[str, object], step_range: Sequence[float | None] | None
    ) -> str:
        """`plain` holds the entries, and any texts, as JSON does. One with no name is the whole document."""
        spans, edits = dict(self._named(self.root)) | {"": self.root}, []
        for name, value in plain.items():
            span, entry = spans.get(name), entries.get(name)
            try:
                if span is None:
                    edits.append(self._addition(name, value))
                elif entry and (_is_megatrons(span.value) or (step_range and isinstance(entry, Series))):
                    edits += self._at_its_steps(span, entry, step_range)
                elif entry or value != span.value:
                    edits.append(Edit(span.start, span.stop, self._laid_out(value, span)))
            except VerifierError as error:
                raise error.in_entry(name) if name else error from None
        return _edited(self.text, edits)


# The numbers that a spec holds for a log, as `init` writes them.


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


def _spec_edits(node: yaml.Node, text: str, actual: Value) -> tuple[list[Edit], Any]:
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
        new = _values_at(actual, [int(step) if step.is_integer() else step for step in steps])
        data = {step.value: flow_yaml(number) for (step, _), number in zip(node.value, new, strict=True)}
    else:
        new = _numbers_of(stored_values(actual))
        data = list(map(flow_yaml, new))
    if len(new) > len(old) and is_list and node.start_mark.line == node.end_mark.line:
        return [Edit(node.start_mark.index, node.end_mark.index, f"[{', '.join(data)}]")], data
    if len(new) != len(old):
        raise VerifierError(
            f"it holds {counted(len(old), 'value')}, and actual has {len(new):,}.",
            hint="If that is as it should be, make it that long first.",
        )
    changed = [(item, now) for item, was, now in zip(items, old, new, strict=True) if was != now]
    return [Edit(item.start_mark.index, item.end_mark.index, flow_yaml(now)) for item, now in changed], data


def updated_spec(spec: bytes, case: Case, actual: Value) -> tuple[bytes, object]:
    """The spec with the case's `expected` rewritten, and the `values` that it then has."""
    try:
        text = spec.decode()
        edits, values = _spec_edits(_typed_numbers(text, case), text, actual)
    except (UnicodeDecodeError, yaml.YAMLError):
        raise VerifierError("the spec can be rewritten only as valid YAML in UTF-8.") from None
    return _edited(text, edits).encode(), values
