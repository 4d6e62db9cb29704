"""What the lanes of a warp do together."""

from verifier.simulator.abi import Flag, Flow, Reduction, Shuffle, Vote
from verifier.simulator.instructions.forms import (
    Family,
    Instruction,
    Native,
    Slot,
    controls,
    discarded,
    inputs,
    results,
)

MEMBERS = controls("b32")


def _value_and_predicate(instruction: Instruction) -> tuple[Slot, ...]:
    return results("b32") + (results("pred") if instruction.shape[:1] == (2,) else (discarded("pred"),))


def _sync(instruction: Instruction) -> Native:
    instruction.need(("sync",))
    return Native("together_sync", MEMBERS)


def _shuffle(instruction: Instruction) -> Native:
    instruction.need(("sync",))
    instruction.need(("b32",))
    slots = _value_and_predicate(instruction) + inputs("b32", "b32", "b32") + MEMBERS
    return Native("together_shuffle", slots, instruction.member(Shuffle), flow=Flow.ACROSS, cost=4)


def _vote(instruction: Instruction) -> Native:
    instruction.need(("sync",))
    slots = results(instruction.need(("pred", "b32"))) + inputs("pred") + MEMBERS
    return Native("together_vote", slots, instruction.member(Vote), flow=Flow.ACROSS, cost=4)


def _match(instruction: Instruction) -> Native:
    instruction.need(("sync",))
    slots = _value_and_predicate(instruction) + inputs(instruction.need(("b32", "b64"))) + MEMBERS
    return Native("together_match", slots, instruction.member(Vote), flow=Flow.ACROSS, cost=32)


def _reduce(instruction: Instruction) -> Native:
    instruction.need(("sync",))
    type_ = instruction.need(("u32", "s32", "b32"))
    slots, flags = results(type_) + inputs(type_) + MEMBERS, Flag.SIGNED if type_ == "s32" else Flag.NONE
    return Native("together_reduce", slots, instruction.member(Reduction), flags, flow=Flow.ACROSS, cost=4)


def _elect(instruction: Instruction) -> Native:
    instruction.need(("sync",))
    return Native("together_elect", results("b32") + results("pred") + MEMBERS, flow=Flow.ACROSS, cost=2)


FAMILY: Family = {
    "bar.warp": _sync,
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "elect": _elect,
}
