"""`verifier diff`."""

import argparse
from pathlib import Path

from verifier.report import diff, markdown, terminal
from verifier.report.reading import read_finished
from verifier.report.text import for_terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="the earlier report folder, or its results.json")
    parser.add_argument("new", type=Path, metavar="NEW", help="the later one")
    parser.add_argument("--markdown", action="store_true", help="print Markdown that fits a pull request's comment")
    parser.add_argument(
        "--all", action="store_true", help=f"list small moves too, and more than {terminal.MOST_CHANGES} of each kind"
    )


def main(arguments: argparse.Namespace) -> int:
    difference = diff.between(read_finished(arguments.old), read_finished(arguments.new))
    if arguments.markdown:
        print(for_terminal(markdown.render_difference(difference, arguments.all)))
    else:
        terminal.show(terminal.changes(difference, arguments.all))
    return int(difference.is_regression)
