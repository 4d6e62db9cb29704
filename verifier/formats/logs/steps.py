"""The step that a line of a log belongs to."""

import re

import numpy as np

from verifier.arrays import grammar, units
from verifier.formats.logs.numbers import GROUPED, Span, known_unit_at
from verifier.formats.tables.columns import as_steps

STEP_LABELS = ("step", "iter", "iteration", "iterate", "global_step")
NOT_INSIDE_A_NAME = r"(?<!\w)(?<!\w[/.-])"

_WHOLE = rf"{GROUPED}(?![0-9.])|[0-9]+"
_ANY_NUMBER = rf"(?:(?<=[ =:])-)?(?:(?:{_WHOLE})(?:\.[0-9]+)?|(?<!\w)\.[0-9]+)(?:{grammar.EXPONENT})?"
_STEP = re.compile(rf"([-+]?[0-9]+(?:,[0-9]{{3}})*(?:\.[0-9]*)?(?:{grammar.EXPONENT})?)(?:/[0-9]*)?:?")
_PRECEDES = re.compile(r"[0-9]\.?$")
_CONTINUES = re.compile(r"[0-9]|\.0*[1-9]|(?:\.0*)?[eEdD][-+]?[0-9]|,[0-9]{3}(?![0-9.,])")


class Labels:
    """Finds the number behind a label: the one that `step` gives, or else any of the usual ones."""

    def __init__(self, given: str | None) -> None:
        names = re.escape(given) if given else "|".join(STEP_LABELS)
        # A label that is given may follow a slash, as in `epoch=0/global_step=10`, and may count time: `Time = 1e-05s`.
        before = r"(?<!\w)(?<!\w[.-])" if given else NOT_INSIDE_A_NAME
        self.may_be_time = given is not None and given.lower() not in STEP_LABELS
        number = rf"({_ANY_NUMBER})" if given else rf"({_WHOLE})(?:\.0+)?"
        unit = "(?:[fpnum]?s)?" if self.may_be_time else ""
        pattern = (
            rf"""{before}(?<!per )(?:{names})["']?[ \t]*+[:=#]?[ \t]*+["'\[]?[ \t]*+{number}{unit}(?!\w|\.[0-9])"""
        )
        self.patterns = re.compile(pattern), re.compile(pattern, re.IGNORECASE)
        fraction = "" if given else r"|[0-9,]+\."
        self.uneven = re.compile(rf"(?i)(?:{names})\W*(?:0[0-9]*,{fraction})[0-9]")

    def _is_duration(self, line: str, found: re.Match[str]) -> bool:
        """As in `step 12 ms`."""
        unit = units.known(known_unit_at(line, found.end()))
        return not self.may_be_time and unit is not None and (unit.of, unit.per) == ("time", "") and unit.size <= 1

    def find(self, line: str) -> tuple[Span, bool] | None:
        """The step, and whether its label is in the exact letter case, which is preferred."""
        for pattern in self.patterns:
            for found in pattern.finditer(line):
                if not self._is_duration(line, found):
                    return found.span(1), pattern is self.patterns[0]
        return None

    def depends_on_digits(self, line: str) -> bool:
        """`step 5.0` is a step and `step 5.3` is not; `step 1,200` is 1200 and `step 0,200` is 0."""
        return bool(self.uneven.search(line))


def step_in(line: str, start: int, stop: int) -> Span | None:
    """The step that this range holds. It may have a total or a colon after it, as in `5/100:`."""
    found = _STEP.fullmatch(line, start, stop)
    return found.span(1) if found else None


def is_step_cut(line: str, start: int, stop: int) -> bool:
    """Whether the step in `line[start:stop]` goes on outside that range. Dropping `.0` changes nothing."""
    return bool(_PRECEDES.search(line, max(start - 2, 0), start) or _CONTINUES.match(line, stop))


def step_values(printed: np.ndarray) -> np.ndarray:
    """Whole numbers where all are."""
    letters = printed.tobytes()
    if any(mark in letters for mark in (b",", b"d", b"D")):
        printed = np.array([grammar.token_of(step.decode().replace(",", "")) for step in printed.tolist()], np.bytes_)
    return as_steps(printed)
