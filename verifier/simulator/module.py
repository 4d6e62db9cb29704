"""One PTX file, for one card."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from verifier.simulator import idioms, image, origins, ptxas
from verifier.simulator.abi import Flag
from verifier.simulator.assembler import Assembler
from verifier.simulator.build import PLAIN_TOOLCHAIN, Toolchain, builder
from verifier.simulator.cards import CARDS, DEFAULT_CARD, Card, card_for
from verifier.simulator.errors import CannotRun, InvalidLaunch, Rejected
from verifier.simulator.liveness import Liveness
from verifier.simulator.names import demangled
from verifier.simulator.program import FrameLayout, Program
from verifier.simulator.ptx.parser import parse
from verifier.simulator.ptx.syntax import Function, Source
from verifier.simulator.records import Kernel, Parameter
from verifier.simulator.variables import SharedLayout

MOST_STATIC_SHARED = 48 * 1024  # but for targets such as sm_90a


def _kernel(function: Function) -> Kernel:
    parameters = tuple(Parameter(variable.name, variable.size, variable.type) for variable in function.parameters)
    return Kernel(function.name, parameters, function.required_block, function.max_threads)


class Module:
    """Raises `CannotRun` for text that is not PTX. Compile with `-lineinfo`, so that findings name source lines.

    `assembler_flags` are those that the user's build gives ptxas, such as a limit on registers.
    """

    def __init__(
        self,
        ptx: str,
        card: Card = DEFAULT_CARD,
        toolchain: Toolchain = PLAIN_TOOLCHAIN,
        assembler_flags: Sequence[str] = (),
    ) -> None:
        self.source, self.card = parse(ptx), card
        self.kernels = {name: _kernel(f) for name, f in self.source.functions.items() if f.is_kernel and f.body}
        self.variables = [
            name for name, v in self.source.variables.items() if v.space in ("global", "const") and not v.is_extern
        ]
        self._ptx, self._toolchain, self._assembler_flags = ptx, toolchain, assembler_flags
        self._programs: dict[str, Program] = {}
        self._images: dict[str, bytes] = {}

    def check(self, kernel: str) -> None:
        """Raises `CannotRun` if the kernel uses what the simulator lacks. It needs no compiler, and runs nothing."""
        self.program(kernel)

    def program(self, kernel: str) -> Program:
        if kernel not in self.kernels:
            raise InvalidLaunch(f"The PTX has no kernel `{kernel}`. It has: {', '.join(self.kernels) or 'none'}.")
        if kernel not in self._programs:
            self._programs[kernel] = _assembled(self.source, kernel)
        return self._programs[kernel]

    def image(self, kernel: str) -> bytes:
        """For `sim_load`. Raises `Rejected` if the card would refuse the kernel, or else as `check` does."""
        if kernel not in self._images:
            self._images[kernel] = self._image(kernel)
        return self._images[kernel]

    def variable_image(self, name: str) -> bytes:
        return image.variable_image(self.source, self.source.variables[name])

    def _architecture(self, kernel: str) -> str:
        target, name = self.source.target, demangled(kernel)
        if (fitting := card_for(target.sm)) is None:
            self.program(kernel)  # which can name the instruction
            raise CannotRun(f"`{name}` is built for sm_{target.sm}, and the simulator's cards are {', '.join(CARDS)}.")
        if target.sm > self.card.sm or (target.is_specific and target.sm != self.card.sm):
            raise Rejected(
                f"`{name}` is built for sm_{target.sm}, which the {self.card.name} cannot run. "
                f"Choose the {fitting.name}."
            )
        return f"sm_{self.card.sm}{'a' * target.is_specific}"

    def _image(self, kernel: str) -> bytes:
        built, architecture = builder(self._toolchain), self._architecture(kernel)
        with ThreadPoolExecutor(1) as beside:
            registers = beside.submit(
                ptxas.registers_of, kernel, self._ptx, architecture, self._assembler_flags, self._toolchain.ptxas
            )
            try:
                program = self.program(kernel)
            except CannotRun:
                registers.result()  # the card's refusal matters more than ours
                raise
        shared = SharedLayout(sorted(program.shared, key=program.shared.__getitem__))
        if shared.static_bytes > (
            limit := self.card.shared_per_block if self.source.target.is_specific else MOST_STATIC_SHARED
        ):
            raise Rejected(
                f"`{demangled(kernel)}` has {shared.static_bytes:,} bytes of `__shared__` variables, and CUDA allows "
                f"{limit:,}. Use `extern __shared__` memory for more."
            )
        return image.kernel_image(
            self.source, self.source.functions[kernel], program, shared, registers.result(), built
        )


def _assembled(source: Source, kernel: str) -> Program:
    program = Program()
    any_function = [name for name, function in source.functions.items() if function.body and not function.is_kernel]
    parts: dict[str, Assembler] = {}
    callees: dict[str, list[str]] = {}
    wanted = [kernel]
    for name in wanted:
        if name not in parts:
            part = parts[name] = Assembler(source.functions[name], source, program)
            callees[name] = any_function if part.calls_pointers else part.callees
            wanted += callees[name]
    for caller in parts.values():
        caller.lend_lines_to(parts)
    for name, part in reversed(parts.items()):  # callees lie first, so that they run before the lanes that wait
        idioms.mark(part.steps)
        recurses = _calls_itself(name, callees)
        steps = Liveness(part.steps, part.symbols, program).completed(recurses)
        entry = part.symbols.frame.entry = len(program.steps)
        positions = {step: position for position, step in enumerate(steps, entry)}
        for step in steps:
            step.targets = tuple(entry + target for target in step.targets)
            if step.join:
                step.flags, step.table = step.flags | Flag.HAS_JOIN, (*step.table, positions[step.join])
        program.steps += steps
        program.recurses |= recurses
    origins.mark_homes(parts[kernel].steps, program)
    frames = {name: part.symbols.frame for name, part in parts.items()}
    _measure_stack(program, kernel, frames, callees)
    # A function's address is its position in the file.
    others = [frames.get(name, FrameLayout()) if name != kernel else FrameLayout() for name in source.functions]
    program.frames = [frames[kernel], *(others if len(frames) > 1 else ())]
    return program


def _calls_itself(name: str, callees: dict[str, list[str]]) -> bool:
    reached, fresh = set[str](), {name}
    while fresh := {callee for caller in fresh for callee in callees[caller]} - reached:
        reached |= fresh
    return name in reached


def _measure_stack(
    program: Program, kernel: str, frames: dict[str, FrameLayout], callees: dict[str, list[str]]
) -> None:
    on_the_way = set[str]()

    @cache
    def needs(name: str) -> tuple[int, int]:
        """Bytes and depth."""
        on_the_way.add(name)
        below = [needs(callee) for callee in callees[name] if callee not in on_the_way] or [(0, 0)]
        on_the_way.remove(name)
        own = frames[name].local_bytes + -frames[name].local_bytes % 16 + frames[name].passed_bytes
        return own + max(size for size, _ in below), 1 + max(depth for _, depth in below)

    program.stack_bytes, depth = needs(kernel)
    program.stack_depth = depth if program.stack_bytes or depth > 1 else 0
