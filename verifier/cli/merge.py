"""`verifier merge`."""

import argparse
from pathlib import Path

from verifier.cli import options
from verifier.model.errors import UsageError
from verifier.report import record as records
from verifier.report import terminal
from verifier.report.folder import ReportFolder
from verifier.report.merge import merge


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="each shard's report folder")
    options.add_output(parser)


def main(arguments: argparse.Namespace) -> int:
    out = ReportFolder(arguments.out, arguments.junit_locations)
    if arguments.out.resolve() in {(path.parent if path.is_file() else path).resolve() for path in arguments.folders}:
        raise UsageError(f"--out {arguments.out} is one of the shards, whose results would be lost. Choose another.")
    out.write(records.incomplete("merge"))
    record = merge([(str(folder), records.read(folder)) for folder in arguments.folders])
    out.write(record)
    terminal.show(terminal.report(record, str(arguments.out)))
    return records.exit_code(record)
