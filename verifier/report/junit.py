"""JUnit XML that Jenkins' schema accepts."""

import itertools
import xml.etree.ElementTree as ET
from collections import Counter

from verifier.model.wording import clipped
from verifier.report import text
from verifier.report.record import CaseRecord, Record, is_bad

TAGS = {"failed": "failure", "error": "error", "skipped": "skipped"}
FAILURES_WITH_SAMPLES = 500  # GitLab refuses a file over 30 MB


def _totals(cases: list[CaseRecord]) -> dict[str, str]:
    counts = Counter(case["status"] for case in cases)
    seconds = sum(case.get("seconds", 0) for case in cases)
    return {
        "tests": str(len(cases)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "time": f"{seconds:.3f}",
    }


def render(record: Record, locations: bool = False) -> str:
    """`locations` adds `file` and `line`, which GitHub and GitLab want and Jenkins' schema refuses."""
    root, patterns, failures = (
        ET.Element("testsuites", _totals(record["cases"]), name="verifier"),
        text.patterns_of(record),
        0,
    )
    for spec, group in itertools.groupby(record["cases"], lambda case: case["spec"]):
        cases, name = list(group), text.printable(spec)
        skipped = str(sum(case["status"] == "skipped" for case in cases))
        suite = ET.SubElement(
            root, "testsuite", _totals(cases), name=name, skipped=skipped, timestamp=record["started"]
        )
        # Jenkins splits a class name at its last dot, into a package and a class.
        classname = name.removesuffix(".yaml").replace(".", "_").strip("/").replace("/", ".")
        for case in cases:
            attributes = {
                "name": text.printable(case["name"]),
                "classname": classname,
                "time": f"{case.get('seconds', 0):.3f}",
            }
            element = ET.SubElement(
                suite, "testcase", attributes | ({"file": name, "line": str(case["line"])} if locations else {})
            )
            failures += is_bad(case)
            if case["status"] in TAGS:
                message = text.printable(clipped(case["message"].partition("\n")[0], 300))
                # GitLab shows only the body, so the body is whole on its own.
                body = text.explanation(case, patterns.get((spec, case["check"])), failures <= FAILURES_WITH_SAMPLES)
                ET.SubElement(element, TAGS[case["status"]], message=message).text = body
            elif remarks := [line for _, line in text.story(case)]:
                ET.SubElement(element, "system-out").text = text.printable("\n".join(remarks))
    ET.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ET.tostring(root, "unicode") + "\n"
