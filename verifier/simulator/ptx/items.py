"""Cutting a PTX file into its top-level items, which stay text."""

import re
from dataclasses import dataclass, field

from verifier.simulator.ptx.operands import NAME
from verifier.simulator.ptx.syntax import BadPtx, PtxTarget

STRING = r'"(?:[^"\\\n]|\\.)*"'
COMMENT = r"//[^\n]*|/\*[\s\S]*?\*/"
TEXT = rf'(?:[^;"/]++|{STRING}|{COMMENT}|/)*+'  # up to a semicolon that counts
_ITEM = re.compile(
    rf"""\s*+(?:
        {COMMENT} | \Z
      | \.version\s+(?P<major>\d{{1,9}})\.(?P<minor>\d{{1,9}})
      | \.target\s+(?:sm|compute)_(?P<sm>\d{{1,9}})(?P<suffix>[af]?)[^\n]*
      | \.address_size\b[^\n]*
      | \.file\s+(?P<number>\d{{1,9}})\s+(?P<path>(?:{STRING}[ \t]*)+)[^\n]*
      | (?P<section>\.section\b[^{{]*)
      | \.alias\s+(?P<alias>{NAME})\s*,\s*(?P<aliased>{NAME})\s*;
      | (?:\.(?P<linkage>visible|extern|weak)\s+)*\.(?P<kind>entry|func)\b
        (?P<header>(?:[^;{{/.]++|{COMMENT}|\.pragma[^;]*;|\.)*+)
      | (?P<declaration>\.{TEXT}); | ;
    )""",
    re.VERBOSE | re.ASCII,
)
_BRACES = re.compile(rf"[{{}}]|{STRING}|{COMMENT}")
_HEADER = re.compile(rf"\s*(?:\(([^()]*)\))?\s*({NAME})\s*(?:\(([^()]*)\))?(.*)", re.DOTALL | re.ASCII)
_NO_VARIABLE = re.compile(r"\.(pragma|texref|surfref|samplerref)\b")


@dataclass(frozen=True)
class FunctionText:
    """A kernel or a function, or only its prototype."""

    name: str
    is_kernel: bool
    linkage: str  # `visible`, `extern`, `weak`, or "" for one that is local to its file
    header: str
    results: str | None
    parameters: str | None
    directives: str
    body: str | None
    line: int


@dataclass
class SplitFile:
    version: tuple[int, int] = (0, 0)
    target: PtxTarget = field(default_factory=PtxTarget)
    routines: list[FunctionText] = field(default_factory=list)
    declarations: list[str] = field(default_factory=list)  # of variables
    other_declarations: list[str] = field(default_factory=list)  # of textures and the like
    aliases: dict[str, str] = field(default_factory=dict)
    files: dict[int, str] = field(default_factory=dict)  # still quoted


def uncommented(text: str) -> str:
    return re.sub(COMMENT, " ", text).strip() if "/" in text else text.strip()


def _end_of_braces(text: str, start: int) -> int:
    depth = 0
    for found in _BRACES.finditer(text, start):
        depth += (found[0] == "{") - (found[0] == "}")
        if not depth:
            return found.end()
    raise BadPtx(text[start : start + 200])


def _routine(found: re.Match[str], body: str | None, line: int) -> FunctionText:
    header = uncommented(found["header"])
    if not (parts := _HEADER.fullmatch(header)):
        raise BadPtx(header)
    results, name, parameters, directives = parts.groups()
    is_kernel = found["kind"] == "entry"
    return FunctionText(name, is_kernel, found["linkage"] or "", header, results, parameters, directives, body, line)


def split(text: str) -> SplitFile:
    file, at, line, counted = SplitFile(), 0, 1, 0
    while at < len(text):
        if not (found := _ITEM.match(text, at)):
            raise BadPtx(text[at : at + 200])
        at = found.end()
        if found["major"]:
            file.version = int(found["major"]), int(found["minor"])
        elif found["sm"]:
            file.target = PtxTarget(int(found["sm"]), bool(found["suffix"]))
        elif found["path"]:
            file.files[int(found["number"])] = found["path"]
        elif found["section"]:
            at = _end_of_braces(text, at)
        elif found["alias"]:
            file.aliases[found["alias"]] = found["aliased"]
        elif found["kind"]:
            end = _end_of_braces(text, at) if text.startswith("{", at) else at
            line, counted = line + text.count("\n", counted, at), at
            file.routines.append(_routine(found, text[at:end] or None, line))
            at = end
        elif found["declaration"]:
            declaration = uncommented(found["declaration"])
            (file.other_declarations if _NO_VARIABLE.search(declaration) else file.declarations).append(declaration)
    return file
