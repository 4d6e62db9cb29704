"""A program as the bytes that the machine loads. machine/image.h describes them."""

import ctypes
from array import array
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from verifier.simulator import abi
from verifier.simulator.abi import Flag, Space, Special, Trait, Use
from verifier.simulator.build import Builder
from verifier.simulator.instructions.forms import Lanewise, Native, Role, bits_of
from verifier.simulator.instructions.lanewise import c_function, choice_of, flow_of
from verifier.simulator.names import demangled, parameter_names
from verifier.simulator.program import Program, Step
from verifier.simulator.ptx.operands import size_of
from verifier.simulator.ptx.syntax import Function, Source, Variable
from verifier.simulator.records import Place
from verifier.simulator.registers import SPECIAL, Base, Given, storage
from verifier.simulator.symbols import layout
from verifier.simulator.variables import SharedLayout, initial_value

SLOW_COST = 4
_c_function, _flow_of = cache(c_function), cache(flow_of)


def _traits(program: Program) -> Trait:
    traits, flags = Trait.RECURSES if program.recurses else Trait.NONE, Flag.NONE
    for step in program.steps:
        if isinstance(step.operation, Native):
            traits |= step.operation.traits | (Trait.POLLS if step.flags & Flag.SPINS else Trait.NONE)
            flags |= step.flags if step.function in ("op_load", "op_store", "op_atomic", "op_fence") else Flag.NONE
            if step.function == "op_load" and step.opcode.startswith("ld.global") and step.operands[-1] < 0:
                traits |= Trait.HOISTS_LOADS
    # A release that no thread looks for orders nothing, except by luck.
    if flags & Flag.OBSERVES:
        traits |= Trait.POLLS | (Trait.RELEASES if flags & Flag.RELEASES else Trait.NONE)
    return traits


def _written_homes(program: Program) -> set[int]:
    return {
        step.home
        for step in program.steps
        if isinstance(step.operation, Native)
        and step.operation.written_address is not None
        and (step.space in (Space.GENERIC, Space.GLOBAL) or step.roles.count(Role.ADDRESS) > 1)
    }


