"""Whether the run that wrote a log came to its end."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from verifier.arrays.traits import EarlyEnd
from verifier.formats import stream
from verifier.formats.logs.hits import Hits
from verifier.model.wording import clipped

# The last words of Python, C++, Fortran, MPI, a shell and Slurm.
_CRASH = re.compile(
    r"Traceback \(most recent call last\)|Fatal Python error|(?:CUDA|HIP) (?:error:|out of memory)|terminate called"
    r"|Segmentation fault|\(core dumped\)|Program received signal|forrtl: (?:severe|error)|Error termination"
    r"|MPI_A(?:BORT|bort)|exited on signal|FOAM FATAL|\bKilled(?: {2}|$)|oom[-_]kill|CANCELLED AT"
)
_TOTAL = r"\]?[ ]*(?:/|of )[ ]*(?P<total>[0-9][0-9,]*)(?![0-9./])"
# Without steps, only a counter with a label or behind a progress bar: `9800/10000` may be an accuracy.
_COUNTER = re.compile(rf"(?i)(?:\b(?:epoch|step|iter|iteration)\b[ :=\[]*|%\|[^|]*\| *)(?P<done>[0-9]+){_TOTAL}")


class Tail(NamedTuple):
    """A log's last lines."""

    first_line: int
    text: str

    @classmethod
    def of(cls, chunks: Sequence[stream.Chunk]) -> "Tail":
        return cls(chunks[0].first_line if chunks else 1, "".join(chunk.text for chunk in chunks))


def _whole(digits: str) -> int:
    return int(digits.replace(",", "")[:30])


def _counter(line: str, step: bytes) -> re.Match[str] | None:
    if not step:
        return _COUNTER.search(line)
    return (
        re.search(rf"(?<![0-9./])(?P<done>{step.decode()}){_TOTAL}", line) if re.fullmatch(b"[0-9,]+", step) else None
    )


def early_end(path: Path, tail: Tail, values: Hits, steps: np.ndarray | None) -> EarlyEnd | None:
    lines, last = tail.text.split("\n"), int(values.lines[-1])

    def line_of(row: int) -> str:
        number = int(values.lines[row])
        return lines[number - tail.first_line] if number >= tail.first_line else stream.line_at(path, number)

    start = max(last - tail.first_line, 0)
    crash = None
    for at in range(start, len(lines)):
        if _CRASH.search(lines[at]) and "Exception ignored" not in lines[at - 1]:  # as Python shuts down
            crash = crash or f"line {tail.first_line + at}: `{clipped(lines[at].strip(), 120)}`"
        elif crash and _COUNTER.search(lines[at]) and "%|" not in lines[at]:  # a bar is drawn once more as it closes
            crash = None
    if crash:
        return EarlyEnd(f"{path.name} ends in a crash, on {crash}", is_crash=True)

    if not (counter := _counter(line_of(-1), values.steps[-1])):
        return None
    done, total = _whole(counter["done"]), _whole(counter["total"])
    if steps is not None and len(steps) > 1:
        pace, counts_from_one = max(int(np.diff(steps).max()), 1), steps.min() > 0
    else:
        earlier = _counter(line_of(-2), b"") if len(values) > 1 else None
        pace, counts_from_one = max(done - _whole(earlier["done"]), 1) if earlier else 1, False
    # Steps 0, 10, ... 90 are all that a run of 100 prints. A metric may also end while the run goes on.
    is_due = done + pace < total + counts_from_one
    later = re.findall(rf"([0-9][0-9,]*)\]? *(?:/|of ) *{counter['total']}(?![0-9])", "\n".join(lines[start + 1 :]))
    if not is_due or any(_whole(reached) >= total - 1 for reached in later):
        return None
    return EarlyEnd(f"{path.name} ends at {done:,} of the {total:,} that line {last} announces", is_crash=False)
