"""Loads, stores, atomics and fences, and turning addresses into generic ones."""

from verifier.simulator.abi import Atomic, Flag, Flow, Number, Scope, Space, Trait
from verifier.simulator.instructions.forms import (
    ADDRESS,
    BYTES,
    FLOATS,
    HALVES,
    INTEGERS,
    UNTYPED,
    Family,
    Instruction,
    Lanewise,
    Native,
    Refused,
    Role,
    Slot,
    bits_of,
    discarded,
    inputs,
    results,
)

TYPES = ("b8", *BYTES, *UNTYPED, *INTEGERS, *FLOATS)
SPACES = {
    **dict.fromkeys(("global", "const", "param", "param::entry", "param::func"), Space.GLOBAL),
    **dict.fromkeys(("shared", "shared::cta", "shared::cluster"), Space.SHARED),
    "local": Space.LOCAL,
}
WINDOWS = {Space.SHARED: "SHARED_WINDOW", Space.LOCAL: "LOCAL_WINDOW"}
SCOPES = {"cta": Scope.BLOCK, "cluster": Scope.CLUSTER, "gpu": Scope.DEVICE, "gl": Scope.DEVICE, "sys": Scope.DEVICE}
ORDERS = {
    "relaxed": Flag.NONE,
    "acquire": Flag.ACQUIRES,
    "release": Flag.RELEASES,
    "acq_rel": Flag.ACQUIRES | Flag.RELEASES,
    "sc": Flag.ACQUIRES | Flag.RELEASES,
}
EVICTIONS = tuple(f"L{level}::evict_{when}" for level in "12" for when in ("normal", "unchanged", "first", "last"))
CACHE_HINTS = ("ca", "cs", "lu", "wb", "L1::no_allocate", "L2::64B", "L2::128B", "L2::256B", *EVICTIONS)
COST = 4


def space_of(instruction: Instruction) -> Space:
    return SPACES.get(instruction.take(SPACES) or "", Space.GENERIC)


def scope_of(instruction: Instruction) -> Scope:
    return SCOPES[instruction.take(SCOPES) or "gpu"]


def cache_hints(instruction: Instruction) -> tuple[Slot, ...]:
    while instruction.take(CACHE_HINTS):
        pass
    return (Slot(Role.HINT, "b64"),) if instruction.has("L2::cache_hint") else ()


def vector_length(instruction: Instruction, width: int) -> int:
    count = int((instruction.take(("v2", "v4", "v8")) or "v1")[1])
    if width * count > 16:
        raise Refused(f"v{count}")
    return count


def _load_or_store(instruction: Instruction) -> Native:
    type_, is_load = instruction.need(TYPES), instruction.name != "st"
    width = bits_of(type_) // 8
    count, order = vector_length(instruction, width), instruction.take(("weak", "volatile", *ORDERS))
    instruction.has("mmio")
    flags = Flag.SIGNED if type_.startswith("s") else Flag.NONE
    if order not in (None, "weak"):
        flags |= Flag.ATOMIC | ORDERS[order] if order in ORDERS else Flag.VOLATILE
        flags |= Flag.OBSERVES if is_load else Flag.NONE
    if instruction.take(("cg", "cv", "wt")):
        flags |= Flag.VOLATILE
    if instruction.has("nc"):
        flags = flags & ~Flag.VOLATILE | Flag.READ_ONLY
    slots = (*results(type_, count), ADDRESS) if is_load else (ADDRESS, *inputs(type_) * count)
    return Native(
        "op_load" if is_load else "op_store",
        slots + cache_hints(instruction),
        flags=flags,
        space=space_of(instruction),
        width=width,
        count=count,
        scope=scope_of(instruction),
        flow=Flow.LOAD if is_load and not flags & Flag.OBSERVES else Flow.EFFECT,
        written_address=None if is_load else 0,
        cost=COST,
        takes_wider=True,
    )


def atomic_detail(operation: Atomic, type_: str) -> int:
    number = Number.__members__.get(type_.removesuffix("x2").upper(), Number.INTEGER)
    extremes = (Atomic.MIN, Atomic.MAX) if type_ in HALVES else ()
    if number is not Number.INTEGER and operation not in (Atomic.ADD, *extremes):
        raise Refused(operation.name.lower())
    return operation | number << 8


