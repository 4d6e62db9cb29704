"""The one record of what happened to a case. `schemas/results.schema.json` describes its JSON form."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from verifier.model.case import Case
from verifier.model.findings import Finding

STATUSES = ("passed", "failed", "error", "skipped")
LIST_ALL_BELOW, LIST_AT_LEAST = 100, 20


@dataclass
class Sample:
    index: list[int]
    actual: Any
    expected: Any
    allowed: float | None = None
    key: str | None = None
    rank: int | None = None
    step: float | None = None


@dataclass
class CaseResult:
    spec: str = ""
    name: str = ""
    status: str = "passed"
    message: str = ""
    line: int = 0
    check: str = ""
    position: int = 0
    params: dict[str, Any] = field(default_factory=dict)
    description: str = ""
    axes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    compared: int = 0
    mismatches: int = 0
    max_abs_error: float | None = None
    mean_abs_error: float | None = None
    max_rel_error: float | None = None
    tolerance_used: float | None = None
    rule: str = ""
    engine: str = ""
    worst: Sample | None = None
    samples: list[Sample] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    would_pass: str = ""
    notes: list[str] = field(default_factory=list)
    output: str = ""
    rerun: str = ""
    not_run: bool = False
    invalid_spec: bool = False
    entries: list[dict[str, Any]] = field(default_factory=list)
    plots: list[dict[str, Any]] = field(default_factory=list)
    benchmark: dict[str, Any] | None = None
    audit: dict[str, Any] | None = None
    # These travel between processes, and are not part of the record.
    calibration: list[dict[str, Any]] = field(default_factory=list)
    disagrees: bool = False  # the values are wrong, whatever the guard found
    is_empty: bool = False
    empty_entries: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    def __bool__(self) -> bool:
        """So that `assert verifier.compare(a, b)` cannot pass by accident."""
        return self.passed

    def __repr__(self) -> str:
        return f"<{self.status}: {self.message}>"

    def about(self, case: Case) -> "CaseResult":
        self.spec, self.name, self.line, self.check = case.spec, case.name, case.line, case.check
        self.position, self.params, self.description = case.position, case.params, case.description
        self.axes, self.invalid_spec = case.axes, case.is_invalid_spec
        return self

    def to_json(self) -> dict[str, Any]:
        """Strict JSON. Optional keys that hold nothing are left out."""
        values = ((name, getattr(self, name)) for name in _FIELDS)
        return {name: strict(v) for name, v in values if v or name in _ALWAYS or isinstance(v, float)}


_FIELDS = [
    item.name
    for item in fields(CaseResult)
    if item.name not in ("calibration", "disagrees", "is_empty", "empty_entries")
]
_ALWAYS = frozenset(
    "spec name status message line check position compared mismatches max_abs_error samples findings".split()  # noqa: SIM905
)


def strict(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else str(float(value))
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, Finding | Sample):
        value = vars(value)
    if isinstance(value, dict):
        return {str(key): strict(item) for key, item in value.items()}
    return str(value)


def listed(samples: list[Sample], mismatches: int, show_all: bool) -> list[Sample]:
    return samples if show_all or mismatches < LIST_ALL_BELOW else samples[:LIST_AT_LEAST]
