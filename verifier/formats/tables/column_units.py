"""Where a table says what unit a column is in, other than in the cells."""

import re
from collections.abc import Mapping

from verifier.arrays import units

_IN_BRACKETS = re.compile(r"[(\[]\s*([^()\[\]]+?)\s*[)\]]$")
_UNIT_COLUMN = re.compile(r"(.*?)[ _.-]*units?", re.IGNORECASE)
_A_RESULT = re.compile(r"value|time|latency|min|max|mean|avg|median|std|\bp[0-9]+", re.IGNORECASE)


def from_header(name: str, below: str = "") -> str | None:
    """`below` is the cell of a row of units, such as `[ms]`. Without one, the name may end so: `time (ms)`."""
    if below:
        unit = found[1] if (found := _IN_BRACKETS.match(below)) else below
        return None if unit == "-" else unit
    return found[1] if (found := _IN_BRACKETS.search(name)) and units.known(found[1]) else None


def is_unit_column(name: str) -> bool:
    return bool(_UNIT_COLUMN.fullmatch(name))


def described_by(unit_column: str, names: list[str], is_whole: Mapping[str, bool]) -> list[str]:
    """The columns whose unit it gives. `names` has all columns in order, and `is_whole` those that hold numbers.

    `time_unit` is for `real_time` and `cpu_time`. In `name,n,min,max,unit`, it is for all but the count `n`.
    """
    found = _UNIT_COLUMN.fullmatch(unit_column)
    subject = found[1].casefold() if found else ""
    if subject and (named := [name for name in is_whole if subject in name.casefold()]):
        return named
    before = [name for name in names[: names.index(unit_column)] if name in is_whole]
    return [name for name, whole in is_whole.items() if not whole or name in before[-1:] or _A_RESULT.search(name)]
