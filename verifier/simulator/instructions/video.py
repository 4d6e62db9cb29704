"""The video instructions, which work on bytes and half-words. The parser moves their selectors into the opcode."""

import re

from verifier.simulator.instructions.forms import Family, Instruction, Lanewise, Refused, inputs, results

WORDS = ("s32", "u32")
# Of x and y, which are wide enough for every result.
OPERATIONS = {
    "vadd": "x + y",
    "vsub": "x - y",
    "vabsdiff": "MAX(x, y) - MIN(x, y)",
    "vmin": "MIN(x, y)",
    "vmax": "MAX(x, y)",
}
AVERAGE = "(x + y + (x + y >= 0)) >> 1"
SHIFTS = {"vshl": "(s64)((u64)x << y)", "vshr": "x >> y"}
TESTS = {"eq": "x == y", "ne": "x != y", "lt": "x < y", "le": "x <= y", "gt": "x > y", "ge": "x >= y"}
SECOND = {"add": "t + {c}", "min": "MIN(t, {c})", "max": "MAX(t, {c})"}


def _selector(instruction: Instruction, operand: str, pattern: str) -> str | None:
    given = [modifier for modifier in instruction.modifiers if re.fullmatch(f"{operand}::({pattern})", modifier)]
    return found.partition("::")[2] if (found := instruction.take(given)) else None


def _field(instruction: Instruction, operand: str) -> tuple[int, int]:
    """The width and the first bit of the part that a scalar instruction takes."""
    if not (selector := _selector(instruction, operand, "b[0-3]|h[01]")):
        return 32, 0
    width = 8 if selector[0] == "b" else 16
    return width, width * int(selector[1])


def _extended(instruction: Instruction, operand: str, type_: str) -> str:
    width, start = _field(instruction, operand)
    return f"({type_[0]}{width})({operand} >> {start})"


def _saturated(value: str, type_: str, width: int) -> str:
    low = -(1 << width - 1) if type_ == "s32" else 0
    return f"CLAMP({value}, {low}, {low + (1 << width) - 1})"


def _types(instruction: Instruction) -> tuple[str, str, str]:
    to = "u32" if instruction.name.startswith("vset") else instruction.need(WORDS)
    return to, instruction.need(WORDS), instruction.need(WORDS)


def _scalar(instruction: Instruction) -> Lanewise:
    name, (to, left, right) = instruction.name, _types(instruction)
    code = f"s64 x = {_extended(instruction, 'a', left)}, y = {_extended(instruction, 'b', right)};"
    if name in SHIFTS:
        code += (" y = MIN(y, 32);", " y &= 31;")[instruction.variant("clamp", "wrap")]
    value = TESTS[instruction.need(TESTS)] if name == "vset" else (OPERATIONS | SHIFTS)[name]
    width, start = _field(instruction, "d")
    code += f" s64 t = {value};"
    if instruction.has("sat"):
        code += f" t = {_saturated('t', to, width)};"
    if second := instruction.take(SECOND):
        code += f" d = {SECOND[second].format(c=f'(s64)({to})c')};"
    else:
        code += " d = t;" if width == 32 else f" d = with_field(t, c, {start}, {width});"
    return Lanewise(results("u32") + inputs("u32") * (3 if second or width < 32 else 2), code)


def _multiply_add(instruction: Instruction) -> Lanewise:
    _, left, right = _types(instruction)
    negates_product = instruction.has("a::negated") != instruction.has("b::negated")
    negates_c = instruction.has("c::negated")
    to = "s32" if "s32" in (left, right) or negates_product or negates_c else "u32"
    product = f"{'-' * negates_product}(s128){_extended(instruction, 'a', left)} * {_extended(instruction, 'b', right)}"
    addend = f"({to})~c + (s128)1" if negates_c else f"({to})c + (s128){int(instruction.has('po'))}"
    scale = (instruction.take(("shr7", "shr15")) or "0").removeprefix("shr")
    result = _saturated("t", to, 32) if instruction.has("sat") else "t"
    code = f"s128 t = ({product} + {addend}) >> {scale}; d = {result};"
    return Lanewise(results("u32") + inputs("u32") * 3, code, is_slow=True)


def _parts(instruction: Instruction, operand: str, count: int) -> list[int]:
    """The parts that an operand names, from the lowest. Those of a and b are numbered through both."""
    pattern = {2: "h[0-3]", 4: "b[0-7]"}[count] + ("+" if operand == "d" else f"{{{count}}}")
    if selector := _selector(instruction, operand, pattern):
        return [int(digit) for digit in reversed(selector[1:])]
    return list(range(count, 2 * count) if operand == "b" else range(count))


def _in_parts(instruction: Instruction) -> Lanewise:
    name, count = instruction.name[:-1], int(instruction.name[-1])
    width, (to, left, right) = 32 // count, _types(instruction)
    value = TESTS[instruction.need(TESTS)] if name == "vset" else AVERAGE if name == "vavrg" else OPERATIONS[name]
    result, adds = _saturated("t", to, width) if instruction.has("sat") else "t", instruction.has("add")
    kept, from_a, from_b = (_parts(instruction, operand, count) for operand in "dab")
    if max(kept) >= count:
        raise Refused

    def part(type_: str, number: int) -> str:
        return f"({type_[0]}{width})({'ab'[number // count]} >> {width * (number % count)})"

    code = "d = c;"
    for index in sorted(set(kept)):
        place = (1 << width) - 1 << width * index
        merged = f"d + {result}" if adds else f"(d & ~{place}u) | ((u32){result} << {width * index} & {place}u)"
        code += (
            f" {{ s32 x = {part(left, from_a[index])}, y = {part(right, from_b[index])}, t = {value}; d = {merged}; }}"
        )
    return Lanewise(results("u32") + inputs("u32") * 3, code)


FAMILY: Family = {
    **dict.fromkeys((*OPERATIONS, *SHIFTS, "vset"), _scalar),
    **{name + count: _in_parts for name in (*OPERATIONS, "vavrg", "vset") for count in "24"},
    "vmad": _multiply_add,
}
