"""Which of a kernel's arguments each address was computed from.

`y[i]` with a large `i` may land inside `x`, where a check of the address alone finds nothing wrong. If the address
can only have come from `y`, that is out of bounds too. Where it may have come from elsewhere, nothing is assumed.
"""

from collections import defaultdict
from collections.abc import Iterator

from verifier.simulator.abi import Space, Storage
from verifier.simulator.instructions.forms import Lanewise, Role
from verifier.simulator.program import Program, Step
from verifier.simulator.records import Buffer
from verifier.simulator.registers import PARAMETERS, storage

ELSEWHERE = -1  # memory, a variable or another thread; other origins are offsets in the arguments
MAX_ORIGINS = 255


def _wide(step: Step, role: Role) -> list[int]:
    return [operand for operand in step.operands_that_are(role) if storage(operand) is Storage.WIDE]


def _starts(step: Step, program: Program) -> Iterator[tuple[int, int]]:
    """Each register that this step gives an origin of its own."""
    results = _wide(step, Role.RESULT)
    if step.opcode.startswith("ld.param") and step.operands[-1] == program.registers.preset(
        0, Storage.WIDE, PARAMETERS
    ):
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


def mark_origins(steps: list[Step], program: Program) -> None:
    """For the kernel's own steps. It ignores their order, so a register has every origin that any write gives it."""
    flows = defaultdict(list)
    for step in steps:
        for source, result, is_scaled in _flows(step):
            flows[source].append((result, is_scaled))
    pending = [start for step in steps for start in _starts(step, program)]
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
        is_global = len(addresses) == 2 or (
            addresses and step.space is Space.GENERIC
        )  # cp.async's source is its second
        found = origins[addresses[-1]] if is_global else set()
        if found and ELSEWHERE not in found:
            if found not in program.origins and len(program.origins) < MAX_ORIGINS:
                program.origins.append(found)
            step.origin = program.origins.index(found) + 1 if found in program.origins else 0


def homes(program: Program, arguments: bytes, regions: list[Buffer]) -> list[int]:
    """For each `Step.origin`, where the one region that such addresses belong in begins, or 0.

    An argument that points into no region is a number, such as a stride. But if it is as large as an address, it may
    be a pointer that the caller moved out of its buffer, or the distance to another buffer.
    """
    starts = [0]
    for offsets in program.origins:
        values = [int.from_bytes(arguments[offset : offset + 8], "little", signed=True) for offset in offsets]
        found = {start for value in values if (start := _start_of_region(value, regions)) or abs(value) >= 2**32}
        starts.append(found.pop() if len(found) == 1 else 0)
    return starts


def _start_of_region(address: int, regions: list[Buffer]) -> int:
    touching = [region.address for region in regions if region.address <= address <= region.end]
    return touching[0] if len(touching) == 1 else 0
