"""JUnit XML that Jenkins' schema accepts."""

import itertools
import xml.etree.ElementTree as ET
from collections import Counter

from verifier import manual
from verifier.model.result import CaseResult, Status
from verifier.model.wording import clipped
from verifier.report import text
from verifier.report.record import Record

TAGS = {Status.FAILED: "failure", Status.ERROR: "error", Status.SKIPPED: "skipped"}
FAILURES_WITH_SAMPLES = 500  # GitLab refuses a file over 30 MB


def _totals(cases: list[CaseResult]) -> dict[str, str]:
    counts = Counter(case.status for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(counts[Status.FAILED]),
        "errors": str(counts[Status.ERROR]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _add_outcome(element: ET.Element, case: CaseResult, pattern: str | None, with_samples: bool) -> None:
    if case.status in TAGS:
        message = clipped(text.printable(case.message).partition("\n")[0], 300)
        # GitLab shows only the body, so the body is whole on its own.
        body = text.explanation(case, pattern, with_samples)
        if case.is_bad and case.findings:
            body += f"\nTo learn about a finding: {manual.command_for(case.findings[0].kind)}"
        ET.SubElement(element, TAGS[case.status], message=message).text = body
    elif remarks := [line.text for line in text.story(case)]:
        ET.SubElement(element, "system-out").text = text.printable("\n".join(remarks))


def render(record: Record, locations: bool = False) -> str:
    """`locations` adds `file` and `line`, which GitHub and GitLab want and Jenkins' schema refuses."""
    root, failures = ET.Element("testsuites", _totals(record.cases), name="verifier"), 0
    for spec, group in itertools.groupby(record.cases, lambda case: case.spec):
        cases, name = list(group), text.printable(spec)
        skipped = str(sum(case.status == Status.SKIPPED for case in cases))
        suite = ET.SubElement(root, "testsuite", _totals(cases), name=name, skipped=skipped)
        suite.set("timestamp", record.started_to_the_second)
        # Jenkins splits a class name at its last dot, into a package and a class.
        classname = name.removesuffix(".yaml").replace(".", "_").strip("/").replace("/", ".")
        for case in cases:
            attributes = {"name": text.printable(case.name), "classname": classname, "time": f"{case.seconds:.3f}"}
            if locations:
                attributes |= {"file": name, "line": str(case.line)}
            failures += case.is_bad
            element = ET.SubElement(suite, "testcase", attributes)
            _add_outcome(element, case, record.pattern_of(case), failures <= FAILURES_WITH_SAMPLES)
    ET.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ET.tostring(root, "unicode") + "\n"
