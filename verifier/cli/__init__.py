"""The `verifier` command. Each subcommand is a module with `configure(parser)` and `main(arguments)`."""

import argparse
import contextlib
import gc
import io
import os
import signal
import sys
import textwrap
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import verifier
from verifier.model.errors import DEBUG_VARIABLE, VerifierError, describe_bug
from verifier.report.placeholder import withdraw_if_green

COMMANDS = {
    "run": "Run specs, and write the reports.",
    "simulate": "Run any command with the simulator as its GPU, and check every kernel that it launches.",
    "explain": "Say what a finding means and how to mend it, with a bad and a good example.",
    "validate": "Check specs without running anything.",
    "list": "Print the names of the cases.",
    "compare": "Compare two files, with no spec.",
    "inspect": "Show what a log or data file holds, as the source that would read it.",
    "init": "Write a starter spec that passes.",
    "record": "Write actual to each missing expected file.",
    "audit": "Plant faults in each passing case, and fail it if one survives.",
    "calibrate": "Suggest the tightest tolerance that passes over several seeds.",
    "merge": "Join the reports of shards.",
    "diff": "Show what changed between two reports. Exits 1 if a case newly fails, is newly skipped or is gone.",
    "history": "Find the cases that broke, drift, jumped or are flaky, over many reports.",
}
EXAMPLES = {
    "run": ["specs/", "specs/softmax.yaml -k 'cols=33' --set dtype=float16", "specs/ --jobs auto --strict"],
    "simulate": ["-- make test", "--gpu h100 -- pytest tests/", "--accept race@nms.cu:32 -- ./app"],
    "explain": ["race", "unchecked"],
    "validate": ["specs/", "specs/ --compile"],
    "list": ["specs/ --tag quick"],
    "compare": ["new.npy old.npy --rtol 1e-5", "new.log old.log --metric loss --percent 1"],
    "inspect": ["train.log", "model.safetensors"],
    "init": ["specs --log train.log"],
    "record": ["specs/", "specs/loss.yaml --update"],
    "audit": ["specs/"],
    "calibrate": ["specs/matmul.yaml --seeds 10"],
    "merge": ["shards/1 shards/2 --out verifier-report"],
    "diff": ["main-report verifier-report --markdown"],
    "history": ["reports/", "nightly/* --out history"],
}
# The commands that write reports, and where they do without --out.
DEFAULT_OUT = {**dict.fromkeys(("run", "simulate", "audit", "merge"), "verifier-report"), "compare": None}
EXIT_CODES = (
    "exit codes: 0 passed; 1 a case failed or erred; 2 bad usage or an invalid spec; 5 nothing passed; 130 interrupted"
)


def _add_debug(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--debug", action="store_true", help="show the traceback of a bug in verifier")


def parser_for(command: str | None) -> argparse.ArgumentParser:
    """Only the chosen command's module is imported."""
    parser = argparse.ArgumentParser("verifier", description="Are these numbers still right?", epilog=EXIT_CODES)
    parser.add_argument("--version", action="version", version=f"verifier {verifier.__version__}")
    _add_debug(parser)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(
            name,
            help=summary,
            description=textwrap.fill(summary, 78),
            epilog="for example:" + "".join(f"\n  verifier {name} {words}" for words in EXAMPLES[name]),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if name == command:
            module = import_module(f"verifier.cli.{name}")
            module.configure(subparser)
            _add_debug(subparser)
            subparser.set_defaults(main=module.main)
    return parser


def _withdraw_green_report(command: str, words: Sequence[str]) -> None:
    """Before the slow imports and the real parser, so that neither a kill nor bad usage leaves an old success."""
    if command not in DEFAULT_OUT or "-h" in words or "--help" in words:
        return
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--out", type=Path, default=DEFAULT_OUT[command])
    parser.add_argument("--against", action="append", default=[])
    with contextlib.suppress(argparse.ArgumentError):
        known, others = parser.parse_known_args(words)
        sources = others if command == "merge" else known.against
        read = {os.path.realpath(word.removesuffix("results.json")) for word in sources}
        if known.out and os.path.realpath(known.out) not in read:
            withdraw_if_green(known.out, command)


def _open_closed_streams() -> None:
    """After `>&-`, the next file to be opened would become standard output."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # It takes the lowest free descriptor, which is this one.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _drop_unwritable_output() -> None:
    """Or Python would try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _complain(problem: object) -> None:
    from verifier.report.text import for_terminal
    from verifier.system.secrets import Secrets

    print(for_terminal(Secrets().masked(f"verifier: {problem}")), file=sys.stderr)


def _interrupt(*_: object) -> None:
    # A second signal must not cut short the reports that the first one asks for.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _our_own(words: Sequence[str]) -> Sequence[str]:
    """Those after `simulate --` are another command's."""
    return words[: words.index("--")] if "--" in words and "simulate" in words[:2] else words


def _dispatch(words: Sequence[str]) -> int:
    command = next((word for word in words if word != "--debug"), "")
    _withdraw_green_report(command, _our_own(words))
    arguments = parser_for(command).parse_args(words or ["--help"])
    code = arguments.main(arguments)
    sys.stdout.flush()
    return code


def main(argv: Sequence[str] | None = None) -> int:
    words = [*(sys.argv[1:] if argv is None else argv)]  # here, `list` is a command's module
    gc.set_threshold(100_000)  # imports and plans make many objects and little garbage
    _open_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if "--debug" in _our_own(words):
        os.environ[DEBUG_VARIABLE] = "1"
    previous = {number: signal.signal(number, _interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        return _dispatch(words)
    except KeyboardInterrupt:
        _complain("interrupted")
        return 130
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except Exception as error:
        _complain(error if isinstance(error, VerifierError | OSError) else describe_bug(error))
        return 2
    finally:
        _drop_unwritable_output()
        if argv is None:
            gc.freeze()  # the process ends now, and Python would first search all of its objects for garbage
        for number, handler in previous.items():
            signal.signal(number, handler)
