"""Lowering functions and calls that pass registers, as hand-written PTX may, to ones that pass `.param` variables."""

from collections.abc import Iterator
from dataclasses import replace

from verifier.simulator.ptx.operands import size_of
from verifier.simulator.ptx.syntax import Address, Function, Group, Name, Register, Scalar, Scope, Statement, Variable
from verifier.simulator.ptx.vectors import Declarations, in_elements
from verifier.simulator.records import Place

WORD = Name("%passed.word")  # a predicate travels in it


def carrier(register: Register) -> Variable:
    """The variable that a register is passed in."""
    size = 4 if register.type == "pred" else size_of(register.type) * register.length
    return Variable(f"{register.name}.passed", "param", "b8", size, size)


def _transfer(register: Register, value: Scalar, like: Statement, stores: bool) -> Iterator[Statement]:
    """Between `value` and the register's carrier."""
    address, register = Address(carrier(register).name, 0), in_elements(register)
    if register.type == "pred":
        like = replace(like, scope=Scope(like.scope, registers={WORD.text: "b32"}))
        if stores:
            yield replace(like, opcode="selp.b32", operands=(WORD, 1, 0, value))
            yield replace(like, opcode="st.param.b32", operands=(address, WORD))
        else:
            yield replace(like, opcode="ld.param.b32", operands=(WORD, address))
            yield replace(like, opcode="setp.ne.b32", operands=(value, WORD, 0))
        return
    type_ = (f"v{register.length}." if register.length > 1 else "") + f"b{8 * size_of(register.type)}"
    operands = (address, value) if stores else (value, address)
    yield replace(like, opcode=f"{'st' if stores else 'ld'}.param.{type_}", operands=operands)


def _among(function: Function, variables: tuple[Variable, ...]) -> list[Register]:
    names = {variable.name for variable in variables}
    return [register for register in function.registers if carrier(register).name in names]


def prologue(function: Function, scope: Scope) -> Iterator[Statement]:
    like = Statement("", (), None, scope, Place("PTX", function.line))
    for register in _among(function, function.parameters):
        yield from _transfer(register, Name(register.name), like, stores=False)


def epilogue(function: Function, leaving: Statement) -> Iterator[Statement]:
    for register in _among(function, function.results):
        yield from _transfer(register, Name(register.name), leaving, stores=True)


def _call(statement: Statement, declared: Declarations) -> Iterator[Statement]:
    like = replace(statement, scope=Scope(statement.scope))
    before, after, operands = list[Statement](), list[Statement](), list(statement.operands)
    for position, group in enumerate(statement.operands):
        if not isinstance(group, Group):
            continue
        items = list(group.items)
        for index, value in enumerate(group.items):
            if isinstance(value, Name) and (found := declared.find(value.text, statement.scope)):
                register = replace(found[0], name=f"%passed.{position}.{index}")
                variable = carrier(register)
                like.scope.variables[variable.name], items[index] = variable, Name(variable.name)
                (before if position else after).extend(_transfer(register, value, like, stores=position > 0))
        operands[position] = Group(tuple(items))
    yield from (*before, replace(like, operands=tuple(operands)), *after) if before or after else (statement,)


def lowered(statement: Statement, function: Function, declared: Declarations) -> Iterator[Statement]:
    if statement.opcode in ("call", "call.uni"):
        yield from _call(statement, declared)
        return
    if statement.opcode in ("ret", "ret.uni"):
        yield from epilogue(function, statement)
    yield statement
