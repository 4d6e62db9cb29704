"""The reports that stand in a folder until a run ends.

This imports only the standard library, so that a green report is gone within moments of a command's start.
"""

import contextlib
import json
import time
from pathlib import Path

from verifier.system.files import replacing

VERSION = 1  # of results.json
NAME = "run incomplete"
MESSAGE = f"{NAME}: it is still going, or it was refused or killed. Cases that finished are in journal.jsonl."
JUNIT = f"""<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="1" time="0.000" name="verifier">
  <testsuite tests="1" failures="0" errors="1" time="0.000" name="verifier" skipped="0">
    <testcase name="{NAME}" classname="verifier" time="0.000">
      <error message="{MESSAGE}">{MESSAGE}</error>
    </testcase>
  </testsuite>
</testsuites>
"""
PAGE = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>verifier: {NAME}</title>
<body style="color-scheme: light dark; margin: 24px; font: 14px system-ui"><h1>1 error</h1><p>{MESSAGE}</p></body>
</html>
"""


def reports(command: str, options: dict[str, str]) -> dict[str, str]:
    """Each report's text, by its file's name."""
    case = {"spec": "verifier", "name": NAME, "status": "error", "message": MESSAGE, "line": 0, "check": NAME}
    case |= {"position": 0, "compared": 0, "mismatches": 0, "max_abs_error": None, "samples": [], "findings": []}
    results = {
        "version": VERSION,
        "command": command,
        "complete": False,
        "interrupted": False,
        "started": time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
        "seconds": 0,
        "environment": {},
        "options": options,
        "shard": None,
        "summary": {"passed": 0, "failed": 0, "error": 1, "skipped": 0},
        "patterns": [],
        "cases": [case],
    }
    return {
        "results.json": json.dumps(results, indent=1) + "\n",
        "junit.xml": JUNIT,
        "report.html": PAGE,
        "summary.md": f"### ❌ verifier: 1 error\n\n{MESSAGE}\n",
    }


def write_reports(folder: Path, texts: dict[str, str]) -> None:
    """All are written before any takes its place."""
    with contextlib.ExitStack() as stack:
        for name, text in texts.items():
            stack.enter_context(replacing(folder / name)).write_text(text, "utf-8", errors="replace")


def withdraw_if_green(folder: Path, command: str) -> None:
    """A red report stays, for --last-failed. Trouble with the folder is reported when the run itself writes to it."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        summary = json.loads((folder / "results.json").read_bytes())["summary"]
        if not summary["failed"] and not summary["error"]:
            write_reports(folder, reports(command, {}))
