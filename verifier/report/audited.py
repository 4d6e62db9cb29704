"""An audited suite's results in words. Its cases are lines that compare, and not tests."""

from verifier.model.findings import Kind
from verifier.model.result import CaseResult, Status
from verifier.model.wording import counted
from verifier.report.record import Record


def is_survivor(case: CaseResult) -> bool:
    return case.is_bad and any(finding.kind is Kind.SURVIVOR for finding in case.findings)


def counts(record: Record) -> str:
    survivors = sum(map(is_survivor, record.cases))
    found = {
        "could never catch a fault": survivors,
        "failed": record.summary[Status.FAILED] - survivors,
        "passed": record.summary[Status.PASSED],
        "not read": record.summary[Status.SKIPPED],
    }
    lines = counted(sum(found.values()), "line compares", "lines compare")
    return f"{lines}: " + ", ".join(f"{count:,} {words}" for words, count in found.items() if count)
