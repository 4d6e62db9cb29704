"""Where a rerun command writes its own reports."""

import os
from pathlib import Path

# Inside the default folder, which projects already ignore. `history` does not look inside a report folder.
RERUN_OUT = "verifier-report/rerun"


def rerun_out(out: Path | None) -> str:
    """Never `out`, so that the report which gave the command stays as it is."""
    is_taken = out is not None and os.path.realpath(out) == os.path.realpath(RERUN_OUT)
    return f"{RERUN_OUT}-2" if is_taken else RERUN_OUT
