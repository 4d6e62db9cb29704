"""The video instructions, against PTX's pseudocode in Python's integers."""

import numpy as np
import pytest
from simulator.lanewise import Case, run_all


def part(word, index, bits, kind):
    value = (word >> bits * index) % 2**bits
    return value - 2**bits if kind == "s" and value >> bits - 1 else value


def merged(word, index, bits, value):
    return word - (part(word, index, bits, "u") << bits * index) + (value % 2**bits << bits * index)


def packed(values, bits):
    return sum(value % 2**bits << bits * index for index, value in enumerate(values))


def clamped(value, bits, kind):
    low = -(2 ** (bits - 1)) if kind == "s" else 0
    return max(low, min(value, low + 2**bits - 1))


def pairs(a, b, bits, kinds):
    return [(part(a, i, bits, kinds[0]), part(b, i, bits, kinds[1])) for i in range(32 // bits)]


def s32(word):
    return part(word, 0, 32, "s")


REFERENCES = {
    "vadd.s32.u32.s32.sat d, a.b2, b": lambda a, b, c: clamped(part(a, 2, 8, "u") + s32(b), 32, "s"),
    "vsub.u32.u32.u32.sat d, a, b.h1": lambda a, b, c: max(a - (b >> 16), 0),
    "vabsdiff.s32.s32.s32.sat d.h1, a.h0, b.b3, c": lambda a, b, c: merged(
        c, 1, 16, clamped(abs(part(a, 0, 16, "s") - part(b, 3, 8, "s")), 16, "s")
    ),
    "vmin.s32.s32.s32.add d, a, b, c": lambda a, b, c: min(s32(a), s32(b)) + c,
    "vmax.s32.s32.s32.min d, a, b, c": lambda a, b, c: min(max(s32(a), s32(b)), s32(c)),
    "vshl.u32.u32.u32.wrap.add d, a, b, c": lambda a, b, c: (a << b % 32) + c,
    "vshr.s32.s32.u32.clamp d, a, b.b0": lambda a, b, c: s32(a) >> min(b % 256, 32),
    "vset.s32.u32.lt d, a, b": lambda a, b, c: s32(a) < b,
    "vmad.u32.u32.u32.shr15 d, a.h0, b.h1, c": lambda a, b, c: a % 2**16 * (b >> 16) + c >> 15,
    "vmad.s32.s32.u32.sat d, -a, b.b1, c": lambda a, b, c: clamped(s32(c) - s32(a) * part(b, 1, 8, "u"), 32, "s"),
    "vmad.s32.s32.s32 d, a, b, -c": lambda a, b, c: a * b - c,
    "vmad.u32.u32.u32.po d, a, b, c": lambda a, b, c: a * b + c + 1,
    "vadd4.s32.s32.s32.sat d, a, b, c": lambda a, b, c: packed(
        [clamped(x + y, 8, "s") for x, y in pairs(a, b, 8, "ss")], 8
    ),
    "vabsdiff4.u32.u32.u32.add d, a, b, c": lambda a, b, c: c + sum(abs(x - y) for x, y in pairs(a, b, 8, "uu")),
    "vavrg2.s32.s32.s32 d, a, b, c": lambda a, b, c: packed(
        [int((x + y) / 2 + (0.5 if x + y > 0 else -0.5)) for x, y in pairs(a, b, 16, "ss")], 16
    ),
    "vsub2.u32.u32.u32 d.h1, a.h20, b.h13, c": lambda a, b, c: merged(c, 1, 16, b % 2**16 - (a >> 16)),
    "vset4.u32.s32.ge d, a, b, c": lambda a, b, c: packed([x >= y for x, y in pairs(a, b, 8, "us")], 8),
}
CASES = [Case(name, "b32 b32 b32 b32", np.vectorize(each, otypes=[object])) for name, each in REFERENCES.items()]


@pytest.fixture(scope="module")
def results(device):
    return run_all(device, CASES)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.instruction)
def test_instruction(results, case):
    case.check(results[case])
