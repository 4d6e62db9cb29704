"""What the four warps of a warpgroup do together: `wgmma` and `setmaxnreg`."""

from verifier.simulator.abi import Flag, Space, Trait
from verifier.simulator.instructions import matrix
from verifier.simulator.instructions.forms import (
    WHOLE_WARP,
    Family,
    Instruction,
    Native,
    constant,
    controls,
    inputs,
    table_of,
)
from verifier.simulator.instructions.matrix_abi import Issuer, Matrix

WARPS = 4
DESCRIPTOR = controls("u64")


def _multiply(instruction: Instruction) -> Native:
    """The parser has written the accumulators twice: as results, and then as inputs."""
    matrix.whole_warp(instruction)
    (form, widths), names = matrix.shaped_form(instruction, Issuer.WGMMA), matrix.element_names(instruction)
    form.rows //= WARPS
    matrix.set_elements(instruction, form, widths, [*names, *names[:1]])
    form.registers[Matrix.B] = 0
    if a_is_described := instruction.shape[2:3] == (1,):
        form.registers[Matrix.A] = 0
    bits = matrix.BITS[form.elements[Matrix.A]]
    signs = (constant(1),) * 2 if names[0] == "s32" else inputs("s32", "s32")
    transposes = [*inputs("u32")] * 2 if bits == 16 else [constant(0)] * 2
    slots = (
        *matrix.filled(form, Matrix.D),
        *matrix.held(form, Matrix.C),
        *(DESCRIPTOR if a_is_described else matrix.held(form, Matrix.A)),
        *DESCRIPTOR,
        *(inputs("b32", "u32") if form.is_sparse else (constant(0),) * 2),
        *controls("pred"),
        *signs,
        transposes[0] if a_is_described else constant(0),
        transposes[1],
        WHOLE_WARP,
    )
    return Native(
        "together_warpgroup_multiply",
        slots,
        flags=Flag.ASYNC_PROXY,
        space=Space.SHARED,
        width=max(bits // 8, 1),
        table=table_of(form),
        traits=Trait.HAS_GATES,
        cost=2 * matrix.cost_of(form),
    )


def _group(instruction: Instruction) -> Native:
    """The assembler adds a fence that is missing, so that one needs no check."""
    action = instruction.need(("fence", "commit_group", "wait_group"))
    matrix.whole_warp(instruction)
    if action == "wait_group":
        return Native("op_wait_for_products", controls("u32"), traits=Trait.HAS_GATES, cost=8)
    return Native("together_sync" if action == "fence" else "together_commit_products", (WHOLE_WARP,))


def _set_registers(instruction: Instruction) -> Native:
    matrix.whole_warp(instruction)
    instruction.need(("u32",))
    instruction.need(("inc", "dec"))
    return Native("op_set_registers", controls("u32"))


FAMILY: Family = {"wgmma.mma_async": _multiply, "wgmma": _group, "setmaxnreg": _set_registers}
