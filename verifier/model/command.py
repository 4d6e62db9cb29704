"""A `run` command, as it is started."""

from dataclasses import dataclass, field
from typing import NamedTuple

SCRATCH = "/<scratch folder>"  # `${{ tmp }}` while planning. It looks absolute


class OnSimulator(NamedTuple):
    gpu: str | None
    autotune: str


@dataclass(frozen=True)
class Command:
    """Equal commands run once."""

    argv: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    folder: str
    run: int = 0  # with `runs`, the same text really runs again
    repetition: int = 0  # and so it does with `repeat` and `deterministic`
    simulated: OnSimulator | None = None  # so one text runs once for each card
    written: str = field(default="", compare=False)  # as in the spec, with no `${{ }}` filled in: one may be a secret
    ran: tuple[int, int] = field(default=(0, 0), compare=False)  # its start and end, in nanoseconds since the epoch

    def __str__(self) -> str:
        return self.written
