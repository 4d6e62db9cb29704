"""Hopper's asynchronous copies: of plain bytes, of tensors, and of registers to another block of the cluster."""

from functools import partial

from verifier.simulator.abi import Atomic, Flag, Scope, Space, Trait
from verifier.simulator.instructions.bulk_abi import BulkForm, MapField
from verifier.simulator.instructions.forms import (
    ADDRESS,
    FLOATS,
    WHOLE_WARP,
    Family,
    Instruction,
    Native,
    Refused,
    Role,
    Slot,
    bits_of,
    constant,
    controls,
    inputs,
    table_of,
)
from verifier.simulator.instructions.memory import COST, atomic_detail, cache_hints, space_of

SHARED = ("shared::cta", "shared::cluster")
ON_MBARRIER = "mbarrier::complete_tx::bytes"
RANKS = ("1d", "2d", "3d", "4d", "5d")
WORDS = ("b32", "u32", "s32", "b64", "u64", "s64", *FLOATS)
PER_DIMENSION = (MapField.BOX_DIM, MapField.GLOBAL_DIM, MapField.GLOBAL_STRIDE, MapField.ELEMENT_STRIDE)


def _tensor_operands(instruction: Instruction, form: BulkForm) -> tuple[Slot, ...]:
    form.rank = 1 + instruction.variant(*RANKS)
    form.is_im2col = instruction.take(("tile", "im2col", "im2col_no_offs")) not in (None, "tile")
    if form.to_global == form.from_global or (form.is_im2col and form.rank < 3):
        raise Refused
    tensor = (ADDRESS, *controls("s32") * form.rank)
    offsets = controls("u16") * (form.rank - 2) * form.is_im2col
    return (*tensor, ADDRESS) if form.to_global else (ADDRESS, *tensor, ADDRESS, *offsets)


def _copy(instruction: Instruction, reduces: bool) -> Native:
    to, source = instruction.need(("global", *SHARED)), instruction.need(("global", *SHARED))
    form = BulkForm(to_global=to == "global", from_global=source == "global", reduces=reduces)
    instruction.need(("bulk_group" if form.to_global else ON_MBARRIER,))
    form.multicasts = not form.to_global and instruction.has("multicast::cluster")
    flags, detail, width = Flag.ASYNC_PROXY, 0, 0
    if form.reduces:
        flags, detail = flags | Flag.ATOMIC, instruction.member(Atomic)
    if instruction.has("tensor"):
        slots = _tensor_operands(instruction, form)
    else:
        slots = (ADDRESS, ADDRESS, *controls("u32"), *[ADDRESS] * (not form.to_global))
    if form.reduces and not form.rank:  # a tensor's type is in its map
        type_ = instruction.need((*WORDS, "f16", "bf16"))
        instruction.has("noftz")
        detail, width = atomic_detail(Atomic(detail), type_), bits_of(type_) // 8
        flags |= Flag.SIGNED if type_.startswith("s") else Flag.NONE
    if form.reduces and form.from_global:
        raise Refused
    return Native(
        "op_tensor_copy" if form.rank else "op_bulk_copy",
        (*slots, *controls("u16") * form.multicasts, *cache_hints(instruction)),
        detail,
        flags,
        width=width,
        table=table_of(form),
        traits=Trait.HAS_GATES,
        written_address=0 if form.to_global else None,
        cost=4 * COST,
    )


def _prefetch(instruction: Instruction) -> Native:
    instruction.need(("L2",))
    instruction.need(("global",))
    if instruction.has("tensor"):
        instruction.need(RANKS)
        instruction.take(("tile", "im2col"))
    cache_hints(instruction)
    return Native("op_nothing", (Slot(Role.HINT, "b64"),) * sum(instruction.shape))


def _wait(instruction: Instruction) -> Native:
    """Only the reading of shared memory is late, so `.read` makes no difference."""
    instruction.has("read")
    return Native("op_wait_for_bulk_copies", controls("u32"))


def _store(instruction: Instruction) -> Native:
    form, type_ = BulkForm(reduces=instruction.name == "red"), instruction.need(WORDS)
    count, width = int((instruction.take(("v2", "v4")) or "v1")[1]), bits_of(type_) // 8
    if count * width > 16:
        raise Refused(f"v{count}")
    instruction.take(("weak", "relaxed"))
    instruction.has("cluster")
    instruction.has(ON_MBARRIER)
    return Native(
        "op_store_async",
        (ADDRESS, *inputs(type_) * count, ADDRESS),
        atomic_detail(instruction.member(Atomic), type_) if form.reduces else 0,
        (Flag.ATOMIC if form.reduces else Flag.NONE) | (Flag.SIGNED if type_.startswith("s") else Flag.NONE),
        Space.SHARED if instruction.has("shared::cluster") else Space.GENERIC,
        width,
        count,
        table_of(form),
        Scope.CLUSTER,
        traits=Trait.HAS_GATES,
        cost=8 * COST,
    )


def _replace(instruction: Instruction) -> Native:
    instruction.need(("tile",))
    instruction.need(("b1024",))
    field = instruction.member(MapField)
    dimension = controls("u32") if field in PER_DIMENSION else (constant(0),)
    slots = (ADDRESS, *dimension, *controls(instruction.need(("b32", "b64"))))
    return Native("op_replace_in_map", slots, field, space=space_of(instruction), written_address=0, cost=COST)


def _publish(instruction: Instruction) -> Native:
    for modifier in ("global", "shared::cta", "tensormap::generic", "release", "sync", "aligned"):
        instruction.need((modifier,))
    instruction.need(("cta", "cluster", "gpu", "sys"))
    slots = (ADDRESS, ADDRESS, Slot(Role.HINT, "u32"), WHOLE_WARP)
    return Native("together_publish_map", slots, written_address=0, cost=2 * COST)


FAMILY: Family = {
    "cp.async.bulk": partial(_copy, reduces=False),
    "cp.reduce.async.bulk": partial(_copy, reduces=True),
    "cp.async.bulk.prefetch": _prefetch,
    "cp.async.bulk.commit_group": lambda _: Native("op_commit_bulk_copies"),
    "cp.async.bulk.wait_group": _wait,
    **dict.fromkeys(("st.async", "red.async"), _store),
    "tensormap.replace": _replace,
    "tensormap.cp_fenceproxy": _publish,
}
