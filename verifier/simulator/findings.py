"""Putting the runtime's events into words."""

from dataclasses import dataclass

from verifier.simulator.abi import LOCAL_WINDOW, SHARED_WINDOW, SLOT_BITS, SLOT_MIDDLE, Deed, Event, EventKind, Party
from verifier.simulator.geometry import Geometry, coordinates, shown
from verifier.simulator.names import demangled, title_of
from verifier.simulator.program import Program
from verifier.simulator.ptx.lines import is_library
from verifier.simulator.records import Buffer, Finding, FindingKind, Site
from verifier.simulator.symbols import RESERVED_SHARED
from verifier.simulator.variables import GAP

NEAR = 1 << 24  # an address further than this from every buffer is not blamed on one
VERBS = {Deed.READS: "reads", Deed.WRITES: "writes", Deed.UPDATES: "atomically updates"}
KINDS = {
    EventKind.OUT_OF_BOUNDS: (FindingKind.OUT_OF_BOUNDS, True),
    EventKind.READ_ONLY: (FindingKind.OUT_OF_BOUNDS, True),
    EventKind.MISALIGNED: (FindingKind.MISALIGNED, True),
    EventKind.UNWRITTEN: (FindingKind.UNINITIALISED, False),
    EventKind.NOT_LANDED: (FindingKind.UNINITIALISED, False),
    EventKind.RACE: (FindingKind.RACE, True),
    EventKind.RACE_FOR_WANT_OF_A_FENCE: (FindingKind.RACE, True),
    EventKind.RACE_IF_UNFENCED: (FindingKind.RACE, False),
    EventKind.RACE_IF_UNSTEPPED: (FindingKind.RACE, False),
    EventKind.DIFFERENT_BARRIERS: (FindingKind.BARRIER, True),
    EventKind.DEADLOCK: (FindingKind.BARRIER, True),
    EventKind.ENDLESS_WAIT: (FindingKind.BARRIER, True),
}


def _bytes(count: int) -> str:
    return f"{count:,} byte{'s' * (count != 1)}"


@dataclass(frozen=True)
class _Memory:
    """The array that an address was probably meant to be in."""

    name: str
    title: str
    offset: int
    size: int


