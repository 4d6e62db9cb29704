"""Tensor-core instructions, and which element of a matrix each lane holds."""

import re
from dataclasses import dataclass

from verifier.simulator.abi import LANES
from verifier.simulator.instructions.forms import (
    ADDRESS,
    WHOLE_WARP,
    Family,
    Instruction,
    Native,
    Refused,
    bits_of,
    constant,
    inputs,
    results,
)
from verifier.simulator.instructions.memory import space_of

ELEMENTS = ("f16", "bf16", "tf32", "f32", "f64", "s8", "u8", "s4", "u4", "s32", "b1")  # as in matrices.c
ACCUMULATORS = ("f16", "f32", "f64", "s32")
SHAPES = (
    *(f"m16n8k{k}" for k in (4, 8, 16, 32, 64, 128, 256)),
    *(f"m8n8k{k}" for k in (4, 16, 32, 128)),
    *("m16n16k16", "m8n32k16", "m32n8k16", "m16n16k8"),
)
LAYOUTS = ("row", "col")


@dataclass(frozen=True)
class Fragment:
    """A matrix is cut into tiles of 8 lines. Four neighbouring lanes share a line, and each holds a run of it.

    The lines are rows, but columns for B. Tiles are numbered across the lines first. This is the layout that PTX
    documents for `mma`; `wmma` leaves it open, and gets the same.
    """

    matrix: str  # a, b, c or d
    element: str
    shape: str
    is_wmma: bool

    @property
    def size(self) -> tuple[int, int]:
        m, n, k = map(int, re.findall(r"\d+", self.shape))
        return {"a": (m, k), "b": (k, n)}.get(self.matrix, (m, n))

    @property
    def per_register(self) -> int:
        return max(32 // bits_of(self.element), 1)

    @property
    def registers(self) -> int:
        if self.is_wmma and self.element == "f16" and self.matrix in "ab":
            return 8  # whatever the shape, with elements repeated
        return self.size[0] * self.size[1] // (LANES * self.per_register)

    @property
    def register_type(self) -> str:
        return "f64" if self.element == "f64" else "f32" if self.element == "f32" else "b32"

    def table(self) -> tuple[int, ...]:
        rows, columns = self.size
        lines, length = (columns, rows) if self.matrix == "b" else (rows, columns)
        run = self.per_register if self.matrix in "ab" else 2
        if length % (4 * run) or (self.matrix in "cd" and self.element not in ACCUMULATORS):
            raise Refused(self.shape)
        places = []
        for index in range(self.registers * self.per_register):
            tile, within = divmod(index % (rows * columns // LANES), run)
            along, across = divmod(tile, lines // 8)
            for lane in range(LANES):
                line, position = 8 * across + lane // 4, (4 * along + lane % 4) * run + within
                places.append(position * columns + line if self.matrix == "b" else line * columns + position)
        return (ELEMENTS.index(self.element), rows, columns, self.registers, *places)


def _whole_warp(instruction: Instruction) -> None:
    instruction.need(("sync",))
    instruction.has("aligned")


def _multiply(instruction: Instruction) -> Native:
    _whole_warp(instruction)
    is_wmma, shape = instruction.name == "wmma", instruction.need(SHAPES)
    if (instruction.need(LAYOUTS), instruction.need(LAYOUTS)) != LAYOUTS and not is_wmma:
        raise Refused
    types = list(iter(lambda: instruction.take(ELEMENTS), None))
    if len(types) == 2 and is_wmma:
        types[1:1] = ["f16", "f16"]
    if len(types) != 4:
        raise Refused
    product = int(instruction.has("satfinite") and types[0] == "s32")
    if types[1] == "b1":
        instruction.need(("popc",))
        product = 2 * instruction.variant("and", "xor")
    if types[0] == "f64":
        instruction.has("rn")
    d, *factors = fragments = [
        Fragment(matrix, type_, shape, is_wmma) for matrix, type_ in zip("dabc", types, strict=True)
    ]
    given = inputs(*(fragment.register_type for fragment in factors for _ in range(fragment.registers)))
    table = tuple(word for fragment in fragments for word in fragment.table())
    cost = d.size[0] * d.size[1] * factors[0].size[1] // 64
    slots = (*results(d.register_type, d.registers), *given, WHOLE_WARP)
    return Native("together_multiply", slots, product, table=table, cost=min(cost, 255))


def _wmma(instruction: Instruction) -> Native:
    action = instruction.need(("load", "store", "mma"))
    if action == "mma":
        return _multiply(instruction)
    _whole_warp(instruction)
    fragment = Fragment(instruction.need(tuple("abcd")), instruction.need(ELEMENTS), instruction.need(SHAPES), True)
    by_columns, type_ = instruction.variant(*LAYOUTS), fragment.register_type
    stride = inputs("u32") if len(instruction.shape) == 3 else (constant(fragment.size[1 - by_columns]),)
    loaded, stored = (*results(type_, fragment.registers), ADDRESS), (ADDRESS, *inputs(type_) * fragment.registers)
    slots = (*(loaded if action == "load" else stored), *stride, WHOLE_WARP)
    space, table = space_of(instruction), fragment.table()
    return Native(
        f"together_{action}_fragment",
        slots,
        by_columns,
        space=space,
        table=table,
        cost=128,
        written_address=0 if action == "store" else None,
    )


def _load_matrices(instruction: Instruction) -> Native:
    _whole_warp(instruction)
    instruction.need(("m8n8",))
    instruction.need(("b16",))
    count = int(instruction.need(("x1", "x2", "x4"))[1])
    slots, transposes = (*results("b32", count), ADDRESS, WHOLE_WARP), int(instruction.has("trans"))
    return Native("together_load_matrices", slots, transposes, space=space_of(instruction), count=count, cost=12)


def _transpose(instruction: Instruction) -> Native:
    _whole_warp(instruction)
    for modifier in ("m8n8", "trans", "b16"):
        instruction.need((modifier,))
    return Native("together_transpose", (*results("b32"), *inputs("b32"), WHOLE_WARP), cost=2)


FAMILY: Family = {"mma": _multiply, "wmma": _wmma, "ldmatrix": _load_matrices, "movmatrix": _transpose}
