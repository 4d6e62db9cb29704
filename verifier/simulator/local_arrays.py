"""Moving a function's local arrays apart, so that an overrun of one does not land in the next.

PTX has a single variable for them all. But the compiler takes each array's address as `add.u64 %rd, %SP, START`, and
does other arithmetic with `add.s64` on the result, so those instructions tell where the arrays begin.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from verifier.simulator.abi import LOCAL_GAP, SLOT_MIDDLE
from verifier.simulator.ptx.syntax import Address, Name, Operand, Statement

FRAME_POINTERS = ("%SP", "%SPL")  # generic and local


def _start(statement: Statement) -> int | None:
    match statement.opcode, statement.operands:
        case "add.u64", (_, Name(base), int(start)) if base in FRAME_POINTERS:
            return start
    return None


def _uses_the_frame_otherwise(statement: Statement) -> bool:
    is_pointer = [isinstance(operand, Name) and operand.text in FRAME_POINTERS for operand in statement.operands]
    return any(is_pointer) and not is_pointer[0] and _start(statement) is None


def _moved(statement: Statement, starts: list[int]) -> Statement:
    def apart(offset: int) -> int:
        return offset + LOCAL_GAP * max(bisect_right(starts, offset) - 1, 0)

    def addressed(operand: Operand) -> Operand:
        if isinstance(operand, Address) and operand.base in FRAME_POINTERS:
            return replace(operand, offset=apart(operand.offset))
        return operand

    if (start := _start(statement)) is not None:
        return replace(statement, operands=(*statement.operands[:2], apart(start)))
    return replace(statement, operands=tuple(map(addressed, statement.operands)))


def spread(statements: Sequence[Statement]) -> tuple[Sequence[Statement], list[int]]:
    """The statements with LOCAL_GAP between the arrays, and where each array began. Other layouts are left alone."""
    starts = sorted({0, *(start for statement in statements if (start := _start(statement)) is not None)})
    scopes = {statement.scope for statement in statements}
    sizes = [variable.size for scope in scopes for variable in scope.variables.values() if variable.space == "local"]
    if len(starts) == 1 or len(sizes) != 1 or any(map(_uses_the_frame_otherwise, statements)):
        return statements, [0]
    if starts[0] < 0 or starts[-1] >= sizes[0] or sizes[0] + LOCAL_GAP * len(starts) >= SLOT_MIDDLE:
        return statements, [0]
    return [_moved(statement, starts) for statement in statements], starts
