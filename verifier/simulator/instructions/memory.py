"""Loads, stores, atomics, fences and asynchronous copies."""

from verifier.simulator.abi import Flag, Space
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
    constant,
    discarded,
    inputs,
    results,
)

TYPES = ("b8", *BYTES, *UNTYPED, *INTEGERS, *FLOATS)
SPACES = {
    **dict.fromkeys(("global", "const", "param", "param::entry", "param::func"), Space.GENERIC),
    **dict.fromkeys(("shared", "shared::cta"), Space.SHARED),
    "local": Space.LOCAL,
}
SCOPES = ("cta", "gpu", "sys")
EVICTIONS = tuple(f"L{level}::evict_{when}" for level in "12" for when in ("normal", "unchanged", "first", "last"))
CACHE_HINTS = ("ca", "cs", "lu", "wb", "wt", "nc", "L1::no_allocate", "L2::64B", "L2::128B", "L2::256B", *EVICTIONS)
ATOMICS = ("add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas")  # as in atomics.c, and then:
FLOAT_SUMS = ("f32", "f64", "f16", "bf16")
COST = 4


def space_of(instruction: Instruction) -> Space:
    return SPACES[instruction.take(SPACES) or "global"]


def _hints(instruction: Instruction) -> tuple[Slot, ...]:
    while instruction.take(CACHE_HINTS):
        pass
    return (Slot(Role.HINT, "b64"),) if instruction.has("L2::cache_hint") else ()


def _atomic_flags(instruction: Instruction, order: str | None) -> Flag:
    scope = Flag.BLOCK_SCOPE if instruction.take(SCOPES) == "cta" else Flag.NONE
    return Flag.ATOMIC | scope | (Flag.RELEASES if order in ("release", "acq_rel") else Flag.NONE)


def _load_or_store(instruction: Instruction) -> Native:
    type_, count = instruction.need(TYPES), int((instruction.take(("v2", "v4")) or "v1")[1])
    width, order = bits_of(type_) // 8, instruction.take(("weak", "volatile", "relaxed", "acquire", "release"))
    if width * count > 16:
        raise Refused(f"v{count}")
    flags = Flag.SIGNED if type_.startswith("s") else Flag.NONE
    if order == "volatile":
        flags |= Flag.VOLATILE
    elif order not in (None, "weak"):
        flags |= _atomic_flags(instruction, order)
    skips_cache = instruction.take(("cg", "cv"))
    if instruction.name == "st":
        function, slots = "op_store", (ADDRESS, *inputs(type_) * count)
    else:
        function, slots = "op_load", (*results(type_, count), ADDRESS)
        if flags & (Flag.VOLATILE | Flag.ATOMIC) or skips_cache:
            flags |= Flag.OBSERVES | Flag.POLLS
    slots += _hints(instruction)
    space = space_of(instruction)
    return Native(function, slots, flags=flags, space=space, width=width, count=count, cost=COST, takes_wider=True)


def _atomic(instruction: Instruction) -> Native:
    operation, type_ = instruction.variant(*ATOMICS), instruction.need((*UNTYPED, *INTEGERS, *FLOATS, *HALVES))
    name, element = ATOMICS[operation], type_.removesuffix("x2")
    if element in FLOAT_SUMS:
        if name != "add":
            raise Refused(name)
        instruction.has("noftz")
        operation = len(ATOMICS) + FLOAT_SUMS.index(element)
    flags = _atomic_flags(instruction, instruction.take(("relaxed", "acquire", "release", "acq_rel")))
    if type_.startswith("s"):
        flags |= Flag.SIGNED
    if name in ("exch", "cas"):  # how a lock is given up
        flags |= Flag.RELEASES
    if instruction.name == "atom":
        flags |= Flag.OBSERVES | Flag.POLLS
    result = results(type_) if instruction.name == "atom" else (discarded(type_),)
    values = inputs(type_, type_) if name == "cas" else (*inputs(type_), constant(0))
    slots = (*result, ADDRESS, *values, *_hints(instruction))
    return Native("op_atomic", slots, operation, flags, space_of(instruction), bits_of(type_) // 8, cost=2 * COST)


def _fence(instruction: Instruction) -> Native:
    instruction.take(("sc", "acq_rel", "acquire", "release"))
    instruction.need((*SCOPES, "gl"))
    return Native("op_fence", flags=Flag.RELEASES)


def _copy(instruction: Instruction) -> Native:
    instruction.need(("async",))
    if instruction.has("commit_group"):
        return Native("op_commit_copies")
    if instruction.has("wait_group"):
        return Native("op_wait_for_copies", inputs("u32"))
    if instruction.has("wait_all"):
        return Native("op_wait_for_all_copies")
    if instruction.has("mbarrier"):
        instruction.need(("arrive",))
        return _mbarrier(instruction, "arrive_after_copies" if instruction.has("noinc") else "after_copies")
    instruction.need(("ca", "cg"))
    instruction.need(("shared", "shared::cta"))
    instruction.need(("global",))
    hints = _hints(instruction)
    # Operands: destination, source, size, and the source's size if that is less.
    source_size = inputs("u32") if len(instruction.shape) - len(hints) == 4 else (constant(16),)
    return Native(
        "op_copy", (ADDRESS, ADDRESS, *inputs("u32"), *source_size, *hints), space=Space.SHARED, cost=4 * COST
    )


MBARRIER_MODES = ("init", "arrive", "arrive_drop", "test_wait", "test_parity", "after_copies", "arrive_after_copies")


def _mbarrier(instruction: Instruction, mode: str | None = None) -> Native:
    mode = mode or instruction.need(("init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait"))
    instruction.need(("b64",))
    for implied in ("noComplete", "acquire", "release", "cta"):
        instruction.has(implied)
    space = space_of(instruction)
    if mode == "inval":
        return Native("op_nothing", (ADDRESS,))
    if mode.endswith("_wait"):
        mode = "test_parity" if instruction.has("parity") else "test_wait"
        slots = (*results("pred"), ADDRESS, *inputs("u32" if mode == "test_parity" else "b64"))
    elif mode in ("arrive", "arrive_drop"):
        slots = (*results("b64"), ADDRESS, *(inputs("u32") if len(instruction.shape) == 3 else (constant(1),)))
    else:
        slots = (discarded("b64"), ADDRESS, *(inputs("u32") if mode == "init" else (constant(0),)))
    return Native("op_mbarrier", slots, MBARRIER_MODES.index(mode), space=space, cost=COST)


def _prefetch(instruction: Instruction) -> Native:
    instruction.need(("L1", "L2", *EVICTIONS))
    return Native("op_nothing", (ADDRESS,), space=space_of(instruction))


def _cache_policy(instruction: Instruction) -> Lanewise:
    instruction.need(("fractional",))
    instruction.need(("b64",))
    fraction = (Slot(Role.HINT, "f32"),) * (len(instruction.shape) - 1)
    return Lanewise(results("b64") + fraction + _hints(instruction), "d = 0;")


FAMILY: Family = {
    **dict.fromkeys(("ld", "ldu", "st"), _load_or_store),
    **dict.fromkeys(("atom", "red"), _atomic),
    **dict.fromkeys(("membar", "fence"), _fence),
    **dict.fromkeys(("prefetch", "prefetchu"), _prefetch),
    "cp": _copy,
    "mbarrier": _mbarrier,
    "createpolicy": _cache_policy,
}
