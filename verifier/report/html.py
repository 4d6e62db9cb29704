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

from verifier import manual
from verifier.model.result import CaseResult, Entry, Excerpt, Status
from verifier.model.wording import clipped, counted, listing, number
from verifier.report import audited, figures, grids, layers, plots, text
from verifier.report.changes import Topic
from verifier.report.record import Record
from verifier.report.rerun import to_paste
from verifier.report.template_cache import TemplateCache
from verifier.system.cache import lasting_folder

PAGE = 200  # cases shown at once; the browser lays out only those
MOST_IN_FULL = 200  # of the failures, and of the others: cases that get their plots and tables
MOST_SAMPLES = 200
# Rows in one bundle's table, until the page's rows are spent. After that a table has only its few worst.
MOST_ENTRIES, ENTRIES_ON_A_PAGE, FEW_ENTRIES = 1000, 10_000, 20
GRIDS_ON_TOP = 3
SHORT_MESSAGE = 160  # characters; a longer one would push the rerun command off a phone's first screen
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
    is_newly_failing: bool  # against the earlier run

    @property
    def place(self) -> str:
        """Where the case is written. A command has no such place, and an audited line is named after its own."""
        case = self.case
        place = f"{case.spec}:{case.line}" if case.line else ""
        return "" if place == case.name else place

    @property
    def message_leads(self) -> bool:
        return len(self.case.message) <= SHORT_MESSAGE and self.case.message.count("\n") < 2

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
    environment.filters |= {"printable": text.printable, "to_paste": to_paste, "fields": vars}
    environment.globals |= {"figures": figures, "layers": layers, "plots": plots, "text": text, "pieces": pieces}
    environment.globals |= {"counted": counted, "manual": manual}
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


def _rows(record: Record, grids_on_top: list[grids.Grid]) -> Iterator[CaseRow]:
    """The cases: new failures, the other failures, and then those with warnings or accepted findings."""
    told_in_full: Counter[bool] = Counter()
    entries_left = ENTRIES_ON_A_PAGE
    changes = record.against.sections.get(Topic.FAILING, []) if record.against else []
    new = {(change.spec, change.name) for change in changes}
    with_pattern_told = {(grid.spec, grid.check) for grid in grids_on_top}  # a matrix's claim stands once
    for case in sorted(record.cases, key=lambda case: (_urgency(case), (case.spec, case.name) not in new)):
        has_more = bool(case.plots or case.entries or case.samples or case.output or case.runs)
        in_full = has_more and told_in_full[case.is_bad] < MOST_IN_FULL
        told_in_full[case.is_bad] += in_full
        entries = _worst_first(case.entries)[: MOST_ENTRIES if entries_left > 0 else FEW_ENTRIES] if in_full else []
        entries_left -= len(entries)
        pattern = None
        if case.is_bad and (case.spec, case.check) not in with_pattern_told:
            pattern = record.pattern_of(case)
            with_pattern_told.add((case.spec, case.check))
        yield CaseRow(case, pattern, in_full, has_more and not in_full, entries, (case.spec, case.name) in new)


def _headline(record: Record) -> str:
    is_an_audit = record.command == "pytest" and record.cases and not record.summary[Status.ERROR]
    counts = audited.counts(record) if is_an_audit else figures.counts(record.summary)
    return counts + {130: ": interrupted", 5: ": nothing is verified"}.get(record.exit_code, "")


def render(record: Record) -> str:
    found = [grid for cases in record.checks if (grid := grids.grid(cases, record.pattern_of(cases[0])))]
    found.sort(key=lambda grid: not grid.bad)
    on_top = min(sum(grid.bad > 0 for grid in found), GRIDS_ON_TOP)
    template = templates().get_template("report.html.j2")
    return template.render(
        record=record,
        headline=_headline(record),
        accepted=sum(len(case.accepted) for case in record.cases),
        MOST_CHANGES=MOST_CHANGES,
        rows=list(_rows(record, found[:on_top])),
        failing_grids=found[:on_top],
        other_grids=found[on_top:],
        benchmarks=[timed for cases in record.checks if (timed := [case for case in cases if case.benchmark])],
        slowest=[case for case in sorted(record.cases, key=lambda case: -case.seconds)[:5] if case.seconds],
    )
