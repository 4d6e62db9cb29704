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
# Each shape, with the widths of the factors that it takes. The C relies on there being no others.
SHAPES: dict[Issuer, dict[str, tuple[int, ...]]] = {
    Issuer.MMA: {
        **{"m8n8k4": (16, 64), "m8n8k16": (8,), "m8n8k32": (4,), "m8n8k128": (1,)},
        **{"m16n8k4": (32, 64), "m16n8k8": (16, 32, 64), "m16n8k16": (8, 16, 64)},
        **{"m16n8k32": (4, 8), "m16n8k64": (4,), "m16n8k128": (1,), "m16n8k256": (1,)},
    },
    Issuer.WMMA: {
        **dict.fromkeys(("m16n16k16", "m8n32k16", "m32n8k16"), (8, 16)),
        **{"m16n16k8": (32,), "m8n8k4": (64,), "m8n8k32": (4,), "m8n8k128": (1,)},
    },
    Issuer.WGMMA: {f"m64n{n}k{256 // bits}": (bits,) for n in range(8, 257, 8) for bits in (1, 8, 16, 32)},
}
LAYOUTS = ("row", "col")
MULTIPLY_ADDS_PER_COST = 64


def whole_warp(instruction: Instruction) -> None:
    instruction.need(("sync",))
    instruction.has("aligned")


def shaped_form(instruction: Instruction, issuer: Issuer) -> tuple[MatrixForm, tuple[int, ...]]:
    """With the widths of its factors. A sparse product is twice as deep as the dense one with the same registers."""
    is_sparse = issuer is not Issuer.WMMA and bool(instruction.take(("sp", "sp::ordered_metadata")))
    shape = instruction.need([each for each in instruction.modifiers if re.fullmatch(r"m\d+n\d+k\d+", each)])
    rows, columns, depth = map(int, re.findall(r"\d+", shape))
    widths = SHAPES[issuer].get(f"m{rows}n{columns}k{depth / (1 + is_sparse):g}", ())
    if not (widths := tuple(bits for bits in widths if not is_sparse or (rows > 8 and 1 < bits < 64))):
        raise Refused
    return MatrixForm(issuer=issuer, rows=rows, columns=columns, depth=depth, is_sparse=is_sparse), widths


def _size(form: MatrixForm, matrix: Matrix) -> tuple[int, int]:
    """Its rows and columns, as they are stored."""
    sizes = {Matrix.A: (form.rows, form.depth >> form.is_sparse), Matrix.B: (form.depth, form.columns)}
    return sizes.get(matrix, (form.rows, form.columns))


def _set_element(form: MatrixForm, widths: tuple[int, ...], matrix: Matrix, element: MatrixElement) -> None:
    """With the registers that it takes."""
    (rows, columns), bits, is_factor = _size(form, matrix), BITS[element], matrix <= Matrix.B
    if is_factor:
        fits = bits in widths and element not in (MatrixElement.F32, MatrixElement.S32)
    else:
        fits = element in ACCUMULATORS and (bits < 64 or 64 in widths)
    if not fits:
        raise Refused
    lanes = 8 if form.issuer == Issuer.QUAD_PAIR else LANES
    repeats = form.issuer == Issuer.WMMA and element is MatrixElement.F16 and is_factor
    form.elements[matrix] = element
    form.registers[matrix] = 8 if repeats else rows * columns * bits // (lanes * max(bits, 32))


def set_elements(instruction: Instruction, form: MatrixForm, widths: tuple[int, ...], names: Sequence[str]) -> None:
    """`names` are those of D, A, B and C."""
    if len(names) != 4:
        raise Refused
    d, a, b, _ = elements = [ELEMENTS[name] for name in names]
    families = {"integer" if name[0] in "su" or name == "b1" else "double" if name == "f64" else "" for name in names}
    if len(families) != 1 or BITS[a] != BITS[b]:
        raise Refused
    for matrix, element in zip((Matrix.D, Matrix.A, Matrix.B, Matrix.C), elements, strict=True):
        _set_element(form, widths, matrix, element)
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
    issuer, names = Issuer.WMMA if instruction.name == "wmma" else Issuer.MMA, element_names(instruction)
    form, widths = shaped_form(instruction, issuer)
    if issuer is Issuer.WMMA and len(names) == 2:
        names[1:1] = ["f16", "f16"]
    if issuer is Issuer.MMA and (form.rows, form.depth) == (8, 4) and names[1:3] != ["f64", "f64"]:
        form.issuer = issuer = Issuer.QUAD_PAIR
    form.by_columns[:2] = layouts = instruction.variant(*LAYOUTS), instruction.variant(*LAYOUTS)
    if (issuer is Issuer.MMA and layouts != (0, 1)) or (issuer is Issuer.QUAD_PAIR and names[1:3] != ["f16", "f16"]):
        raise Refused
    set_elements(instruction, form, widths, names)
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
    form, widths = shaped_form(instruction, Issuer.WMMA)
    matrix, element = instruction.member(Matrix), instruction.member(MatrixElement)
    _set_element(form, widths, matrix, element)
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
