"""The options that several commands share."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from verifier.model.errors import VerifierError
from verifier.model.findings import Acceptance
from verifier.model.given import GivenKeys
from verifier.model.settings import Settings
from verifier.model.wording import did_you_mean
from verifier.runner.execution import Results, RunRequest, carry_out
from verifier.runner.plan import Selection


def whole_from(lowest: int) -> Any:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]+", text) or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"give a whole number from {lowest}, not `{text}`")
        return int(text)

    return parse


def _jobs(text: str) -> int | str:
    return text if text == "auto" else whole_from(1)(text)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]+)/([0-9]{1,6})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"give I/N with I from 1 to N, as in 2/4, not `{text}`")
    return int(found[1]), int(found[2])


def _choice_of(key: str) -> Callable[[str], str]:
    """For a flag that takes what the check key of that name does."""

    def parse(text: str) -> str:
        from verifier.spec.schema import choices_of

        if text not in choices_of(key):
            raise argparse.ArgumentTypeError(f"there is no {key} `{text}`.{did_you_mean(text, choices_of(key))}")
        return text

    return parse


def _acceptance(text: str) -> Acceptance:
    try:
        return Acceptance.parse(text)
    except VerifierError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _assignment(text: str) -> tuple[str, Any]:
    from verifier.spec.document import untyped

    name, equals, value = text.partition("=")
    if not equals or not name.isidentifier():
        raise argparse.ArgumentTypeError(f"give NAME=VALUE, not `{text}`")
    return name, untyped(value)


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a spec, or a folder of them")
    parser.add_argument(
        "-k", action="append", default=[], metavar="TEXT", help="only cases whose name holds this text (repeatable)"
    )
    parser.add_argument(
        "--case", action="append", default=[], metavar="NAME", help="only the case with this whole name (repeatable)"
    )
    parser.add_argument("--tag", action="append", default=[], help="only checks with this tag (repeatable)")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        type=_assignment,
        metavar="NAME=VALUE",
        help="override a variable or a matrix list; VALUE is YAML",
    )
    parser.add_argument(
        "--seed", type=whole_from(0), metavar="N", help="the seed of every case that has no `seed` in its matrix"
    )
    parser.add_argument(
        "--device",
        type=_choice_of("device"),
        metavar="NAME",
        help="where cases with a cuda or triton source run, such as simulator",
    )
    add_simulation(parser)
    add_accept(parser)


def add_simulation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gpu", type=_choice_of("gpu"), metavar="CARD", help="the card to simulate, such as t4 or h100"
    )
    parser.add_argument(
        "--autotune",
        type=_choice_of("autotune"),
        metavar="all|first",
        help="which configurations of an autotuned kernel run (default all)",
    )


def add_accept(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept",
        action="append",
        default=[],
        type=_acceptance,
        metavar="KIND[@FILE[:LINE]]",
        help="let findings of this kind pass, everywhere or at one place (repeatable)",
    )


def add_execution(parser: argparse.ArgumentParser) -> None:
    add_selection(parser)
    parser.add_argument("--jobs", "-j", type=_jobs, default=1, metavar="N|auto", help="parallel workers (default 1)")
    parser.add_argument(
        "--require",
        action="append",
        default=[],
        metavar="NAME|all",
        help="make it an error, and not a skip, if this requirement is missing, as in --require cuda",
    )


def add_shard(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--shard", type=_shard, metavar="I/N", help="only the I-th of N parts, from 1")


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("verifier-report"),
        metavar="DIR",
        help="the report folder (default verifier-report)",
    )
    parser.add_argument(
        "--junit-locations",
        action="store_true",
        help="add file and line to JUnit cases, for GitHub and GitLab; Jenkins' schema refuses them",
    )


def add_reporting_run(parser: argparse.ArgumentParser) -> None:
    add_execution(parser)
    add_shard(parser)
    add_output(parser)
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on this Ray cluster; `local` starts one")
    parser.add_argument("--strict", action="store_true", help="every warning fails its case")
    parser.add_argument("--fail-fast", action="store_true", help="skip the rest after the first failure")
    parser.add_argument(
        "--last-failed", action="store_true", help="only the cases that did not pass in the results in --out"
    )
    parser.add_argument("--show-all-errors", action="store_true", help="list every mismatch and every failure")


def selection_of(arguments: argparse.Namespace) -> Selection:
    return Selection(
        keywords=arguments.k,
        names=arguments.case,
        tags=arguments.tag,
        variables=dict(arguments.set),
        seed=arguments.seed,
        keys=GivenKeys(arguments.device, arguments.gpu, arguments.autotune, tuple(arguments.accept)),
        shard=getattr(arguments, "shard", None),
    )


def request_of(arguments: argparse.Namespace, mode: str) -> RunRequest:
    given = vars(arguments)
    settings = Settings(
        mode, **{name: given[name] for name in ("show_all_errors", "fail_fast", "strict", "update") if name in given}
    )
    settings.require = tuple(name for names in given.get("require", ()) for name in names.split(","))
    others = {
        name: given[name] for name in ("jobs", "cluster", "out", "junit_locations", "last_failed") if name in given
    }
    return RunRequest(arguments.paths, selection_of(arguments), settings, **others)


def execute_with_progress(request: RunRequest) -> Results:
    from verifier.report.terminal import Progress

    with Progress() as progress:
        return carry_out(request, progress)


def execute_and_report(request: RunRequest) -> int:
    results = execute_with_progress(request)
    from verifier.report import terminal

    terminal.show(
        terminal.report(results.typed, str(request.out) if request.out else None, request.settings.show_all_errors)
    )
    return results.exit_code
