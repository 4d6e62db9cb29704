"""Loads that the compiler makes in threads whose source does not make them.

`T == 0 ? s[0] : 0` becomes a load by every thread and then a choice, since a variable's fixed address is safe to read.
The other threads' loads would seem to race. So such a load is given the predicate under which its value is used.
"""

from collections.abc import Iterator

from verifier.simulator.abi import Flag
from verifier.simulator.instructions.forms import Lanewise, Role
from verifier.simulator.program import Step

Condition = tuple[int, bool]  # a predicate register, and the value that it has
Conditions = frozenset[Condition]
ALWAYS: Conditions = frozenset()
USED_IF = {True: 1, False: 2}  # a load's `detail`, as in memory.c
JUMPS = ("bra", "brx", "call")
MOST_LOADS = 64  # in one function, since each takes a pass over it


def _may_be_speculative(step: Step) -> bool:
    if not step.opcode.startswith(("ld.shared", "ld.global")) or step.flags & (Flag.VOLATILE | Flag.ATOMIC):
        return False
    return step.operands[-1] < 0  # a constant address


def _conditions(step: Step, position: int) -> Conditions:
    """What must hold for this input to affect the step's result."""
    sources = step.operands_that_are(Role.INPUT)
    if step.opcode.startswith("selp.") and position < 2:
        return frozenset({(sources[2], position == 0)})
    if step.opcode in ("and.pred", "or.pred"):
        return frozenset({(sources[1 - position], step.opcode == "and.pred")})
    return ALWAYS


def _written_once(steps: list[Step]) -> set[int]:
    """The registers with one write, which comes before every read."""
    once: set[int] = set()
    seen: set[int] = set()
    for step in steps:
        seen.update(step.operands_that_are(Role.INPUT, Role.ADDRESS), [step.guard])
        results = set(step.operands_that_are(Role.RESULT))
        once -= results
        once |= results - seen
        seen |= results
    return once


def _loads_with_conditions(steps: list[Step], once: set[int]) -> Iterator[tuple[Step, Conditions]]:
    used_if: dict[int, Conditions] = {}  # what every use of a register has in common

    def use(register: int, conditions: Conditions) -> None:
        used_if[register] = used_if.get(register, conditions) & conditions

    for step in reversed(steps):
        each = [
            used_if.get(result, ALWAYS) if result in once else ALWAYS for result in step.operands_that_are(Role.RESULT)
        ]
        needed = frozenset.intersection(*each) if each else ALWAYS
        if isinstance(step.operation, Lanewise):
            for position, register in enumerate(step.operands_that_are(Role.INPUT)):
                use(register, needed | _conditions(step, position))
        else:
            for register in step.operands:
                use(register, ALWAYS)
        use(step.guard, ALWAYS)
        if needed and _may_be_speculative(step):
            yield step, needed


def _compute_before(steps: list[Step], load: int, predicate: int, once: set[int], targets: set[int]) -> bool:
    """Moves the arithmetic that gives the predicate ahead of the load, if it comes later and can be moved."""
    wanted, moved = {predicate}, []
    for position in reversed(range(load, len(steps))):
        step = steps[position]
        if not wanted.isdisjoint(step.operands_that_are(Role.RESULT)):
            if not isinstance(step.operation, Lanewise) or step.guard >= 0:
                return False
            wanted.update(step.operands_that_are(Role.INPUT))
            moved.append(position)
    if not moved:
        return True
    span = range(load, moved[0] + 1)
    written = {register for position in span for register in steps[position].operands_that_are(Role.RESULT)}
    is_straight = targets.isdisjoint(span[1:]) and not any(steps[i].opcode.startswith(JUMPS) for i in span)
    if not is_straight or not written <= once:
        return False
    steps[load : span.stop] = [steps[i] for i in sorted(span, key=lambda position: position not in moved)]
    return True


def mark_speculative_loads(steps: list[Step], targets: set[int]) -> None:
    """`targets` are the positions that branches go to."""
    if not any(map(_may_be_speculative, steps)):
        return
    once = _written_once(steps)
    for load, conditions in list(_loads_with_conditions(steps, once))[:MOST_LOADS]:
        position = next(position for position, step in enumerate(steps) if step is load)
        for predicate, value in sorted(conditions):
            if predicate in once and _compute_before(steps, position, predicate, once, targets):
                load.operands.append(predicate)
                load.detail = USED_IF[value]
                break
