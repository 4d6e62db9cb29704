"""`verifier run`."""

import argparse

from verifier.cli import options

configure = options.add_reporting_run


def main(arguments: argparse.Namespace) -> int:
    return options.execute_and_report(options.request_of(arguments, "run"))
