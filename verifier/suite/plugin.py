"""The audit's part in a pytest session. Under xdist each worker keeps tallies, and the controller adds them up."""

import contextlib
import inspect
import json
import shlex
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from verifier.model.errors import VerifierError, describe_bug
from verifier.model.plain import plain
from verifier.model.result import CaseResult, Status
from verifier.model.wording import natural_order
from verifier.report import handover, record, text
from verifier.report.folder import ReportFolder
from verifier.report.rerun import rerun_out
from verifier.suite import summary
from verifier.suite.callers import Suite
from verifier.suite.cases import case_of
from verifier.suite.recorder import Recorder
from verifier.suite.tally import LineTally
from verifier.suite.watching import watching
from verifier.system.revision import revision_of
from verifier.system.secrets import Secrets

COMMAND = "pytest"
WORKER_KEY = "verifier_audit"


@dataclass
class Heard:
    """All that one process has to tell."""

    tallies: list[LineTally] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # each leaves comparisons out, so the audit cannot pass


class Listening:
    """In every process that may run tests."""

    def __init__(self, config: pytest.Config) -> None:
        self.config, self.recorder = config, Recorder(Suite(config.rootpath))
        self.problems: list[str] = []
        self.typed = cache(self._typed)
        stack = contextlib.ExitStack()
        config.add_cleanup(stack.close)
        stack.enter_context(watching(self.recorder.hear, self.problems))

    def _typed(self, path: Path) -> str:
        """As one would give it to pytest."""
        start = self.config.invocation_params.dir
        return str(path.relative_to(start) if path.is_relative_to(start) else path)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):
            self.recorder.suite.add_module(collector.path)
            self.recorder.begin(self.typed(collector.path))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.recorder.begin(self.typed(item.path) + "".join(item.nodeid.partition("::")[1:]))
        # A test may be inherited from a module that pytest does not collect.
        code = getattr(inspect.unwrap(item.function), "__code__", None) if isinstance(item, pytest.Function) else None
        if code and not self.recorder.suite.has(code.co_filename):
            self.recorder.suite.add_module(Path(code.co_filename))

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # the outermost, to see the outcome after `xfail`
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, pytest.TestReport]:
        report: pytest.TestReport = yield
        if report.failed and call.excinfo:
            try:
                told = self.recorder.explain(call.excinfo.value)
                account = "" if told is None else text.explanation(told, with_samples=False)
            except Exception as error:
                account = describe_bug(error)
            if account and (add_section := getattr(report.longrepr, "addsection", None)):
                add_section("verifier", text.for_terminal(account))
            elif account:
                report.sections.append(("verifier", text.for_terminal(account)))
        return report

    def heard(self) -> Heard:
        return Heard(list(self.recorder.tallies.values()), self.problems)

    def pytest_sessionfinish(self) -> None:
        if hasattr(self.config, "workeroutput"):
            self.config.workeroutput[WORKER_KEY] = json.dumps(plain(self.heard()))


class Reporting:
    """In the one process that the user started."""

    def __init__(self, config: pytest.Config, listening: Listening) -> None:
        self.config, self.listening = config, listening
        self.out = config.invocation_params.dir / config.getoption("--verifier-out")
        self.receiver = handover.receiver()
        self.from_workers: list[Heard] = []
        self.record: record.Record | None = None
        self.unwritten = ""
        self.started, self.revision = time.time(), revision_of([config.rootpath])

    def pytest_sessionstart(self) -> None:
        if self.receiver:
            return
        try:
            # The folder is not held meanwhile, or a test that runs verifier itself would be refused.
            with ReportFolder(self.out) as folder:
                folder.begin(COMMAND)
        except VerifierError as error:
            raise pytest.UsageError(f"verifier: {error}".replace("--out", "--verifier-out")) from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        from verifier.report.reading import convert  # which only xdist needs, and is slow to import

        if sent := getattr(node, "workeroutput", {}).get(WORKER_KEY):
            self.from_workers.append(convert(json.loads(sent), Heard))
        else:
            self.from_workers.append(Heard(problems=[f"the worker {node.gateway.id} died, and its tallies are lost"]))

    def _rerun(self, test: str) -> str:
        out = [] if self.receiver else [f"--verifier-out={rerun_out(self.out)}"]
        return shlex.join(["pytest", *filter(None, [test]), "--verifier-audit", *out])

    def _cases(self) -> Iterator[CaseResult]:
        parts, name_of = [self.listening.heard(), *self.from_workers], cache(self.listening.recorder.suite.name_of)
        lines: dict[tuple[str, int], LineTally] = {}
        for tally in (tally for part in parts for tally in part.tallies):
            if (known := lines.setdefault((name_of(tally.file), tally.line), tally)) is not tally:
                known.add(tally)
        for position, (file, line) in enumerate(sorted(lines, key=lambda key: (natural_order(key[0]), key[1]))):
            yield case_of(lines[file, line], file, position, self._rerun)
        if problems := dict.fromkeys(problem for part in parts for problem in part.problems):
            name, message = "comparisons left out", "; ".join(problems)
            yield CaseResult(COMMAND, name, Status.ERROR, message, check=name, position=len(lines))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_whole = session.exitstatus not in (pytest.ExitCode.INTERRUPTED, pytest.ExitCode.INTERNAL_ERROR)
        given = {"paths": " ".join(self.config.args), "k": self.config.getoption("keyword")}
        options = {name: value for name, value in given.items() if value}
        secrets = Secrets()  # a test's id or its error may hold one
        cases = [replace(secrets.masked_in(case), spec=case.spec, name=case.name) for case in self._cases()]
        options = secrets.masked_in(options)
        self.record = record.build(cases, COMMAND, self.started, options, None, not is_whole, self.revision)
        try:
            if self.receiver:
                handover.hand_over(cases, self.receiver)
            else:
                with ReportFolder(self.out) as folder:
                    folder.write(self.record)
        except (VerifierError, OSError) as error:
            self.unwritten = str(error).replace("--out", "--verifier-out")
        if session.exitstatus == pytest.ExitCode.OK and (self.unwritten or any(case.is_bad for case in cases)):
            session.exitstatus = pytest.ExitCode.USAGE_ERROR if self.unwritten else pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.record is None:
            return
        terminalreporter.section("verifier audit")
        out = None if self.receiver or self.unwritten else self.listening.typed(self.out)
        # Under `verifier simulate`, its own report follows and tells each failure.
        for spans in summary.told(self.record, out, with_failures=not self.receiver):
            role, line = spans[0][0] if spans else "", text.for_terminal("".join(piece for _, piece in spans))
            is_bad = role in (Status.FAILED, Status.ERROR, text.LineRole.FAILURE)
            terminalreporter.line(line, red=is_bad, green=role == Status.PASSED)
        if self.unwritten:
            terminalreporter.line(text.for_terminal(f"verifier: {self.unwritten}"), red=True)
