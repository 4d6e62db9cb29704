"""`report.html`: one offline file, from the Jinja templates."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Protocol

import jinja2

from verifier.model.result import CaseResult, Entry, Excerpt, Status
from verifier.model.wording import clipped, listing, number
from verifier.report import figures, grids, layers, plots, text
from verifier.report.record import Record
from verifier.report.template_cache import TemplateCache
from verifier.system.cache import lasting_folder

PAGE = 200  # cases shown at once; the browser lays out only those
MOST_IN_FULL = 200  # of the failures, and of the others: cases that get their plots and tables
MOST_SAMPLES = 200
# Rows in one bundle's table, until the page's rows are spent. After that a table has only its few worst.
MOST_ENTRIES, ENTRIES_ON_A_PAGE, FEW_ENTRIES = 1000, 10_000, 20
GRIDS_ON_TOP = 4
MOST_CHANGES = 500  # of each topic


class Named(Protocol):
    spec: str
    name: str


@dataclass
class CaseRow:
    case: CaseResult
    pattern: str | None
    in_full: bool  # with its plots and tables
    is_cut: bool  # it has some, and the page has no room for them
    entries: list[Entry]

    @property
    def has_body(self) -> bool:
        """Otherwise its one line says it all, which keeps 20,000 passing cases small."""
        case = self.case
        told = case.description or case.findings or case.notes or case.audit or case.measures or case.runs
        return bool(case.is_bad or self.in_full or self.is_cut or told)


def anchor(case: Named) -> str:
    """The same in every run, so that an address outlives a rerun."""
    words = re.sub(r"[^A-Za-z0-9]+", "-", case.name)[:48].strip("-")
    return f"case-{words}-{zlib.crc32(ascii((case.spec, case.name)).encode()):08x}"


def pieces(excerpt: Excerpt) -> Iterator[tuple[str, bool]]:
    """The line's text in order, each piece with whether it is marked."""
    done = 0
    for start, stop in sorted(excerpt.marks):
        yield excerpt.text[done:start], False
        yield excerpt.text[max(start, done) : stop], True
        done = max(done, stop)
    yield excerpt.text[done:], False


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: files("verifier.templates").joinpath(name).read_text("utf-8")),
        bytecode_cache=TemplateCache(folder) if (folder := lasting_folder()) else None,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        # Each value is cleaned on its own. In the finished page, a cut escape code would take a tag with it.
        finalize=lambda value: text.printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"number": number, "times": figures.times, "duration": figures.duration}
    environment.filters |= {"commas": "{:,}".format, "anchor": anchor, "clipped": clipped, "listing": listing}
    environment.filters |= {"printable": text.printable, "fields": vars}
    environment.globals |= {"figures": figures, "layers": layers, "plots": plots, "text": text, "pieces": pieces}
    environment.globals |= {"PAGE": PAGE, "MOST_IN_FULL": MOST_IN_FULL, "MOST_SAMPLES": MOST_SAMPLES}
    return environment


def _urgency(case: CaseResult) -> int:
    if case.is_bad:
        return int(case.not_run)
    return 2 if case.warnings or case.accepted else 3 if case.status == Status.PASSED else 4


def _worst_first(entries: list[Entry]) -> list[Entry]:
    """The failing ones keep their order, since the first to diverge matters most."""
    passing = (entry for entry in entries if not entry.status.is_bad)
    return [entry for entry in entries if entry.status.is_bad] + sorted(passing, key=lambda e: -(e.tolerance_used or 0))


def _rows(record: Record) -> Iterator[CaseRow]:
    """The cases, failures first and then those with warnings or accepted findings."""
    told_in_full: Counter[bool] = Counter()
    entries_left = ENTRIES_ON_A_PAGE
    for case in sorted(record.cases, key=_urgency):
        has_more = bool(case.plots or case.entries or case.samples or case.output or case.runs)
        in_full = has_more and told_in_full[case.is_bad] < MOST_IN_FULL
        told_in_full[case.is_bad] += in_full
        entries = _worst_first(case.entries)[: MOST_ENTRIES if entries_left > 0 else FEW_ENTRIES] if in_full else []
        entries_left -= len(entries)
        yield CaseRow(
            case, record.pattern_of(case) if case.is_bad else None, in_full, has_more and not in_full, entries
        )


def render(record: Record) -> str:
    found = [grid for cases in record.checks if (grid := grids.grid(cases, record.pattern_of(cases[0])))]
    found.sort(key=lambda grid: not grid.bad)
    on_top = min(sum(grid.bad > 0 for grid in found), GRIDS_ON_TOP)
    template = templates().get_template("report.html.j2")
    return template.render(
        record=record,
        MOST_CHANGES=MOST_CHANGES,
        rows=list(_rows(record)),
        failing_grids=found[:on_top],
        other_grids=found[on_top:],
        benchmarks=[timed for cases in record.checks if (timed := [case for case in cases if case.benchmark])],
        slowest=[case for case in sorted(record.cases, key=lambda case: -case.seconds)[:5] if case.seconds],
    )
