"""`verifier compare`."""

import argparse
import os
import time
from pathlib import Path

from verifier.cli import file_options
from verifier.judging.status import Demands, conclude
from verifier.model import tolerance as tolerances
from verifier.model.case import Case
from verifier.model.errors import UsageError
from verifier.model.settings import Settings
from verifier.report import record as records
from verifier.report import terminal, text
from verifier.sources.context import Context
from verifier.spec.schema import spec_schema
from verifier.worker.case import run_case

FLAGS = [key for key in tolerances.KEYS if key not in ("per_key", "baseline_factor")]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("actual", metavar="A", help="the file under test")
    parser.add_argument("expected", metavar="B", help="the file that it should equal")
    parser.add_argument("--out", type=Path, metavar="DIR", help="also write the reports, to this folder")
    parser.add_argument("--show-all-errors", action="store_true", help="list every mismatch")
    parser.add_argument("--strict", action="store_true", help="every warning fails the comparison")
    file_options.add(parser)
    group, described = parser.add_argument_group("tolerance"), spec_schema()["definitions"]["tolerance"]["properties"]
    for key in FLAGS:
        group.add_argument(
            f"--{key.replace('_', '-')}",
            type=float if key in (*tolerances.CLOSENESS_RULES, "eps") else str,
            action="append" if key == "same" else "store",
            metavar="|".join(tolerances.CHOICES.get(key, ())) or "X",
            help=described[key]["description"].replace("%", "%%"),
        )


def main(arguments: argparse.Namespace) -> int:
    started, folder = time.time(), None
    if arguments.out:
        from verifier.report.folder import ReportFolder

        (folder := ReportFolder(arguments.out)).write(records.incomplete("compare"))
    if os.path.realpath(arguments.actual) == os.path.realpath(arguments.expected):
        raise UsageError("A and B are the same file, so the comparison could never fail.")
    tolerance = tolerances.flatten({key: value for key in FLAGS if (value := getattr(arguments, key)) is not None}, {})
    tolerances.check_values(tolerance)
    tolerances.check_effects(tolerance, has_baseline=False)
    name = f"{arguments.actual} against {arguments.expected}"
    sides = {side: file_options.source_for(getattr(arguments, side), arguments) for side in ("actual", "expected")}
    case = Case("compare", 0, name, name, sides=sides, tolerance=tolerance)
    settings = Settings(show_all_errors=arguments.show_all_errors, strict=arguments.strict)
    result = conclude(run_case(Context(case), settings), Demands.of(case, settings)).about(case)
    record = records.build([result.to_json()], "compare", started)
    if folder:
        folder.write(record)
    rows = [[(result.status, f"{terminal.LABELS[result.status]} "), ("title", name)]]
    rows += [[(role, f"  {line}")] for role, line in text.lines(record["cases"][0])]
    if result.passed:
        rows.append(
            [
                (
                    "note",
                    f"  largest error {result.max_abs_error:.3g}; tolerance used {text.share(result.tolerance_used)}",
                )
            ]
        )
    terminal.show(rows)
    return records.exit_code(record)
