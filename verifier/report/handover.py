"""Cases that a command judged itself, for the report of the verifier that started it.

Under `verifier simulate -- pytest --verifier-audit` both would write to one report folder. So the outer names a
temporary folder in `VARIABLE`, and pytest leaves its cases there.
"""

import json
import os
import time
from pathlib import Path

from verifier.model.result import CaseResult
from verifier.system.files import replacing

VARIABLE = "VERIFIER_HAND_CASES_TO"


def receiver() -> Path | None:
    return Path(folder) if (folder := os.environ.get(VARIABLE)) else None


def hand_over(cases: list[CaseResult], folder: Path) -> None:
    with replacing(folder / f"{time.time_ns()}-{os.getpid()}.cases") as path:
        path.write_text(json.dumps([case.to_json() for case in cases]))


def received(folder: Path, first_position: int, rerun_prefix: str) -> list[CaseResult]:
    """In the order that they came. `rerun_prefix` is the outer command, up to and with its `--`."""
    from verifier.report.reading import convert  # late, since the sender has no need of msgspec

    parts = (convert(json.loads(path.read_bytes()), list[CaseResult]) for path in sorted(folder.glob("[0-9]*.cases")))
    cases = [case for part in parts for case in part]
    for position, case in enumerate(cases, first_position):
        case.position, case.rerun = position, case.rerun and f"{rerun_prefix} {case.rerun}"
    return cases
