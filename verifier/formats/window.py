"""The lines that `from`, `until` and `lines` leave."""

import re

import numpy as np

from verifier.formats.stream import Chunk
from verifier.model.errors import VerifierError


def _pattern_for(text: str) -> re.Pattern[str]:
    text = text.strip()
    body = r"[ \t]+".join(map(re.escape, text.split()))
    # A number at either end must be the whole number: `v 1` is not in `v 1.5`.
    before = r"(?<![0-9])(?<![0-9]\.)" if text[:1].isdigit() else ""
    after = r"(?!\.?[0-9]|,[0-9]{3}(?![0-9.]))" if text[-1:].isdigit() else ""
    return re.compile(before + body + after)


class Window:
    """It is shown every chunk in turn, and so learns where it starts and stops."""

    def __init__(self, start: str | None = None, until: str | None = None, lines: str | None = None) -> None:
        self.start, self.until = start, until
        self.first_line: int | None = None if start else 0
        self.stop_line: int | None = None
        self.keeps = re.compile(lines).search if lines else None

    @staticmethod
    def _find(text: str, chunk: Chunk, from_line: int) -> int | None:
        offset = int(chunk.starts[max(from_line - chunk.first_line, 0)])
        found = _pattern_for(text).search(chunk.text, offset)
        return chunk.first_line + chunk.row_at(found.start()) if found else None

    def narrow(self, chunk: Chunk, rows: np.ndarray) -> np.ndarray:
        """Those of these rows that are inside."""
        if self.start and self.first_line is None:
            self.first_line = self._find(self.start, chunk, 0)
        if self.first_line is None:
            return rows[:0]
        if self.until and self.stop_line is None:
            self.stop_line = self._find(self.until, chunk, self.first_line + 1)
        rows = rows[rows >= self.first_line - chunk.first_line]
        if self.stop_line is not None:
            rows = rows[rows < self.stop_line - chunk.first_line]
        if self.keeps and len(rows):
            lines = chunk.lines()
            rows = rows[[bool(self.keeps(lines[row])) for row in rows.tolist()]]
        return rows

    def ensure_started(self) -> None:
        if self.first_line is None:
            raise VerifierError(
                f"no line holds `{self.start}`, the text in `from`.", hint="Did the run get that far?", key="from"
            )

    def left_open(self) -> dict[str, str]:
        """For a `Remainder`: a log that lacks the text in `until` may have been cut short."""
        if not self.until or self.stop_line is not None:
            return {}
        problem = f"no line holds `{self.until}`, so the end of the run may be missing."
        return {"until": f"{problem} If the log is whole, correct or remove `until`."}
