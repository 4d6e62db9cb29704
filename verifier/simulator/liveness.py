"""Which registers hold a value that is still to be read, and the steps that depend on knowing it."""

from collections.abc import Iterator

from verifier.simulator.abi import ROW_BYTES, Flow, Space, Storage
from verifier.simulator.instructions import decode
from verifier.simulator.instructions.forms import Native, Role, results
from verifier.simulator.program import READING, Program, Step
from verifier.simulator.registers import storage
from verifier.simulator.symbols import Symbols

ENDINGS = ("op_branch", "op_branch_indexed", "op_exit", "op_return", "op_trap", "op_assert")
TYPES = {Storage.NARROW: "b32", Storage.WIDE: "b64", Storage.PREDICATE: "pred"}
Registers = int  # a bit for each row


def _set_of(operands: list[int]) -> Registers:
    return sum({1 << operand // ROW_BYTES for operand in operands if operand >= 0})


def _live_after(steps: list[Step]) -> tuple[Registers, dict[int, Registers]]:
    """Those at the start, and those after each call."""
    ends = {position + 1 for position, step in enumerate(steps) if step.function in (*ENDINGS, "op_call")}
    starts = sorted({0, *ends, *(target for step in steps for target in step.targets)} - {len(steps)})
    stretches = []  # last first, each with what it reads before writing, what it surely writes, and where it may lead
    for start, end in reversed(list(zip(starts, [*starts[1:], len(steps)], strict=True))):
        read, written = set[int](), set[int]()
        for step in steps[start:end]:
            read.update(
                operand for operand in (step.guard, *step.operands_that_are(*READING)) if operand not in written
            )
            written.update(step.operands_that_are(Role.RESULT) if step.guard < 0 else ())
        last = steps[end - 1]
        goes_on = end < len(steps) and (last.function not in ENDINGS or last.guard >= 0 or last.negated)
        stretches.append((start, _set_of([*read]), _set_of([*written]), (*last.targets, *[end] * goes_on)))
    live, has_grown = dict.fromkeys(starts, 0), True
    while has_grown:
        has_grown = False
        for start, reads, writes, following in stretches:
            before = reads
            for position in following:
                before |= live[position] & ~writes
            has_grown, live[start] = has_grown or before != live[start], before
    return live[0], {position: live[position + 1] for position, step in enumerate(steps) if step.function == "op_call"}


class Liveness:
    def __init__(self, steps: list[Step], symbols: Symbols, program: Program) -> None:
        self._steps, self._symbols, self._registers = steps, symbols, program.registers
        self._always = program.registers.preset(1, Storage.PREDICATE)
        self._at_start, self._after_calls = _live_after(steps)
        self._saved_at: dict[int, int] = {}

    def _first_readers(self, registers: Registers) -> dict[int, Step]:
        readers: dict[int, Step] = {}
        for step in self._steps if registers else ():
            for operand in (step.guard, *step.operands_that_are(*READING)):
                if operand >= 0 and registers >> operand // ROW_BYTES & 1:
                    readers.setdefault(operand, step)
        return readers

    def _forgetting(self) -> Iterator[Step]:
        for register, reader in self._first_readers(self._at_start).items():
            operation = Native("op_forget", results(TYPES[storage(register)]), flow=Flow.ACROSS)
            yield Step(operation, "", reader.place, [register], self._always)

    def _saving(self, register: int, call: Step) -> tuple[list[Step], list[Step]]:
        """The steps before the call, and after it. A predicate travels as a number."""

        def step(opcode: str, *operands: int) -> Step:
            made = Step(decode(opcode, (1,) * len(operands)), opcode, call.place, list(operands), self._always)
            made.space, made.offset = Space.FRAME, self._saved_at[register]
            return made

        if register not in self._saved_at:
            self._saved_at[register] = self._symbols.spare_room(8)
        frame, kind = self._registers.preset(0, Storage.WIDE), storage(register)
        if kind is not Storage.PREDICATE:
            return [step(f"st.{TYPES[kind]}", frame, register)], [step(f"ld.{TYPES[kind]}", register, frame)]
        word = self._symbols.own_register("saved predicate", Storage.NARROW)
        one, zero = (self._registers.preset(value, Storage.NARROW) for value in (1, 0))
        before = [step("selp.b32", word, one, zero, register), step("st.b32", frame, word)]
        return before, [step("ld.b32", word, frame), step("setp.ne.b32", register, word, zero)]

    def completed(self, recurses: bool) -> list[Step]:
        """The function's steps, with those that mark registers as uninitialised and keep them through recursion."""
        steps, moved = list(self._forgetting()), []
        for position, step in enumerate(self._steps):
            moved.append(len(steps))
            live = self._after_calls.get(position, 0) if recurses else 0
            saves = [self._saving(register, step) for register in self._first_readers(live)]
            steps += [
                *(one for before, _ in saves for one in before),
                step,
                *(one for _, after in saves for one in after),
            ]
        for step in steps:
            step.targets = tuple(moved[target] for target in step.targets)
        return steps
