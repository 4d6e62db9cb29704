"""The `verifier` command. Each subcommand is a module with `configure(parser)` and `main(arguments)`."""

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

import verifier
from verifier.model.errors import VerifierError

COMMANDS = {
    "run": "Run specs, and write the reports.",
    "validate": "Check specs without running anything.",
    "list": "Print the names of the cases.",
    "compare": "Compare two files, with no spec.",
    "inspect": "Show what a log or data file holds, as the source that would read it.",
    "init": "Write a starter spec that passes.",
    "record": "Write actual to each missing expected file.",
    "audit": "Plant faults in each passing case, and fail it if one survives.",
    "calibrate": "Suggest the tightest tolerance that passes over several seeds.",
    "merge": "Join the reports of shards.",
}
EXIT_CODES = (
    "exit codes: 0 passed; 1 a case failed or erred; 2 bad usage or an invalid spec; 5 nothing passed; 130 interrupted"
)


def parser_for(command: str | None) -> argparse.ArgumentParser:
    """Only the chosen command's module is imported."""
    parser = argparse.ArgumentParser("verifier", description="Are these numbers still right?", epilog=EXIT_CODES)
    parser.add_argument("--version", action="version", version=f"verifier {verifier.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == command:
            module = import_module(f"verifier.cli.{name}")
            module.configure(subparser)
            subparser.set_defaults(main=module.main)
    return parser


def _parse(words: Sequence[str]) -> argparse.Namespace:
    try:
        return parser_for(words[0]).parse_args(words)
    except SystemExit as stop:
        if stop.code and words[0] in ("run", "audit", "merge"):
            import_module("verifier.cli.options").withdraw_green_report(words)
        raise


def _interrupt(*_: object) -> None:
    # A second signal must not cut short the reports that the first one asks for.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main(argv: Sequence[str] | None = None) -> int:
    words = [*(sys.argv[1:] if argv is None else argv)]  # here, `list` is a command's module
    gc.set_threshold(100_000)  # imports and plans make many objects and little garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = {number: signal.signal(number, _interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        arguments = _parse(words or ["--help"])
        code = arguments.main(arguments)
        sys.stdout.flush()
        return code
    except VerifierError as error:
        print(f"verifier: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("verifier: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"verifier: {error}", file=sys.stderr)
        return 2
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
