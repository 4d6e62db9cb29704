"""A summary for a CI job's page or a pull request."""

import re

from verifier.model.wording import clipped, counted
from verifier.report import text
from verifier.report.record import Record, exit_code, is_bad

MOST_FAILURES, MOST_WARNINGS, LONGEST_BODY = 20, 10, 2500  # a GitHub comment holds 65,536 characters


def _fence(content: str, shortest: int) -> str:
    """More backticks than the content has in a row, so that the user's text stays text."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", content))])


def _code(content: str) -> str:
    content = text.printable(clipped(content)).replace("\n", " ")
    return f"{_fence(content, 1)} {content} {_fence(content, 1)}"


def render(record: Record) -> str:
    mark = {0: "✅", 5: "⚠️"}.get(exit_code(record), "❌")
    parts = [f"### {mark} verifier: {text.headline(record)}"]
    bad, patterns = list(filter(is_bad, record["cases"])), text.patterns_of(record)
    for case in bad[:MOST_FAILURES]:
        body = clipped(text.explanation(case, patterns.pop((case["spec"], case["check"]), None), False), LONGEST_BODY)
        where = _code(f"{case['spec']}:{case['line']}")
        parts += [
            f"**{case['status']}** {_code(case['name'])} in {where}",
            f"{_fence(body, 3)}text\n{body}\n{_fence(body, 3)}",
        ]
    if bad[MOST_FAILURES:]:
        parts.append(f"{counted(len(bad) - MOST_FAILURES, 'more failure')}: see report.html.")
    warned = [
        (case, f) for case in record["cases"] if not is_bad(case) for f in case["findings"] if f["level"] == "warning"
    ]
    if warned:
        rows = (f"- {_code(case['name'])}: {finding['kind']}" for case, finding in warned[:MOST_WARNINGS])
        parts += [f"{counted(len(warned), 'warning')}:", "\n".join(rows)]
    return "\n\n".join(parts) + "\n"
