"""Families whose instructions are each one row: a name, the types that it takes, and a C expression."""

from dataclasses import dataclass
from functools import partial

from verifier.simulator.instructions.forms import (
    CARRY,
    ROUNDING,
    Family,
    Instruction,
    Lanewise,
    Refused,
    Role,
    Slot,
    bits_of,
)


@dataclass(frozen=True)
class TableRow:
    """In `signature` and `value`, T is the instruction's type and BITS its width.

    W is twice as wide, U is unsigned, and TWICE is both.
    """

    name: str  # the opcode, and the modifiers that it must have
    types: tuple[str, ...]
    value: str
    signature: str = "T = T T"
    options: str = ""  # of `round`, `ftz`, `sat` and `relu`
    then: str = ""  # a further statement
    is_slow: bool = False
    keeps_payload: bool = False  # of a NaN


def _slots(role: Role, types: str, meanings: dict[str, str]) -> list[Slot]:
    return [
        Slot(role, "u32", CARRY) if name == "carry" else Slot(role, meanings.get(name, name)) for name in types.split()
    ]


def _operation(row: TableRow, instruction: Instruction) -> Lanewise:
    for modifier in row.name.split(".")[1:]:
        instruction.need((modifier,))
    type_, options = instruction.need(row.types), row.options.split()
    bits, letter = bits_of(type_), "s" if type_.startswith("s") else "u"
    meanings = {"T": type_, "W": f"{letter}{2 * bits}", "U": f"u{bits}", "TWICE": f"u{2 * bits}"}
    written, read = row.signature.split("=")
    code = f"d = {row.value}; {row.then}".format(**meanings, BITS=bits, SIGNED=int(letter == "s"))
    if "sat" in options and instruction.has("sat"):
        code += " d = SATURATED(d);"
    if "relu" in options and instruction.has("relu"):
        code += " d = RECTIFIED(d);"
    if meanings.get(written.strip()) == "f32" and not row.keeps_payload:
        code += " d = canonical(d);"
    return Lanewise(
        (*_slots(Role.RESULT, written, meanings), *_slots(Role.INPUT, read, meanings)),
        code,
        flushes="ftz" in options and instruction.has("ftz"),
        rounding=(instruction.take(ROUNDING) if "round" in options else None) or "rn",
        is_slow=row.is_slow,
    )


def _decode(rows: list[TableRow], instruction: Instruction) -> Lanewise:
    given = set(instruction.modifiers)
    fitting = [row for row in rows if given.issuperset(row.name.split(".")[1:]) and given.intersection(row.types)]
    if not fitting:
        raise Refused
    return _operation(max(fitting, key=lambda row: row.name.count(".")), instruction)


def family(*rows: TableRow) -> Family:
    opcodes = {row.name.partition(".")[0] for row in rows}
    return {name: partial(_decode, [row for row in rows if row.name.partition(".")[0] == name]) for name in opcodes}
