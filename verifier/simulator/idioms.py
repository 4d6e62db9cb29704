"""Patterns in a function that change what its accesses and branches mean to the checks."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from verifier.simulator.abi import Flag, Flow, Space
from verifier.simulator.instructions.forms import Role
from verifier.simulator.program import READING, Step
from verifier.simulator.registers import storage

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

    def pointers_behind(self, access: Step) -> set[tuple[int, int]]:
        """The arguments and variables that its address may come from."""
        registers, found = [access.operands[-1]], set()
        for each in registers:
            if each < 0:
                found.add((each, 0))
            for step in self.writers.get(each, ()):
                if step.function:
                    found.add((step.operands[-1], step.offset))
                sources = step.operands_that_are(Role.INPUT)
                registers += [one for one in sources if storage(one) is storage(each) and one not in registers]
        return found

    def is_like(self, load: Step, poll: Step) -> bool:
        """As where the compiler has peeled the first try, and not where one helper reads a flag and then its data."""
        if (load.operands[-1], load.offset) == (poll.operands[-1], poll.offset):
            return True
        is_beside = load.operands[-1] == poll.operands[-1]
        return (
            load.place == poll.place and not is_beside and bool(self.pointers_behind(load) & self.pointers_behind(poll))
        )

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

    It is one if a loop waits on it or on its like, or if its function returns it, since the caller may wait on that.
    So is one that only decides whether to go on. In shared memory, where a missing barrier looks the same, that must be
    asked again and again, and not by `do { ...; __syncthreads(); } while (changed)`.
    """
    loads = {
        at: step for at, step in enumerate(function.steps) if step.function == "op_load" and step.flags & Flag.VOLATILE
    }
    polls, after_barriers, copies = [], set(), Counter(step.place for step in loads.values())
    for at, step in loads.items():
        loops = function.loops_ended_by(at)
        if loops and step.space is Space.SHARED and all(map(function.has_block_barrier, loops)):
            after_barriers.add(step.place)
        elif loops or function.is_relayed(at):
            polls.append(step)
    for at, step in loads.items():
        is_flag = any(function.is_like(step, poll) for poll in polls)
        if not is_flag and step.flags & Flag.OBSERVES:
            recurs = copies[step.place] > 1 or any(at in loop for loop in function.loops)
            may_decide = step.space is not Space.SHARED or (recurs and step.place not in after_barriers)
            is_flag = all(
                function.steps[end].opcode.startswith("st.param")
                or (may_decide and (is_guard or function.steps[end].opcode.startswith("bar")))
                for end, is_guard in function.ends_of(step)
            )
        if is_flag:
            step.flags |= Flag.READS_FLAG | Flag.OBSERVES
            step.flow = Flow.EFFECT


def _is_local_store(step: Step) -> bool:
    return step.function == "op_store" and step.space is Space.LOCAL


def _only_computes(step: Step) -> bool:
    is_plain = step.function in ("", "op_branch", "op_load_argument") or step.flow is Flow.LOAD
    return is_plain or step.is_arithmetic_call or _is_local_store(step)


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


def _detour_from(steps: list[Step], branch: int) -> tuple[list[Step], Step] | None:
    """The steps between a branch and where its arms rejoin, if those only compute, and the step that they join at."""
    arms = [steps[branch].targets[0], branch + 1]
    for limit in DETOUR_LIMITS:
        one, other = (_reached(steps, [arm], limit) for arm in arms)
        common = set(one) & set(other)
        joins = [at for at in one if at in common and (at in arms or at - 1 not in common or steps[at - 1].targets)]
        for join in joins[:MOST_JOINS]:
            detour = [steps[position] for position in _reached(steps, arms, limit, join)]
            if len(detour) < limit and all(map(_only_computes, detour)):
                return detour, steps[join]
        if max(len(one), len(other)) < limit:
            break
    return None


def _mark_detours(steps: list[Step]) -> None:
    """`erf` branches on its argument. A thread that then drops the result has still made no use of that."""
    for position, step in enumerate(steps):
        if step.function == "op_branch" and step.guard >= 0 and (found := _detour_from(steps, position)):
            detour, join = found
            written = {register for each in detour for register in each.operands_that_are(Role.RESULT)}
            step.flow, step.table = Flow.DETOUR, (len(written), *sorted(written))
            # Local arrays are not among what it is known to write, but those of `sin` and `cos` are only scratch.
            if len(detour) > DETOUR_LIMITS[0] or not any(map(_is_local_store, detour)):
                step.join = join


def _mark_spins(steps: list[Step]) -> None:
    """`while (!*flag);` with a plain flag, whose load the compiler has mostly lifted out of the loop."""
    for position, step in enumerate(steps):
        if step.function == "op_branch" and 0 <= position - step.targets[0] < LONGEST_SPIN:
            loop = steps[step.targets[0] : position + 1]
            does_nothing = all(
                each.function in ("", "op_branch", "op_nothing") or each.flow is Flow.LOAD for each in loop
            )
            # One that computes and tests nothing is no wait, and is left to the budget.
            may_wait = all(each.function for each in loop) or any(each.guard >= 0 for each in loop if each.targets)
            if does_nothing and may_wait and all(_is_steady(each.guard, loop) for each in loop if each.targets):
                step.flags |= Flag.SPINS
                for branch in (each for each in loop if each.targets):
                    branch.flow, branch.join = Flow.EFFECT, None


def _forward_constants(steps: list[Step]) -> None:
    """Compilers start a loop with `mov best, 0; mov i, best`, after which `best` would seem to decide its end."""
    targets, constants = {target for step in steps for target in step.targets}, dict[int, int]()
    for position, step in enumerate(steps):
        if position in targets:
            constants.clear()
        is_copy = step.opcode.startswith("mov") and len(step.operands) == 2
        if is_copy:
            step.operands[1] = constants.get(step.operands[1], step.operands[1])
        for register in step.operands_that_are(Role.RESULT) if constants else ():
            constants.pop(register, None)
        if is_copy and step.guard < 0 and step.operands[1] < 0:
            constants[step.operands[0]] = step.operands[1]


def mark(steps: list[Step]) -> None:
    _forward_constants(steps)
    if any(step.flags & (Flag.ATOMIC | Flag.VOLATILE) for step in steps):
        function = _Function(steps)
        _mark_blind_atomics(function)
        _mark_first_guesses(function)
        _mark_flags(function)
    _mark_detours(steps)
    _mark_spins(steps)
