"""Barriers, and what the lanes of a warp do together. Variants are listed in the order of the runtime's enums."""

from verifier.simulator.abi import Flag
from verifier.simulator.instructions.forms import (
    WHOLE_WARP,
    Family,
    Instruction,
    Native,
    Slot,
    constant,
    discarded,
    inputs,
    results,
)

MEMBERS = inputs("b32")


def _value_and_predicate(instruction: Instruction) -> tuple[Slot, ...]:
    return results("b32") + (results("pred") if instruction.shape[:1] == (2,) else (discarded("pred"),))


def _barrier(instruction: Instruction) -> Native:
    if instruction.has("warp"):
        instruction.need(("sync",))
        return Native("together_sync", MEMBERS)
    instruction.has("cta")
    instruction.has("aligned")
    if instruction.has("red"):
        mode = 2 + instruction.variant("popc", "and", "or")
        result, vote = results(instruction.need(("u32", "pred"))), inputs("pred")
        has_count = len(instruction.shape) == 4
    else:
        mode = instruction.variant("sync", "arrive")
        result, vote = (discarded("u32"),), ()
        has_count = len(instruction.shape) == 2
    threads = inputs("u32") if has_count else (constant(0),)
    return Native("together_barrier", (*result, *inputs("u32"), *threads, *vote, WHOLE_WARP), mode, cost=2)


def _shuffle(instruction: Instruction) -> Native:
    instruction.need(("sync",))
    instruction.need(("b32",))
    slots = _value_and_predicate(instruction) + inputs("b32", "b32", "b32") + MEMBERS
    return Native("together_shuffle", slots, instruction.variant("up", "down", "bfly", "idx"), cost=4)


def _vote(instruction: Instruction) -> Native:
    instruction.need(("sync",))
    slots = results(instruction.need(("pred", "b32"))) + inputs("pred") + MEMBERS
    return Native("together_vote", slots, instruction.variant("all", "any", "uni", "ballot"), cost=4)


def _match(instruction: Instruction) -> Native:
    instruction.need(("sync",))
    slots = _value_and_predicate(instruction) + inputs(instruction.need(("b32", "b64"))) + MEMBERS
    return Native("together_match", slots, instruction.variant("all", "any"), cost=32)


def _reduce(instruction: Instruction) -> Native:
    instruction.need(("sync",))
    type_, operation = (
        instruction.need(("u32", "s32", "b32")),
        instruction.variant("add", "min", "max", "and", "or", "xor"),
    )
    flags = Flag.SIGNED if type_ == "s32" else Flag.NONE
    return Native("together_reduce", results(type_) + inputs(type_) + MEMBERS, operation, flags, cost=4)


FAMILY: Family = {
    "bar": _barrier,
    "barrier": _barrier,
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "activemask": lambda instruction: Native("op_active_mask", results(instruction.need(("b32",)))),
    "nanosleep": lambda instruction: Native("op_nothing", inputs(instruction.need(("u32",)))),
    "exit": lambda _: Native("op_exit"),
    "trap": lambda _: Native("op_trap"),
    "brkpt": lambda _: Native("op_trap"),
}
