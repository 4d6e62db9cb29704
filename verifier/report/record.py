"""The results record: what `results.json` holds."""

import itertools
import json
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from verifier.diagnose.matrix import shared_by_failures
from verifier.model.errors import UsageError
from verifier.model.result import STATUSES, CaseResult
from verifier.system import environment

VERSION = 1
Record = dict[str, Any]
CaseRecord = dict[str, Any]


def is_bad(case: CaseRecord) -> bool:
    return case["status"] in ("failed", "error")


def by_check(cases: list[CaseRecord]) -> Iterator[list[CaseRecord]]:
    return (list(group) for _, group in itertools.groupby(cases, lambda case: (case["spec"], case["check"])))


def _patterns(cases: list[CaseRecord]) -> Iterator[dict[str, str]]:
    for group in by_check(cases):
        passing = [case.get("params", {}) for case in group if case["status"] == "passed"]
        failing = [case.get("params", {}) for case in group if is_bad(case) and not case.get("not_run")]
        if text := shared_by_failures(passing, failing):
            yield {"spec": group[0]["spec"], "check": group[0]["check"], "text": text}


def build(
    cases: list[CaseRecord],
    command: str,
    started: float,
    options: dict[str, str] | None = None,
    shard: dict[str, Any] | None = None,
    interrupted: bool = False,
) -> Record:
    counts = Counter(case["status"] for case in cases)
    return {
        "version": VERSION,
        "command": command,
        "complete": True,
        "interrupted": interrupted,
        "started": datetime.fromtimestamp(started, UTC).isoformat(timespec="seconds"),
        "seconds": round(time.time() - started, 3),
        "environment": environment.describe(),
        "options": options or {},
        "shard": shard,
        "summary": {status: counts[status] for status in STATUSES},
        "patterns": list(_patterns(cases)),
        "cases": cases,
    }


def incomplete(command: str) -> Record:
    """What stands in the report folder until a run ends."""
    message = (
        "run incomplete: it is still going, or it was refused or killed. Cases that finished are in journal.jsonl."
    )
    placeholder = CaseResult(
        spec="verifier", name="run incomplete", status="error", message=message, check="run incomplete"
    )
    return build([placeholder.to_json()], command, time.time()) | {"complete": False}


def exit_code(record: Record) -> int:
    if record["interrupted"]:
        return 130
    if any(case.get("invalid_spec") for case in record["cases"]):
        return 2
    if record["summary"]["failed"] or record["summary"]["error"]:
        return 1
    is_empty_shard = record["shard"] and record["shard"]["cases"] and not record["cases"]
    return 0 if record["summary"]["passed"] or is_empty_shard else 5


def read(folder: Path) -> Record:
    path = folder if folder.is_file() else folder / "results.json"
    try:
        record = json.loads(path.read_bytes())
        if record["version"] > VERSION:
            raise UsageError(f"{path} was written by a newer verifier (format {record['version']}). Upgrade this one.")
        needed = {"complete", "interrupted", "shard", "command", "environment", "started", "seconds", "options"}
        if not (
            needed <= record.keys() and all({"spec", "name", "status", "position"} <= c.keys() for c in record["cases"])
        ):
            raise KeyError
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Name the --out folder of an earlier run.") from None
    except UsageError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UsageError(f"{path} is damaged, or is not verifier's results.") from None
    return record
