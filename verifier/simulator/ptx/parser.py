"""The structure of a PTX file, and of one function's body."""

import math
import re

from verifier.simulator.errors import CannotRun
from verifier.simulator.ptx import operands
from verifier.simulator.ptx.lines import Lines
from verifier.simulator.ptx.operands import NAME
from verifier.simulator.ptx.syntax import BadPtx, Function, Name, Scope, Source, Statement, Variable
from verifier.simulator.records import Dim3, Place

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = r"//[^\n]*|/\*[\s\S]*?\*/"
_TEXT = rf'(?:[^;"/]++|{_STRING}|{_COMMENT}|/)*+'  # up to a semicolon that counts
_IN_FILE = re.compile(
    rf"""\s*+(?:
        {_COMMENT} | \.(?:version|target|address_size)\b[^\n]* | \Z
      | \.file\s+(?P<number>\d{{1,9}})\s+(?P<files>(?:{_STRING}[ \t]*)+)[^\n]*
      | (?P<section>\.section\b[^{{]*)
      | (?:\.(?:visible|extern|weak)\s+)*\.(?P<kind>entry|func)\b
        (?P<header>(?:[^;{{/.]++|{_COMMENT}|\.pragma[^;]*;|\.)*+)
      | (?P<declaration>\.{_TEXT}); | ;
    )""",
    re.VERBOSE | re.ASCII,
)
_IN_BODY = re.compile(
    rf"""\s*+(?:
        //\ (?P<inline>begin|end)\ inline\ asm[^\n]* | {_COMMENT} | \Z
      | (?P<loc>\.loc\b[^\n]*) | (?P<brace>[{{}}]) | (?P<label>{NAME})\s*:(?!:) | (?P<text>{_TEXT});
    )""",
    re.VERBOSE | re.ASCII,
)
_BRACES = re.compile(rf"[{{}}]|{_STRING}|{_COMMENT}")
_HEADER = re.compile(rf"\s*(?:\(([^()]*)\))?\s*({NAME})\s*(?:\(([^()]*)\))?(.*)", re.DOTALL | re.ASCII)
_COORDINATES = re.compile(r"\[[^\][,]*,")  # `[handle, {x, y}]`, of a texture, a surface or a tensor map
_INSTRUCTION = re.compile(rf"(?:@(!?)\s*({NAME})\s+)?([a-z][\w.:]*)(.*)", re.DOTALL | re.ASCII)
_REGISTER = re.compile(rf"({NAME})(?:<(\d{{1,9}})>)?", re.ASCII)


def _uncommented(text: str) -> str:
    return re.sub(_COMMENT, " ", text).strip() if "/" in text else text.strip()


def _end_of_braces(text: str, start: int) -> int:
    depth = 0
    for found in _BRACES.finditer(text, start):
        depth += (found[0] == "{") - (found[0] == "}")
        if not depth:
            return found.end()
    raise BadPtx(text[start : start + 200])


def _path(quoted: str) -> str:
    """One string, or a folder and a name. Bytes outside ASCII are written in octal."""
    parts = [string[1:-1].encode(errors="replace") for string in re.findall(_STRING, quoted)]
    unescaped = re.sub(rb"\\([0-3][0-7]{2})|\\(.)", lambda m: m[2] or bytes([int(m[1], 8)]), b"/".join(parts))
    return unescaped.decode(errors="replace").replace("\0", "")


def _dimensions(directive: str, text: str) -> Dim3 | None:
    found = re.search(rf"\.{directive}\s+(\d{{1,9}})(?:\s*,\s*(\d{{1,9}}))?(?:\s*,\s*(\d{{1,9}}))?", text, re.ASCII)
    return (int(found[1]), int(found[2] or 1), int(found[3] or 1)) if found else None


def _parameters(text: str | None) -> tuple[Variable, ...]:
    return tuple(variable for item in (text or "").split(",") if item.strip() for variable in operands.variables(item))


def _function(kind: str, header: str, body: str | None, line: int) -> Function:
    if not (found := _HEADER.fullmatch(_uncommented(header))):
        raise BadPtx(header)
    results, name, parameters, directives = found.groups()
    required, largest = _dimensions("reqntid", directives), _dimensions("maxntid", directives)
    max_threads = math.prod(largest) if largest else None
    return Function(
        name, kind == "entry", _parameters(results), _parameters(parameters), required, max_threads, body, line
    )


def parse(text: str) -> Source:
    source, at, line, counted = Source({}, {}, {}), 0, 1, 0
    while at < len(text):
        if not (found := _IN_FILE.match(text, at)):
            raise BadPtx(text[at : at + 200])
        at = found.end()
        if found["files"]:
            source.files[int(found["number"])] = _path(found["files"])
        elif found["section"]:
            at = _end_of_braces(text, at)
        elif found["kind"]:
            end = _end_of_braces(text, at) if text.startswith("{", at) else at
            line, counted = line + text.count("\n", counted, at), at
            function = _function(found["kind"], found["header"], text[at:end] or None, line)
            if function.body or function.name not in source.functions:
                source.functions[function.name] = function
            at = end
        elif found["declaration"] and not re.search(r"\.(pragma|alias|texref|surfref|samplerref)\b", found[0]):
            source.variables.update(
                (each.name, each) for each in operands.variables(_uncommented(found["declaration"]))
            )
    return source


def _declare(text: str, scope: Scope, label: str) -> None:
    if text.startswith(".reg"):
        words, names = operands.declaration(text)
        for name in "".join(names.split()).split(","):
            if not (found := _REGISTER.fullmatch(name)) or len(words) != 2:
                raise BadPtx(text)
            if found[2]:
                scope.numbered[found[1]] = (words[1], int(found[2]))
            else:
                scope.registers[name] = words[1]
    elif text.startswith(".branchtargets"):
        scope.jump_tables[label] = "".join(text.split()[1:]).split(",")
    elif not text.startswith((".pragma", ".callprototype", ".calltargets")):
        scope.variables.update((variable.name, variable) for variable in operands.variables(text))


def parse_body(function: Function, files: dict[int, str]) -> list[Statement]:
    body, lines, statements = function.body or "", Lines(files), list[Statement]()
    scope = Scope(None, variables={variable.name: variable for variable in (*function.results, *function.parameters)})
    at, counted, line, label, in_assembly = 0, 0, function.line, "", False
    while at < len(body):
        if not (found := _IN_BODY.match(body, at)):
            raise BadPtx(body[at : at + 200])
        at, kind = found.end(), found.lastgroup
        if kind == "inline":
            in_assembly = found[kind] == "begin"
        elif kind == "loc" and not in_assembly:  # inside inline assembly the lines count up wrongly
            lines.follow(found[kind])
        elif kind == "brace":
            scope = Scope(scope) if found[kind] == "{" else scope.parent or scope
        elif kind == "label":
            label = found[kind]
            scope.labels[label] = len(statements)
        elif kind == "text" and (text := _uncommented(found[kind])):
            if text.startswith("."):
                _declare(text, scope, label)
                continue
            if not (parts := _INSTRUCTION.fullmatch(text)):
                raise BadPtx(text)
            line, counted = line + body.count("\n", counted, found.start(kind)), found.start(kind)
            guard = Name(parts[2], negated=bool(parts[1])) if parts[2] else None
            place = lines.current or Place("PTX", line)
            if _COORDINATES.search(parts[4]):
                raise CannotRun(f"The simulator cannot run the instruction `{parts[3]}` ({place}).")
            try:
                given = operands.operands(parts[4])
            except BadPtx:
                raise BadPtx(text) from None
            statements.append(Statement(parts[3], given, guard, scope, place))
    return statements
