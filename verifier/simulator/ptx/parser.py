"""A PTX file as records, and one function's body as statements."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace

from verifier.simulator.ptx import items, operands, passing, selectors
from verifier.simulator.ptx.items import COMMENT, STRING, TEXT, uncommented
from verifier.simulator.ptx.lines import Lines
from verifier.simulator.ptx.operands import NAME
from verifier.simulator.ptx.syntax import BadPtx, Function, Name, Register, Scope, Source, Statement, Variable
from verifier.simulator.ptx.vectors import Declarations
from verifier.simulator.records import Dim3, Place

_IN_BODY = re.compile(
    rf"""\s*+(?:
        //\ (?P<inline>begin|end)\ inline\ asm[^\n]* | {COMMENT} | \Z
      | (?P<loc>\.loc\b[^\n]*) | (?P<brace>[{{}}]) | (?P<label>{NAME})\s*:(?!:) | (?P<text>{TEXT});
    )""",
    re.VERBOSE | re.ASCII,
)
_INSTRUCTION = re.compile(rf"(?:@(!?)\s*({NAME})\s+)?([a-z][\w.:]*)(.*)", re.DOTALL | re.ASCII)


def _path(quoted: str) -> str:
    """One string, or a folder and a name. Bytes outside ASCII are written in octal."""
    parts = [string[1:-1].encode(errors="replace") for string in re.findall(STRING, quoted)]
    unescaped = re.sub(rb"\\([0-3][0-7]{2})|\\(.)", lambda m: m[2] or bytes([int(m[1], 8)]), b"/".join(parts))
    return unescaped.decode(errors="replace").replace("\0", "")


def _dimensions(directive: str, text: str) -> Dim3 | None:
    found = re.search(rf"\.{directive}\s+(\d{{1,9}})(?:\s*,\s*(\d{{1,9}}))?(?:\s*,\s*(\d{{1,9}}))?", text, re.ASCII)
    return (int(found[1]), int(found[2] or 1), int(found[3] or 1)) if found else None


def _number(directive: str, text: str) -> int | None:
    return found[0] if (found := _dimensions(directive, text)) else None


def _passed(text: str | None, registers: list[Register]) -> tuple[Variable, ...]:
    """Results or parameters. Those that are registers are added to `registers`, and passed in a variable."""
    variables = list[Variable]()
    for item in filter(None, map(str.strip, (text or "").split(","))):
        if item.startswith(".reg"):
            registers += operands.registers(item)
            variables.append(passing.carrier(registers[-1]))
        else:
            variables += operands.variables(item)
    return tuple(variables)


def _function(item: items.FunctionText) -> Function:
    registers, largest = list[Register](), _dimensions("maxntid", item.directives)
    return Function(
        item.name,
        item.is_kernel,
        results=_passed(item.results, registers),
        parameters=_passed(item.parameters, registers),
        required_block=_dimensions("reqntid", item.directives),
        max_threads=math.prod(largest) if largest else None,
        body=item.body,
        line=item.line,
        required_cluster=_dimensions("reqnctapercluster", item.directives),
        is_explicit_cluster=".explicitcluster" in item.directives,
        max_cluster_blocks=_number("maxclusterrank", item.directives),
        max_registers=_number("maxnreg", item.directives),
        min_blocks=_number("minnctapersm", item.directives),
        registers=tuple(registers),
    )


def parse(text: str) -> Source:
    file = items.split(text)
    functions: dict[str, Function] = {}
    for item in file.routines:
        if item.body or item.name not in functions:
            functions[item.name] = _function(item)
    for alias, name in file.aliases.items():
        if name not in functions:
            raise BadPtx(f".alias {alias}, {name}")
        functions[alias] = replace(functions[name], name=alias)
    variables: dict[str, Variable] = {}
    for declaration in file.declarations:
        for variable in operands.variables(declaration):
            if not variable.is_extern or variable.name not in variables:
                variables[variable.name] = variable
    files = {number: _path(quoted) for number, quoted in file.files.items()}
    return Source(functions, variables, files, file.target, file.version)


def _declare(text: str, scope: Scope, label: str, declared: Declarations) -> None:
    if text.startswith(".reg"):
        for register in operands.registers(text):
            declared.declare(register, scope)
    elif text.startswith(".branchtargets"):
        scope.jump_tables[label] = "".join(text.split()[1:]).split(",")
    elif not text.startswith((".pragma", ".callprototype", ".calltargets")):
        scope.variables.update((variable.name, variable) for variable in operands.variables(text))


def _statement(text: str, scope: Scope, place: Place) -> Statement:
    if not (parts := _INSTRUCTION.fullmatch(text)):
        raise BadPtx(text)
    opcode, rest = selectors.moved_to_opcode(parts[3], parts[4])
    try:
        given = operands.operands(rest)
    except BadPtx:
        raise BadPtx(text) from None
    if opcode.startswith("wgmma.mma_async"):  # its accumulators are both results and inputs
        given = (*given[:1], *given)
    return Statement(opcode, given, Name(parts[2], negated=bool(parts[1])) if parts[2] else None, scope, place)


def _with_a_mask(statement: Statement) -> list[Statement]:
    """For the shuffles and votes of code for cards before Volta, which are among whichever lanes are active."""
    name, _, modifiers = statement.opcode.partition(".")
    if name not in ("shfl", "vote") or "sync" in modifiers:
        return []
    mask = Name("%active.lanes")
    like = replace(statement, scope=Scope(statement.scope, {mask.text: "b32"}))
    return [
        replace(like, opcode="activemask.b32", operands=(mask,)),
        replace(like, opcode=f"{name}.sync.{modifiers}", operands=(*statement.operands, mask)),
    ]


def parse_body(function: Function, files: dict[int, str]) -> list[Statement]:
    """Every register in the result is a scalar of at most 64 bits, and every call passes `.param` variables."""
    body, lines, statements, declared = function.body or "", Lines(files), list[Statement](), Declarations()
    scope = Scope(None, variables={variable.name: variable for variable in (*function.results, *function.parameters)})
    for register in function.registers:
        declared.declare(register, scope)

    def add(given: Iterable[Statement]) -> None:
        statements.extend(lowered for statement in given for lowered in declared.lowered(statement))

    add(passing.prologue(function, scope))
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
        elif kind == "text" and (text := uncommented(found[kind])):
            if text.startswith("."):
                _declare(text, scope, label, declared)
                continue
            line, counted = line + body.count("\n", counted, found.start(kind)), found.start(kind)
            statement = _statement(text, scope, lines.current or Place("PTX", line))
            add(_with_a_mask(statement) or passing.lowered(statement, function, declared))
    add(passing.epilogue(function, Statement("ret", (), None, scope, lines.current or Place("PTX", line))))
    return statements
