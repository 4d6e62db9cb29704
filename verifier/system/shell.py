"""Putting a value into a shell command, so that it stays one word whatever it holds."""

import re
import shlex

_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*(['"]?)(\w+)\1[^\n]*\n""")
_CLOSED = re.compile(r"""(?:\\.|(?<!\S)#[^\n]*|'[^']*'|"(?:\\.|[^"\\])*"|[^'"\\])*""", re.DOTALL)


def quoted(value: str, before: str) -> str:
    """`before` is the command up to the value. It may have a quote or a here-document open."""
    while opening := _HERE_DOCUMENT.search(before):
        ending = re.compile(rf"^\t*{opening[2]}\n", re.MULTILINE).search(before, opening.end())
        if not ending:
            return value if opening[1] else re.sub(r"([$`\\])", r"\\\1", value)
        before = before[: opening.start()] + "\n" + before[ending.end() :]
    rest = _CLOSED.sub("", before, count=1)
    if rest.startswith("'"):
        return value.replace("'", "'\\''")
    if rest.startswith('"') and rest.count("$(") <= rest.count(")"):
        return re.sub(r'([$`"\\])', r"\\\1", value)
    return shlex.quote(value)
