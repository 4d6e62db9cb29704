"""A rerun command: how it is shown, and where it writes its own reports."""

import itertools
import os
import re
from pathlib import Path

# Inside the default folder, which projects already ignore. `history` does not look inside a report folder.
RERUN_OUT = "verifier-report/rerun"


def rerun_out(out: Path | None) -> str:
    """Never `out`, so that the report which gave the command stays as it is."""
    is_taken = out is not None and os.path.realpath(out) == os.path.realpath(RERUN_OUT)
    return f"{RERUN_OUT}-2" if is_taken else RERUN_OUT


def _as_bytes(text: str) -> bytes:
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:  # half a surrogate pair, which no command line can hold
        return b"?"


def to_paste(command: str) -> str:
    """A command from `shlex.join`, in characters that every report shows as they are.

    Anything odd stands between single quotes there. So the quotes are closed around a `printf` that writes it, and
    in the middle of what a CI server would obey.
    """
    pieces = []
    for is_plain, run in itertools.groupby(command, lambda character: character.isprintable() or character == "\n"):
        piece = "".join(run)
        if not is_plain:
            octal = "".join(f"\\{byte:03o}" for byte in _as_bytes(piece))
            piece = f"'\"$(printf '{octal}')\"'"
        pieces.append(piece)
    return re.sub(r"#(?=#\w*\[)", "#''", "".join(pieces))
