"""A spec's `run` command under the simulator: the program that wraps it, and what its report means for a case."""

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from verifier.model.errors import Unavailable, VerifierError
from verifier.simulate.reports import Problem, ProblemKind, SimulatedRun
from verifier.system.files import write_atomically

MOST_CAUSES = 3


def wrapped(command: Sequence[str], gpu: str | None, autotune: str, report: Path) -> list[str]:
    """A command that runs this one, ends as it does, and writes `report` even if it is told to stop."""
    return [
        sys.executable,
        "-P",
        "-m",
        "verifier.simulate.spec_command",
        str(report),
        os.getcwd(),
        gpu or "",
        autotune,
        *command,
    ]


def read(report: Path) -> SimulatedRun:
    return msgspec.json.decode(report.read_bytes(), type=SimulatedRun) if report.exists() else SimulatedRun()


def failure_of(run: SimulatedRun, ending: str | None) -> str | None:
    """Completes "the command ". `ending` is how it failed by itself, which what was found may well explain."""
    problems = [problem.text for problem in run.reported.problems if problem.fails]
    if not problems and not ending:
        return None
    causes = [*problems, *(f"{finding.kind}: {finding.text}" for finding in run.reported.findings)]
    return " ".join([f"{ending or 'could not be simulated'}.", *causes[:MOST_CAUSES]]).removesuffix(".")


def main(report: str, home: str, gpu: str, autotune: str, *command: str) -> int:
    from verifier.simulate.command import SimulationOptions, run_to_the_end, staged  # which the parent can do without

    folder, run, status = os.getcwd(), SimulatedRun(), 1
    os.chdir(home)  # findings name files as verifier's other messages do
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with staged(SimulationOptions(gpu or None, autotune), os.environ) as stage:
            try:
                status = run_to_the_end(command, stage.environment, folder)
            finally:
                run = stage.so_far()
    except (Unavailable, VerifierError) as error:
        run.reported.problems.append(Problem(ProblemKind.ERROR, str(error), fails=True))
    except OSError as error:
        print(f"cannot run `{command[0]}`: {error.strerror}", file=sys.stderr)
    except KeyboardInterrupt:
        status = -signal.SIGTERM
    write_atomically(Path(report), msgspec.json.encode(run).decode())
    if status < 0:
        if status != -signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
