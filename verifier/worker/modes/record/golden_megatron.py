"""Updating a golden of Megatron-LM's, which its own tests read too. Only the compared numbers change.

{"lm loss": {"start_step": 1, "end_step": 10, "step_interval": 5, "values": {"1": 10.8, "5": 10.7, "10": 10.5}}}

Older files give `values` as a list.
"""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from verifier.arrays.values import Bundle, Entry, Series, Value, stored_values
from verifier.model.errors import VerifierError
from verifier.worker.modes.record.golden_steps import Number, numbers_of, values_at


def _is_metric(item: Any) -> bool:
    return isinstance(item, dict) and {"start_step", "values"} <= item.keys()


def _places(metric: dict[str, Any]) -> dict[Number, Any]:
    """Each step's key or position in `values`."""
    if isinstance(metric["values"], dict):
        return {float(key): key for key in metric["values"]}
    return {metric["start_step"] + i * metric.get("step_interval", 1): i for i in range(len(metric["values"]))}


def _like(old: Any, new: Number) -> Number | str:
    """A count that was stored as 1743.0 stays a float. JSON has no infinity, so that is text."""
    if not math.isfinite(new):
        return str(new)
    return float(new) if isinstance(old, float) else new


@dataclass
class MegatronGolden:
    text: str  # as it was, line ends too
    metrics: dict[str, Any]

    @classmethod
    def at(cls, path: Path) -> "MegatronGolden | None":
        try:
            text = path.read_bytes().decode("utf-8-sig")
            metrics = json.loads(text)
        except (OSError, ValueError, RecursionError):
            return None
        return cls(text, metrics) if isinstance(metrics, dict) and any(map(_is_metric, metrics.values())) else None

    def _refresh(self, name: str, expected: Entry, actual: Entry) -> None:
        name = next((own for own in self.metrics if own == name), None) or next(
            (own for own in self.metrics if own.casefold() == name.casefold()), name
        )
        metric: Any = self.metrics.get(name)
        if _is_metric(metric) and isinstance(expected, Series):
            steps, places, values = expected.steps.tolist(), _places(metric), metric["values"]
            for step, new in zip(steps, values_at(actual, steps), strict=True):
                values[places[step]] = _like(values[places[step]], new)
        elif isinstance(metric, int | float) and not isinstance(actual, Series) and actual.size == 1:
            (new,) = numbers_of(stored_values(actual))  # such as `iteration_timing_avg`
            self.metrics[name] = _like(metric, new)
        else:
            raise VerifierError("it is not laid out as actual is.")

    def refresh(self, expected: Value, actual: Value, key: str | None) -> None:
        """`expected` is the part of this file that the check reads: `key`, `keys` and `step_range` have chosen it."""
        if not isinstance(expected, Bundle):
            expected = Bundle.of({key or next(iter(self.metrics)): expected})
        if not isinstance(actual, Bundle) and len(expected.loaders) > 1:
            raise VerifierError("it holds several metrics, and actual is one.", hint="Choose it with `key`.")
        for name, entry in expected.items():
            if not isinstance(actual, Bundle):
                new = actual
            elif own := actual.resolve(name):
                new = actual[own]
            else:
                raise VerifierError(f"actual has no `{name}`.", hint="Leave it out with `keys`.")
            try:
                self._refresh(name, entry, new)
            except VerifierError as error:
                raise error.in_entry(name) from None

    def as_bytes(self) -> bytes:
        """With the old indentation and line ends, so that a diff shows only the numbers."""
        indent = re.match(r"\s*\{\r?\n([ \t]*)", self.text)
        text = json.dumps(self.metrics, indent=indent[1] if indent else None, ensure_ascii=self.text.isascii())
        text = text.replace("\n", "\r\n") if "\r\n" in self.text else text
        return (text + self.text[len(self.text.rstrip()) :]).encode()
