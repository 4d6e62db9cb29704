"""A log as chunks of whole lines, without colours."""

import re
from collections.abc import Iterator
from pathlib import Path

from verifier.model.wording import clipped
from verifier.system.files import open_text

CHUNK = 1 << 17  # characters; larger ones fall out of the cache
ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][A-Z0-9])?")
TYPOGRAPHY = {"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\ufeff": ""}


def chunks(path: Path) -> Iterator[tuple[int, str]]:
    """Each chunk ends with a newline, and comes with its offset in the cleaned text."""
    offset = 0
    with open_text(path) as file:
        while text := file.read(CHUNK):
            if not text.endswith("\n"):
                text += file.readline().removesuffix("\n") + "\n"
            if "\x1b" in text:
                text = ESCAPES.sub("", text)
            if "\0" in text:
                text = text.replace("\0", "")
            if not text.isascii():
                for typeset, plain in TYPOGRAPHY.items():
                    text = text.replace(typeset, plain)
            yield offset, text
            offset += len(text)


def quote(path: Path, offset: int) -> str:
    """The line at an offset, with its number. Lines are counted only now, because only a message needs them."""
    number = 1
    for start, text in chunks(path):
        if offset < start + len(text):
            at = offset - start
            line = text[text.rfind("\n", 0, at) + 1 : text.find("\n", at)]
            return f"line {number + text.count(chr(10), 0, at)}: `{clipped(line.strip(), 240)}`"
        number += text.count("\n")
    return f"line {number}"
