"""The report folder. One run at a time has it, and an old report never outlives that run's start in silence."""

import contextlib
import fcntl
import json
import os
from pathlib import Path
from typing import Self

from verifier.model.errors import UsageError
from verifier.model.result import CaseResult
from verifier.report import html, junit, markdown, placeholder
from verifier.report.record import Record
from verifier.system.secrets import Secrets

NAMES = ("results.json", "junit.xml", "report.html", "summary.md")


def _json(record: Record) -> str:
    """One case on each line, for grep and diff."""
    whole = record.to_json()
    cases = map(json.JSONEncoder(allow_nan=False).encode, whole.pop("cases"))
    return json.dumps(whole, indent=1).removesuffix("\n}") + ',\n "cases": [\n' + ",\n".join(cases) + "\n]}\n"


def _discard(path: Path) -> bool:
    for attempt in (path.unlink, lambda: path.write_bytes(b"")):
        with contextlib.suppress(OSError):
            if path.is_file():
                attempt()
            return True
    return False


class ReportFolder:
    """Use it in a `with`: `begin` the run, `journal` each case, then `write` the reports.

    The journal is also the lock. The system releases that when a process dies, so a killed run blocks nobody.
    """

    def __init__(self, path: Path, junit_locations: bool = False) -> None:
        self.path, self.junit_locations = path, junit_locations
        self._journal_path = path / "journal.jsonl"
        self._journal: int | None = None  # its descriptor
        self._has_begun = False

    def __enter__(self) -> Self:
        if foreign := placeholder.foreign_files(self.path):
            raise UsageError(
                f"the reports would replace {', '.join(str(self.path / name) for name in foreign)}, "
                "which verifier did not write.",
                hint="Give --out a folder of its own, or move that away.",
            )
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            while self._journal is None:
                self._journal = self._lock()
        except OSError as error:
            raise self._unwritable(error) from None
        return self

    def __exit__(self, *_: object) -> None:
        if self._journal is not None:
            with contextlib.suppress(OSError):
                if not os.fstat(self._journal).st_size:
                    self._journal_path.unlink()
            os.close(self._journal)
            self._journal = None

    def _lock(self) -> int | None:
        """None where a run that was just ending removed the file that was opened."""
        descriptor = os.open(self._journal_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise UsageError(
                f"another run is writing its reports to {self.path}.", hint="Wait for it, or use another --out."
            ) from None
        except OSError:
            pass  # some cluster file systems are mounted without locks
        if os.fstat(descriptor).st_nlink:
            return descriptor
        os.close(descriptor)
        return None

    def begin(self, command: str, options: dict[str, str] | None = None) -> None:
        """Replace the reports with ones that say "run incomplete"."""
        self._replace(placeholder.reports(command, options or {}))
        self._has_begun = True

    def journal(self, result: CaseResult) -> None:
        """Keeps finished cases even through SIGKILL. A full disk shows when the reports are written."""
        assert self._journal is not None
        with contextlib.suppress(OSError):
            os.write(self._journal, json.dumps(result.to_json()).encode() + b"\n")

    def write(self, record: Record) -> None:
        if record.command not in ("run", "audit"):  # which mask each case as it ends, and know more secrets
            record = Secrets().masked_in(record)
        texts = _json(record), junit.render(record, self.junit_locations), html.render(record), markdown.render(record)
        self._replace(dict(zip(NAMES, texts, strict=True)))

    def _replace(self, texts: dict[str, str]) -> None:
        assert self._journal is not None
        try:
            self.path.mkdir(parents=True, exist_ok=True)  # a command may have cleaned it away
            placeholder.write_reports(self.path, texts)
            os.ftruncate(self._journal, 0)
        except OSError as error:
            raise self._unwritable(error) from None

    def _unwritable(self, error: OSError) -> UsageError:
        stale = [] if self._has_begun else [name for name in NAMES if not _discard(self.path / name)]
        warning = f" The {', '.join(stale)} there are from an EARLIER run: do not trust them." if stale else ""
        return UsageError(
            f"cannot write the reports to {self.path}: {error.strerror}.",
            hint=f"Make room, or use another --out.{warning}",
        )
