"""Which of a log's metrics `init` checks: the one that a person would watch."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from verifier.arrays.values import Series, stored_values
from verifier.cli.log_survey import WATCHED, LogKeys, Surveyed, interest_in, queries_of, reading_of, readings
from verifier.formats import logs, stream
from verifier.formats.logs.selection import NoMatch
from verifier.model.errors import UsageError, VerifierError
from verifier.model.wording import listing, shown

CHARACTERS_READ = 1 << 20
_NOT_A_RESULT = re.compile(r"(?i)time|sec|elapsed|eta\b|epoch|iter|step|mem|\blr\b|rate|toler|thresh|scale|target|best")
_WORD = re.compile(r"(?<![\w./?])(?:(?i:rank|gpu|worker)[ :=]{1,2}[0-9]+|[A-Za-z]\w*)")  # `rank 0` is not `rank 1`


def _name(reading: Surveyed) -> str:
    return reading.keys.get("metric", "")


def _contexts(log: Path, name: str) -> list[tuple[str, ...]]:
    """For each line that gives the metric, the words before it."""
    line = re.compile(rf"^(.{{0,400}}?)(?<!\w){re.escape(name)}\W+(?:[0-9]|nan)", re.MULTILINE)
    found = (match for chunk in stream.first_chunks(log, CHARACTERS_READ) for match in line.finditer(chunk.text))
    return [tuple(_WORD.findall(match[1])) for match in found]


def _unmixed(log: Path, reading: Surveyed) -> Surveyed:
    """OpenFOAM prints `Initial residual` for `Ux`, `Uy` and `p` in turn. Then `lines` keeps the first of them."""
    contexts = _contexts(log, _name(reading)) if _name(reading) and not reading.is_series else []
    if sum(first != second for first, second in itertools.pairwise(contexts)) < 3:
        return reading
    elsewhere = {word for context in set(contexts) - {contexts[0]} for word in context}
    own = [word for word in contexts[0] if word not in elsewhere]
    if own and contexts.count(contexts[0]) > 1:
        return reading_of(log, reading.keys | {"lines": rf"\b{own[-1]}\b"}, [])
    return Surveyed(reading.keys, None, f"`{_name(reading)}` stands on several kinds of line. Choose one with `lines`.")


def _remedies(log: Path, reading: Surveyed) -> Iterator[LogKeys]:
    """Keys that may make the metric readable, or leave nothing of it unchecked."""
    if reading.is_series:
        yield {"lines": r"(?i)step|iter"}
    try:
        entry = logs.read(log, queries_of(reading.keys)[0], None, [])
    except VerifierError:
        return
    # Steps that start again, or repeat between two runs, give one curve. Ranks that each print every step do not.
    if reading.entry is None and isinstance(entry, Series) and np.mean(np.diff(entry.steps) <= 0) < 0.3:
        yield {"step": "none"}


def _left_out(reading: Surveyed) -> str:
    left_out = stored_values(reading.entry).traits.remainder.left_out if reading.entry else {}
    return reading.problem or " ".join(left_out.values())


def _usable(log: Path, reading: Surveyed) -> Surveyed:
    """One that leaves nothing unchecked, or else one with its problem."""
    if not _left_out(reading):
        return _unmixed(log, reading)
    for keys in _remedies(log, reading):
        try:
            if not _left_out(mended := reading_of(log, reading.keys | keys, [])):
                return mended
        except NoMatch:
            continue
    return Surveyed(reading.keys, None, _left_out(reading))


def _varies(reading: Surveyed) -> bool:
    """And is no counter, such as `0 50 100`."""
    values = stored_values(reading.entry).whole() if reading.entry else np.empty(0)
    return len(np.unique(values)) > 1 and not (values.dtype.kind in "iu" and (np.diff(values) >= 0).all())


def _lines_with(log: Path, name: str) -> Iterator[int]:
    return (chunk.first_line + row for chunk in stream.chunks(log) for row in chunk.rows_with(name).tolist())


def _is_a_result(log: Path, reading: Surveyed, found: list[Surveyed]) -> bool:
    """A final score is. One value above all that varies is a setting, and so is the same value again and again."""
    if reading.count != 1:
        return not reading.count or _varies(reading)
    varying = [_name(other) for other in found if _name(other) and other.count > 2 and _varies(other)]
    last = max(_lines_with(log, _name(reading)), default=0)
    return not varying or any(next(_lines_with(log, name), 0) <= last for name in varying)


def _candidates(log: Path, found: list[Surveyed]) -> list[Surveyed]:
    """The likeliest first. A name that says nothing will do only where it is the one thing that varies."""
    results = [reading for reading in found if not _NOT_A_RESULT.search(_name(reading))]
    known = [reading for reading in results if interest_in(_name(reading)) < len(WATCHED)]
    known = [reading for reading in known if _is_a_result(log, reading, found)]
    if known:
        return sorted(known, key=lambda reading: (reading.count == 1, interest_in(_name(reading)), not reading.entry))
    has_names = any(_name(reading) and _varies(reading) for reading in found)  # then a field mixes several of them
    varying = [reading for reading in results if _varies(reading) and (_name(reading) or not has_names)]
    return varying if len(varying) == 1 else []


def watched(log: Path, metric: str | None) -> Surveyed:
    found = readings(log, metric)
    if not found:
        raise UsageError(f"{shown(log)} has no name followed by a number, and no column of numbers.")
    candidates = found if metric else _candidates(log, found)
    if not candidates:
        names = [_name(reading) for reading in sorted(found, key=lambda one: not _varies(one)) if _name(reading)]
        choices = f"Choose with --metric: {listing(names, 20)}." if names else "Write a check with `field`."
        raise UsageError(
            f"nothing in {shown(log)} is plainly a loss, a residual, an energy or a score.",
            hint=f"{choices} `verifier inspect {log}` shows the values.",
        )
    # If the loss cannot be read, an accuracy is no silent substitute. Another loss is.
    likeliest = [one for one in candidates if interest_in(_name(one)) == interest_in(_name(candidates[0]))]
    tried = [_usable(log, reading) for reading in likeliest[:5]]
    if chosen := next((reading for reading in tried if reading.entry), None):
        return chosen
    raise UsageError(
        f"{shown(log)}: {tried[0].problem}",
        hint=f"Or choose another with --metric: `verifier inspect {log}` lists them.",
    )
