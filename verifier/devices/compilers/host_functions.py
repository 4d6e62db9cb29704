"""Taking launchers out of a `.cu` file, so that NVRTC can compile the kernels beside them."""

import re
from collections import defaultdict
from pathlib import Path

_ERROR = re.compile(r"^(/.+)\((\d+)\): error: (.*)", re.MULTILINE)
_TOKEN = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[{};]""", re.DOTALL)


def _error_lines(log: str, words: str = "") -> dict[str, set[int]]:
    found = defaultdict(set)
    for path, line, message in _ERROR.findall(log):
        if words in message:
            found[path].add(int(line))
    return found


def _body(text: str, line: int) -> slice | None:
    """Of the function that is declared on this line, if it is defined there."""
    depth, start = 0, sum(len(each) + 1 for each in text.split("\n")[: line - 1])
    for token in _TOKEN.finditer(text, start):
        if token[0] == ";" and not depth:
            break
        if token[0] == "{" and not depth:
            start = token.start()
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if token[0] == "}" and not depth:
            return slice(start, token.end())
    return None


def without_launchers(as_written: str, as_device_code: str) -> dict[str, str]:
    """New texts by path, given NVRTC's messages from two attempts. Every line keeps its number.

    A host function that does not compile as device code is only declared, so a kernel that called it would not build.
    """
    texts, faulty = {}, _error_lines(as_device_code)
    for path, lines in _error_lines(as_written, "host functions are not allowed").items():
        text = Path(path).read_text(errors="replace")
        for line in sorted(lines):
            if (body := _body(text, line)) is None:
                continue
            # NVRTC complains only of the first launch in a file.
            if "<<<" in text[body] or faulty[path].intersection(range(line, text.count("\n", 0, body.stop) + 2)):
                text = texts[path] = text[: body.start] + ";" + "\n" * text[body].count("\n") + text[body.stop :]
    return texts
