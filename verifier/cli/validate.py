"""`verifier validate`."""

import argparse
import sys
from pathlib import Path

from verifier.cli import options
from verifier.model.wording import counted
from verifier.report.text import for_terminal
from verifier.runner.plan import make_plan
from verifier.spec.load import include_problems


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument(
        "--compile",
        action="store_true",
        help="also build C, CUDA and Triton kernels and check their signatures, with no GPU",
    )


def _includes(paths: list[str]) -> dict[str, list[str]]:
    """The named files that are only for `include`, as a pre-commit hook passes them, with their problems."""
    found = {path: include_problems(Path(path)) for path in paths if Path(path).is_file()}
    return {path: problems for path, problems in found.items() if problems is not None}


def _compile(arguments: argparse.Namespace) -> tuple[list[str], list[str]]:
    """The problems, and the notes on what could not be compiled without running."""
    request = options.request_of(arguments, "compile")
    request.jobs = "auto"
    results = options.execute_with_progress(request)
    if results.typed.interrupted:
        raise KeyboardInterrupt
    problems = dict.fromkeys(case.message for case in results.cases if not case.passed)
    return list(problems), list(dict.fromkeys(note for case in results.cases for note in case.notes))


def main(arguments: argparse.Namespace) -> int:
    includes = _includes(arguments.paths)
    arguments.paths = [path for path in arguments.paths if path not in includes]
    cases = make_plan(arguments.paths, options.selection_of(arguments)).cases
    problems = [problem for own in includes.values() for problem in own]
    problems += [case.decided.message for case in cases if case.decided and case.is_invalid_spec]
    notes: list[str] = []
    if arguments.compile:
        found, notes = _compile(arguments)
        problems += found
    if problems:
        print(for_terminal("\n".join(problems)), file=sys.stderr)
        return 2
    if not cases and not includes:
        print("There are no cases here. `verifier init` writes a spec to start from.", file=sys.stderr)
        return 5
    read = (
        [f"{counted(len({case.spec for case in cases}), 'spec')} with {counted(len(cases), 'case')}"] if cases else []
    )
    if includes:
        read.append(counted(len(includes), "file to include", "files to include"))
    compiled = ", and their kernels compile" + (", but for these:" if notes else ".") if arguments.compile else "."
    print(for_terminal("\n".join([f"{' and '.join(read)}: valid{compiled}", *notes])))
    return 0
