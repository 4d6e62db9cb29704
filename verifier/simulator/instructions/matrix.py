"""The tensor-core instructions of one warp. fragments.h says which element of a matrix each lane holds."""

import re
from collections.abc import Sequence

from verifier.simulator.abi import LANES, Flow
from verifier.simulator.instructions.forms import (
    ADDRESS,
    WHOLE_WARP,
    Family,
    Instruction,
    Native,
    Refused,
    Slot,
    constant,
    controls,
    inputs,
    results,
    table_of,
)
from verifier.simulator.instructions.matrix_abi import IntegerSum, Issuer, Matrix, MatrixElement, MatrixForm
from verifier.simulator.instructions.memory import space_of

ELEMENTS = {element.name.lower(): element for element in MatrixElement}
BITS = {element: 8 if name.startswith("e") else int(name.lstrip("bfstu")) for name, element in ELEMENTS.items()}
ACCUMULATORS = (MatrixElement.F16, MatrixElement.F32, MatrixElement.F64, MatrixElement.S32)
SHAPES = (
    *(f"m16n8k{k}" for k in (4, 8, 16, 32, 64, 128, 256)),
    *(f"m8n8k{k}" for k in (4, 16, 32, 128)),
    *("m16n16k16", "m8n32k16", "m32n8k16", "m16n16k8"),
)
LAYOUTS = ("row", "col")
MULTIPLY_ADDS_PER_COST = 64


def whole_warp(instruction: Instruction) -> None:
    instruction.need(("sync",))
    instruction.has("aligned")


def sized_form(issuer: Issuer, shape: str) -> MatrixForm:
    rows, columns, depth = map(int, re.findall(r"\d+", shape))
    return MatrixForm(issuer=issuer, rows=rows, columns=columns, depth=depth)


def _size(form: MatrixForm, matrix: Matrix) -> tuple[int, int]:
    """Its rows and columns, as they are stored."""
    sizes = {Matrix.A: (form.rows, form.depth >> form.is_sparse), Matrix.B: (form.depth, form.columns)}
    return sizes.get(matrix, (form.rows, form.columns))


