"""What each instruction does, by family. A family's C lies beside its Python, under the same name.

Branches and calls need the whole program, so the assembler decodes those.
"""

from functools import cache

from verifier.simulator.instructions import (
    barriers,
    bits,
    bulk,
    collectives,
    comparison,
    control,
    conversion,
    copies,
    floating,
    integer,
    matrix,
    mbarriers,
    memory,
    textures,
    video,
    warpgroups,
)
from verifier.simulator.instructions.forms import Family, Instruction, Operation, Refused
from verifier.simulator.instructions.table import family

OPCODES: Family = {
    **family(*integer.ROWS, *floating.ROWS, *bits.ROWS),
    **integer.FAMILY,
    **video.FAMILY,
    **comparison.FAMILY,
    **conversion.FAMILY,
    **memory.FAMILY,
    **copies.FAMILY,
    **control.FAMILY,
    **barriers.FAMILY,
    **mbarriers.FAMILY,
    **collectives.FAMILY,
    **matrix.FAMILY,
    **warpgroups.FAMILY,
    **bulk.FAMILY,
    **textures.FAMILY,
}


@cache
def decode(opcode: str, shape: tuple[int, ...]) -> Operation:
    instruction = Instruction(opcode, shape)
    # A family may claim an opcode with its first modifiers, as `cp.async.bulk`. The longest claim wins.
    claims = (".".join((instruction.name, *instruction.modifiers[:count])) for count in (3, 2, 1, 0))
    if (claim := next((each for each in claims if each in OPCODES), None)) is None:
        raise Refused
    del instruction.modifiers[: claim.count(".")]
    operation = OPCODES[claim](instruction)
    if instruction.modifiers:
        raise Refused(instruction.modifiers[0])
    return operation
