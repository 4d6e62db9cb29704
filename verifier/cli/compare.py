"""`verifier compare`."""

import argparse
import contextlib
import os
import time
from pathlib import Path

from verifier.cli import file_options, options
from verifier.judging.status import Demands, conclude
from verifier.model.case import Case
from verifier.model.errors import UsageError
from verifier.model.result import CaseResult
from verifier.model.settings import Settings
from verifier.numerics import keys
from verifier.report import figures, terminal
from verifier.sources.request import Assignment
from verifier.system.secrets import Secrets
from verifier.worker.case import run_case

NEED_A_SPEC = ("per_key", "baseline_factor", "confidence")
FLAGS = {key: entry for key, entry in keys.described().items() if key not in NEED_A_SPEC}


def _type_of(key: str) -> type:
    if key == "along":  # files have no names for their axes
        return int
    if keys.is_numeric(key):
        return float if "number" in FLAGS[key]["type"] else int
    return str


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("actual", metavar="A", help="the file under test")
    parser.add_argument("expected", metavar="B", help="the file that it should equal")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write the reports, to this folder")
    parser.add_argument("--show-all-errors", action="store_true", help="list every mismatch")
    parser.add_argument("--strict", action="store_true", help="every warning fails the comparison")
    options.add_accept(parser)
    file_options.add(parser)
    group = parser.add_argument_group("tolerance")
    for key, entry in FLAGS.items():
        group.add_argument(
            f"--{key.replace('_', '-')}",
            type=_type_of(key),
            action="append" if "array" in entry["type"] else "store",
            metavar="|".join(entry.get("enum", ())) or "X",
            help=entry["description"].replace("%", "%%"),
        )


def _are_one(first: str, second: str) -> bool:
    """By any kind of link. A glob is no file, so its name decides."""
    with contextlib.suppress(OSError):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def _compared(arguments: argparse.Namespace) -> CaseResult:
    if _are_one(arguments.actual, arguments.expected):
        raise UsageError("A and B are the same file, so the comparison could never fail.")
    tolerance = keys.read({key: value for key in FLAGS if (value := getattr(arguments, key)) is not None})
    name = f"{arguments.actual} against {arguments.expected}"
    sides = {side: file_options.source_for(getattr(arguments, side), arguments) for side in ("actual", "expected")}
    case = Case("compare", 0, name, name, sides=sides, tolerance=tolerance, accept=arguments.accept)
    settings = Settings(show_all_errors=arguments.show_all_errors, strict=arguments.strict)
    return conclude(run_case(Assignment(case), settings), Demands.of(case, settings)).about(case)


def main(arguments: argparse.Namespace) -> int:
    started, folder = time.time(), None
    with contextlib.ExitStack() as stack:
        if arguments.out:
            from verifier.report import record
            from verifier.report.folder import ReportFolder

            folder = stack.enter_context(ReportFolder(arguments.out))
            folder.begin("compare")
        result = Secrets().masked_in(_compared(arguments))
        if folder:
            folder.write(record.build([result], "compare", started))
    rows = list(terminal.told(result, result.name))
    if result.passed and result.max_abs_error is not None:
        used = "" if result.tolerance_used is None else f"; tolerance used {figures.share(result.tolerance_used)}"
        rows.append([("note", f"  largest error {result.max_abs_error:.3g}{used}")])
    terminal.show(rows)
    return 0 if result.passed else 1 if result.is_bad else 5
