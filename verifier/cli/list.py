"""`verifier list`."""

import argparse
import sys

from verifier.cli import options
from verifier.report.text import for_terminal
from verifier.runner.plan import make_plan


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_shard(parser)


def main(arguments: argparse.Namespace) -> int:
    plan = make_plan(arguments.paths, options.selection_of(arguments))
    for case in plan.cases:
        if case.decided and case.is_invalid_spec:
            print(for_terminal(case.decided.message), file=sys.stderr)
        else:
            print(for_terminal(case.name).replace("\n", " "))
    return 2 if any(case.is_invalid_spec for case in plan.cases) else 0
