"""The names that a log has in front of numbers or above them, for suggestions, `inspect` and `init`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from verifier.formats import stream
from verifier.formats.logs.headers import TableStarts, is_number
from verifier.formats.logs.steps import NOT_INSIDE_A_NAME, STEP_LABELS

CHARACTERS_READ = 1 << 22
MOST_NAMES = 200
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WORD = r"[^\W\d][\w/.@-]{0,60}(?:'s)?"
_NUMBER = r"""["']?(?:[-+]?\.?[0-9]|(?i:-?nan|-?inf)\b|(?:tensor\(|\[)[-+]?[0-9]*[.e][-+0-9e]+[,)\]])"""
# Before `:`, `=` or `<` a name may have several words. Before a bare space only the last two can be told from the rest.
NAME = re.compile(
    rf"""{NOT_INSIDE_A_NAME}(?:({_WORD}(?: \(?{_WORD}\)?){{0,5}})["']?[ ]*[:=<][ ]*"""
    rf"|((?:[a-z]+ )?{_WORD})[ ]+)(?={_NUMBER})"
)


def _names(lines: Iterable[str]) -> Iterator[str]:
    """One for each number that has a name."""
    layout = TableStarts()
    header: list[str] = []
    for line in lines:
        placed = layout.place(line)
        header = placed.names if placed and placed.names is not None else header
        cells = placed.row.cells if placed and placed.row.is_data else []
        if header and len(header) == len(cells):
            yield from (name for name, cell in zip(header, cells, strict=True) if name and is_number(cell))
        else:
            yield from (match[1] or match[2] for match in NAME.finditer(line))


def names_in(path: Path) -> list[str]:
    """The most frequent first."""
    texts = (chunk.text[: 2 * stream.CHUNK] for chunk in stream.first_chunks(path, CHARACTERS_READ))
    counts = Counter(_names(line for text in texts for line in text.splitlines()))
    frequent = (name for name, _ in counts.most_common(MOST_NAMES))
    return [name for name in frequent if name.rpartition(" ")[2].lower() not in (*STEP_LABELS, *MONTHS)]
