"""Advice for numbers that a program printed: a difference in the last digit, and a timing that differs."""

import re

from verifier.diagnose.would_pass import KEPT_WITH_ATOL, printable
from verifier.model.findings import Kind, Level
from verifier.model.result import Details, Excerpt
from verifier.model.tolerance import Tolerance
from verifier.model.wording import flow_yaml, listing
from verifier.numerics.criteria import resolve
from verifier.numerics.scan import scan
from verifier.numerics.verdict import ArrayVerdict

LAST_DIGIT = "the values differ only in the last digit that was printed, which `tolerance: printed` allows"
LARGEST_LAST_DIGIT = 0.05  # of the values: 0.1 against 0.2 differs in the last digit too, and is simply wrong
# A text's numbers are no array, so where they stand among each other says nothing of tiles and tails.
OF_A_LAYOUT = (Kind.TAIL, Kind.SLICE, Kind.BLOCK, Kind.PERIODIC)
MOST_PATTERNS = 4
# A bare `time` is not here: a solver's is its own variable.
_TIMING_LABEL = re.compile(
    r"(?<![a-z])(?:cpu|wall|elapsed|took|timing|duration|latency|throughput|speed-?up|[gt]flop|finished in|done in"
    r"|(?:run|total|clock|exec\w*|comput\w*|kernel|gpu|setup|solve)[ _-]?time"
    r"|completed in|time (?:taken|spent|used|per)|^(?:real|user|sys)$)",
    re.IGNORECASE,
)
_TIMING_UNIT = re.compile(r"\s*(seconds|secs?|ms|(?:it|tok|tokens|samples|[kMGT]i?B)/s|[MGT]FLOP\w*)\b", re.IGNORECASE)
_NUMBER_BEFORE = re.compile(r".*(?<![\w.])[-+]?[\d.]*\d(?:[eEdD][-+]?\d+)?")


def printed_would_pass(verdict: ArrayVerdict) -> str:
    """That tolerance, ready to paste, if rounding to the printed digits explains every error."""
    pair, summary, given = verdict.pair, verdict.summary, verdict.criteria.tolerance
    has_digits = any(side.traits.half_units is not None for side in (pair.actual, pair.expected))
    if not has_digits or given is None or given.preset == "printed" or pair.problems or verdict.census:
        return ""
    if summary.non_finite or not 0 < summary.max_error <= LARGEST_LAST_DIGIT * summary.max_expected:
        return ""
    if summary.max_error >= 1:  # a count that is off by one is wrong
        return ""
    written = {"preset": "printed"} | {key: value for key, value in given.written().items() if key in KEPT_WITH_ATOL}
    if scan(pair, resolve(Tolerance.of(written), pair)).summary.mismatches:
        return ""
    return flow_yaml(printable(written)) if len(written) > 1 else "printed"


def _timing_pattern(excerpt: Excerpt | None) -> str | None:
    """For `ignore`, where the marked number's own label or unit is a timing's. The line's others stay checked."""
    if excerpt is None or not excerpt.marks:
        return None
    start, stop = excerpt.marks[0]
    before = _NUMBER_BEFORE.sub("", excerpt.text[:start].removeprefix("..."), 1)
    label = before.strip(" ,;|")
    if _TIMING_LABEL.search(label):
        return r"\s+".join(map(re.escape, re.sub(r"(?<=\w)[ .:=]+$", "", label).split())) + r"[\s.:=]*\S+"
    unit = _TIMING_UNIT.match(excerpt.text, stop)
    return unit and rf"[-+.\deE]+\s*{re.escape(unit[1])}\b"


def advise(details: Details) -> None:
    """For a whole text that failed, once its samples have their lines."""
    details.findings = [f for f in details.findings if f.level is not Level.CAUSE or f.kind not in OF_A_LAYOUT]
    patterns = [_timing_pattern(sample.actual_line) for sample in details.samples]
    timings = list(dict.fromkeys(filter(None, patterns)))[:MOST_PATTERNS]
    if not timings:
        return
    lines = list(dict.fromkeys(sample.line for sample, found in zip(details.samples, patterns, strict=True) if found))
    if all(patterns):  # a cause would describe the clock, and a tolerance that fits it would hide real errors
        details.findings = [finding for finding in details.findings if finding.level is not Level.CAUSE]
        details.notes = [note for note in details.notes if note != LAST_DIGIT and "rounding" not in note]
    details.would_pass = ""
    details.notes.insert(
        0,
        f"{'lines' if lines[1:] else 'line'} {listing(lines, 5)} {'seem' if lines[1:] else 'seems'} to give a timing, "
        f"which differs on every run. Add `ignore: {flow_yaml(timings)}` to the tolerance",
    )
