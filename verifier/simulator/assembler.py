"""From one function's statements to steps: names become registers and addresses, and labels become positions."""

from dataclasses import replace
from itertools import takewhile

from verifier.simulator import local_arrays
from verifier.simulator.abi import Flow, Space, Storage
from verifier.simulator.errors import CannotRun
from verifier.simulator.instructions import decode
from verifier.simulator.instructions.forms import (
    CARRY,
    Native,
    Operation,
    Refused,
    Role,
    Slot,
    controls,
    results,
    storage_of,
)
from verifier.simulator.names import demangled
from verifier.simulator.program import Program, Step
from verifier.simulator.ptx.parser import parse_body
from verifier.simulator.ptx.syntax import Address, Function, Group, Name, Operand, Scope, Source, Statement, Variable
from verifier.simulator.records import Place
from verifier.simulator.registers import CLOCKS, PARAMETERS, SPECIAL, storage
from verifier.simulator.symbols import PASSED, Symbols, Unusable, enclosing, layout, slot_address
from verifier.simulator.variables import constant_bits

# The machine's function for each, and how many arguments it takes.
LIBRARY = {
    "vprintf": ("op_print", 2),
    "__assertfail": ("op_assert", 5),
    "malloc": ("op_allocate", 1),
    "free": ("op_free", 1),
}
MATHS_HELPERS = "__internal_"  # such as that of `pow`, which nvcc leaves as calls
COPY_SIZES = (4, 8, 16)
NO_RESULT = 0xFFFFFFFF


def _parts_of_call(statement: Statement) -> tuple[tuple[Operand, ...], str, tuple[Operand, ...]] | None:
    """Its results, its callee and its arguments."""
    match statement.opcode.removesuffix(".uni"), statement.operands:
        case "call", (Group(returned), Name(callee), *rest):
            pass
        case "call", (Name(callee), *rest):
            returned = ()
        case _:
            return None
    return returned, callee, rest[0].items if rest and isinstance(rest[0], Group) else ()


