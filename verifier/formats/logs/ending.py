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

# The last words of languages, CUDA and NCCL, MPI, solvers, shells and schedulers. `Error: 0.003` is a result.
_CRASH = re.compile(
    r"Traceback \(most recent call last\)|Fatal Python error|KeyboardInterrupt|\b[A-Z]\w+(?:Error|Exception): [A-Za-z]"
    r"|terminate called|Assertion .* failed|Check failed:|ERROR: \w+Sanitizer|panicked at|^panic: |Exception in thread"
    r"|forrtl: (?:severe|error)|Error termination|runtime error: [A-Z]|ERROR STOP|Execution halted|out of memory"
    r"|(?i:(?:CUDA|HIP) error(?: at|\]|:(?! no )))|illegal memory access|collective operation timeout|NCCL .*failure"
    r"|MPI_A(?:BORT|bort)|exited on signal|BAD TERMINATION|a non-zero exit code|Program received signal"
    r"|FOAM FATAL|PETSC ERROR|^Fatal error|^ERROR(?: on proc \d+)?: .*\.cpp:\d+\)|^make.*\*\*\* .*Error"
    r"|Segmentation fault|\(core dumped\)|oom[-_]kill|CANCELLED AT|srun: error: .*task|job killed"
    r"|(?:^|\d )(?:Killed|Aborted|Terminated|Bus error|Illegal instruction|Floating point exception)(?:  |: \d+$|$)"
)
_REASON = re.compile(r"(?:Error|Exception|Interrupt)(?::|$)")  # the last line of a traceback
_TOTAL = r"\]?[ ]*(?:/|of )[ ]*(?P<total>[0-9][0-9,]*)(?![0-9./])"
# Without steps, only a counter with a label or behind a progress bar: `9800/10000` may be an accuracy.
_COUNTER = re.compile(rf"(?i)(?:\b(?:epoch|step|iter|iteration)\b[ :=\[]*|%\|[^|]*\| *)(?P<done>[0-9]+){_TOTAL}")
LINES_ABOVE = 3  # a value, where its counter may stand


class Tail(NamedTuple):
    """A log's last lines."""

    first_line: int
    text: str

    @classmethod
    def of(cls, chunks: Sequence[stream.Chunk]) -> "Tail":
        return cls(chunks[0].first_line if chunks else 1, "".join(chunk.text for chunk in chunks))


class Announced(NamedTuple):
    done: int
    total: int
    pace: int  # from one value to the next
    counts_from_one: bool = False  # known only of steps

    @property
    def is_short(self) -> bool:
        """Whether another value is due. Steps 0, 10, ... 90 are all that a run of 100 prints."""
        return self.done + self.pace < self.total + self.counts_from_one


def _whole(digits: str) -> int:
    return int(digits.replace(",", "")[:30])


def _crash(lines: list[str], start: int) -> int | None:
    """The first line of one that the run did not recover from."""
    crash, is_ignored = None, False  # as an exception is while Python shuts down, up to its reason
    for at, line in enumerate(lines[start:], start):
        if is_ignored or "Exception ignored" in line:
            is_ignored = not _REASON.search(line)
        elif _CRASH.search(line):
            crash = at if crash is None else crash
        elif crash is not None and "%|" not in line and _COUNTER.search(line):  # a bar is redrawn as it closes
            crash = None
    return crash


def _why(crash: list[str]) -> str:
    """Python gives the reason last."""
    if "Traceback" in crash[0]:
        crash = [line for line in crash if _REASON.search(line)]
    return f"`{clipped(crash[0].strip(), 160)}`" if crash else "a Python traceback"


def _by_step(line: str, printed: bytes, steps: np.ndarray) -> Announced | None:
    found = re.fullmatch(b"[0-9,]+", printed) and re.search(rf"(?<![0-9./]){printed.decode()}{_TOTAL}", line)
    if not found:
        return None
    return Announced(int(steps[-1]), _whole(found["total"]), int(np.diff(steps).max(initial=1)), bool(steps.min() > 0))


def _by_counter(lines: list[str], last: int, previous: int) -> Announced | None:
    """A counter on the last value's line, or one that runs on between the values, as the bar of Transformers."""
    is_on_its_line = bool(_COUNTER.search(lines[last]))
    chosen = [lines[previous], lines[last]] if is_on_its_line else lines[max(previous - LINES_ABOVE, 0) : last]
    counters = list(filter(None, map(_COUNTER.search, chosen)))
    if not counters:
        return None
    counts = [_whole(found["done"]) for found in counters if found["total"] == counters[-1]["total"]]
    runs_on = previous < last and counts == sorted(counts) and any(map(_COUNTER.search, chosen[:LINES_ABOVE]))
    if not (is_on_its_line or runs_on):
        return None
    # A bar that clears itself may never show its end, so it tells only where nothing else follows.
    if "%|" in counters[-1][0] and any(line.strip() and "%|" not in line for line in lines[last + 1 :]):
        return None
    return Announced(counts[-1], _whole(counters[-1]["total"]), max(counts[-1] - counts[0], 1))


def early_end(path: Path, tail: Tail, values: Hits, steps: np.ndarray | None) -> EarlyEnd | None:
    lines, last = tail.text.split("\n"), int(values.lines[-1]) - tail.first_line
    if (crash := _crash(lines, max(last, 0))) is not None:
        return EarlyEnd(f"{path.name} ends in a crash on line {tail.first_line + crash}: {_why(lines[crash:])}", True)
    previous = max(int(values.lines[-2:][0]) - tail.first_line, 0)
    if last < 0:
        lines, last = [stream.line_at(path, int(values.lines[-1])), *lines], 0
    progress = None if steps is None else _by_step(lines[last], values.steps[-1], steps)
    counter = _by_counter(lines, last, previous)  # which may count epochs, around steps that start anew in each
    if not progress or (counter and counter.total != progress.total and not progress.is_short):
        progress = counter
    if not (progress and progress.is_short):
        return None
    # A metric may end while the run goes on.
    later = re.finditer(rf"(?<![0-9,])(?P<done>[0-9][0-9,]*){_TOTAL}", "\n".join(lines[last + 1 :]))
    if any(_whole(found["done"]) + 1 >= _whole(found["total"]) == progress.total for found in later):
        return None
    sign = f"{path.name} ends at {progress.done:,} of the {progress.total:,} that it announces"
    return EarlyEnd(sign, is_crash=False)
