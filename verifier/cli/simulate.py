"""`verifier simulate`."""

import argparse
import contextlib
import os
import shlex
import signal
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from verifier.cli import options
from verifier.judging.judgement import Judgement, Obstacle
from verifier.judging.status import Demands, conclude
from verifier.model.errors import Unavailable, UsageError, VerifierError
from verifier.model.result import CaseResult, Status
from verifier.model.wording import clipped, counted
from verifier.report import handover, record, terminal, text
from verifier.report.folder import ReportFolder
from verifier.report.rerun import rerun_out
from verifier.runner.processes import describe_exit
from verifier.simulate.command import SimulationOptions, run_to_the_end, staged
from verifier.simulate.reports import Activity, SimulatedRun
from verifier.system.revision import revision_of
from verifier.system.secrets import Secrets

INTERRUPTED, NOT_RUNNABLE, NOT_FOUND = 130, 126, 127  # as a shell gives them


@dataclass
class CommandEnding:
    code: int = 0  # for our own exit, where that is not 0
    reason: str = ""
    is_its_own_verdict: bool = False  # the command ran to its end, and says that it failed
    is_interrupted: bool = False


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "verifier simulate [options] -- COMMAND [ARGUMENT ...]"
    options.add_simulation(parser)
    options.add_accept(parser)
    parser.add_argument("--strict", action="store_true", help="every warning fails the run")
    parser.add_argument(
        "--out", type=Path, default=Path("verifier-report"), metavar="DIR", help="the folder for the reports"
    )
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND", help="the command, with its arguments")


def _flags(arguments: argparse.Namespace) -> list[str]:
    flags = [
        word for name in ("gpu", "autotune") if (value := getattr(arguments, name)) for word in (f"--{name}", value)
    ]
    flags += [word for item in arguments.accept for word in ("--accept", str(item))]
    return [*flags, "--strict"] if arguments.strict else flags


def _ending_of(command: list[str], variables: dict[str, str]) -> CommandEnding:
    try:
        status = run_to_the_end(command, variables)
    except OSError as error:
        code = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
        hint = " For a shell's syntax, use `sh -c`." if code == NOT_FOUND and " " in command[0] else ""
        return CommandEnding(code, f"cannot run `{command[0]}`: {error.strerror}.{hint}")
    if not status:
        return CommandEnding()
    return CommandEnding(status if status > 0 else 128 - status, f"the command {describe_exit(status)}.", status > 0)


def _run(command: list[str], chosen: SimulationOptions, handed: str) -> tuple[CommandEnding, SimulatedRun]:
    run = SimulatedRun()
    hangup = signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))
    if hangup is signal.SIG_IGN:  # under nohup
        signal.signal(signal.SIGHUP, hangup)
    try:
        with staged(chosen, {**os.environ, handover.VARIABLE: handed}) as stage:
            try:
                ending = _ending_of(command, stage.environment)
            finally:
                run = stage.so_far()
    except KeyboardInterrupt:
        ending = CommandEnding(INTERRUPTED, "the command was interrupted.", is_interrupted=True)
    except (Unavailable, VerifierError) as error:
        ending = CommandEnding(1, str(error))
    finally:
        signal.signal(signal.SIGHUP, hangup)
    return ending, run


def _counts(activity: Activity, card: str) -> str:
    launches = f"{counted(activity.launches, 'launch', 'launches')} checked on a simulated {card}"
    calls = f"{counted(activity.framework_calls, 'torch call')} and {counted(activity.library_calls, 'library call')}"
    return f"{launches}; {calls} ran on the host"


def _judged(ending: CommandEnding, run: SimulatedRun, card: str) -> Judgement:
    activity, problems = run.activity, run.reported.problems
    judgement = Judgement(device="simulator", findings=run.reported.findings, remark=_counts(activity, card))
    judgement.notes = [problem.text for problem in problems if not problem.fails]
    if failing := [problem.text for problem in problems if problem.fails]:
        judgement.obstacle = Obstacle(failing[0])
        judgement.notes[:0] = [*failing[1:], *filter(None, [ending.reason])]
    elif ending.is_its_own_verdict:
        judgement.objection = ending.reason
    elif ending.code:
        judgement.obstacle = Obstacle(ending.reason)
    elif not activity.used_device and not activity.builds:
        judgement.obstacle = Obstacle("the command neither built CUDA code nor used the device", is_excused=True)
    elif not activity.used_device:
        judgement.remark = "it built CUDA code, and ran none"
    return judgement


def _show(case: CaseResult, written: record.Record, last_line: str) -> None:
    """On standard error, so that the command's own output can be piped."""
    rows: list[terminal.Spans] = []
    for each in written.cases:
        if each.is_bad or (each is case and (each.findings or each.notes or each.status is Status.SKIPPED)):
            rows += [[], *terminal.told(each, each.name), []]
    with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(OSError):
        terminal.show([*rows, [(written.status, text.for_terminal(last_line))]])


def main(arguments: argparse.Namespace) -> int:
    command = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not command:
        raise UsageError("there is no command to run.", hint="Give one, as in `verifier simulate -- make test`.")
    chosen = SimulationOptions(arguments.gpu, arguments.autotune or "all", tuple(arguments.accept))
    rerun = shlex.join(["verifier", "simulate", *_flags(arguments), "--out", rerun_out(arguments.out), "--"])
    started, revision, secrets = time.time(), revision_of(["."]), Secrets()
    with ReportFolder(arguments.out) as folder, tempfile.TemporaryDirectory(prefix="verifier-") as handed:
        folder.begin("simulate")
        ending, run = _run(command, chosen, handed)
        demands = Demands(strict=arguments.strict, compares=False, accept=chosen.accept)
        case = conclude(_judged(ending, run, chosen.card.name), demands)
        case.spec, case.seconds = "simulate", round(time.time() - started, 3)
        case.name = case.check = clipped(secrets.masked(shlex.join(command)))
        case.rerun = f"{rerun} {shlex.join(command)}"
        cases = [secrets.masked_in(case), *handover.received(Path(handed), 1, rerun)]
        written = record.build(
            cases, "simulate", started, {"gpu": chosen.card.name}, interrupted=ending.is_interrupted, revision=revision
        )
        folder.write(written)
    _show(cases[0], written, f"{written.status}: {_counts(run.activity, chosen.card.name)} (reports: {arguments.out})")
    return ending.code or written.exit_code
