"""One judgement from those of a bundle's entries."""

from dataclasses import replace
from itertools import islice

from verifier.arrays.values import Bundle
from verifier.judging.combine import combine, worst_of
from verifier.judging.judgement import Judgement
from verifier.judging.status import Demands, decide
from verifier.model.findings import DOUBTS, Acceptance, Finding, Kind, Level, unchecked
from verifier.model.result import Entry, Status
from verifier.model.wording import counted, listing

MOST_CAUSES = 2
MOST_MISSING = 1000  # rows for each side; the message counts them all
MOST_ALIKE = 5  # of one kind, with different texts
_BY_VALUES = Demands(compares=False, accept=tuple(map(Acceptance, DOUBTS)))


def _row(key: str, part: Judgement) -> Entry:
    status = decide(part, _BY_VALUES).status
    return Entry(key, status, part.compared, part.mismatches, part.max_abs_error, part.tolerance_used)


def with_missing(rows: list[Entry], actual: Bundle, expected: Bundle) -> list[Entry]:
    """With a row for each entry that only one side has. Expected's order is kept, and actual's extras come last."""
    place = {name: number for number, name in enumerate(expected.loaders)}
    rows = list(rows)
    for own, other, lacking in ((expected, actual, "actual"), (actual, expected, "expected")):
        alone = (name for name in own.loaders if other.resolve(name) is None)
        rows += [Entry(name, Status.FAILED, missing_from=lacking) for name in islice(alone, MOST_MISSING)]
    return sorted(rows, key=lambda row: place.get(row.key, len(place))) if expected.ordered else rows


def _causes(parts: dict[str, Judgement], first: str) -> list[Finding]:
    found = []
    if len(parts) > 1:
        before = list(parts).index(first)
        earlier = f", after {counted(before, 'entry that agrees', 'entries that agree')}" if before else ""
        found.append(Finding(Kind.FIRST_DIVERGENCE, f"first diverges at {first}{earlier}."))
    own = [finding for finding in parts[first].findings if finding.level is Level.CAUSE]
    return (found + [replace(cause, text=f"in {first}, {cause.text}") for cause in own])[:MOST_CAUSES]


def _shared(parts: dict[str, Judgement], kind: Kind, level: Level) -> list[Finding]:
    """Entries with the same finding share one."""
    holders: dict[str, list[str]] = {}
    for key, part in parts.items():
        for finding in part.findings:
            if finding.kind is kind and finding.level is level:
                holders.setdefault(finding.text, []).append(key)
    texts = [f"in {listing(keys, 5)}, {text}" for text, keys in holders.items()]
    if len(texts) > MOST_ALIKE:
        rest = [key for keys in list(holders.values())[MOST_ALIKE:] for key in keys]
        texts[MOST_ALIKE:] = [f"and the like in {listing(rest, 5)}."]
    return [Finding(kind, text, level) for text in texts]


def across_entries(parts: dict[str, Judgement], show_all: bool) -> Judgement:
    whole = combine(list(parts.values()), show_all)
    whole.worst = worst_of(parts.values())
    whole.entries = [_row(key, part) for key, part in parts.items()]
    whole.empty_entries = [key for key, part in parts.items() if part.is_empty]
    whole.findings = []
    if failing := [key for key, part in parts.items() if not part.holds]:
        first = parts[failing[0]]
        share = f"{len(failing):,} of {counted(len(parts), 'entry', 'entries')} failed"
        whole.objection = f"{share}. `{failing[0]}`: {first.objection}"
        whole.findings = _causes(parts, failing[0])
        whole.would_pass = first.would_pass and f"{first.would_pass} (for {failing[0]})"
    found = ((finding.kind, finding.level) for part in parts.values() for finding in part.findings)
    for kind, level in dict.fromkeys(found):
        if level is not Level.CAUSE and not (failing and (kind, level) == (Kind.WEAK, Level.WARNING)):
            whole.findings += _shared(parts, kind, level)
    idle = [key for key, part in parts.items() if part.holds and not part.compared and not part.is_empty]
    if idle and whole.compared:
        why = "`where` selects nothing, or every value is missing"
        whole.findings.append(unchecked(f"nothing was compared in {listing(idle, 5)}: {why}. Drop it with `keys`."))
    return whole
