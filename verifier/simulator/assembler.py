"""From one function's statements to steps: names become registers and addresses, and labels become positions."""

from verifier.simulator import local_arrays
from verifier.simulator.abi import Space, Storage
from verifier.simulator.errors import CannotRun
from verifier.simulator.instructions import decode
from verifier.simulator.instructions.forms import CARRY, Native, Operation, Refused, Role, Slot, results, storage_of
from verifier.simulator.names import demangled
from verifier.simulator.program import LibraryCall, Program, Step
from verifier.simulator.ptx.parser import parse_body
from verifier.simulator.ptx.syntax import Address, Function, Group, Name, Operand, Scope, Source, Statement
from verifier.simulator.records import Place
from verifier.simulator.registers import BLOCK_INDEX, CLOCKS, SPECIAL, storage
from verifier.simulator.symbols import Symbols, Unusable, enclosing, passing_layout, slot_address
from verifier.simulator.variables import Variables, constant_bits

LIBRARY = {"vprintf": 2, "__assertfail": 5, "malloc": 1, "free": 1}  # with how many arguments each takes
COPY_SIZES = (4, 8, 16)


class Assembler:
    def __init__(self, function: Function, source: Source, variables: Variables, program: Program) -> None:
        self.steps: list[Step] = []
        self.callees: list[str] = []
        self.calls_pointers = False
        self._function, self._source, self._registers = function, source, program.registers
        self._always = self._registers.preset(1, Storage.PREDICATE)
        self._jumps: list[tuple[Step, list[int]]] = []  # with the statements that each may go to
        self._starts: list[int] = []  # each statement's first step
        statements, array_starts = local_arrays.spread(parse_body(function, source.files))
        self._statement = end = Statement(
            "ret", (), None, Scope(None), statements[-1].place if statements else Place("PTX", function.line)
        )
        try:
            self.symbols = Symbols(function, source, variables, program)
            self.symbols.routine.array_starts = array_starts
            for self._statement in (*statements, end):
                self._starts.append(len(self.steps))
                self._assemble(self._statement)
        except (Refused, Unusable) as reason:
            raise CannotRun(f"The simulator cannot run {self._explained(reason)} ({self._statement.place}).") from None

    def _explained(self, reason: Refused | Unusable) -> str:
        opcode = self._statement.opcode
        if isinstance(reason, Unusable):
            return reason.args[0] if reason.args else f"`{opcode}` with these operands"
        return f"the modifier `.{reason.args[0]}` of `{opcode}`" if reason.args else f"the instruction `{opcode}`"

    def targets(self) -> set[int]:
        """The positions in `steps` that branches go to."""
        return {self._starts[statement] for _, statements in self._jumps for statement in statements}

    def append_to(self, steps: list[Step]) -> None:
        entry = self.symbols.routine.entry = len(steps)
        for step, statements in self._jumps:
            targets = tuple(entry + self._starts[statement] for statement in statements)
            step.detail, step.table = (len(targets), targets) if step.operands else (targets[0], ())
        steps += self.steps

    # ---- Statements

    def _assemble(self, statement: Statement) -> None:
        match statement.opcode.removesuffix(".uni"), statement.operands:
            case "bra", (Name(label),):
                self._jumps.append((self._add(Native("op_branch"), []), [self._label(label)]))
            case "brx.idx", (index, Name(table)):
                tables = (
                    scope.jump_tables[table] for scope in enclosing(statement.scope) if table in scope.jump_tables
                )
                step = self._add(Native("op_branch_indexed"), [self._value(index, "u32")])
                self._jumps.append((step, [self._label(label) for label in next(tables, [table])]))
            case "ret", ():
                self._add(Native("op_exit" if self._function.is_kernel else "op_return"), [])
            case "call", (Group(returned), Name(callee), *rest):
                self._call(returned, callee, rest)
            case "call", (Name(callee), *rest):
                self._call((), callee, rest)
            case _:
                self._instruction(statement)

    def _add(self, operation: Operation, operands: list[int], guarded: bool = True) -> Step:
        statement = self._statement
        step = Step(operation, statement.opcode if guarded else "", statement.place, operands, self._always, False)
        if guarded and statement.guard:
            step.guard, step.negated = self._value(Name(statement.guard.text), "pred"), statement.guard.negated
        if isinstance(operation, Native):
            step.detail, step.flags, step.table = operation.detail, operation.flags, operation.table
            step.space, step.width = operation.space, operation.width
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
        operands, addresses, remaining = [], [], iter(given)
        for slot in operation.slots:
            operand = (
                next(remaining)
                if slot.implied is None
                else Name(slot.implied)
                if isinstance(slot.implied, str)
                else slot.implied
            )
            if slot.role is Role.ADDRESS:
                addresses.append(self._address(operand))
                operands.append(addresses[-1][0])
            elif slot.role is Role.RESULT:
                operands.append(self._result(operand, slot, operation.takes_wider))
            elif slot.role is Role.INPUT:
                operands.append(self._value(operand, slot.type, operation.takes_wider))
        step = self._add(operation, operands)
        if addresses:
            _, step.offset, space = addresses[0]
            step.space = step.space if space is None else space
        if len(addresses) == 2:  # cp.async
            if given[2] not in COPY_SIZES or step.space is not Space.SHARED:
                raise Unusable
            step.width = COPY_SIZES[COPY_SIZES.index(given[2])]
            step.table = divmod(addresses[1][1] % 2**64, 2**32)

    def _call(self, returned: tuple[Operand, ...], callee: str, rest: list[Operand]) -> None:
        scope = self._statement.scope
        names = (*returned, *(rest[0].items if rest and isinstance(rest[0], Group) else ()))
        if not all(isinstance(name, Name) and self.symbols.register(name.text, scope) is None for name in names):
            raise Unusable("a call that passes values in registers")
        passed = [self.symbols.variable(name.text, scope) for name in names if isinstance(name, Name)]
        if any(variable.space != "param" or self.symbols.location(variable.name, scope).special for variable in passed):
            raise Unusable
        addresses = [self.symbols.location(variable.name, scope).address for variable in passed]
        function = self._source.functions.get(callee)
        if function and not function.body:
            arguments = tuple(zip(addresses, (variable.size for variable in passed), strict=True))[len(returned) :]
            if LIBRARY.get(callee) != len(arguments):
                raise Unusable(f"a call to `{demangled(callee)}`, which is not defined in this file")
            self._add(Native("op_library_call", cost=255), []).call = LibraryCall(
                callee, addresses[0] if returned else None, arguments
            )
            return
        if function and function.is_kernel:
            raise Unusable
        self.calls_pointers |= function is None
        if function:
            self.callees.append(callee)
        table = [len(returned), len(passed) - len(returned)]
        for variable, address, in_callee in zip(passed, addresses, passing_layout(passed)[0], strict=True):
            table += [address - slot_address(1), in_callee, variable.size]
        self._add(Native("op_call", table=tuple(table), cost=64), [self._value(Name(callee), "u64")])

    # ---- Operands

    def _fitting(self, register: int, type_: str, takes_wider: bool) -> int:
        wanted, found = storage_of(type_), storage(register)
        if found is not wanted and not (takes_wider and (wanted, found) == (Storage.NARROW, Storage.WIDE)):
            raise Unusable
        return register

    def _computed(self, operation: Operation, kind: Storage, *inputs: int) -> tuple[int, Step]:
        """A register that a step of its own fills, just before the statement's."""
        register = self.symbols.own_register((len(self.steps) - self._starts[-1], kind), kind)
        return register, self._add(operation, [register, *inputs], guarded=False)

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
        if (register := self.symbols.register(operand.text, self._statement.scope)) is not None:
            self._fitting(register, type_, takes_wider)
            if operand.offset or (operand.negated and kind is not Storage.PREDICATE):
                raise Unusable
            return self._computed(decode("not.pred", (1, 1)), kind, register)[0] if operand.negated else register
        if kind is Storage.PREDICATE:
            raise Unusable
        return self._named_value(operand, type_)

    def _named_value(self, name: Name, type_: str) -> int:
        kind = storage_of(type_)
        if name.text == CARRY:
            return self.symbols.own_register((CARRY, kind), kind)
        if name.text in BLOCK_INDEX:
            return self._fitting(self._registers.register(name.text, Storage.NARROW), type_, False)
        if name.text in SPECIAL:
            return self._registers.preset(0, kind, name.text)
        if name.text in CLOCKS:
            return self._computed(Native("op_clock", results(type_)), kind)[0]
        location = self.symbols.location(name.text, self._statement.scope)
        if location.space is not Space.FRAME:
            return self._registers.preset(location.address + name.offset, kind, location.special)
        register, step = self._computed(Native("op_frame_address", results(type_)), kind)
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
            return (
                self._registers.preset(0, Storage.WIDE, location.special),
                location.address + operand.offset,
                location.space,
            )
        if storage(register) is Storage.PREDICATE:
            raise Unusable
        return register, operand.offset, None
