"""Moving and converting values."""

from dataclasses import replace

from verifier.simulator.instructions.forms import (
    BYTES,
    FLOATS,
    INTEGERS,
    ROUNDING,
    UNTYPED,
    Family,
    Instruction,
    Lanewise,
    Refused,
    bits_of,
    inputs,
    results,
)

WHOLE = (*BYTES, *INTEGERS)
HALVES = ("f16", "bf16")
FLOAT8_PAIRS = ("e4m3x2", "e5m2x2")
TYPES = (*WHOLE, *FLOATS, *HALVES, "f16x2", "bf16x2", "tf32", *FLOAT8_PAIRS)
TO_WHOLE = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
TF32_BIASES = {"rna": "0x1000", "rn": "0xfff + (f32_bits(a) >> 13 & 1)", "rz": "0"}


def _move(instruction: Instruction) -> Lanewise:
    type_ = instruction.need((*UNTYPED, *INTEGERS, *FLOATS, "pred"))
    match instruction.shape:
        case (1, (2 | 4) as count) if type_ in UNTYPED:
            width = bits_of(type_) // count
            parts = (f"(u64){name} << {i * width}" for i, name in enumerate("abce"[:count]))
            return Lanewise(results(type_) + inputs(*[f"u{max(width, 8)}"] * count), f"d = {' | '.join(parts)};")
        case ((2 | 4) as count, 1) if type_ in UNTYPED:
            width = bits_of(type_) // count
            code = " ".join(f"d{i or ''} = a >> {i * width};" for i in range(count))
            return Lanewise(results(f"u{max(width, 8)}", count) + inputs(type_), code)
    return Lanewise(results(type_) + inputs(type_), "d = a;")


