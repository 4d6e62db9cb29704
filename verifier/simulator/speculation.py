"""Loads that a compiler makes in threads whose source does not make them.

nvcc turns `T == 0 ? s[0] : 0` into a load by every thread and then a choice, since a variable's fixed address is safe
to read. Triton has spare threads repeat a load, and keeps them from the store. The extra loads would seem to race, so
each such load is given the predicate under which its value is used.
"""

from collections import Counter
from collections.abc import Iterator

from verifier.simulator.abi import Flag
from verifier.simulator.instructions.forms import Lanewise, Role
from verifier.simulator.program import Step

Condition = tuple[int, bool]  # a predicate register, and the value that it has
Conditions = frozenset[Condition]
ALWAYS: Conditions = frozenset()
USED_IF = {True: 1, False: 2}  # a load's `detail`, as in memory.c
JUMPS = ("bra", "brx", "call")
REACH = 200  # steps; a predicate that is computed later than this after its load is not looked for


def _suspects(steps: list[Step]) -> set[int]:
    """Their positions. Triton's load of what it is about to update is dealt with in races.c."""
    found, has_stored = set(), False
    for position, step in enumerate(steps):
        has_stored = has_stored or step.opcode.startswith("st.global")
        is_plain = step.opcode.startswith(("ld.shared", "ld.global")) and not step.flags & (Flag.VOLATILE | Flag.ATOMIC)
        if is_plain and (has_stored if step.flags & Flag.REPLICATED else step.operands[-1] < 0):  # a fixed address
            found.add(position)
    return found


def _conditions(step: Step, position: int) -> Conditions:
    """What must hold for this input to affect the step's result."""
    if step.opcode.startswith("selp.") and position < 2:
        return frozenset({(step.operands[3], position == 0)})
    if step.opcode in ("and.pred", "or.pred"):
        return frozenset({(step.operands[2 - position], step.opcode == "and.pred")})
    return ALWAYS


class _Function:
    def __init__(self, steps: list[Step], targets: set[int]) -> None:
        self._steps, self._targets = steps, targets
        self._writes: Counter[int] = Counter()
        self._last_write: dict[int, int] = {}  # its position
        self._carried: set[int] = set()  # registers that are written after they are read, as a loop's are
        read: set[int] = set()
        for position, step in enumerate(steps):
            read.update(step.operands_that_are(Role.INPUT, Role.ADDRESS), [step.guard])
            results = step.operands_that_are(Role.RESULT)
            self._writes.update(results)
            self._last_write.update(dict.fromkeys(results, position))
            self._carried.update(read.intersection(results))

    def conditions_of_use(self) -> Iterator[tuple[int, Conditions]]:
        """For each position, last first: what must hold for that step's results to be used."""
        used_if: dict[int, Conditions] = {}  # what every use of a register has in common
        for position, step in reversed(list(enumerate(self._steps))):
            results = step.operands_that_are(Role.RESULT)
            each = [ALWAYS if result in self._carried else used_if.get(result, ALWAYS) for result in results]
            needed = frozenset.intersection(*each) if each else ALWAYS
            guarded = frozenset({(step.guard, not step.negated)}) if step.guard >= 0 else ALWAYS
            if isinstance(step.operation, Lanewise):
                sources = enumerate(step.operands_that_are(Role.INPUT))
                uses = [(register, needed | _conditions(step, index)) for index, register in sources]
            else:
                uses = [(register, guarded) for register in step.operands if register not in results]
                uses += [(register, guarded) for register in results if register in self._carried]
            for register, conditions in (*uses, (step.guard, ALWAYS)):
                used_if[register] = used_if.get(register, conditions) & conditions
            yield position, needed

    def _is_movable(self, step: Step) -> bool:
        results = step.operands_that_are(Role.RESULT)
        is_only_write = all(self._writes[result] == 1 and result not in self._carried for result in results)
        return isinstance(step.operation, Lanewise) and step.guard < 0 and is_only_write

    def compute_before(self, load: int, predicate: int) -> bool:
        """Moves the arithmetic that gives the predicate ahead of the load, if it comes later and can be moved."""
        if self._writes[predicate] != 1 or predicate in self._carried:
            return False
        steps, span = self._steps, range(load, self._last_write[predicate] + 1)
        if (
            len(span) > REACH
            or self._targets.intersection(span[1:])
            or any(steps[i].opcode.startswith(JUMPS) for i in span)
        ):
            return False
        wanted, moved = {predicate}, set()
        for position in reversed(span):
            if wanted.intersection(steps[position].operands_that_are(Role.RESULT)):
                if not self._is_movable(steps[position]):
                    return False
                wanted.update(steps[position].operands_that_are(Role.INPUT))
                moved.add(position)
        for position, step in zip(span, [steps[i] for i in sorted(span, key=lambda i: i not in moved)], strict=True):
            steps[position] = step
            self._last_write.update(dict.fromkeys(step.operands_that_are(Role.RESULT), position))
        return True


def mark_speculative_loads(steps: list[Step], targets: set[int]) -> None:
    """`targets` are the positions that branches go to."""
    if not (suspects := _suspects(steps)):
        return
    function = _Function(steps, targets)
    # The last load comes first, so moving steps shifts none that is still to come.
    for position, conditions in list(function.conditions_of_use()):
        load = steps[position]
        for predicate, value in sorted(conditions) if position in suspects else ():
            if predicate != load.guard and function.compute_before(position, predicate):
                load.operands.append(predicate)
                load.detail = USED_IF[value]
                break
