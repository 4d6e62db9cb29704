"""Patterns in a function that change what its accesses mean to the race check."""

from collections import defaultdict
from collections.abc import Iterator

from verifier.simulator.abi import Flag, Space
from verifier.simulator.instructions.forms import Role
from verifier.simulator.program import Step

RESHAPING = ("mov", "cvt", "selp", "prmt", "and", "or", "shl", "shr", "bfi")


def mark_blind_atomics(steps: list[Step]) -> None:
    """An atomic whose result nobody uses cannot wait for another thread, or learn anything from it."""
    if atomics := [step for step in steps if step.opcode.startswith("atom.")]:
        used = {operand for step in steps for operand in step.operands_that_are(Role.INPUT, Role.ADDRESS)}
        for step in atomics:
            if step.operands[0] not in used:
                step.flags &= ~(Flag.OBSERVES | Flag.POLLS)


def mark_first_guesses(steps: list[Step]) -> None:
    """`old = *p; do { ... } while (atomicCAS(p, old, new) != old)` is right however stale its plain load is.

    Such a loop updates a number, so it is not taken for the unlocking of a lock.
    """
    swaps = [step for step in steps if step.opcode.startswith("atom.") and ".cas" in step.opcode]
    if not swaps:
        return
    writers = defaultdict(list)
    for step in steps:
        for operand in step.operands_that_are(Role.RESULT):
            writers[operand].append(step)
    for swap in swaps:
        for load in _loads_behind(swap.operands[2], writers):
            load.flags |= Flag.ATOMIC
            if not {"release", "acq_rel"} & set(swap.opcode.split(".")):
                swap.flags &= ~Flag.RELEASES


def _loads_behind(register: int, writers: dict[int, list[Step]]) -> Iterator[Step]:
    registers = [register]
    for each in registers:
        for step in writers.get(each, ()):
            if step.opcode.startswith("ld.") and not step.opcode.startswith("ld.param"):
                yield step
            elif step.opcode.partition(".")[0] in RESHAPING:
                registers += [source for source in step.operands_that_are(Role.INPUT) if source not in registers]


def mark_replicated_loads(steps: list[Step]) -> None:
    """Only for Triton's code; races.c says why."""
    for step in steps:
        if step.opcode.startswith("ld.") and step.space is Space.GENERIC:
            step.flags |= Flag.REPLICATED
