"""`verifier history`."""

import argparse
from pathlib import Path

from verifier.history import page
from verifier.history.review import Review, told
from verifier.history.runs import read_archive
from verifier.model.errors import UsageError
from verifier.report import terminal
from verifier.system.files import write_atomically


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="a report folder, or a folder of them")
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("verifier-report"),
        metavar="DIR",
        help="where history.html goes (default verifier-report)",
    )


def main(arguments: argparse.Namespace) -> int:
    review, path = Review.of(read_archive(arguments.folders, arguments.out)), arguments.out / "history.html"
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        write_atomically(path, page.render(review))
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}.", hint="Use another --out.") from None
    terminal.show(told(review, str(path)))
    return int(review.has_trouble)
