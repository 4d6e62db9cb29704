"""Where a golden came from, in a small file beside it: `y.npy.provenance.json`."""

import json
from pathlib import Path

from verifier.system.files import write_atomically

VERSION = 1


def path_for(golden: Path) -> Path:
    return golden.with_name(f"{golden.name}.provenance.json")


def write(golden: Path, record: dict[str, object]) -> None:
    write_atomically(path_for(golden), json.dumps({"version": VERSION} | record, indent=2) + "\n")


def read(golden: Path, section: str) -> dict[str, str]:
    """`environment` or `dtypes`. Empty where there is no readable record: it informs, and never decides a case."""
    try:
        return {str(key): str(value) for key, value in json.loads(path_for(golden).read_bytes())[section].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}
