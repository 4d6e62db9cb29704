"""The report folder. An old report never outlives the start of a new run in silence."""

import contextlib
import json
from pathlib import Path
from typing import IO

from verifier.model.errors import UsageError
from verifier.model.result import CaseResult
from verifier.report import html, junit, markdown
from verifier.report import record as records
from verifier.report.record import CaseRecord, Record
from verifier.system.files import replacing

NAMES = ("results.json", "junit.xml", "report.html", "summary.md")


def _json(record: Record) -> str:
    """One case on each line, for grep and diff."""
    head = json.dumps({key: value for key, value in record.items() if key != "cases"}, indent=1)
    encode = json.JSONEncoder(allow_nan=False).encode
    return head[:-2] + ',\n "cases": [\n' + ",\n".join(map(encode, record["cases"])) + "\n]}\n"


class ReportFolder:
    def __init__(self, path: Path, junit_locations: bool = False) -> None:
        self.path, self.junit_locations = path, junit_locations
        self._journal: IO[str] | None = None

    def cases_to_rerun(self) -> list[CaseRecord] | None:
        """For --last-failed. None, which is all cases, where the last run was incomplete or had no failure."""
        previous = records.read(self.path)
        due = [case for case in previous["cases"] if records.is_bad(case) or case.get("not_run")]
        return due if due and previous["complete"] else None

    def journal(self, result: CaseResult) -> None:
        """Keeps finished cases even through SIGKILL. A full disk shows when the reports are written."""
        with contextlib.suppress(OSError):
            self._journal = self._journal or open(self.path / "journal.jsonl", "w", buffering=1)  # noqa: SIM115
            self._journal.write(json.dumps(result.to_json()) + "\n")

    def write(self, record: Record) -> None:
        texts = _json(record), junit.render(record, self.junit_locations), html.render(record), markdown.render(record)
        with contextlib.suppress(OSError):
            if self._journal:
                self._journal.close()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            # All are written before any takes its place.
            with contextlib.ExitStack() as stack:
                for name, text in zip(NAMES, texts, strict=True):
                    stack.enter_context(replacing(self.path / name)).write_text(text, "utf-8", errors="replace")
            (self.path / "journal.jsonl").unlink(missing_ok=True)
        except OSError as error:
            stale = [] if self._journal else [name for name in NAMES if not self._discard(self.path / name)]
            warning = f" The {', '.join(stale)} there are from an EARLIER run: do not trust them." if stale else ""
            raise UsageError(
                f"cannot write the reports to {self.path}: {error.strerror}. Make room, or use another --out.{warning}"
            ) from None

    @staticmethod
    def _discard(path: Path) -> bool:
        for attempt in (path.unlink, lambda: path.write_bytes(b"")):
            with contextlib.suppress(OSError):
                if path.is_file():
                    attempt()
                return True
        return False
