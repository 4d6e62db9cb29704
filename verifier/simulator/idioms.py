"""Patterns in a function that change what its accesses mean to the race check."""

from collections import defaultdict
from collections.abc import Iterator

from verifier.simulator.abi import Flag, Flow, Space
from verifier.simulator.instructions.forms import Role
from verifier.simulator.program import READING, Step

RESHAPING = ("mov", "cvt", "selp", "prmt", "and", "or", "shl", "shr", "bfi")
DETOUR_LIMITS = (40, 400)  # steps; most are short, and the longest are those of `sin` and `pow`
MOST_JOINS = 4
LONGEST_CHAIN, LONGEST_SPIN = 8, 32  # steps


class _Function:
    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.readers: dict[int, list[int]] = defaultdict(list)  # for each register, their positions
        self.writers: dict[int, list[Step]] = defaultdict(list)
        for position, step in enumerate(steps):
            for register in (step.guard, *step.operands_that_are(*READING)):
                self.readers[register].append(position)
            for register in step.operands_that_are(Role.RESULT):
                self.writers[register].append(step)
        self.loops = [range(to, at + 1) for at, step in enumerate(steps) for to in step.targets if to <= at]

    def loads_behind(self, register: int) -> Iterator[Step]:
        registers = [register]
        for each in registers:
            for step in self.writers.get(each, ()):
                if step.function == "op_load" and not step.opcode.startswith("ld.param"):
                    yield step
                elif step.opcode.partition(".")[0] in RESHAPING:
                    registers += [source for source in step.operands_that_are(Role.INPUT) if source not in registers]

    def ends_of(self, load: Step) -> Iterator[tuple[int, bool]]:
        """Where its value has an effect, and whether that is only as the instruction's guard."""
        registers = load.operands_that_are(Role.RESULT)
        seen = set(registers)
        for register in registers:
            for position in self.readers[register]:
                step = self.steps[position]
                if step.function and step.flow is Flow.EFFECT:
                    yield position, register == step.guard
                if not step.function or step.flow is not Flow.EFFECT or step.function == "together_barrier":
                    fresh = set(step.operands_that_are(Role.RESULT)) - seen
                    registers += fresh
                    seen |= fresh

    def loops_ended_by(self, position: int) -> list[range]:
        """Those around a load whose end its value decides."""
        loops = [loop for loop in self.loops if position in loop]
        branches = [at for at, is_guard in (self.ends_of(self.steps[position]) if loops else ()) if is_guard]
        return [
            loop
            for loop in loops
            if any(at in loop and any(to not in loop[1:] for to in self.steps[at].targets) for at in branches)
        ]

    def has_block_barrier(self, loop: range) -> bool:
        steps = (self.steps[position] for position in loop)
        return any(step.function == "together_barrier" for step in steps)

    def is_relayed(self, position: int) -> bool:
        """One thread reads a place again and again, only to tell its block through shared memory."""
        load = self.steps[position]
        return load.space is not Space.SHARED and any(
            position in loop
            and self.has_block_barrier(loop)
            and _is_steady(load.operands[-1], [self.steps[at] for at in loop])
            and all(is_guard or self.steps[at].space is Space.SHARED for at, is_guard in self.ends_of(load))
            for loop in self.loops
        )


def _is_steady(register: int, loop: list[Step], behind: tuple[int, ...] = ()) -> bool:
    """Whether each round gives it the same value, so long as memory stays the same."""
    writers = [step for step in loop if register in step.operands_that_are(Role.RESULT)]
    return not writers or (
        len(writers) == 1
        and len(behind) < LONGEST_CHAIN
        and register not in behind
        and _only_computes(writers[0])
        and all(
            _is_steady(source, loop, (*behind, register))
            for source in (writers[0].guard, *writers[0].operands_that_are(*READING))
        )
    )


def _mark_blind_atomics(function: _Function) -> None:
    """An atomic whose result nobody uses cannot wait for another thread, or learn anything from it."""
    for step in function.steps:
        if step.function == "op_atomic" and not any(
            function.readers.get(each) for each in step.operands_that_are(Role.RESULT)
        ):
            step.flags &= ~(Flag.OBSERVES | Flag.ACQUIRES)


def _mark_first_guesses(function: _Function) -> None:
    """`old = *p; do { ... } while (atomicCAS(p, old, new) != old)` is right however stale its plain load is."""
    for swap in function.steps:
        if swap.function == "op_atomic" and ".cas" in swap.opcode:
            for load in function.loads_behind(swap.operands_that_are(Role.INPUT)[0]):
                load.flags |= Flag.ATOMIC


