"""One whole run, from a request to its reports. The commands and `verifier.run` share it."""

import contextlib
import os
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.result import CaseResult, Status
from verifier.model.settings import Settings
from verifier.model.space import Params
from verifier.model.wording import flow_yaml, listing, spelled_out
from verifier.report.placeholder import withdraw_if_green
from verifier.report.rerun import rerun_out
from verifier.runner.plan import CaseName, Plan, Selection, for_mode, make_plan
from verifier.runner.processes import Forkserver
from verifier.system.secrets import Secrets
from verifier.worker.requirements import refuse_unknown

if TYPE_CHECKING:
    from verifier.report.folder import ReportFolder
    from verifier.report.record import Record, Shard

PathLike = str | os.PathLike[str]
Watcher = Callable[[int, CaseResult | None], None]
MOST_NAMES_SEARCHED = 2000  # for one that `-k` would also pick; the search is quadratic


@dataclass(repr=False)
class Results:
    """What `run` returns. It is true only if the run would exit 0."""

    typed: "Record"

    @cached_property
    def record(self) -> dict[str, Any]:
        """As in results.json."""
        return self.typed.to_json()

    @property
    def cases(self) -> list[CaseResult]:
        return self.typed.cases

    @property
    def exit_code(self) -> int:
        return self.typed.exit_code

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def summary(self) -> dict[str, int]:
        return {status.value: count for status, count in self.typed.summary.items()}

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"Results({self.summary})"


def _assignments(values: Params) -> list[str]:
    shown = Secrets(values).masked_values(values)
    return [f"{name}={flow_yaml(value)}" for name, value in shown.items()]


def _set_flags(values: Params) -> list[str]:
    return [word for assignment in _assignments(values) for word in ("--set", assignment)]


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
    against: "Record | None" = None  # an earlier run, for the reports to compare with

    def verdict_flags(self) -> list[str]:
        """The options beside the seed and `--set` that can turn a case red."""
        words = self.selection.keys.flags()
        return [*words, "--strict"] if self.settings.strict else words

    def rerun_line(self, case: Case, result: CaseResult, names_in_spec: list[str]) -> str:
        given = self.selection.variables
        if case.is_invalid_spec:
            return shlex.join(["verifier", "validate", case.spec, *_set_flags(given)])
        command = self.settings.mode if self.settings.mode in ("audit", "record") else "run"
        # `-k loss` would pick `loss-two` as well.
        is_distinct = len(names_in_spec) <= MOST_NAMES_SEARCHED and "\0".join(names_in_spec).count(case.name) == 1
        flag = "-k" if is_distinct and "".join(names_in_spec).isprintable() else "--case"
        name = spelled_out(case.name)
        choice = [f"{flag}={name}"] if name.startswith("-") else [flag, name]
        pinned = {name: value for name, value in given.items() if name in case.overridden} | result.counterexample
        words = [command, case.spec, *choice, "--seed", str(case.seed), *_set_flags(pinned)]
        out = [] if command == "record" else ["--out", rerun_out(self.out)]
        return shlex.join(["verifier", *words, *out, *self.verdict_flags()])

    def options(self) -> dict[str, str]:
        """As results.json keeps them. `with_options` reads them back."""
        selection = self.selection
        given = {
            "paths": " ".join(map(str, self.paths)),
            "seed": selection.seed,
            "set": shlex.join(_assignments(selection.variables)),
            "k": " ".join(selection.keywords),
            "case": " ".join(selection.names),
            "tag": " ".join(selection.tags),
            **selection.keys.options(),
            "strict": "yes" if self.settings.strict else None,
            "jobs": self.jobs,
            "cluster": self.cluster,
        }
        return {name: str(value) for name, value in given.items() if value not in (None, "")}

    def with_options(self, options: dict[str, str]) -> "RunRequest":
        """With those of an earlier run's options that decide verdicts. This request's own win."""
        from verifier.spec.document import untyped

        own = self.selection
        pairs = (assignment.partition("=") for assignment in shlex.split(options.get("set", "")))
        selection = replace(
            own,
            variables={name: untyped(value) for name, _, value in pairs} | own.variables,
            seed=int(options["seed"]) if own.seed is None and "seed" in options else own.seed,
            keys=own.keys.or_as_in(options),
        )
        settings = replace(self.settings, strict=self.settings.strict or "strict" in options)
        return replace(self, selection=selection, settings=settings)


def _say(message: str) -> None:
    from verifier.report.text import for_terminal

    print(for_terminal(f"--last-failed: {message}"), file=sys.stderr, flush=True)


def _as_last_time(request: RunRequest, folder: Path) -> RunRequest:
    """For --last-failed. After a run that was killed, or had no failure, every case is due."""
    from verifier.report.reading import read

    previous = read(folder)
    again = request.with_options(previous.options)
    if again != request:
        seed = [] if again.selection.seed is None else ["--seed", str(again.selection.seed)]
        flags = [*seed, *_set_flags(again.selection.variables), *again.verdict_flags()]
        _say(f"using {shlex.join(flags)}, as last time.")
    due = [CaseName(case.spec, case.name) for case in previous.cases if case.is_bad or case.not_run]
    if due and previous.complete:
        again.selection.previous = due
    return again


