"""What each instruction does, by family. Branches and calls need the whole program, so the assembler has those."""

from functools import cache

from verifier.simulator.instructions import bits, collective, comparison, conversion, floating, integer, matrix, memory
from verifier.simulator.instructions.forms import Family, Instruction, Operation, Refused
from verifier.simulator.instructions.table import family

OPCODES: Family = {
    **family(*integer.ROWS, *floating.ROWS, *bits.ROWS),
    **integer.FAMILY,
    **comparison.FAMILY,
    **conversion.FAMILY,
    **memory.FAMILY,
    **collective.FAMILY,
    **matrix.FAMILY,
}


@cache
def decode(opcode: str, shape: tuple[int, ...]) -> Operation:
    instruction = Instruction(opcode, shape)
    if instruction.name not in OPCODES:
        raise Refused
    operation = OPCODES[instruction.name](instruction)
    if instruction.modifiers:
        raise Refused(instruction.modifiers[0])
    return operation