@dataclass(frozen=True)
class Narrator:
    kernel: str  # demangled
    program: Program
    geometry: Geometry
    buffers: list[Buffer]
    homes: list[int]

    def site(self, party: Party) -> Site:
        block, thread = coordinates(party.block, self.geometry.grid), coordinates(party.thread, self.geometry.block)
        return Site(self.program.steps[party.pc].place, block, thread)

    def who(self, party: Party) -> str:
        site = self.site(party)
        return f"thread {shown(site.thread, self.geometry.block)} of block {shown(site.block, self.geometry.grid)}"

    def opening(self, party: Party) -> str:
        return f"In `{self.kernel}` at {self.site(party).place}, {self.who(party)}"

    def _memory(self, event: Event) -> _Memory | None:
        window, within = event.address >> 32 << 32, event.address % 2**32
        slot, offset = within >> SLOT_BITS, within % (1 << SLOT_BITS) - SLOT_MIDDLE
        if window == LOCAL_WINDOW:
            array = _Memory("local memory", "an array in its local memory", event.address - event.base, event.extent)
            return array if event.extent else None
        if window == SHARED_WINDOW:
            if not 1 <= slot <= len(self.program.shared):
                return None
            variable = self.program.shared[slot - 1]
            name = demangled(variable.name)
            if variable.is_extern:
                return _Memory(name, f"the dynamic shared memory `{name}`", offset, self.geometry.dynamic_shared)
            return _Memory(name, f"the shared variable `{name}`", offset, variable.size)

        def distance(buffer: Buffer) -> int:
            return max(buffer.address - event.address, event.address + 1 - buffer.end, 0)

        home = self.homes[self.program.steps[event.second.pc].origin]
        is_astray = home and event.kind == EventKind.OUT_OF_BOUNDS
        if is_astray:
            candidates = [each for each in self.buffers if each.address == home]
        else:  # a kernel's arguments and constants are small, and lie wherever the host put them
            candidates = [each for each in self.buffers if distance(each) <= (NEAR if each.writable else GAP)]
        if (nearest := min(candidates, key=distance, default=None)) is None:
            return None
        return _Memory(demangled(nearest.name), title_of(nearest.name), event.address - nearest.address, nearest.size)

    def _access(self, event: Event, memory: _Memory | None) -> str:
        access = f"{self.opening(event.first)} {VERBS[Deed(event.first.deed)]} {_bytes(event.size)}"
        if memory is None:
            spaces = {SHARED_WINDOW: "shared", LOCAL_WINDOW: "local"}
            space = spaces.get(event.address >> 32 << 32)
            if space:
                return f"{access} at a {space} address, which is in no array."
            return (
                f"{access} at the address {event.address:#x}, which is in no buffer that the kernel was given. "
                "Is the pointer null, freed or the host's?"
            )
        access += f" at byte {memory.offset:,} of {memory.title}"
        match event.kind:
            case EventKind.OUT_OF_BOUNDS if not memory.size and event.address >> 32 << 32 == SHARED_WINDOW:
                return f"{access}, and the launch asked for none. Give it `shared_memory`, or a size in `<<<>>>`."
            case EventKind.OUT_OF_BOUNDS:
                side = "before its start" if memory.offset < 0 else "past its end"
                return f"{access}, which has {_bytes(memory.size)}. That is {side}."
            case EventKind.READ_ONLY:
                return f"{access}, which is read-only."
            case EventKind.MISALIGNED:
                excess = event.address % event.size
                return f"{access}. The address must be a multiple of {event.size}, and is {excess} past one."
            case EventKind.NOT_LANDED:
                return f"{access}, before the `cp.async` that fills it has been waited for. It gets NaN."
        return f"{access}, which nothing has written. It gets NaN."

    def _race_advice(self, event: Event) -> str:
        first, second = event.first, event.second
        if event.kind == EventKind.RACE_IF_UNFENCED:
            return "Only fences and atomics can order them, and the simulator does not check that they do."
        if event.kind == EventKind.RACE_FOR_WANT_OF_A_FENCE:
            return "An atomic lies between them, but it orders two blocks only with a `__threadfence()` before it."
        if event.kind == EventKind.RACE_IF_UNSTEPPED:
            return "This relies on the warp's lockstep, which GPUs since Volta do not promise. Use `__syncwarp()`."
        if first.block != second.block:
            return "Nothing orders two blocks. Use an atomic, or give each its own address."
        if self.site(first).place == self.site(second).place and first.deed == second.deed:
            return "Their values differ, so either may win."
        return "No barrier lies between them."

    def _race(self, event: Event, memory: _Memory | None) -> str:
        first, second = event.first, event.second
        what = f"byte {memory.offset:,} of {memory.title}" if memory else f"the address {event.address:#x}"
        return (
            f"{self.opening(first)} {VERBS[Deed(first.deed)]} {what}, and at {self.site(second).place} "
            f"{self.who(second)} {VERBS[Deed(second.deed)]} it. {self._race_advice(event)}"
        )

    def _waiting_at(self, party: Party) -> str:
        opcode = self.program.steps[party.pc].opcode
        if opcode.startswith("bar.warp"):
            return "`__syncwarp`"
        return "a barrier" if opcode.startswith("bar") else f"the warp's `{opcode.partition('.')[0]}`"

    def _barrier(self, event: Event) -> str:
        first, second = event.first, event.second
        if event.kind == EventKind.ENDLESS_WAIT:
            return f"{self.opening(first)} waits for ever for a value that no running thread will write."
        waits = f"{self.opening(first)} waits at {self._waiting_at(first)}"
        other = f"while {self.who(second)} waits at"
        if event.kind == EventKind.DIFFERENT_BARRIERS:
            return f"{waits}, {other} another, at {self.site(second).place}. All of a block must reach the same one."
        if first.pc == second.pc:
            return f"{waits} for threads that never come."
        return f"{waits}, {other} {self._waiting_at(second)} at {self.site(second).place}. Neither can ever go on."

    def finding(self, event: Event) -> Finding:
        kind, fails = KINDS[EventKind(event.kind)]
        sites = tuple(dict.fromkeys((self.site(event.first), self.site(event.second))))
        if kind is FindingKind.BARRIER:
            return Finding(kind, fails, self._barrier(event), self.kernel, sites, None)
        memory = self._memory(event)
        text = self._race(event, memory) if kind is FindingKind.RACE else self._access(event, memory)
        return Finding(kind, fails, text, self.kernel, sites, memory.name if memory else None)


def is_the_users_concern(finding: Finding) -> bool:
    """A warning about a library's own memory or its own kernel is not. CUB's sorts read past what they wrote."""
    if finding.kind is FindingKind.UNINITIALISED and finding.sites[0].place.in_cub:
        return False
    in_library = finding.memory == RESERVED_SHARED.name or all(is_library(site.place.file) for site in finding.sites)
    return finding.fails or not in_library


def add_finding(findings: list[Finding], new: Finding) -> None:
    """Keeps one finding of a kind for each set of lines and array: the first, or the first failure."""

    def key(finding: Finding) -> object:
        return (
            finding.kind,
            {site.place for site in finding.sites},
            None if finding.kind is FindingKind.RACE else finding.memory,
        )

    for index, known in enumerate(findings):
        if key(known) == key(new):
            if new.fails and not known.fails:
                findings[index] = new
            return
    findings.append(new)
