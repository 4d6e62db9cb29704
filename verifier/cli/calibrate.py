"""`verifier calibrate`."""

import argparse
import re
from dataclasses import replace
from functools import partial

from verifier.cli import options
from verifier.model.result import CaseResult
from verifier.model.tolerance import Tolerance
from verifier.report.text import for_terminal
from verifier.runner.execution import RunRequest
from verifier.worker.modes.calibrate.search import Key, calibrate, snippet


def _margin(text: str) -> float:
    if not re.fullmatch(r"[1-9][0-9]{0,5}(\.[0-9]*)?", text):
        raise argparse.ArgumentTypeError("give a factor from 1, such as 2")
    return float(text)


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_execution(parser)
    parser.add_argument(
        "--seeds", type=options.whole_from(1), default=5, metavar="N", help="how many seeds, from --seed on (default 5)"
    )
    parser.add_argument(
        "--margin", type=_margin, default=2.0, metavar="FACTOR", help="room above the largest error seen (default 2)"
    )


def _run(request: RunRequest, seed: int, suggestions: dict[Key, Tolerance]) -> list[CaseResult]:
    selection, settings = replace(request.selection, seed=seed), replace(request.settings, suggestions=suggestions)
    results = options.execute_with_progress(replace(request, selection=selection, settings=settings))
    if results.typed.interrupted:
        raise KeyboardInterrupt
    return results.cases


def main(arguments: argparse.Namespace) -> int:
    first = arguments.seed or 0
    seeds = range(first, first + arguments.seeds)
    checks = calibrate(partial(_run, options.request_of(arguments, "calibrate")), seeds, arguments.margin)
    for key, check in checks.items():
        print(for_terminal("\n".join(snippet(key, check, arguments.seeds))))
    if any(result.invalid_spec for check in checks.values() for result in check.results):
        return 2
    if any(check.obstacle or check.survivors for check in checks.values()):
        return 1
    return 0 if any(check.is_measured for check in checks.values()) else 5
