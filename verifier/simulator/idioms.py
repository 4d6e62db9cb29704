"""Patterns in a function that change what its accesses mean to the race check."""

from collections import defaultdict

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
    """`old = *p; do { ... } while (atomicCAS(p, old, new) != old)` is right however stale its plain load is."""
    guesses = [step.operands[2] for step in steps if step.opcode.startswith("atom.") and ".cas" in step.opcode]
    if not guesses:
        return
    writers = defaultdict(list)
    for step in steps:
        for operand in step.operands_that_are(Role.RESULT):
            writers[operand].append(step)
    while guesses:
        for step in writers.pop(guesses.pop(), ()):
            if step.opcode.startswith("ld."):
                step.flags |= Flag.ATOMIC
            elif step.opcode.partition(".")[0] in RESHAPING:
                guesses += step.operands_that_are(Role.INPUT)


def mark_replicated_loads(steps: list[Step]) -> None:
    """Only for Triton's code; races.c says why."""
    for step in steps:
        if step.opcode.startswith("ld.") and step.space is Space.GENERIC:
            step.flags |= Flag.REPLICATED
