"""A fuzzed case: run its examples, shrink a failure, and tell what was found as one judgement.

The search stays in the parent and each example is a case of its own, so a crash costs only that example.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from verifier.fuzz.shrinking import shrink
from verifier.judging.judgement import Judgement
from verifier.judging.status import decide
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level, unchecked, with_accepted
from verifier.model.result import Status
from verifier.model.space import Params, Point, params_at
from verifier.model.wording import counted, flow_yaml
from verifier.worker.modes import Mode

MOST_SHRINKING_STEPS = 400
PATIENCE = 10  # once a failure is known, the search ends after this many times `timeout`, which a hang can use up


@dataclass
class Example:
    params: Params  # the fuzzed names alone
    judgement: Judgement
    status: Status

    def __str__(self) -> str:
        return ", ".join(f"{name}={flow_yaml(value)}" for name, value in self.params.items())


class Fuzzer:
    def __init__(self, case: Case, mode: Mode, run: Callable[[Case], Judgement]) -> None:
        assert case.search
        self.case, self.search, self.mode, self.run = case, case.search, mode, run
        self.tried: dict[Point, Example | None] = {}  # None where there is no such case
        self.started = time.monotonic()
        self.gave_up = False

    def _example(self, point: Point) -> Example | None:
        params = params_at(self.search.space, point)
        try:
            case = self.search.maker.make(self.case.params | params, self.case.seed)
        except VerifierError:
            return None  # only shrinking gets here: the drawn examples were made while planning
        if case is None:
            return None
        judgement = self.run(replace(case, position=self.case.position))
        status = decide(judgement, self.mode.demands(case).plain).status
        if status is Status.FAILED and not self.mode.spoils_search(judgement):
            status = Status.PASSED
        return Example(params, judgement, status)

    def _examples(self, status: Status) -> list[Example]:
        return [example for example in self.tried.values() if example and example.status is status]

    def _is_out_of_patience(self) -> bool:
        is_late = time.monotonic() - self.started > PATIENCE * self.case.timeout
        return is_late and any(example and example.status.is_bad for example in self.tried.values())

    def _has_wanted_finding(self, point: Point) -> bool:
        example = self.tried[point]
        return example is not None and any(f.kind is self.case.must_fail for f in example.judgement.findings)

    def _shrunk(self, point: Point, status: Status) -> Example:
        limit, keeps_finding = len(self.tried) + MOST_SHRINKING_STEPS, self._has_wanted_finding(point)

        def fails(candidate: Point) -> bool | None:
            if candidate not in self.tried:
                if len(self.tried) >= limit or self._is_out_of_patience():
                    self.gave_up = True
                    return False
                self.tried[candidate] = self._example(candidate)
            example = self.tried[candidate]
            if example is None:
                return None
            return example.status is status and (self._has_wanted_finding(candidate) or not keeps_finding)

        smallest = self.tried[shrink(point, self.search.space, fails)]
        assert smallest
        return smallest

    def _failure(self, status: Status) -> Judgement:
        from verifier.diagnose.matrix import shared_by_failures

        bad = [point for point, example in self.tried.items() if example and example.status is status]
        verb = "failed" if status is Status.FAILED else "erred"
        counts = f"{len(bad):,} of {counted(len(self.tried), 'example')} {verb}"
        if status is Status.ERROR and (wrong := self._examples(Status.FAILED)):
            counts += f", and {len(wrong):,} failed, the first at {wrong[0]}"
        # A negative control must not shrink away the finding that it names.
        with_finding = [point for point in bad if self._has_wanted_finding(point)]
        smallest = self._shrunk(min(with_finding or bad, key=sum), status)
        judgement = replace(smallest.judgement, counterexample=smallest.params)
        if len(bad) > 1:
            judgement.would_pass = ""  # it would let only this example pass
        notes = [f"{counts}; this is the smallest found" + (" before shrinking was cut short" if self.gave_up else "")]
        passing, failing = ([example.params for example in self._examples(one)] for one in (Status.PASSED, status))
        if shared := shared_by_failures(passing, failing):
            notes.append(f"it {shared}")
        judgement.notes = notes + judgement.notes
        return judgement

    def _warnings(self, passed: list[Example]) -> list[Finding]:
        """Of those that let their example pass, one of each kind, from the first example that has it."""
        found: dict[tuple[Kind, Level], Finding] = {}
        for example in passed:
            for finding in with_accepted(example.judgement.findings, self.case.accept):
                if finding.level in (Level.WARNING, Level.ACCEPTED):
                    told = replace(finding, text=f"at {example}, {finding.text}")
                    found.setdefault((finding.kind, finding.level), told)
        return list(found.values())

    def _pass(self) -> Judgement:
        passed, skipped = self._examples(Status.PASSED), self._examples(Status.SKIPPED)
        if not passed:
            return skipped[0].judgement
        whole = self.mode.across_examples([example.judgement for example in passed])
        judged = with_accepted(whole.findings, self.case.accept)
        whole.findings = [finding for finding in judged if finding.level is Level.FAILURE] + self._warnings(passed)
        if skipped and (obstacle := skipped[0].judgement.obstacle):
            count = f"{len(skipped):,} of {counted(len(self.tried), 'example')}"
            whole.findings.append(unchecked(f"{count} could not run, the first at {skipped[0]}: {obstacle.reason}"))
        # These would describe one example as if it were the case.
        whole.entries, whole.plots, whole.samples, whole.worst, whole.benchmark = [], [], [], None, None
        if len({example.judgement.rule for example in passed}) > 1:
            whole.rule = "each example's own limits"
        whole.notes.insert(0, f"{counted(len(passed), 'example')} passed")
        return whole

    def judge(self) -> Judgement:
        if not self.search.points:
            return Judgement.of_error("`when` holds for no example that `fuzz` drew, so nothing was checked.")
        for point in self.search.points:
            if self._is_out_of_patience():
                break
            self.tried[point] = self._example(point)
        # An error goes first, or `xfail` and `must_fail` would hide it behind a failure.
        bad = next((status for status in (Status.ERROR, Status.FAILED) if self._examples(status)), None)
        return replace(self._failure(bad) if bad else self._pass(), seconds=time.monotonic() - self.started)
