"""`verifier calibrate`."""

import argparse
import re
from collections.abc import Iterator

from verifier.calibrating import Calibrated, Key, calibrate
from verifier.cli import options
from verifier.diagnose.would_pass import printable
from verifier.model.result import CaseResult
from verifier.model.tolerance import Written
from verifier.model.wording import counted, flow_yaml
from verifier.runner.execution import RunRequest
from verifier.trust import calibration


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


def _run(request: RunRequest) -> list[CaseResult]:
    results = options.execute_with_progress(request)
    if results.typed.interrupted:
        raise KeyboardInterrupt
    return results.cases


def _tolerance_lines(tolerance: Written) -> list[str]:
    if "per_key" not in tolerance:
        return [f"  tolerance: {flow_yaml(printable(tolerance))}"]
    entries = (f"      {flow_yaml(key)}: {flow_yaml(printable(own))}" for key, own in tolerance["per_key"].items())
    return ["  tolerance:", "    per_key:", *entries]


def _lines(key: Key, check: Calibrated, seeds: int) -> Iterator[str]:
    yield f"# {key[0]}:{check.results[0].line}"
    if check.obstacle or not check.tolerance:
        why = check.obstacle or check.results[0].message or "nothing was compared"
        yield from (f"# {line}" for line in f"{key[1]}: no suggestion. {why}".split("\n"))
        return
    if check.survivors:
        yield f"# {key[1]}: no tolerance can both pass these results and catch the planted faults."
        tightest = flow_yaml(printable(check.tolerance))
        yield f"# The tightest, {tightest}, lets these survive an audit: {', '.join(check.survivors)}."
        yield "# The results may be wrong (`verifier run` explains them). If these do not matter, use `accept_faults`."
        return
    yield f"- name: {flow_yaml(key[1])}"
    yield from _tolerance_lines(check.tolerance)
    cases = counted(len({result.name for result in check.results if result.calibration}), "case")
    yield f"  # Passes {cases} under {counted(seeds, 'seed')} with a margin of {check.margin:g}, and survives an audit."
    dtypes = dict.fromkeys(case[0].dtype for case in check.measurements)
    for dtype in dtypes if len(dtypes) > 1 else ():
        alone = calibration.suggest([case for case in check.measurements if case[0].dtype == dtype], check.margin)
        yield f"  # {dtype} alone needs only {flow_yaml(printable(alone))}."


def main(arguments: argparse.Namespace) -> int:
    first = arguments.seed or 0
    seeds = range(first, first + arguments.seeds)
    checks = calibrate(_run, options.request_of(arguments, "calibrate"), seeds, arguments.margin)
    for key, check in checks.items():
        print("\n".join(_lines(key, check, arguments.seeds)))
    if any(result.invalid_spec for check in checks.values() for result in check.results):
        return 2
    if any(check.obstacle or check.survivors for check in checks.values()):
        return 1
    return 0 if any(check.is_measured for check in checks.values()) else 5
