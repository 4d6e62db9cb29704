"""`cp.async`, from global memory to shared."""

from verifier.simulator.abi import Flag, Space, Trait
from verifier.simulator.instructions.forms import (
    ADDRESS,
    Family,
    Instruction,
    Native,
    constant,
    controls,
    discarded,
)
from verifier.simulator.instructions.memory import COST, cache_hints, space_of


def _copy(instruction: Instruction) -> Native:
    """Operands: destination, source, size, and how much of the source to read. The assembler sets `width`."""
    instruction.need(("ca", "cg"))
    instruction.need(("shared", "shared::cta"))
    instruction.need(("global",))
    hints = cache_hints(instruction)
    source_size = controls("u32") if len(instruction.shape) - len(hints) == 4 else (constant(16),)
    return Native(
        "op_copy", (ADDRESS, ADDRESS, *controls("u32"), *source_size, *hints), space=Space.SHARED, cost=4 * COST
    )


def _arrive_after_copies(instruction: Instruction) -> Native:
    """Without `noinc`, it adds the arrival that it makes to those that are expected."""
    instruction.need(("b64",))
    slots = (discarded("b64"), ADDRESS, constant(instruction.has("noinc")))
    return Native(
        "op_arrive_after_copies", slots, flags=Flag.RELEASES, space=space_of(instruction), traits=Trait.HAS_GATES
    )


FAMILY: Family = {
    "cp.async": _copy,
    "cp.async.commit_group": lambda _: Native("op_commit_copies"),
    "cp.async.wait_group": lambda _: Native("op_wait_for_copies", controls("u32")),
    "cp.async.wait_all": lambda _: Native("op_wait_for_all_copies"),
    "cp.async.mbarrier.arrive": _arrive_after_copies,
}