def _mark_flags(function: _Function) -> None:
    """A volatile read is data like any other, unless it is of a flag.

    It is one if a loop waits on it, or on the same thing, as where the compiler has peeled the first try. So is one
    that only decides what to do, or that its function returns, since the caller may wait on that.
    But `do { ...; __syncthreads(); } while (changed)` waits for nothing, and needs all its threads to read one value.
    """
    loads = {
        at: step for at, step in enumerate(function.steps) if step.function == "op_load" and step.flags & Flag.VOLATILE
    }
    polls, conditions = [], set()
    for at, step in loads.items():
        loops = function.loops_ended_by(at)
        if loops and step.space is Space.SHARED and all(map(function.has_block_barrier, loops)):
            conditions.add(step.place)
        elif loops or function.is_relayed(at):
            polls.append(step)
    for step in loads.values():
        is_flag = any(
            step.place == poll.place or (step.operands[-1], step.offset) == (poll.operands[-1], poll.offset)
            for poll in polls
        )
        if not is_flag and step.flags & Flag.OBSERVES and step.place not in conditions:
            ends = list(function.ends_of(step))
            is_flag = all(
                is_guard or function.steps[at].opcode.startswith(("st.param", "bar")) for at, is_guard in ends
            )
        if is_flag:
            step.flags |= Flag.READS_FLAG | Flag.OBSERVES
            step.flow = Flow.EFFECT


def _only_computes(step: Step) -> bool:
    is_local_store = step.function == "op_store" and step.space is Space.LOCAL
    return step.function in ("", "op_branch", "op_load_argument") or step.flow is Flow.LOAD or is_local_store


def _reached(steps: list[Step], starts: list[int], limit: int, end: int | None = None) -> list[int]:
    """The first positions that can follow these, nearest first, up to `end` or a step that does more than compute."""
    found = [start for start in dict.fromkeys(starts) if start != end]
    seen = {*found, end}
    for position in found:
        step = steps[position]
        if len(found) < limit and _only_computes(step):
            goes_on = not step.targets or step.guard >= 0
            fresh = [each for each in dict.fromkeys((*step.targets, *[position + 1] * goes_on)) if each not in seen]
            found += fresh
            seen.update(fresh)
    return found


def _detour_from(steps: list[Step], branch: int) -> list[Step] | None:
    """The steps between a branch and where its arms rejoin, if those only compute."""
    arms = [steps[branch].targets[0], branch + 1]
    for limit in DETOUR_LIMITS:
        one, other = (_reached(steps, [arm], limit) for arm in arms)
        common = set(one) & set(other)
        joins = [at for at in one if at in common and (at in arms or at - 1 not in common or steps[at - 1].targets)]
        for join in joins[:MOST_JOINS]:
            detour = [steps[position] for position in _reached(steps, arms, limit, join)]
            if len(detour) < limit and all(map(_only_computes, detour)):
                return detour
        if max(len(one), len(other)) < limit:
            break
    return None


def _mark_detours(steps: list[Step]) -> None:
    """`erf` branches on its argument. A thread that then drops the result has still made no use of that."""
    for position, step in enumerate(steps):
        if step.function == "op_branch" and step.guard >= 0 and (detour := _detour_from(steps, position)) is not None:
            written = {register for each in detour for register in each.operands_that_are(Role.RESULT)}
            step.flow, step.table = Flow.DETOUR, (len(written), *sorted(written))


def _mark_spins(steps: list[Step]) -> None:
    """`while (!*flag);` with a plain flag, whose load the compiler has mostly lifted out of the loop."""
    for position, step in enumerate(steps):
        if step.function == "op_branch" and 0 <= position - step.targets[0] < LONGEST_SPIN:
            loop = steps[step.targets[0] : position + 1]
            does_nothing = all(
                each.function in ("", "op_branch", "op_nothing") or each.flow is Flow.LOAD for each in loop
            )
            if does_nothing and all(_is_steady(each.guard, loop) for each in loop if each.targets):
                step.flags |= Flag.SPINS
                for branch in (each for each in loop if each.targets):
                    branch.flow = Flow.EFFECT


def mark(steps: list[Step]) -> None:
    if any(step.flags & (Flag.ATOMIC | Flag.VOLATILE) for step in steps):
        function = _Function(steps)
        _mark_blind_atomics(function)
        _mark_first_guesses(function)
        _mark_flags(function)
    _mark_detours(steps)
    _mark_spins(steps)