def _limits(type_: str) -> tuple[int, int]:
    """The least value, and the first that is too large."""
    span = 1 << bits_of(type_)
    return (-span // 2, span // 2) if type_.startswith("s") else (0, span)


def _whole_from_whole(instruction: Instruction, to: str, source: str) -> Lanewise:
    low, high = _limits(to)
    least, beyond = _limits(source)
    bounds = f"({source}){max(low, least) % 2**64}ull, ({source}){min(high, beyond) - 1}ull"
    value = f"CLAMP(a, {bounds})" if instruction.has("sat") else "a"
    return Lanewise(results(to) + inputs(source), f"d = {value};")


def _whole_from_float(instruction: Instruction, to: str, source: str) -> Lanewise:
    instruction.has("sat")  # it always does
    (low, high), rounded = _limits(to), TO_WHOLE[instruction.need(TO_WHOLE)]
    from_nan = 1 << bits_of(to) - 1 if "64" in to + source else 0
    clamped = f"x != x ? ({to}){from_nan}ull : x >= {high}. ? ({to}){high - 1}ull : ({to})MAX(x, {low}.)"
    return Lanewise(results(to) + inputs(source), f"f64 x = {rounded}(a); d = {clamped};")


def _limited(instruction: Instruction, to: str) -> str:
    """The statements of `.sat`, `.relu` and `.satfinite`."""
    code = " d = SATURATED(d);" if instruction.has("sat") else " d = RECTIFIED(d);" if instruction.has("relu") else ""
    if to in HALVES and instruction.has("satfinite"):
        code += f" d = d != d ? d : CLAMP(d, -{to.upper()}_LARGEST, {to.upper()}_LARGEST);"
    return code


def _to_float(instruction: Instruction, to: str, source: str) -> Lanewise:
    slots, limits = results(to) + inputs(source), _limited(instruction, to)
    if to == "f32" and source in ("f16", "f32"):  # a bfloat16 is only shifted, and a double's payload is kept
        limits += " d = canonical(d);"
    if to == source and (whole := instruction.take(TO_WHOLE)):
        return Lanewise(slots, f"d = {TO_WHOLE[whole]}{'' if to == 'f64' else 'f'}(a);{limits}")
    rounding = instruction.take(ROUNDING) or "rn"
    fits_a_float = source == "f32" or bits_of(source) <= 16 or (to == "f16" and source in WHOLE)  # or overflows anyway
    if to in FLOATS or (rounding == "rn" and fits_a_float):
        return Lanewise(slots, f"d = a;{limits}", rounding=rounding)
    exact = f"odd_from_{source}(a)" if source in ("s64", "u64") else "a"
    return Lanewise(slots, f"d = {to}_rounded({exact}, {ROUNDING[rounding]});{limits}", is_slow=True)


def _to_pair(instruction: Instruction, to: str) -> Lanewise:
    element, rounding = to.removesuffix("x2"), instruction.need(("rn", "rz"))
    value = "half ? a : b" if rounding == "rn" else f"{element}_rounded(half ? a : b, FE_TOWARDZERO)"
    return Lanewise(results(to) + inputs("f32", "f32"), f"d = {value};{_limited(instruction, element)}")


def _to_tf32(instruction: Instruction) -> Lanewise:
    bias, value = TF32_BIASES[instruction.need(TF32_BIASES)], "RECTIFIED(a)" if instruction.has("relu") else "a"
    return Lanewise(
        results("b32") + inputs("f32"), f"d = tf32_bits({value}, {bias}, {int(instruction.has('satfinite'))});"
    )


def _float8(instruction: Instruction, to: str, source: str) -> Lanewise:
    instruction.need(("rn",))
    limit = "RECTIFIED" if instruction.has("relu") else ""
    if to == "f16x2":
        return Lanewise(results(to) + inputs("u16"), f"d = {limit}({source[:4]}_value(a >> 8 * half));")
    instruction.need(("satfinite",))
    if source not in ("f32", "f16x2"):
        raise Refused
    given, high, low = (
        (inputs("f32", "f32"), "a", "b") if source == "f32" else (inputs("b32"), "f16_value(a >> 16)", "f16_value(a)")
    )
    code = f"d = {to[:4]}_bits({limit}({high})) << 8 | {to[:4]}_bits({limit}({low}));"
    return Lanewise(results("b16") + given, code)


def _pack_saturated(instruction: Instruction) -> Lanewise:
    instruction.need(("sat",))
    to = instruction.need(("s16", "u16", *BYTES, "s4", "u4", "s2", "u2"))
    instruction.need(("s32",))
    (low, high), bits, has_rest = _limits(to), bits_of(to), instruction.has("b32")
    first, second = (f"((u32)CLAMP({name}, {low}, {high - 1}) & {(1 << bits) - 1})" for name in "ab")
    code = f"d = {first} << {bits} | {second}" + (f" | (u64)c << {2 * bits};" if has_rest else ";")
    return Lanewise(results("u32") + inputs("s32", "s32") + (inputs("u32") if has_rest else ()), code)


def _convert(instruction: Instruction) -> Lanewise:
    if instruction.has("pack"):
        return _pack_saturated(instruction)
    to, source = instruction.need(TYPES), instruction.need(TYPES)
    if to in FLOAT8_PAIRS or (to == "f16x2" and source in FLOAT8_PAIRS):
        return _float8(instruction, to, source)
    if source not in (*WHOLE, *FLOATS, *HALVES) or (to not in (*WHOLE, *FLOATS, *HALVES) and source != "f32"):
        raise Refused
    if to == "tf32":
        return _to_tf32(instruction)
    if to.endswith("x2"):
        return _to_pair(instruction, to)
    convert = _to_float if to not in WHOLE else _whole_from_whole if source in WHOLE else _whole_from_float
    operation = convert(instruction, to, source)
    if instruction.has("ftz"):  # here it concerns only f32
        before = "a = f32_value(f32_flushed(f32_bits(a))); " if source == "f32" else ""
        after = " d = f32_value(f32_flushed(f32_bits(d)));" if to == "f32" else ""
        operation = replace(operation, code=before + operation.code + after)
    return replace(operation, takes_wider=True)


FAMILY: Family = {"mov": _move, "cvt": _convert}
