"""Where a golden came from, in a small file beside it: `y.npy.provenance.json`."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from verifier.system.files import write_atomically

VERSION = 1


@dataclass
class Outline:
    """What a review can see of an entry of a binary golden. The figures are of its finite values, or magnitudes."""

    shape: list[int]
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    non_finite: int = 0


@dataclass
class Provenance:
    recorded: str  # the time
    case: str
    environment: dict[str, str]
    dtypes: dict[str, str]  # by entry, since npy cannot name them all
    entries: dict[str, Outline] = field(default_factory=dict)


def path_for(golden: Path) -> Path:
    return golden.with_name(f"{golden.name}.provenance.json")


def write(golden: Path, record: Provenance) -> None:
    written = {name: item for name, item in asdict(record).items() if item or name != "entries"}
    write_atomically(path_for(golden), json.dumps({"version": VERSION} | written, indent=2) + "\n")


def read(golden: Path, section: str) -> dict[str, str]:
    """`environment` or `dtypes`. Empty where there is no readable record: it informs, and never decides a case."""
    try:
        return {str(key): str(value) for key, value in json.loads(path_for(golden).read_bytes())[section].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}
