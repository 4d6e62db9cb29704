"""`pytest --verifier`: collect specs as tests, one for each case. Without the flag it does nothing."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from verifier.model.findings import Level

SESSION = pytest.StashKey[Any]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("verifier").addoption("--verifier", action="store_true", help="collect verifier specs as tests")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not parent.config.getoption("--verifier") or file_path.suffix not in (".yaml", ".yml"):
        return None
    from verifier.spec.load import is_hidden

    below_the_argument = itertools.takewhile(
        lambda path: not parent.session.isinitpath(path), (file_path, *file_path.parents)
    )
    if not any(is_hidden(path.name) for path in below_the_argument):
        return SpecFile.from_parent(parent, path=file_path)
    return None


def pytest_sessionfinish(session: pytest.Session) -> None:
    """A later case may have changed what an earlier one was judged by."""
    ours = session.config.stash.get(SESSION, None)
    if ours and (objections := ours.late_objections()):
        from verifier.report.text import for_terminal

        print(for_terminal("\n".join(["", *objections])))
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


class SpecFile(pytest.File):
    def collect(self) -> Iterator["CaseItem"]:
        from verifier.spec.load import load

        for case in load([self.path]):
            yield CaseItem.from_parent(self, name=case.name, case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Any, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case
        self.extra_keyword_matches.update(case.tags)

    def _session(self) -> Any:
        """One for the whole pytest run, so that a command still runs once."""
        from verifier.model.settings import Settings
        from verifier.runner.processes import Forkserver
        from verifier.runner.session import Session

        if SESSION not in self.config.stash:
            stack = contextlib.ExitStack()
            self.config.add_cleanup(stack.close)
            cases = [item.case for item in self.session.items if isinstance(item, CaseItem)]
            self.config.stash[SESSION] = Session(cases, Settings(), stack.enter_context(Forkserver()))
        return self.config.stash[SESSION]

    def runtest(self) -> None:
        from verifier.report.text import explanation, for_terminal

        result = self._session().run_case(self.case)
        if result.status == "skipped":
            pytest.skip(result.message)
        if not result.passed:
            pytest.fail(for_terminal(explanation(result)), pytrace=False)
        for finding in result.findings:
            if finding.level == Level.WARNING:
                self.warn(UserWarning(f"{finding.kind}: {finding.text}"))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.line - 1, self.name
