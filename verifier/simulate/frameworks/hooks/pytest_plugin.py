"""Under `verifier simulate`, a finding also fails the test that launched the kernel.

PYTEST_PLUGINS names it, so it works where verifier is not installed, and in each worker of pytest-xdist.
"""

import json
from collections.abc import Generator
from typing import Any

import pytest

from . import runtime


def _new_failures() -> list[str]:
    """What the simulator has found, or lacked, since it was last asked."""
    taken = json.loads(runtime.core().verifier_take(False))
    failures = [problem["text"] for problem in taken["problems"] if problem["fails"]]
    for finding in taken["findings"]:
        if finding["fails"]:
            lines = [f"    {line['file']}:{line['line']}: {line['text'].strip()}" for line in finding["source"]]
            failures.append("\n".join([f"{finding['kind']}: {finding['text']}", *lines]))
    return failures


def pytest_collection_finish() -> None:
    _new_failures()  # what an import launched fails the run, and is no test's fault


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    report = (yield).get_result()
    if not (text := "\n".join(_new_failures())):
        return
    if report.failed:
        report.sections.append(("verifier simulate", text))
    else:
        # Also one that was skipped or expected to fail: the run fails for it, and should say where.
        report.outcome, report.longrepr = "failed", text
        vars(report).pop("wasxfail", None)
