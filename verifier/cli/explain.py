"""`verifier explain`."""

import argparse
import textwrap
from collections.abc import Iterator

from verifier import manual
from verifier.model.errors import UsageError
from verifier.model.findings import ACCEPTABLE_KINDS, Kind
from verifier.model.wording import did_you_mean

WIDTH = 100


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", metavar="KIND", help="a finding's name; without it, all are listed")


def _kind_named(text: str) -> Kind:
    """Also takes the name as `--accept` does, in capitals, with hyphens, or in American spelling."""
    name = text.partition("@")[0].strip(" :`").lower().replace("-", "_").replace(" ", "_").replace("iz", "is")
    if name not in list(Kind):
        raise UsageError(f"`{text}` is no kind of finding.", hint=did_you_mean(name, Kind))
    return Kind(name)


def _listing() -> Iterator[str]:
    width = max(map(len, Kind))
    for kind in Kind:
        yield f"{kind:<{width}}  {manual.entry_for(kind).summary}"
    yield "\n`verifier explain KIND` says more, with an example."


def _sections(entry: manual.ManualEntry) -> Iterator[str]:
    first, *others = entry.paragraphs
    for paragraph in (f"{entry.kind}: {first}", *others):
        yield textwrap.fill(paragraph, WIDTH, break_on_hyphens=False)
    yield f"For example, under `{entry.example_command}` the check `bad` has this finding, and `good` passes."
    for file in entry.files:
        yield f"{file.name}:\n{textwrap.indent(file.text.rstrip(), '    ')}"
    if entry.kind in ACCEPTABLE_KINDS:
        yield f"Where it is meant, `accept: [{entry.kind}]` on the check or `--accept {entry.kind}` lets it pass."


def main(arguments: argparse.Namespace) -> int:
    if arguments.kind is None:
        print("\n".join(_listing()))
    else:
        print("\n\n".join(_sections(manual.entry_for(_kind_named(arguments.kind)))))
    return 0
