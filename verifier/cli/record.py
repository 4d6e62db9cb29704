"""`verifier record`."""

import argparse

from verifier.cli import options
from verifier.model.settings import Settings
from verifier.runner.plan import Plan


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_execution(parser)
    parser.add_argument("--update", action="store_true", help="also rewrite the goldens of failing cases")


def _only_goldens(plan: Plan, settings: Settings) -> None:
    settings.shared_paths = plan.shared_paths()
    for case in plan.cases:
        expected = case.sides.get("expected")
        if expected is None or expected.kind != "file" or expected.command:
            case.decided = case.decided or ("skipped", "`expected` is not a stored file")
        elif case.must_fail or case.xfail:
            case.decided = "skipped", "actual is declared wrong by `must_fail` or `xfail`"


def main(arguments: argparse.Namespace) -> int:
    request = options.request_of(arguments, "record")
    request.adapt = _only_goldens
    return options.execute_and_report(request)
