"""A check's cases in one line, for the terminal and for Markdown."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from verifier.model.findings import Level
from verifier.model.result import CaseResult, Status
from verifier.model.wording import clipped, counted
from verifier.report import figures, text

BY_URGENCY = (Status.FAILED, Status.ERROR, Status.PASSED, Status.SKIPPED)
MOST_MEASURED = 12  # of a matrix's cases, those whose values get a line each


@dataclass
class CheckSummary:
    cases: list[CaseResult]
    command: str

    @property
    def name(self) -> str:
        return self.cases[0].name if len(self.cases) == 1 else self.cases[0].check

    @property
    def status(self) -> Status:
        present = {case.status for case in self.cases}
        return next(status for status in BY_URGENCY if status in present)

    @property
    def passing(self) -> list[CaseResult]:
        return [case for case in self.cases if case.passed]

    @property
    def devices(self) -> str:
        return ", ".join(dict.fromkeys(case.device for case in self.cases if case.device))

    def details(self) -> list[str]:
        if len(self.cases) > 1:
            counts = Counter(case.status for case in self.cases)
            found = [", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])]
        else:
            found = _outcome(self.cases[0])
        if self.status == Status.PASSED and self.command != "record":
            found += self._tolerance_used()
        reasons = (clipped(case.message, 140) for case in self.cases if case.status == Status.SKIPPED)
        return found + list(dict.fromkeys(reasons))[:2]

    def _tolerance_used(self) -> list[str]:
        judged = [case for case in self.passing if case.tolerance_used is not None]
        if not judged:
            return []
        if most := max(case.tolerance_used or 0 for case in judged):
            return [f"used {'up to ' if len(self.cases) > 1 else ''}{figures.share(most)} of the tolerance"]
        if any(case.direction for case in judged):
            return ["no worse"]  # errors on the other side are not measured
        differs = any(case.max_abs_error or case.runs for case in judged)
        return ["used none of the tolerance" if differs else "no difference"]

    def measured(self) -> Iterator[str]:
        """What each passing case of a matrix measured. A lone case has that in its details."""
        if len(self.cases) > 1:
            rows = [(case, told) for case in self.passing if (told := "; ".join(text.measurements(case)))]
            yield from (f"{case.name.removeprefix(case.check)} {told}" for case, told in rows[:MOST_MEASURED])
            if rows[MOST_MEASURED:]:
                yield f"and {len(rows) - MOST_MEASURED:,} more: see report.html"


def _outcome(case: CaseResult) -> list[str]:
    if case.status == Status.SKIPPED:
        return []
    measured = list(text.measurements(case)) if case.passed else []
    agrees = case.passed and not case.mismatches and all(found.level is not Level.FAILURE for found in case.findings)
    if agrees and case.rule and case.message.endswith(case.rule):  # the message only states the rule
        return measured or [counted(case.compared, "value")]
    return [clipped(text.printable(case.message).partition("\n")[0], 110), *measured]
