"""One short entry for each kind of finding, which `verifier explain`, the reports and the docs all show.

An entry is the Markdown file `KIND.md` in this folder. It has paragraphs, and then the files of its example, each in a
fence that gives a language and a name. The last file is a spec with two checks: `bad` has the finding, and `good` does
not.
"""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from verifier.model.findings import Kind

_FENCE = re.compile(r"^```(\w+) (\S+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class ExampleFile(NamedTuple):
    language: str
    name: str
    text: str


class ManualEntry(NamedTuple):
    kind: Kind
    paragraphs: list[str]  # each on one line, with no markup but `code`
    files: list[ExampleFile]

    @property
    def summary(self) -> str:
        return re.split(r"(?<=\.) ", self.paragraphs[0], maxsplit=1)[0]

    @property
    def example_command(self) -> str:
        return f"verifier {'audit' if self.kind is Kind.SURVIVOR else 'run'} {self.files[-1].name}"


def command_for(kind: Kind) -> str:
    """What a report tells its reader to run."""
    return f"verifier explain {kind}"


@cache
def entry_for(kind: Kind) -> ManualEntry:
    text = files(__name__).joinpath(f"{kind}.md").read_text("utf-8")
    prose = _FENCE.sub("", text).strip()
    paragraphs = [" ".join(paragraph.split()) for paragraph in prose.split("\n\n")]
    return ManualEntry(Kind(kind), paragraphs, [ExampleFile(*found) for found in _FENCE.findall(text)])
