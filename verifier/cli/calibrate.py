"""`verifier calibrate`."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from verifier.cli import options
from verifier.diagnose.would_pass import printable
from verifier.execution import RunRequest
from verifier.model.case import Decision
from verifier.model.result import CaseResult
from verifier.model.settings import Settings
from verifier.model.tolerance import Tolerance
from verifier.model.wording import counted, flow_yaml
from verifier.runner.plan import Plan
from verifier.trust import calibration

Key = tuple[str, str]  # spec and check


@dataclass
class Check:
    results: list[CaseResult] = field(default_factory=list)
    tolerance: Tolerance | None = None
    margin: float = 1.0
    survivors: list[str] = field(default_factory=list)
    obstacle: str | None = None

    @property
    def measurements(self) -> list[list[calibration.Measurement]]:
        return [result.calibration for result in self.results if result.calibration]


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
    if results.record["interrupted"]:
        raise KeyboardInterrupt
    return results.cases


def _only_comparisons(plan: Plan, _: Settings) -> None:
    for case in plan.cases:
        case.stop_on_failure = False
        if case.bounds is not None or case.must_fail or case.xfail:
            case.decided = Decision(
                "skipped", "it has `bounds`, `must_fail` or `xfail`, so there is nothing to calibrate"
            )


def _measure(request: RunRequest, seeds: range) -> dict[Key, Check]:
    checks: dict[Key, Check] = {}
    for seed in seeds:
        for result in _run(replace(request, selection=replace(request.selection, seed=seed), adapt=_only_comparisons)):
            check = checks.setdefault((result.spec, result.check), Check())
            check.results.append(result)
            if result.status in ("failed", "error"):
                check.obstacle = check.obstacle or (
                    result.message if result.invalid_spec else f"{result.name}, seed {seed}: {result.message}"
                )
    return checks


def _audit(request: RunRequest, checks: dict[Key, Check], margin: float) -> None:
    """Really run the checks under their suggestions, with the faults planted."""
    for check in checks.values():
        check.margin, check.tolerance, check.survivors = margin, calibration.suggest(check.measurements, margin), []

    def with_suggestions(plan: Plan, settings: Settings) -> None:
        _only_comparisons(plan, settings)
        plan.cases = [case for case in plan.cases if (case.spec, case.check) in checks]
        for case in plan.cases:
            case.tolerance = checks[case.spec, case.check].tolerance or {}

    for result in (
        _run(replace(request, settings=replace(request.settings, mode="audit"), adapt=with_suggestions))
        if checks
        else ()
    ):
        check = checks[result.spec, result.check]
        if result.audit:
            check.survivors = list(dict.fromkeys(check.survivors + result.audit["survived"]))
        elif result.status in ("failed", "error"):
            check.obstacle = (
                f"{result.name} did not pass under the suggestion (does it vary between runs?): {result.message}"
            )


def _tolerance_lines(tolerance: Tolerance) -> list[str]:
    if "per_key" not in tolerance:
        return [f"  tolerance: {flow_yaml(printable(tolerance))}"]
    entries = (f"      {flow_yaml(key)}: {flow_yaml(printable(own))}" for key, own in tolerance["per_key"].items())
    return ["  tolerance:", "    per_key:", *entries]


def _lines(key: Key, check: Check, seeds: int) -> Iterator[str]:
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
    dtypes = dict.fromkeys(case[0]["dtype"] for case in check.measurements)
    for dtype in dtypes if len(dtypes) > 1 else ():
        alone = calibration.suggest([case for case in check.measurements if case[0]["dtype"] == dtype], check.margin)
        yield f"  # {dtype} alone needs only {flow_yaml(printable(alone))}."


def main(arguments: argparse.Namespace) -> int:
    first = arguments.seed or 0
    request = options.request_of(arguments, "calibrate")
    request.selection.seed = first
    checks = _measure(request, range(first, first + arguments.seeds))
    measured = {key: check for key, check in checks.items() if check.measurements and not check.obstacle}
    _audit(request, measured, arguments.margin)
    # Only where no margin at all will do is it true that no tolerance will.
    _audit(request, {key: check for key, check in measured.items() if check.survivors}, 1.0)
    for key, check in checks.items():
        print("\n".join(_lines(key, check, arguments.seeds)))
    if any(result.invalid_spec for check in checks.values() for result in check.results):
        return 2
    return 1 if any(check.obstacle or check.survivors for check in checks.values()) else 0 if measured else 5
