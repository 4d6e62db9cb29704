"""Barriers between the warps of a block and the blocks of a cluster, and the addresses of a cluster's memory."""

from verifier.simulator.abi import BarrierMode, Flag, Trait
from verifier.simulator.instructions.forms import (
    WHOLE_WARP,
    Family,
    Instruction,
    Lanewise,
    Native,
    constant,
    controls,
    discarded,
    inputs,
    results,
)


def _barrier(instruction: Instruction) -> Native:
    instruction.has("cta")
    instruction.has("aligned")
    reduces, mode = instruction.has("red"), instruction.member(BarrierMode)
    result, vote = (
        (results(instruction.need(("u32", "pred"))), controls("pred")) if reduces else ((discarded("u32"),), ())
    )
    has_count = len(instruction.shape) == (4 if reduces else 2)
    slots = (*result, *controls("u32"), *(controls("u32") if has_count else (constant(0),)), *vote, WHOLE_WARP)
    return Native("together_barrier", slots, mode, traits=Trait.HAS_GATES if has_count else Trait.NONE, cost=2)


def _cluster_barrier(instruction: Instruction) -> Native:
    instruction.has("aligned")
    order = instruction.take(("release", "relaxed", "acquire"))
    flags = Flag.NONE if order == "relaxed" else Flag.RELEASES
    return Native(f"op_cluster_{instruction.need(('arrive', 'wait'))}", flags=flags, traits=Trait.HAS_GATES, cost=4)


def _map_address(instruction: Instruction) -> Lanewise:
    instruction.has("shared::cluster")
    type_ = instruction.need(("u32", "u64"))
    code = f"d = (a & ~(({type_})0xff << SHARED_RANK_SHIFT)) | (b + 1) << SHARED_RANK_SHIFT;"
    return Lanewise(results(type_) + inputs(type_, "u32"), code)


def _rank_of_address(instruction: Instruction) -> Native:
    instruction.has("shared::cluster")
    return Native("op_rank_of_address", results("u32") + controls(instruction.need(("u32", "u64"))))


FAMILY: Family = {
    "bar": _barrier,
    "barrier": _barrier,
    "barrier.cluster": _cluster_barrier,
    "mapa": _map_address,
    "getctarank": _rank_of_address,
}
