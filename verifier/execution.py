"""One whole run, from a request to its reports. The commands and `verifier.run` share it."""

import contextlib
import os
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from verifier.model.case import Case
from verifier.model.result import CaseResult
from verifier.model.settings import Settings
from verifier.model.wording import flow_yaml
from verifier.runner.plan import Plan, Selection, make_plan
from verifier.runner.processes import Forkserver
from verifier.worker.requirements import refuse_unknown

PathLike = str | os.PathLike[str]


@dataclass
class Results:
    """What `run` returns. It is true only if the run would exit 0."""

    record: dict[str, Any]  # as in results.json
    cases: list[CaseResult]

    @property
    def exit_code(self) -> int:
        from verifier.report.record import exit_code

        return exit_code(self.record)

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def summary(self) -> dict[str, int]:
        return self.record["summary"]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"Results({self.summary})"


@dataclass
class RunRequest:
    """Everything that shapes a run."""

    paths: Sequence[PathLike]
    selection: Selection
    settings: Settings
    jobs: int | str = 1
    cluster: str | None = None
    out: Path | None = None
    junit_locations: bool = False
    last_failed: bool = False
    adapt: Callable[[Plan, Settings], None] | None = None  # lets a command change the plan before it runs

    def flags(self) -> list[str]:
        return [
            f"--set {shlex.quote(f'{name}={flow_yaml(value)}')}" for name, value in self.selection.variables.items()
        ]

    def rerun_line(self, case: Case) -> str:
        command = self.settings.mode if self.settings.mode in ("audit", "record") else "run"
        if case.is_invalid_spec:
            return " ".join([f"verifier validate {shlex.quote(case.spec)}", *self.flags()])
        keyword = f"-k{'=' if case.name.startswith('-') else ' '}{shlex.quote(case.name)}"
        used = [
            flag for flag, name in zip(self.flags(), self.selection.variables, strict=True) if name in case.overridden
        ]
        return " ".join([f"verifier {command} {shlex.quote(case.spec)} {keyword} --seed {case.seed}", *used])

    def options(self) -> dict[str, str]:
        selection = self.selection
        given = {
            "paths": " ".join(map(str, self.paths)),
            "seed": selection.seed,
            "set": " ".join(self.flags()).replace("--set ", ""),
            "k": " ".join(selection.keywords),
            "tag": " ".join(selection.tags),
            "jobs": self.jobs,
            "cluster": self.cluster,
        }
        return {name: str(value) for name, value in given.items() if value not in (None, "")}


def carry_out(request: RunRequest, watch: Callable[[int, CaseResult | None], None] = lambda *_: None) -> Results:
    """Run a request and write its reports. `watch` is told the number of cases, and each result as it comes."""
    # First of all, so that its imports overlap ours.
    with contextlib.nullcontext() if request.cluster else Forkserver() as server:
        from verifier.report import record
        from verifier.report.folder import ReportFolder
        from verifier.runner.session import Session, not_run

        started, selection = time.time(), request.selection
        folder = ReportFolder(request.out, request.junit_locations) if request.out else None
        try:
            if request.last_failed and folder:
                selection = replace(selection, previous=folder.cases_to_rerun())
        finally:
            if folder:
                folder.write(record.incomplete(request.settings.mode))
        plan = make_plan(request.paths, selection)
        refuse_unknown(request.settings.require, plan.everything)
        if request.adapt:
            request.adapt(plan, request.settings)
        found: dict[int, CaseResult] = {}

        def deliver(result: CaseResult | None) -> None:
            if result is not None:
                found[result.position] = result
                if folder:
                    folder.journal(result)
            watch(len(plan.cases), result)

        interrupted = False
        try:
            if server:
                Session(plan.cases, request.settings, server, request.jobs).run(deliver)
            elif plan.cases:
                from verifier.runner import cluster

                cluster.run(plan.cases, request.settings, str(request.cluster), deliver)
        except KeyboardInterrupt:
            interrupted = True
    results = []
    for case in plan.cases:
        results.append(
            found[case.position] if case.position in found else not_run(case, "error", "the run was interrupted")
        )
        if results[-1].status in ("failed", "error"):
            results[-1].rerun = request.rerun_line(case)
    cases = [result.to_json() for result in results]
    document = record.build(cases, request.settings.mode, started, request.options(), plan.shard, interrupted)
    if folder:
        folder.write(document)
    return Results(document, results)