def _atomic(instruction: Instruction) -> Native:
    operation, type_ = instruction.member(Atomic), instruction.need(("b128", *UNTYPED, *INTEGERS, *FLOATS, *HALVES))
    instruction.has("noftz")
    type_, count = ("b64", 2) if type_ == "b128" else (type_, vector_length(instruction, bits_of(type_) // 8))
    flags = Flag.ATOMIC | ORDERS[instruction.take(ORDERS) or "relaxed"]
    flags |= Flag.SIGNED if type_.startswith("s") else Flag.NONE
    flags |= Flag.OBSERVES if instruction.name == "atom" else Flag.NONE
    old = results(type_, count) if instruction.name == "atom" else (discarded(type_),) * count
    values = inputs(type_) * count * (2 if operation is Atomic.CAS else 1)
    return Native(
        "op_atomic",
        (*old, ADDRESS, *values, *cache_hints(instruction)),
        atomic_detail(operation, type_),
        flags,
        space_of(instruction),
        bits_of(type_) // 8,
        count,
        scope=scope_of(instruction),
        written_address=0,
        cost=2 * COST,
    )


def _fence(instruction: Instruction) -> Native:
    instruction.take(("mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"))
    flags, scope = ORDERS[instruction.take(ORDERS) or "acq_rel"], SCOPES[instruction.need(SCOPES)]
    traits = Trait.FENCES_DEVICE if scope is Scope.DEVICE else Trait.NONE
    return Native("op_fence", flags=flags, scope=scope, traits=traits, cost=COST)


def _proxy_fence(instruction: Instruction) -> Native:
    """Only the order between shared memory and the asynchronous proxy is checked."""
    proxy = instruction.need(("async", "async::generic", "alias", "tensormap::generic"))
    instruction.take(("sync_restrict::shared::cta", "sync_restrict::shared::cluster"))
    instruction.take(ORDERS)
    instruction.take(SCOPES)
    if space_of(instruction) is not Space.GLOBAL and proxy.startswith("async"):
        return Native("op_proxy_fence", cost=COST)
    return Native("op_nothing", (Slot(Role.HINT, "b64"),) * len(instruction.shape))


def _prefetch(instruction: Instruction) -> Native:
    instruction.need(("L1", "L2", "tensormap", *EVICTIONS))
    instruction.take(SPACES)
    return Native("op_nothing", (Slot(Role.HINT, "b64"),) * len(instruction.shape))


def _cache_policy(instruction: Instruction) -> Lanewise:
    instruction.need(("fractional", "range", "cvt"))
    instruction.need(("b64",))
    instruction.has("L2")
    instruction.has("global")
    return Lanewise(
        results("b64") + (Slot(Role.HINT, "b64"),) * (len(instruction.shape) - 1) + cache_hints(instruction), "d = 0;"
    )


def _convert_address(instruction: Instruction) -> Lanewise:
    window, type_ = WINDOWS.get(SPACES[instruction.need(SPACES)]), instruction.need(("u64",))
    from_generic = instruction.has("to")
    value = "a" if not window else "(u32)a" if from_generic else f"{window} + (u32)a"
    return Lanewise(results(type_) + inputs(type_), f"d = {value};")


def _is_in_space(instruction: Instruction) -> Lanewise:
    name = instruction.need(("global", "local", "shared", "shared::cta", "shared::cluster"))
    window = WINDOWS.get(SPACES[name])
    test = f"in_window(a, {window})" if window else "!in_window(a, SHARED_WINDOW) && !in_window(a, LOCAL_WINDOW)"
    own_block = " && !((u32)a >> SHARED_RANK_SHIFT)" if name in ("shared", "shared::cta") else ""
    return Lanewise(results("pred") + inputs("u64"), f"d = {test}{own_block};")


FAMILY: Family = {
    **dict.fromkeys(("ld", "ldu", "st"), _load_or_store),
    **dict.fromkeys(("atom", "red"), _atomic),
    **dict.fromkeys(("membar", "fence"), _fence),
    **dict.fromkeys(("membar.proxy", "fence.proxy"), _proxy_fence),
    **dict.fromkeys(("prefetch", "prefetchu", "applypriority", "discard"), _prefetch),
    "createpolicy": _cache_policy,
    "cvta": _convert_address,
    "isspacep": _is_in_space,
}
