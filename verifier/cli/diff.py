"""`verifier diff`."""

import argparse
from pathlib import Path

from verifier.model.errors import UsageError
from verifier.report import diff, terminal
from verifier.report.reading import read
from verifier.report.record import Record
from verifier.report.text import for_terminal


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="the earlier report folder, or its results.json")
    parser.add_argument("new", type=Path, metavar="NEW", help="the later one")
    parser.add_argument("--markdown", action="store_true", help="print Markdown that fits a pull request's comment")
    parser.add_argument("--all", action="store_true", help=f"list more than {diff.MOST_LINES} changes of each kind")


def _finished(folder: Path) -> Record:
    record = read(folder)
    if not record.complete or record.interrupted:
        raise UsageError(f"{folder} holds a run that did not finish.", hint="Run it again.")
    return record


def main(arguments: argparse.Namespace) -> int:
    difference = diff.between(_finished(arguments.old), _finished(arguments.new))
    if arguments.markdown:
        print(for_terminal(diff.as_markdown(difference)))
    else:
        terminal.show(diff.as_text(difference, arguments.all))
    return int(difference.is_regression)
