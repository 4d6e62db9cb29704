"""`verifier run`."""

import argparse
from pathlib import Path

from verifier.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_reporting_run(parser)
    parser.add_argument("--against", type=Path, metavar="OLD", help="also report what changed since this report folder")


def main(arguments: argparse.Namespace) -> int:
    request = options.request_of(arguments, "run")
    if arguments.against:
        from verifier.report.reading import read_finished

        # Now, since it may be the very folder that this run writes to.
        request.against = read_finished(arguments.against)
    return options.execute_and_report(request)
