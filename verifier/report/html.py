"""`report.html`: one offline file, from the Jinja templates."""

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from verifier.model.wording import number
from verifier.report import grids, plots, text
from verifier.report.record import Record, by_check, exit_code, is_bad

PAGE = 200  # cases shown at once; the browser lays out only those
MOST_IN_FULL = 200  # of the failures, and of the others: cases that get their plots and tables
MOST_ROWS = 200
ORDER = {"failed": 0, "error": 0, "passed": 2, "skipped": 3}


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: files("verifier.templates").joinpath(name).read_text("utf-8")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "share": text.share, "duration": text.duration, "commas": "{:,}".format}
    environment.globals |= {"text": text, "plots": plots, "PAGE": PAGE, "MOST_ROWS": MOST_ROWS}
    return environment


def _rows(record: Record) -> list[dict[str, Any]]:
    """The cases, failures first and then those with warnings."""
    patterns, rows, room = text.patterns_of(record), [], {True: MOST_IN_FULL, False: MOST_IN_FULL}
    for case in record["cases"]:
        bad, warned = is_bad(case), any(finding["level"] == "warning" for finding in case["findings"])
        story = list(text.story(case, patterns.get((case["spec"], case["check"])) if bad else None))
        full = bool(bad or story or case.keys() & {"plots", "entries", "description"}) and room[bad] > 0
        room[bad] -= full
        order = 1 if warned and not bad else ORDER[case["status"]]
        rows.append(
            {
                "case": case,
                "story": story,
                "full": full,
                "opens": full or bad or story,
                "warned": warned,
                "order": order,
            }
        )
    return sorted(rows, key=lambda row: row["order"])


def render(record: Record) -> str:
    groups, patterns = list(by_check(record["cases"])), text.patterns_of(record)
    page = (
        _environment()
        .get_template("report.html.j2")
        .render(
            record=record,
            code=exit_code(record),
            rows=_rows(record),
            grids=sorted(
                filter(None, (grids.grid(group, patterns) for group in groups)), key=lambda grid: not grid.bad
            ),
            benchmarks=[timed for group in groups if (timed := [case for case in group if case.get("benchmark")])],
            slowest=sorted(record["cases"], key=lambda case: -case.get("seconds", 0))[:5],
            engines=sorted({case["engine"] for case in record["cases"] if "engine" in case}),
        )
    )
    return text.printable(page)
