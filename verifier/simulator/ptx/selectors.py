"""The video instructions pick parts of their operands, as in `r1.b0`. That belongs to what the instruction does."""

import re

_VIDEO = re.compile(r"v(add|sub|absdiff|avrg|min|max|shl|shr|mad|set)[24]?\.")
_OPERAND = re.compile(r"\s*(-(?![0-9]))?(.*?)(?:\.([bh][0-7]{1,4}))?\s*\Z", re.DOTALL)


def moved_to_opcode(opcode: str, operands: str) -> tuple[str, str]:
    """`vmad.s32.s32.s32 d, a.b1, b, -c` becomes `vmad.s32.s32.s32.a::b1.c::negated d, a, b, c`."""
    if not _VIDEO.match(opcode) or operands.count(",") > 3:
        return opcode, operands
    plain = []
    for name, operand in zip("dabc", operands.split(","), strict=False):
        negated, register, selector = _OPERAND.findall(operand)[0]
        opcode += (f".{name}::{selector}" if selector else "") + (f".{name}::negated" if negated else "")
        plain.append(register)
    return opcode, ",".join(plain)
