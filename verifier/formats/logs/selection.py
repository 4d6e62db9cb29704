"""From what a finder found to one array or series, or to the reason why there is none."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from verifier.arrays import grammar, units
from verifier.arrays.text_numbers import from_tokens
from verifier.arrays.traits import Remainder
from verifier.arrays.values import Dense, Entry, InMemory, Series
from verifier.formats import stream
from verifier.formats.logs.choice import Choice, choose, is_only_talk, line_of_another_kind
from verifier.formats.logs.ending import Tail, early_end
from verifier.formats.logs.hits import Hits, Standing
from verifier.formats.logs.names import names_in
from verifier.formats.logs.numbers import Spelling
from verifier.formats.logs.steps import step_values
from verifier.formats.stream import Window
from verifier.model.errors import VerifierError
from verifier.model.sources import Query
from verifier.model.wording import counted, listing, suggestion


class Scanned(NamedTuple):
    hits: Hits
    window: Window
    tail: Tail


class NoMatch(VerifierError):
    """The log does not have what was asked for."""


def _other_metrics(path: Path, query: Query) -> str:
    names = [name for name in names_in(path) if not f" {name}".endswith(f" {query.target}")]
    near = suggestion(query.target, names) if query.finder == "metric" else ""
    have = f"The log has the metrics {listing(names, 20)}." if names else "The log has no name followed by a number."
    return f" {near.strip()} {have}" if near else f" {have}"


def _as_a_heading(path: Path, hits: Hits) -> str:
    if not len(headings := hits.where(lambda reading: reading.variant.place == Standing.HEADER)):
        return ""
    return f"If it heads a column on {stream.quote(path, headings.lines[0])}, use `field` with `from` and `until`."


def _choice(path: Path, query: Query, hits: Hits) -> Choice:
    matches = hits.where(lambda reading: reading.is_value or reading.doubt or reading.remark)
    if matches.are(lambda reading: reading.variant.place == Standing.NEARBY).all():
        kept = f" in the lines that match `{query.lines}`" if query.lines else ""
        problem = f"`{query.finder}: {query.target}` matches nothing{kept}."
        raise NoMatch(problem, hint=_as_a_heading(path, hits) + _other_metrics(path, query), key=query.finder)
    choice = choose(matches, query)
    if not choice.variant.has_step and query.step not in (None, "none"):
        problem = f"no matching line has the step `{query.step}`."
        raise VerifierError(problem, hint="Correct `step`, or use `step: none`.", key="step")
    if query.finder == "metric" and not query.lines and (line := line_of_another_kind(choice.hits)):
        raise VerifierError(
            f"{stream.quote(path, line)}: it is unlike the other lines of `{query.target}`, and may be a setting.",
            hint="Choose the lines with `lines` or `from`. `lines: .` takes them all.",
            key="lines",
        )
    if is_only_talk(choice.hits, hits.where(lambda reading: reading.in_prose and not reading.is_value), query):
        raise NoMatch(
            f"`{query.target}` only starts a message: {stream.quote(path, choice.hits.lines[0])}.",
            hint=f"Give another `metric`, or a `pattern`.{_other_metrics(path, query)}",
            key="metric",
        )
    return choice


def _tokens(values: Hits) -> np.ndarray:
    """As `float` reads them."""
    unusual = np.flatnonzero(values.are(lambda reading: reading.spelling != Spelling.PLAIN))
    if not len(unusual):
        return values.tokens
    tokens = values.tokens.astype(f"S{values.tokens.itemsize + 4}")
    spellings = [reading.spelling for reading in values.readings]
    tokens[unusual] = [
        grammar.token_of(token.decode().replace(",", "")) if spellings[kind].is_finite else spellings[kind].value
        for token, kind in zip(tokens[unusual].tolist(), values.kinds[unusual].tolist(), strict=True)
    ]
    return tokens


def _numbers(values: Hits) -> Dense:
    is_complex = values.are(lambda reading: reading.spelling == Spelling.COMPLEX)
    if not is_complex.any():
        return from_tokens(_tokens(values))
    parts = np.full((2, len(values)), "0", object)
    parts[0, ~is_complex] = _tokens(values[~is_complex]).astype(str)
    printed = filter(None, map(grammar.number_in, values.tokens[is_complex].astype(str).tolist()))
    parts[:, is_complex] = np.array([(number.token, number.imaginary) for number in printed], object).T
    real, imaginary = (from_tokens(list(part)) for part in parts)
    numbers = real.whole().astype(np.complex128)
    numbers.imag = imaginary.whole()
    return InMemory(numbers, text=True).with_traits(half_units=real.traits.half_units)


def _in_one_unit(path: Path, values: Hits, wanted: str | None) -> Dense:
    finite = values.are(lambda reading: reading.is_finite)
    # A word behind a field is its unit only if every value has one. NaN and infinity agree with any unit.
    all_have_one = values.are(lambda reading: reading.unit)[finite].all()
    of_kind = [reading.unit if all_have_one or not reading.unit_is_outside else "" for reading in values.readings]
    used = list(dict.fromkeys(of_kind[kind] for kind in values.kinds[finite][_firsts(values.kinds[finite])].tolist()))
    numbers = _numbers(values)
    if wanted and (len(used) == 1 or "" not in used):
        printed = np.where(finite, np.array(of_kind)[values.kinds], "")
        return units.converted(numbers, printed, wanted).with_traits(unit=wanted)
    if other := [unit for unit in used if not units.same(unit, used[0])]:
        line = values.lines[finite & (np.array(of_kind) == other[0])[values.kinds]][0]
        both = " and ".join(f"`{unit}`" if unit else "none" for unit in (used[0], other[0]))
        can_convert = all(map(units.known, used))
        hint = f"Convert them with `unit: {used[0]}`" if can_convert else "Print one unit"
        problem = f"{stream.quote(path, line)}: the units are mixed ({both})."
        raise VerifierError(problem, hint=f"{hint}, or choose with `lines`.")
    return numbers.with_traits(unit=used[0] if used and used[0] else None)


def _firsts(items: np.ndarray) -> np.ndarray:
    """Where each distinct item first stands, in order."""
    if (items[1:] > items[:-1]).all():
        return np.arange(len(items))
    return np.sort(np.unique(items, return_index=True)[1])


def _remainder(path: Path, remarks: list[tuple[int, str]]) -> dict[str, str]:
    hint = "Choose with `lines`, `until` or `pattern`."
    return {
        f"line {line}": f"not everything in {path.name} was compared: {stream.quote(path, line)}: {remark}. {hint}"
        for line, remark in remarks
    }


def select(path: Path, query: Query, found: Scanned, count: int | None, unit: str | None, notes: list[str]) -> Entry:
    hits, window, tail = found
    window.ensure_started()
    choice = _choice(path, query, hits)
    notes += [f"{path.name}: {note}" for note in choice.notes]
    hits, has_steps = choice.hits, choice.variant.has_step
    is_value = hits.are(lambda reading: reading.is_value)
    values = hits if is_value.all() else hits[is_value]
    steps = step_values(values.steps) if has_steps and len(values) else np.arange(len(values))
    # A step that repeats counts once, and all its repeats are kept for `duplicates` to judge.
    firsts = _firsts(steps)
    is_complete = count is not None and len(firsts) >= count
    if count is not None and is_complete:
        hits = hits[: np.flatnonzero(is_value)[firsts[count - 1]] + 1]  # what follows may be broken
        kept = np.isin(steps, steps[firsts[:count]])
        values, steps = values[kept], steps[kept]
    if len(doubts := hits.where(lambda reading: reading.doubt)):
        raise VerifierError(f"{stream.quote(path, doubts.lines[0])}: {doubts.reading(0).doubt}.")
    if count is not None and not is_complete:
        raise VerifierError(
            f"`count` is {count:,}, and the log has only {counted(len(firsts), 'value')}; the last is on "
            f"{stream.quote(path, hits.lines[-1])}.",
            hint="Did the run stop early?",
            key="count",
        )
    remarked = hits.where(lambda reading: reading.remark)
    own = {remarked.reading(row).remark: int(remarked.lines[row]) for row in _firsts(remarked.kinds)[::-1].tolist()}
    remarks = [(line, remark) for remark, line in own.items()]
    remarks += [(line, remark) for line, remark in choice.remarks if not is_complete or line < hits.lines[-1]]
    left_out = _remainder(path, remarks) | ({} if is_complete else window.left_open())
    has_its_end = is_complete or query.until or not len(values)
    end = None if has_its_end else early_end(path, tail, values, steps if has_steps else None)
    numbers = _in_one_unit(path, values, unit).with_traits(curve=True, remainder=Remainder(left_out, early_end=end))
    lines = values.lines
    return Series(steps, numbers, lambda i: stream.quote(path, lines[i])) if has_steps else numbers
