"""Which of a kernel's arguments each address was computed from.

`y[i]` with a large `i` may land inside `x`, where a check of the address alone finds nothing wrong. If the address
can only have come from `y`, that is out of bounds too. Where it may have come from elsewhere, nothing is assumed.
The machine also learns from this which buffers a launch cannot write, and keeps no record of their reads.
"""

from collections import defaultdict
from collections.abc import Iterator

from verifier.simulator.abi import Space, Storage
from verifier.simulator.instructions.forms import Lanewise, Native, Role
from verifier.simulator.program import Program, Step
from verifier.simulator.registers import storage

ELSEWHERE = -1  # memory, a variable or another thread; other origins are offsets in the arguments
MOST_HOMES = 255


def _wide(step: Step, role: Role) -> list[int]:
    return [operand for operand in step.operands_that_are(role) if storage(operand) is Storage.WIDE]


def _starts(step: Step) -> Iterator[tuple[int, int]]:
    """Each register that this step gives an origin of its own."""
    results = _wide(step, Role.RESULT)
    if step.function == "op_load_argument":
        yield from (
            (register, step.offset + 8 * i if step.width == 8 else ELSEWHERE) for i, register in enumerate(results)
        )
    elif not isinstance(step.operation, Lanewise) or (step.opcode.startswith("mov") and len(step.operands) > 2):
        yield from ((register, ELSEWHERE) for register in results)


def _flows(step: Step) -> Iterator[tuple[int, int, bool]]:
    """From a register to a register, and whether it is scaled: `table[i] * 4` is an index, wherever it came from."""
    name, sources = step.opcode.partition(".")[0], step.operands_that_are(Role.INPUT)
    for result in _wide(step, Role.RESULT):
        for position, source in enumerate(sources):
            if storage(source) is Storage.WIDE:
                yield source, result, name in ("mul", "shl", "mad") and position < 2


def mark_homes(steps: list[Step], program: Program) -> None:
    """For the kernel's own steps. It ignores their order, so a register has every origin that any write gives it."""
    flows = defaultdict(list)
    for step in steps:
        for source, result, is_scaled in _flows(step):
            flows[source].append((result, is_scaled))
    pending = [start for step in steps for start in _starts(step)]
    pending += [(register, ELSEWHERE) for register in program.registers.addresses()]
    origins: dict[int, set[int]] = defaultdict(set)
    while pending:
        register, origin = pending.pop()
        if origin not in origins[register]:
            origins[register].add(origin)
            pending += [
                (result, origin) for result, is_scaled in flows[register] if not (is_scaled and origin == ELSEWHERE)
            ]

    for step in steps:
        addresses = step.operands_that_are(Role.ADDRESS)
        is_by_handle = isinstance(step.operation, Native) and step.operation.is_by_handle
        is_plain = len(addresses) == 1 and step.space in (Space.GENERIC, Space.GLOBAL) and not is_by_handle
        found = origins[addresses[-1]] if is_plain or step.function == "op_copy" else set()
        if found and ELSEWHERE not in found and step.function != "op_load_argument":
            if found not in program.homes and len(program.homes) < MOST_HOMES:
                program.homes.append(found)
            step.home = program.homes.index(found) + 1 if found in program.homes else 0