class Assembler:
    def __init__(self, function: Function, source: Source, program: Program) -> None:
        self.steps: list[Step] = []
        self.callees: list[str] = []
        self.calls_pointers = False
        self._helper_calls: dict[str, Place] = {}
        self._function, self._source, self._registers = function, source, program.registers
        self._always = self._registers.preset(1, Storage.PREDICATE)
        self._argument_bytes = layout(function.parameters)[1]
        self._starts: list[int] = []  # each statement's first step
        statements, array_starts = local_arrays.spread(parse_body(function, source.files))
        last_place = statements[-1].place if statements else Place("PTX", function.line)
        self._statement = end = Statement("ret", (), None, Scope(None), last_place)
        self.symbols = Symbols(function, source, program)
        self.symbols.frame.array_starts = array_starts
        try:
            for self._statement in statements:
                if self._statement.opcode.startswith("call") and (call := _parts_of_call(self._statement)):
                    self.symbols.place_for_a_call(self._passed((*call[0], *call[2])))
            for self._statement in (*statements, end):
                self._starts.append(len(self.steps))
                self._assemble(self._statement)
        except (Refused, Unusable) as reason:
            raise CannotRun(f"The simulator cannot run {self._explained(reason)} ({self._statement.place}).") from None
        for step in self.steps:
            step.targets = tuple(self._starts[statement] for statement in step.targets)

    def lend_lines_to(self, parts: dict[str, "Assembler"]) -> None:
        """The maths library's helpers have no lines of their own, so they take that of their first call."""
        for name, place in self._helper_calls.items():
            for step in parts[name].steps:
                step.place = place if step.place.file == "PTX" else step.place

    def _explained(self, reason: Refused | Unusable) -> str:
        opcode = self._statement.opcode
        if isinstance(reason, Unusable):
            return reason.args[0] if reason.args else f"`{opcode}` with these operands"
        return f"the modifier `.{reason.args[0]}` of `{opcode}`" if reason.args else f"the instruction `{opcode}`"

    # ---- Statements

    def _assemble(self, statement: Statement) -> None:
        match statement.opcode.removesuffix(".uni"), statement.operands:
            case "bra", (Name(label),):
                self._add(Native("op_branch"), []).targets = (self._label(label),)
            case "brx.idx", (index, Name(table)):
                tables = (each.jump_tables[table] for each in enclosing(statement.scope) if table in each.jump_tables)
                step = self._add(Native("op_branch_indexed", controls("u32")), [self._value(index, "u32")])
                step.targets = tuple(map(self._label, next(tables, [table])))
            case "ret", ():
                self._add(Native("op_exit" if self._function.is_kernel else "op_return"), [])
            case "call", _ if call := _parts_of_call(statement):
                self._call(*call)
            case _:
                self._instruction(statement)

    def _add(self, operation: Operation, operands: list[int]) -> Step:
        statement = self._statement
        step = Step(operation, statement.opcode, statement.place, operands, self._always)
        if statement.guard:
            step.guard, step.negated = self._value(Name(statement.guard.text), "pred"), statement.guard.negated
        self.steps.append(step)
        return step

    def _label(self, name: str) -> int:
        for scope in enclosing(self._statement.scope):
            if name in scope.labels:
                return scope.labels[name]
        raise Unusable(f"a branch to the missing label `{name}`")

    def _instruction(self, statement: Statement) -> None:
        groups = [operand.items if isinstance(operand, Group) else (operand,) for operand in statement.operands]
        operation = decode(statement.opcode, tuple(map(len, groups)))
        given: list[Operand] = [operand for group in groups for operand in group]
        if len(given) != sum(slot.implied is None for slot in operation.slots):
            raise Unusable
        if isinstance(operation, Native) and operation.function == "op_copy":
            operation = self._copy(operation, given)
        operands, addresses, remaining = [], [], iter(given)
        for slot in operation.slots:
            implied = Name(slot.implied) if isinstance(slot.implied, str) else slot.implied
            operand = next(remaining) if implied is None else implied
            if slot.role is Role.ADDRESS:
                addresses.append(self._address(operand))
                operands.append(addresses[-1][0])
            elif slot.role is Role.RESULT:
                operands.append(self._result(operand, slot, operation.takes_wider))
            elif slot.role is not Role.HINT:
                operands.append(self._value(operand, slot.type, operation.takes_wider))
        step = self._add(operation, operands)
        if addresses:
            _, step.offset, space = addresses[0]
            step.space = step.space if space is None else space
            further = (word for _, offset, _ in addresses[1:] for word in reversed(divmod(offset % 2**64, 2**32)))
            step.table = (*further, *step.table)
        if step.function == "op_load" and operands[-1] == self._registers.preset(0, Storage.WIDE, PARAMETERS):
            self._load_argument(step)

    def _copy(self, operation: Native, given: list[Operand]) -> Native:
        """Its size is an operand, and its last one may be a predicate that says to ignore the source."""
        if given[2] not in COPY_SIZES:
            raise Unusable
        operation = replace(operation, width=COPY_SIZES[COPY_SIZES.index(given[2])])
        last = (
            self.symbols.register(given[3].text, self._statement.scope)
            if given[3:] and isinstance(given[3], Name)
            else None
        )
        if last is None or storage(last) is not Storage.PREDICATE:
            return operation
        return replace(operation, slots=(*operation.slots[:3], *controls("pred"), *operation.slots[4:]), detail=True)

    def _load_argument(self, step: Step) -> None:
        """One that lies within the arguments needs no check."""
        assert isinstance(step.operation, Native)
        if 0 <= step.offset <= self._argument_bytes - step.width * step.operation.count:
            step.operation = replace(step.operation, function="op_load_argument", cost=1)

    def _passed(self, names: tuple[Operand, ...]) -> list[Variable]:
        if not all(isinstance(name, Name) for name in names):
            raise Unusable
        return [self.symbols.variable(name.text, self._statement.scope) for name in names if isinstance(name, Name)]

    def _call(self, returned: tuple[Operand, ...], callee: str, arguments: tuple[Operand, ...]) -> None:
        function = self._source.functions.get(callee)
        if function and not function.body:
            native, count = LIBRARY.get(callee, ("", -1))
            if count != len(arguments):
                raise Unusable(f"a call to `{demangled(callee)}`, which is not defined in this file")
            places = (
                self.symbols.location(each.name, self._statement.scope) for each in self._passed(returned + arguments)
            )
            offsets = tuple(place.address - slot_address(PASSED) for place in places)
            self._add(Native(native, table=offsets if returned else (NO_RESULT, *offsets), cost=255), [])
            return
        if function and function.is_kernel:
            raise Unusable
        self.calls_pointers |= function is None
        if function:
            self.callees.append(callee)
        self._add(Native("op_call", controls("u64"), cost=32), [self._value(Name(callee), "u64")])
        if function and callee.startswith(MATHS_HELPERS):
            self._helper_calls.setdefault(callee, self._statement.place)
            for step in takewhile(lambda step: step.opcode.startswith(("call", "st.param")), reversed(self.steps)):
                step.is_arithmetic_call = True

    # ---- Operands

    def _fitting(self, register: int, type_: str, takes_wider: bool) -> int:
        wanted, found = storage_of(type_), storage(register)
        if found is not wanted and not (takes_wider and (wanted, found) == (Storage.NARROW, Storage.WIDE)):
            raise Unusable
        return register

    def _computed(self, operation: Operation, opcode: str, kind: Storage, *inputs: int) -> tuple[int, Step]:
        """A register that a step of its own fills, just before the statement's."""
        register = self.symbols.own_register((len(self.steps) - self._starts[-1], kind), kind)
        self.steps.append(Step(operation, opcode, self._statement.place, [register, *inputs], self._always))
        return register, self.steps[-1]

    def _result(self, operand: Operand, slot: Slot, takes_wider: bool) -> int:
        if not isinstance(operand, Name):
            raise Unusable
        if operand.text in ("_", CARRY):
            return self.symbols.own_register((operand.text, storage_of(slot.type)), storage_of(slot.type))
        if (register := self.symbols.register(operand.text, self._statement.scope)) is None:
            raise Unusable
        return self._fitting(register, slot.type, takes_wider)

    def _value(self, operand: Operand, type_: str, takes_wider: bool = False) -> int:
        kind = storage_of(type_)
        if isinstance(operand, Address | Group):
            raise Unusable
        if not isinstance(operand, Name):
            return self._registers.preset(constant_bits(operand, type_), kind)
        if (register := self.symbols.register(operand.text, self._statement.scope)) is None:
            return self._named_value(operand, type_)
        self._fitting(register, type_, takes_wider)
        if operand.offset or (operand.negated and kind is not Storage.PREDICATE):
            raise Unusable
        return (
            self._computed(decode("not.pred", (1, 1)), "not.pred", kind, register)[0] if operand.negated else register
        )

    def _named_value(self, name: Name, type_: str) -> int:
        kind = storage_of(type_)
        if (kind is Storage.PREDICATE) != (name.text == "%is_explicit_cluster"):
            raise Unusable
        if name.text == CARRY:
            return self.symbols.own_register((CARRY, kind), kind)
        if name.text in SPECIAL:
            return self._registers.preset(0, kind, SPECIAL[name.text])
        if name.text in CLOCKS:
            return self._computed(Native("op_clock", results(type_), CLOCKS[name.text], flow=Flow.ACROSS), "", kind)[0]
        location = self.symbols.location(name.text, self._statement.scope)
        if location.space is not Space.FRAME:
            return self._registers.preset(location.address + name.offset, kind, location.base)
        register, step = self._computed(Native("op_frame_address", results(type_), flow=Flow.ACROSS), "", kind)
        step.offset = location.address + name.offset
        return register

    def _address(self, operand: Operand) -> tuple[int, int, Space | None]:
        """The base register, the offset, and the space if the base is a variable."""
        if not isinstance(operand, Address):
            raise Unusable
        if operand.base is None:
            return self._registers.preset(0, Storage.WIDE), operand.offset, None
        if (register := self.symbols.register(operand.base, self._statement.scope)) is None:
            location = self.symbols.location(operand.base, self._statement.scope)
            kind = Storage.NARROW if location.space is Space.SHARED else Storage.WIDE
            return self._registers.preset(0, kind, location.base), location.address + operand.offset, location.space
        if storage(register) is Storage.PREDICATE:
            raise Unusable
        return register, operand.offset, None
