"""The reports that stand in a folder until a run ends.

This imports only the standard library, so that a green report is gone within moments of a command's start.
"""

import contextlib
import json
import os
import re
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
# How each file that we write begins, in every release.
BEGINNINGS = {
    "results.json": rb'\s*\{\s*"version": ?\d+,\s*"command"',
    "junit.xml": rb'(?s).*?<testsuites [^>]*name="verifier"',
    "report.html": rb"(?s).*?<title>[^<]*verifier",
    "summary.md": rb"### \S+ verifier: ",
    "journal.jsonl": rb'\{"spec": ',
}


def _is_ours(path: Path) -> bool:
    """An empty or missing file has nothing to lose."""
    try:
        with open(path, "rb") as file:
            start = file.read(2048)
            if not start or re.match(BEGINNINGS[path.name], start):
                return True
            # A tool such as jq may have laid it out anew.
            return path.name == "results.json" and "verifier" in json.loads(start + file.read())["environment"]
    except OSError as error:  # trouble with the folder is reported when it is written to
        return not (isinstance(error, PermissionError) and os.path.exists(path))
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def foreign_files(folder: Path) -> list[str]:
    """Those that a report would replace, and that verifier did not write."""
    return [name for name in BEGINNINGS if not _is_ours(folder / name)]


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
        if not summary["failed"] and not summary["error"] and "results.json" not in (kept := foreign_files(folder)):
            write_reports(folder, {name: text for name, text in reports(command, {}).items() if name not in kept})
