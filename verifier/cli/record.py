"""`verifier record`."""

import argparse

from verifier.cli import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_execution(parser)
    parser.add_argument("--update", action="store_true", help="also rewrite the goldens of failing cases")


def main(arguments: argparse.Namespace) -> int:
    return options.execute_and_report(options.request_of(arguments, "record"))
