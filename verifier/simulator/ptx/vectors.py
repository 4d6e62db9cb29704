"""Lowering vector and 128-bit registers to scalar ones: `v` becomes the registers `v.x`, `v.y` and so on."""

import re
from collections.abc import Iterator
from dataclasses import replace

from verifier.simulator.ptx.syntax import BadPtx, Group, Name, Operand, Register, Scalar, Scope, Statement

ELEMENTS = "xyzw"
COLOURS = dict(zip("rgba", ELEMENTS, strict=True))
_NUMBERED = re.compile(r"(.*?)(0|[1-9][0-9]{0,8})")
_VECTOR_MOVE = re.compile(r"mov\.v[248]\.(\w+)")


def in_elements(register: Register) -> Register:
    return replace(register, type="b64", length=2) if register.type == "b128" else register


class Declarations:
    """The register declarations of one function."""

    def __init__(self) -> None:
        self._declared: dict[tuple[Scope, str, bool], Register] = {}  # by its name, and whether it is numbered
        self._has_vectors = False

    def declare(self, register: Register, scope: Scope) -> None:
        register = self._declared[scope, register.name, register.count is not None] = in_elements(register)
        if register.length > 1:
            self._has_vectors = True
        elif register.count is None:
            scope.registers[register.name] = register.type
        else:
            scope.numbered[register.name] = (register.type, register.count)

    def find(self, name: str, scope: Scope | None) -> tuple[Register, Scope] | None:
        numbered = _NUMBERED.fullmatch(name)
        while scope:
            if register := self._declared.get((scope, name, False)):
                return register, scope
            register = self._declared.get((scope, numbered[1], True)) if numbered else None
            if numbered and register and int(numbered[2]) < (register.count or 0):
                return register, scope
            scope = scope.parent
        return None

    def _elements(self, name: Scalar, scope: Scope) -> tuple[Scalar, ...]:
        if not isinstance(name, Name):
            return (name,)
        whole, _, element = name.text.partition(".")
        if not (found := self.find(whole, scope)) or found[0].length == 1:
            return (name,)
        register, home = found
        names = [f"{whole}.{each}" for each in ELEMENTS[: register.length]]
        home.registers.update(dict.fromkeys(names, register.type))
        chosen = [f"{whole}.{COLOURS.get(element, element)}"] if element else names
        return tuple(replace(name, text=each) for each in chosen)

    def _scalars(self, operand: Operand, scope: Scope) -> Operand:
        if isinstance(operand, Group):
            return Group(tuple(each for item in operand.items for each in self._elements(item, scope)))
        if isinstance(operand, Name):
            elements = self._elements(operand, scope)
            return Group(elements) if len(elements) > 1 else elements[0]
        return operand

    def _sums_apart(self, statement: Statement) -> Iterator[Statement]:
        """An operand such as `r + 1` gets an addition of its own."""
        for index, operand in enumerate(statement.operands):
            if isinstance(operand, Name) and operand.offset and (found := self.find(operand.text, statement.scope)):
                total, type_ = Name(f"%sum.{index}"), f"u{found[0].type[1:]}"
                operands = (*statement.operands[:index], total, *statement.operands[index + 1 :])
                statement = replace(statement, operands=operands, scope=Scope(statement.scope, {total.text: type_}))
                yield replace(statement, opcode=f"add.{type_}", operands=(total, Name(operand.text), operand.offset))
        yield statement

    def lowered(self, statement: Statement) -> Iterator[Statement]:
        *sums, statement = self._sums_apart(statement)
        yield from sums
        opcode = statement.opcode
        if self._has_vectors:
            operands = tuple(self._scalars(operand, statement.scope) for operand in statement.operands)
            statement = replace(statement, operands=operands)
        if opcode == "mov.b128":
            yield from _moved_in_halves(statement)
        elif found := _VECTOR_MOVE.fullmatch(opcode):
            yield from _moved_at_once(statement, found[1])
        elif opcode.endswith(".b128") and opcode.startswith(("ld.", "ldu.", "st.")):
            yield replace(statement, opcode=opcode.removesuffix("b128") + "v2.b64")
        else:
            yield statement


def _sides(statement: Statement) -> tuple[tuple[Scalar, ...], tuple[Scalar, ...]]:
    match statement.operands:
        case Group(to), Group(source):
            return to, source
    raise BadPtx(statement.opcode)


def _moved_at_once(statement: Statement, type_: str) -> Iterator[Statement]:
    """Through registers of its own, since both sides may name the same ones in another order."""
    to, source = _sides(statement)
    if len(to) != len(source):
        raise BadPtx(statement.opcode)
    between = [Name(f"%moved.{index}") for index in range(len(to))]
    scope = Scope(statement.scope, registers={name.text: type_ for name in between})
    for pair in (*zip(between, source, strict=True), *zip(to, between, strict=True)):
        yield replace(statement, opcode=f"mov.{type_}", operands=pair, scope=scope)


def _moved_in_halves(statement: Statement) -> Iterator[Statement]:
    """Each side is two registers of 64 bits, or four of 32."""
    sides = _sides(statement)
    if any(len(side) not in (2, 4) for side in sides):
        raise BadPtx(statement.opcode)
    for half in (0, 1):
        operands = tuple(side[half] if len(side) == 2 else Group(side[2 * half : 2 * half + 2]) for side in sides)
        yield replace(statement, opcode="mov.b64", operands=operands)