def _gone(due: list[CaseName], plan: Plan) -> list[str]:
    """The failed cases that no longer exist. One whose spec is merely not asked for this time still does."""
    # A spec that was invalid is named after itself.
    known = {(case.spec, name) for case in plan.everything for name in (case.name, case.spec)}
    loaded = {case.spec for case in plan.everything}
    invalid = {case.spec for case in plan.everything if case.is_invalid_spec}
    return [
        case.name
        for case in due
        if (case.spec, case.name) not in known
        and case.spec not in invalid
        and (case.spec in loaded or not os.path.exists(case.spec))
    ]


def _plan(request: RunRequest) -> Plan:
    plan = make_plan(request.paths, request.selection)
    if gone := _gone(request.selection.previous or [], plan):
        _say(
            f"{listing(gone, 5)} failed last time and no longer {'exist' if gone[1:] else 'exists'}, so all cases run."
        )
        plan = make_plan(request.paths, replace(request.selection, previous=None))
    refuse_unknown(request.settings.require, plan.everything)
    for_mode(plan, request.settings)
    return plan


def _shard(plan: Plan) -> "Shard | None":
    from verifier.report.record import Shard

    digests = {case.spec: case.spec_digest[:16] for case in plan.everything if case.spec_digest}
    return Shard(*plan.shard, specs=digests) if plan.shard else None


def _distrusted(result: CaseResult, case: Case, objection: VerifierError) -> CaseResult:
    from verifier.runner.session import as_error

    if result.status is not Status.ERROR:
        return as_error(case, objection)
    return result if result.message == str(objection) else replace(result, notes=[*result.notes, str(objection)])


def _run(
    request: RunRequest, plan: Plan, server: Forkserver | None, folder: "ReportFolder | None", watch: Watcher
) -> tuple[dict[int, CaseResult], bool]:
    """The results by their cases' positions, and whether the run was interrupted."""
    from verifier.runner.references import Protected, ReferenceWatch
    from verifier.runner.session import Session, masked
    from verifier.spec.load import secrets_of

    found: dict[int, CaseResult] = {}
    protected, secrets = Protected(plan.everything), secrets_of(plan.everything)
    session = Session(plan.cases, request.settings, server, request.jobs, protected, secrets) if server else None
    references = session.references if session else ReferenceWatch(plan.cases, None)

    def deliver(result: CaseResult | None) -> None:
        if result is not None:
            found[result.position] = result
            if folder:
                folder.journal(result)
        watch(len(plan.cases), result)

    try:
        if session:
            session.run(deliver)
        elif plan.cases:
            from verifier.runner import cluster

            cluster.run(plan.cases, request.settings, str(request.cluster), deliver, protected, secrets)
    except KeyboardInterrupt:
        return found, True
    # A later case may have changed what an earlier one was judged by.
    for case in plan.cases:
        result = found[case.position]
        has_run = result.compared or result.status in (Status.PASSED, Status.FAILED)
        if (has_run or result.status is Status.ERROR) and (objection := references.objection(case)):
            found[case.position] = masked(_distrusted(result, case, objection), secrets)
    return found, False


def _in_order(request: RunRequest, plan: Plan, found: dict[int, CaseResult]) -> list[CaseResult]:
    """A result for every case. Those that are red say how to run them again."""
    from verifier.runner.session import not_run

    names: dict[str, list[str]] = {}
    for case in plan.everything:
        names.setdefault(case.spec, []).append(case.name)
    results = []
    for case in plan.cases:
        result = found.get(case.position)
        if result is None:
            result = not_run(case, Status.ERROR, "the run was interrupted")
        if result.is_bad:
            result.rerun = request.rerun_line(case, result, names[case.spec])
        results.append(result)
    return results


def carry_out(request: RunRequest, watch: Watcher = lambda *_: None) -> Results:
    """Run a request and write its reports. `watch` is told the number of cases, and each result as it comes."""
    mode = request.settings.mode
    if request.out:
        withdraw_if_green(request.out, mode)
    with contextlib.ExitStack() as holding_folder:
        # Before the rest, so that its imports overlap ours.
        with contextlib.nullcontext() if request.cluster else Forkserver() as server:
            from verifier.report import record
            from verifier.report.folder import ReportFolder
            from verifier.system.revision import revision_of

            started, folder = time.time(), None
            if request.out:
                folder = holding_folder.enter_context(ReportFolder(request.out, request.junit_locations))
                try:
                    if request.last_failed:
                        request = _as_last_time(request, request.out)
                finally:
                    folder.begin(mode, request.options())
            revision = revision_of(request.paths)  # before a command can change the tree
            plan = _plan(request)
            found, interrupted = _run(request, plan, server, folder, watch)
        cases = _in_order(request, plan, found)
        whole = record.build(cases, mode, started, request.options(), _shard(plan), interrupted, revision)
        if request.against and not interrupted:
            from verifier.report import diff

            whole.against = diff.between(request.against, whole)
        if folder:
            folder.write(whole)
    return Results(whole)