class _Writer:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._bytes = bytearray(ctypes.sizeof(abi.Image))
        self._kept: dict[bytes, int] = {}
        self._variables: list[Variable] = []
        self._places: dict[Place, int] = {}
        self._routines: dict[tuple[str, str], int] = {}
        self._words: dict[tuple[int, ...], int] = {}

    def _keep(self, data: bytes) -> int:
        if data not in self._kept:
            self._bytes += bytes(-len(self._bytes) % 8)
            self._kept[data] = len(self._bytes)
            self._bytes += data
        return self._kept[data]

    def _text(self, text: str) -> int:
        return self._keep(text.encode(errors="replace") + b"\0")

    def _numbers(self, numbers: Iterable[int]) -> int:
        if (key := tuple(numbers)) not in self._words:
            self._words[key] = self._keep(array("I", [number % 2**32 for number in key]).tobytes())
        return self._words[key]

    def _table(self, items: Sequence[Any]) -> abi.Table:
        """Of ctypes values."""
        return abi.Table(self._keep(b"".join(map(bytes, items))), len(items))

    def variable_index(self, variable: Variable) -> int:
        if variable not in self._variables:
            self._variables.append(variable)
        return self._variables.index(variable)

    def _variable(self, variable: Variable) -> abi.ImageVariable:
        initial = initial_value(variable, self._source)
        pointers = [
            abi.ImagePointer(
                at=each.at, addend=each.addend, variable=self.variable_index(each.to), shift=each.shift, size=each.size
            )
            for each in initial.pointers
        ]
        return abi.ImageVariable(
            symbol=self._text(variable.name),
            name=self._text(demangled(variable.name)),
            size=variable.size,
            alignment=variable.alignment,
            element_size=0 if variable.type == "b8" else size_of(variable.type),
            is_constant=variable.space == "const",
            bytes=abi.Table(self._keep(bytes(initial.content)), len(initial.content)),
            pointers=self._table(pointers),
        )

    def finished(self, image: abi.Image) -> bytes:
        # One variable's value may name another, which then joins the list.
        image.variables = self._table([self._variable(variable) for variable in self._variables])
        image.name = image.name or self._text("")
        self._bytes[: ctypes.sizeof(image)] = bytes(image)
        return bytes(self._bytes)

    def _routine(self, library: str, name: str) -> int:
        return self._routines.setdefault((library, name), len(self._routines) + 1)

    def _instruction(self, step: Step, form: tuple[str, str] | None) -> abi.Instruction:
        operation = step.operation
        made = abi.Instruction(
            operand=self._numbers(step.operands),
            use=self._keep(bytes(Use[role.name] for role in step.roles)),
            guard=step.guard,
            negated=0xFFFFFFFF * step.negated,
            place=self._places.setdefault(step.place, len(self._places)),
            opcode=self._text(step.opcode),
            operands=len(step.operands),
        )
        if isinstance(operation, Lanewise):
            assert form
            made.run, made.cost = self._routine(*form), SLOW_COST if operation.is_slow else 1
            made.flow, made.choice = _flow_of(step.opcode, operation), choice_of(step.opcode)
            made.width = max(
                ((bits_of(slot.type) + 7) // 8 for slot in operation.slots if slot.role is Role.INPUT), default=0
            )
            return made
        made.run = self._routine("", operation.function)
        if operation.function.startswith("together_"):
            made.run, made.together = self._routine("", "op_gather"), made.run
        detail, table = step.detail, step.table
        if step.targets:
            detail, table = (len(step.targets), step.targets) if step.operands else (step.targets[0], table)
        made.detail, made.table, made.offset = detail, self._numbers(table) if table else 0, step.offset
        made.flags, made.space, made.flow, made.width, made.home = (
            step.flags,
            step.space,
            step.flow,
            step.width,
            step.home,
        )
        made.scope, made.count, made.cost = operation.scope, operation.count, operation.cost
        return made

    def add_code(self, image: abi.Image, program: Program, builder: Builder) -> None:
        texts = [
            _c_function(step.operation, tuple(map(storage, step.operands)))
            if isinstance(step.operation, Lanewise)
            else ""
            for step in program.steps
        ]
        forms = builder.forms(set(filter(None, texts)))
        for step in program.steps:
            if step.function == "op_trap":
                step.detail = program.registers.uses(SPECIAL["%envreg1"])
        image.code = self._table(
            [self._instruction(step, forms.get(text)) for step, text in zip(program.steps, texts, strict=True)]
        )
        image.routines = self._table(
            [abi.Routine(self._text(library), self._text(name)) for library, name in self._routines]
        )
        image.places = self._table([abi.ImagePlace(self._text(place.file), place.line) for place in self._places])
        image.functions = self._table(
            [
                abi.ImageFunction(
                    frame.entry,
                    frame.local_bytes,
                    frame.passed_bytes,
                    abi.Table(self._numbers(frame.array_starts), len(frame.array_starts)),
                )
                for frame in program.frames
            ]
        )
        image.homes = self._table([abi.Table(self._numbers(offsets), len(offsets)) for offsets in program.homes])
        image.written_homes = self._table([ctypes.c_uint8(home) for home in _written_homes(program)])
        image.traits, image.stack_bytes, image.stack_depth = _traits(program), program.stack_bytes, program.stack_depth

    def _preset(self, base: Base, value: int, operand: int, shared: SharedLayout) -> abi.Preset:
        if isinstance(base, Given):
            return abi.Preset(value=value, operand=operand, special=base.special, index=base.axis)
        if base and base.space != "shared":
            return abi.Preset(value=value, operand=operand, special=Special.VARIABLE, index=self.variable_index(base))
        return abi.Preset(value=value + (shared.addresses[base] if base else 0), operand=operand)

    def add_storage(self, image: abi.Image, program: Program, shared: SharedLayout) -> None:
        registers = program.registers
        presets = [
            self._preset(base, value, operand, shared) for (base, value, _), operand in registers.presets.items()
        ]
        image.presets = self._table(sorted(presets, key=lambda preset: -preset.special))
        image.preset_bytes, image.register_bytes, image.static_shared = (
            registers.preset_size,
            registers.size,
            shared.static_bytes,
        )
        image.shared = self._table(
            [
                abi.SharedVariable(self._text(demangled(each.name)), each.offset, each.size, each.is_dynamic)
                for each in shared.arrays
            ]
        )

    def add_signature(self, image: abi.Image, kernel: Function, program: Program) -> None:
        offsets, image.parameter_bytes = layout(kernel.parameters)
        image.name, image.target_sm = self._text(demangled(kernel.name)), self._source.target.sm
        image.parameters = self._table(
            [abi.SimParameter(at, each.size) for at, each in zip(offsets, kernel.parameters, strict=True)]
        )
        places = [
            step.place for step in program.steps[program.frames[0].entry :] if step.function == "op_load_argument"
        ]
        names = parameter_names(demangled(kernel.name), places[0] if places else None, len(offsets))
        image.parameter_names = self._table([abi.ParameterName(self._text(name), size) for name, size in names])
        image.max_threads = kernel.max_threads or 0
        image.required_block, image.required_cluster = kernel.required_block or (), kernel.required_cluster or ()


def kernel_image(
    source: Source, kernel: Function, program: Program, shared: SharedLayout, registers: int, builder: Builder
) -> bytes:
    writer, image = _Writer(source), abi.Image(registers=registers)
    writer.add_code(image, program, builder)
    writer.add_storage(image, program, shared)
    writer.add_signature(image, kernel, program)
    return writer.finished(image)


def variable_image(source: Source, variable: Variable) -> bytes:
    writer = _Writer(source)
    writer.variable_index(variable)
    return writer.finished(abi.Image())
