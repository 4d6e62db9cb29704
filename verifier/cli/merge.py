"""`verifier merge`."""

import argparse
from pathlib import Path

from verifier.cli import options
from verifier.model.errors import UsageError
from verifier.report import terminal
from verifier.report.folder import ReportFolder
from verifier.report.merge import merge
from verifier.report.reading import read


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="each shard's report folder")
    options.add_output(parser)


def main(arguments: argparse.Namespace) -> int:
    if arguments.out.resolve() in {(path.parent if path.is_file() else path).resolve() for path in arguments.folders}:
        raise UsageError(f"--out {arguments.out} is one of the shards, whose results would be lost. Choose another.")
    with ReportFolder(arguments.out, arguments.junit_locations) as out:
        out.begin("merge")
        record = merge([(str(folder), read(folder)) for folder in arguments.folders])
        out.write(record)
    terminal.show(terminal.report(record, str(arguments.out)))
    return record.exit_code
