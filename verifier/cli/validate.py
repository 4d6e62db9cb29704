"""`verifier validate`."""

import argparse
import sys

from verifier.cli import options
from verifier.model.wording import counted
from verifier.runner.plan import make_plan


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument(
        "--compile",
        action="store_true",
        help="also build C, CUDA and Triton kernels and check their signatures, with no GPU",
    )


def main(arguments: argparse.Namespace) -> int:
    cases = make_plan(arguments.paths, options.selection_of(arguments)).cases
    problems = [case.decided.message for case in cases if case.decided and case.is_invalid_spec]
    compiled = ""
    if arguments.compile:
        request = options.request_of(arguments, "compile")
        request.jobs = "auto"
        results = options.execute_with_progress(request)
        if results.typed.interrupted:
            raise KeyboardInterrupt
        problems += dict.fromkeys(result.message for result in results.cases if result.status != "passed")
        compiled = ", and their kernels compile"
    if problems:
        print("\n".join(problems), file=sys.stderr)
        return 2
    if not cases:
        print("There are no cases here. `verifier init` writes a spec to start from.", file=sys.stderr)
        return 5
    print(f"{counted(len({case.spec for case in cases}), 'spec')} with {counted(len(cases), 'case')}: valid{compiled}.")
    return 0