def set_element(form: MatrixForm, matrix: Matrix, element: MatrixElement) -> None:
    """With the registers that it takes. Refuses what no lane could hold whole, since the C relies on that."""
    (rows, columns), bits, is_factor = _size(form, matrix), BITS[element], matrix <= Matrix.B
    lanes = 8 if form.issuer == Issuer.QUAD_PAIR else LANES
    registers, rest = divmod(rows * columns * bits, lanes * max(bits, 32))
    run = max(32 // bits, 1) if is_factor else 2
    is_ragged = lanes == LANES and (rows if matrix is Matrix.B else columns) % (4 * run)
    is_misplaced = element in (MatrixElement.F32, MatrixElement.S32) if is_factor else element not in ACCUMULATORS
    if rest or is_ragged or is_misplaced or (is_factor and registers > 8 and form.issuer != Issuer.WGMMA):
        raise Refused
    repeats = form.issuer == Issuer.WMMA and element is MatrixElement.F16 and is_factor
    form.elements[matrix], form.registers[matrix] = element, 8 if repeats else registers


def set_elements(instruction: Instruction, form: MatrixForm, names: Sequence[str]) -> None:
    """`names` are those of D, A, B and C."""
    if len(names) != 4:
        raise Refused
    d, a, b, _ = elements = [ELEMENTS[name] for name in names]
    families = {"integer" if name[0] in "su" or name == "b1" else "double" if name == "f64" else "" for name in names}
    if len(families) != 1 or BITS[a] != BITS[b] or (form.is_sparse and BITS[a] in (1, 64)):
        raise Refused
    for matrix, element in zip((Matrix.D, Matrix.A, Matrix.B, Matrix.C), elements, strict=True):
        set_element(form, matrix, element)
    if instruction.has("satfinite") and d is MatrixElement.S32:
        form.integer_sum = IntegerSum.SATURATING
    if a is MatrixElement.B1:
        instruction.need(("popc",))
        form.integer_sum = (IntegerSum.WRAPPING, IntegerSum.DIFFERING_BITS)[instruction.variant("and", "xor")]


def element_names(instruction: Instruction) -> list[str]:
    return list(iter(lambda: instruction.take(ELEMENTS), None))


def register_type(form: MatrixForm, matrix: Matrix) -> str:
    return {MatrixElement.F64: "f64", MatrixElement.F32: "f32"}.get(form.elements[matrix], "b32")


def held(form: MatrixForm, matrix: Matrix) -> tuple[Slot, ...]:
    return inputs(register_type(form, matrix)) * form.registers[matrix]


def filled(form: MatrixForm, matrix: Matrix) -> tuple[Slot, ...]:
    return results(register_type(form, matrix), form.registers[matrix])


def cost_of(form: MatrixForm) -> int:
    return max(form.rows * form.columns * form.depth // MULTIPLY_ADDS_PER_COST, 16)


def _multiply(instruction: Instruction) -> Native:
    whole_warp(instruction)
    shape, names = instruction.need(SHAPES), element_names(instruction)
    issuer = Issuer.WMMA if instruction.name == "wmma" else Issuer.MMA
    if issuer is Issuer.WMMA and len(names) == 2:
        names[1:1] = ["f16", "f16"]
    if shape == "m8n8k4" and names[1:3] == ["f16", "f16"]:
        issuer = Issuer.QUAD_PAIR
    form = sized_form(issuer, shape)
    form.is_sparse = bool(instruction.take(("sp", "sp::ordered_metadata")))
    form.by_columns[:2] = layouts = instruction.variant(*LAYOUTS), instruction.variant(*LAYOUTS)
    if (issuer is Issuer.MMA and layouts != (0, 1)) or (form.is_sparse and not shape.startswith("m16n8")):
        raise Refused
    set_elements(instruction, form, names)
    if names[0] == "f64" and form.columns != 8:
        raise Refused
    rounding = instruction.take(("rn", "rz", "rm", "rp")) if names[0] == "f64" else None
    if rounding not in (None, "rn"):
        raise Refused(rounding)
    factors = (*held(form, Matrix.A), *held(form, Matrix.B), *held(form, Matrix.C))
    slots = (*filled(form, Matrix.D), *factors, *inputs("b32", "u32") * form.is_sparse, WHOLE_WARP)
    function = "together_multiply_in_quad_pairs" if issuer is Issuer.QUAD_PAIR else "together_multiply"
    return Native(function, slots, table=table_of(form), flow=Flow.ACROSS, cost=cost_of(form))


def _move_fragment(instruction: Instruction) -> Native:
    is_load = instruction.need(("load", "store")) == "load"
    whole_warp(instruction)
    matrix, form = instruction.member(Matrix), sized_form(Issuer.WMMA, instruction.need(SHAPES))
    element = instruction.member(MatrixElement)
    set_element(form, matrix, element)
    by_columns = form.by_columns[matrix] = instruction.variant(*LAYOUTS)
    if is_load == (matrix is Matrix.D) or (BITS[element] < 8 and by_columns != (matrix is Matrix.B)):
        raise Refused
    stride = controls("u32") if len(instruction.shape) == 3 else (constant(_size(form, matrix)[1 - by_columns]),)
    return Native(
        "together_load_fragment" if is_load else "together_store_fragment",
        (*((*filled(form, matrix), ADDRESS) if is_load else (ADDRESS, *held(form, matrix))), *stride, WHOLE_WARP),
        matrix,
        space=space_of(instruction),
        width=max(BITS[element] // 8, 1),
        table=table_of(form),
        flow=Flow.ACROSS if is_load else Flow.EFFECT,
        written_address=None if is_load else 0,
        cost=48,
    )


def _move_matrices(instruction: Instruction) -> Native:
    whole_warp(instruction)
    instruction.need(("m8n8",))
    instruction.need(("b16",))
    count, is_load = int(instruction.need(("x1", "x2", "x4"))[1]), instruction.name == "ldmatrix"
    return Native(
        "together_load_matrices" if is_load else "together_store_matrices",
        (*((*results("b32", count), ADDRESS) if is_load else (ADDRESS, *inputs("b32") * count)), WHOLE_WARP),
        instruction.has("trans"),
        space=space_of(instruction),
        width=2,
        count=count,
        flow=Flow.ACROSS if is_load else Flow.EFFECT,
        cost=12,
    )


def _transpose(instruction: Instruction) -> Native:
    whole_warp(instruction)
    for modifier in ("m8n8", "trans", "b16"):
        instruction.need((modifier,))
    return Native("together_transpose", (*results("b32"), *inputs("b32"), WHOLE_WARP), flow=Flow.ACROSS, cost=4)


FAMILY: Family = {
    **dict.fromkeys(("mma", "wmma.mma"), _multiply),
    **dict.fromkeys(("ldmatrix", "stmatrix"), _move_matrices),
    "wmma": _move_fragment,
    "movmatrix": _transpose,
}
