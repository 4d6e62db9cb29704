"""The C function for one form of arithmetic instruction: a loop over the lanes, which compilers vectorise."""

from dataclasses import dataclass

from verifier.simulator.abi import Choice, Flow, Storage
from verifier.simulator.instructions.forms import ROUNDING, Lanewise, Role

ROW_TYPES = {Storage.NARROW: "u32", Storage.WIDE: "u64", Storage.PREDICATE: "u32"}
FLOATING = ("f16", "bf16", "f32", "f64")


@dataclass(frozen=True)
class _Variable:
    name: str
    type: str  # of PTX
    storage: Storage
    flushes: bool

    @property
    def element(self) -> str:
        return self.type.removesuffix("x2")

    @property
    def is_pair(self) -> bool:
        return self.type.endswith("x2")

    @property
    def c_type(self) -> str:
        if self.element in FLOATING:
            return "f64" if self.element == "f64" else "f32"
        return "u32" if self.type == "pred" else self.element.replace("b", "u")

    def _flushed(self, bits: str) -> str:
        return f"{self.element}_flushed({bits})" if self.flushes else bits

    def read(self) -> str:
        if self.storage is Storage.PREDICATE:
            return f"(*{self.name}_row & LANE_BIT[l]) != 0"
        bits = f"{self.name}_row[l]" + (" >> 16 * half" if self.is_pair else "")
        return f"{self.element}_value({self._flushed(bits)})" if self.element in FLOATING else bits

    def written(self) -> str:
        if self.storage is Storage.PREDICATE:
            return f"{self.name} != 0"
        bits = self._flushed(f"{self.element}_bits({self.name})") if self.element in FLOATING else self.name
        return f"(u32)(u16){bits} << 16 * half" if self.is_pair else bits


def c_function(operation: Lanewise, storages: tuple[Storage, ...]) -> str:
    """Its parameters and body. `storages` are those of the registers, hints left out."""
    slots = [slot for slot in operation.slots if slot.role is not Role.HINT]
    count = sum(slot.role is Role.RESULT for slot in slots)
    names = [*("d", "d1", "d2", "d3")[:count], *"abcef"]
    variables = [
        _Variable(name, slot.type, storage, operation.flushes)
        for name, slot, storage in zip(names, slots, storages, strict=False)
    ]
    results, inputs = variables[:count], variables[count:]

    step = [f"{v.c_type} {v.name} = {v.read()};" for v in inputs]
    step += [f"{v.c_type} {v.name} = 0;" for v in results]
    step += [operation.code, *(f"{v.name}_all |= {v.written()};" for v in results)]
    halves = (0, 1) if any(v.is_pair for v in variables) else (0,)
    loop = [f"{ROW_TYPES[v.storage]} {v.name}_all = 0;" for v in results]
    loop += [f"{{ enum {{ half = {half} }}; {' '.join(step)} }}" for half in halves]
    loop += [f"{v.name}_new[l] = {v.name}_all;" for v in results]

    body = [f"{ROW_TYPES[v.storage]} *{v.name}_row = row(warp, in->operand[{i}]);" for i, v in enumerate(variables)]
    body += [f"{ROW_TYPES[v.storage]} {v.name}_new[LANES]{' = {0}' if operation.is_slow else ''};" for v in results]
    body += ["EACH_LANE(l, lanes) {" if operation.is_slow else "EVERY_LANE(l) {", *loop, "}"]
    body += [f"write_{v.storage.name.lower()}({v.name}_row, {v.name}_new, lanes);" for v in results]
    if operation.rounding != "rn":  # the loads and stores cannot move across these calls, so nor can the arithmetic
        body = [f"set_rounding({ROUNDING[operation.rounding]});", *body, "set_rounding(FE_TONEAREST);"]
    return "(Warp *warp, const Instruction *in, u32 lanes) {\n    " + "\n    ".join(body) + "\n}\n"


_MOVING = frozenset("mov and or xor not lop3 shl shr shf prmt bfe bfi selp brev szext cvta mapa".split())  # noqa: SIM905
_CARRYING = frozenset(("add", "sub", "neg", "mul", "mad"))
CHOICES = {"selp": Choice.SELECT, "and.pred": Choice.AND, "or.pred": Choice.OR}


def flow_of(opcode: str, operation: Lanewise) -> Flow:
    """How doubt about an input's bits reaches the results."""
    name, *modifiers = opcode.split(".")
    types = [slot.type for slot in operation.slots if slot.role is not Role.HINT]
    is_plain_integer = not any("f" in type_ or "x2" in type_ for type_ in types) and not {"sat", "hi"} & set(modifiers)
    if all(type_.endswith("x2") for type_ in types):
        return Flow.HALVES
    if name in _MOVING or (name == "cvt" and (is_plain_integer or "x2" in opcode or "pack" in modifiers)):
        return Flow.BITS
    return Flow.CARRIES if name in _CARRYING and is_plain_integer and "cc" not in modifiers else Flow.WHOLE


def choice_of(opcode: str) -> Choice:
    return CHOICES.get("selp" if opcode.startswith("selp.") else opcode, Choice.NONE)
