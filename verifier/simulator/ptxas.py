"""Asking NVIDIA's assembler whether a card would take a kernel, and how many registers it would give each thread."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from verifier.simulator.errors import CannotRun, Rejected
from verifier.simulator.names import demangled
from verifier.system.cache import digest, remembered

MOST_ERRORS = 5


def _run(command: Sequence[str], ptx: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx, errors="replace")
        command = [*command, "kernel.ptx", "-o", "kernel.cubin"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")


def _report(command: Sequence[str], ptx: str) -> str:
    done = _run(command, ptx)
    # NVRTC may be newer than the assembler, and then mostly differs only in the version that it states.
    if newest := re.search(r"Unsupported \.version.*current version is '([\d.]+)'", done.stderr):
        done = _run(command, re.sub(r"^\.version .*", f".version {newest[1]}", ptx, flags=re.MULTILINE))
        return "" if re.search(r"requires PTX ISA|Unknown modifier|Parsing error", done.stderr) else done.stderr
    if done.returncode < 0:
        raise CannotRun(
            f"The simulator could not ask {command[0]} about the kernel: signal {-done.returncode} ended it."
        )
    return done.stderr


def registers_of(kernel: str, ptx: str, architecture: str, flags: Sequence[str], ptxas: Path | None) -> int:
    """0 where there is no assembler to ask. Raises `Rejected`."""
    if ptxas is None:
        return 0
    command = [str(ptxas), f"-arch={architecture}", "--verbose", "--entry", kernel, *flags]
    key = digest(*command, str(os.stat(ptxas).st_mtime_ns), ptx)
    report = remembered(key, lambda: _report(command, ptx).encode()).decode()
    errors = re.findall(r"^ptxas\b.*?\b(?:error|fatal)\s*: (?!Ptx assembly aborted)(.*)", report, re.MULTILINE)
    if errors:
        reasons = "; ".join(list(dict.fromkeys(errors))[:MOST_ERRORS]).replace(kernel, demangled(kernel))
        raise Rejected(f"NVIDIA's assembler refuses `{demangled(kernel)}` for {architecture}: {reasons}.")
    return int(used[1]) if (used := re.search(r"Used (\d+) registers", report)) else 0
