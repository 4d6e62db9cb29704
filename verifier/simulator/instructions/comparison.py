"""Comparing and selecting."""

from verifier.simulator.instructions.forms import (
    FLOATS,
    HALVES,
    INTEGERS,
    UNTYPED,
    Family,
    Instruction,
    Lanewise,
    Slot,
    inputs,
    results,
)

TYPES = (*UNTYPED, *INTEGERS, *FLOATS)
ORDERED = {"eq": "a == b", "ne": "a < b || a > b", "lt": "a < b", "le": "a <= b", "gt": "a > b", "ge": "a >= b"}
TESTS = {
    **ORDERED,
    **{f"{name}u": f"{test} || a != a || b != b" for name, test in ORDERED.items()},
    **{"lo": "a < b", "ls": "a <= b", "hi": "a > b", "hs": "a >= b"},
    **{"num": "a == a && b == b", "nan": "a != a || b != b"},
}
COMBINATIONS = {"and": "&", "or": "|", "xor": "^"}


def _test(instruction: Instruction) -> tuple[str, str, tuple[Slot, ...]]:
    """The comparison, what combines it with a further predicate, and that predicate's slot."""
    test, combination = f"({TESTS[instruction.need(TESTS)]})", instruction.take(COMBINATIONS)
    return (test, f" {COMBINATIONS[combination]} c", inputs("pred")) if combination else (test, "", ())


def _set_predicate(instruction: Instruction) -> Lanewise:
    (test, combined, further), type_ = _test(instruction), instruction.need((*TYPES, *HALVES))
    count = 2 if instruction.shape[:1] == (2,) else 1
    if type_.endswith("x2"):  # one predicate for each half
        code = f"if (half) d1 = {test}{combined}; else d = {test}{combined};"
        count = 2
    else:
        code = f"d = {test}{combined};" + (f" d1 = !{test}{combined};" if count == 2 else "")
    return Lanewise(results("pred", count) + inputs(type_, type_) + further, code, flushes=instruction.has("ftz"))


def _set(instruction: Instruction) -> Lanewise:
    test, combined, further = _test(instruction)
    result, type_ = instruction.need((*INTEGERS, "f32", *HALVES)), instruction.need((*TYPES, *HALVES))
    true = "-1" if result in INTEGERS else "1"
    if result in INTEGERS and type_.endswith("x2"):
        result = "u16x2"
    code = f"d = ({test}{combined}) ? {true} : 0;"
    return Lanewise(results(result) + inputs(type_, type_) + further, code, flushes=instruction.has("ftz"))


def _select(instruction: Instruction) -> Lanewise:
    type_ = instruction.need(TYPES)
    return Lanewise(results(type_) + inputs(type_, type_, "pred"), "d = c ? a : b;")


def _select_by_sign(instruction: Instruction) -> Lanewise:
    type_, sign = instruction.need(TYPES), instruction.need(("s32", "f32"))
    test = "f32_value(f32_flushed(f32_bits(c)))" if sign == "f32" and instruction.has("ftz") else "c"
    return Lanewise(results(type_) + inputs(type_, type_, sign), f"d = {test} >= 0 ? a : b;")


FAMILY: Family = {"setp": _set_predicate, "set": _set, "selp": _select, "slct": _select_by_sign}
