"""Where a command hands its text to a program that runs it, as `bash -c "..."` and `eval` do.

No quoting keeps a value data there, since that program reads the text afresh. So it must be plain in any language.
"""

import re
from collections.abc import Iterable

from verifier.model.command import SCRATCH
from verifier.model.errors import VerifierError

_PLAIN = re.compile(r"[\w@%+=:,./ -]*")
_INTERPRETER = r"(?:^|[\s/])((?:ba|da|z|k|t?c)?sh|python[\d.]*|perl|ruby|node|julia|Rscript)"
_OPTIONS = r"(?:\s+-\S*(?:\s+pipefail)?)*"
_TAKES_CODE_NEXT = re.compile(
    rf"(?:{_INTERPRETER}{_OPTIONS}\s+-[a-zA-Z]*[ce]"
    r"|(?:^|[\s/])([gm]?awk)(?:\s+(?:-[vF]\s*\S+|-[^f\s]\S*))*(?<!-[vF]))\s+$"
)
_COMMAND_START = r"(?:^|\b(?:then|do|else|if|time|exec)\s|[{!]\s)\s*"
_RUNS_ALL_THAT_FOLLOWS = re.compile(rf"{_COMMAND_START}(eval|trap|ssh)\s(?:(?<=ssh\s)\S+\s)?")  # ssh's host is no code
_RUNS_ITS_INPUT = re.compile(rf"{_INTERPRETER}{_OPTIONS}\s*(?:$|[;&|)<>])")


def _name(found: re.Match[str] | None) -> str | None:
    return found[found.lastindex] if found and found.lastindex else None


def of_next_word(words_so_far: str, is_lone_value: bool) -> str | None:
    """The program that would run the word which follows these of a simple command.

    In `bash -c ${{ script }}` and `eval ${{ script }}` the value is the whole program, and is meant to run.
    """
    words = words_so_far.replace("\\\n", " ")
    if found := _RUNS_ALL_THAT_FOLLOWS.search(words):
        return None if is_lone_value and not words[found.end() :].strip() else found[1]
    if is_lone_value:
        return None
    return of_input(words) if words.rstrip().endswith("<<<") else _name(_TAKES_CODE_NEXT.search(words))


def of_input(command: str) -> str | None:
    """The program, if it is given no script and so runs what it reads."""
    return _name(_RUNS_ITS_INPUT.search(command))


def behind_a_pipe(rest_of_line: str) -> str | None:
    return of_input(rest_of_line.partition("|")[2].replace("|", "| "))


def refuse_unless_plain(words: Iterable[str], program: str) -> None:
    if not all(_PLAIN.fullmatch(word.replace(SCRATCH, "")) for word in words):
        raise VerifierError(
            f"a `${{{{ }}}}` stands in text that `{program}` runs, and its value holds characters that could be code.",
            hint="Give the value in `env`, and read that variable there. Or pass it as an argument.",
        )
