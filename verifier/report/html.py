"""`report.html`: one offline file, from the Jinja templates."""

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from verifier.model.wording import number
from verifier.report import figures, grids, plots, text
from verifier.report.record import Record

PAGE = 200  # cases shown at once; the browser lays out only those
MOST_IN_FULL = 200  # of the failures, and of the others: cases that get their plots and tables
MOST_ROWS = 200
ORDER = {"failed": 0, "error": 0, "passed": 2, "skipped": 3}


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: files("verifier.templates").joinpath(name).read_text("utf-8")),
        autoescape=True,
        # Each value is cleaned on its own. In the finished page, a cut escape code would take a tag with it.
        finalize=lambda value: text.printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "share": figures.share,
        "duration": figures.duration,
        "commas": "{:,}".format,
    }
    environment.globals |= {"figures": figures, "plots": plots, "PAGE": PAGE, "MOST_ROWS": MOST_ROWS}
    return environment


def _rows(record: Record) -> list[dict[str, Any]]:
    """The cases, failures first and then those with warnings."""
    rows, room = [], {True: MOST_IN_FULL, False: MOST_IN_FULL}
    for case in record.cases:
        bad, warned = case.is_bad, any(finding.level == "warning" for finding in case.findings)
        story = list(text.story(case, record.pattern_of(case) if bad else None))
        full = bool(bad or story or case.plots or case.entries or case.description) and room[bad] > 0
        room[bad] -= full
        order = 1 if warned and not bad else ORDER[case.status]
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
    groups = record.checks
    page = (
        _environment()
        .get_template("report.html.j2")
        .render(
            record=record,
            code=record.exit_code,
            rows=_rows(record),
            grids=sorted(
                filter(None, (grids.grid(group, record.pattern_of(group[0])) for group in groups)),
                key=lambda grid: not grid.bad,
            ),
            benchmarks=[timed for group in groups if (timed := [case for case in group if case.benchmark])],
            slowest=sorted(record.cases, key=lambda case: -case.seconds)[:5],
            engines=record.engines,
        )
    )
    return page
