"""Textures and surfaces, through the objects that the runtime makes."""

from verifier.simulator.abi import Flag, Flow
from verifier.simulator.instructions.forms import (
    ADDRESS,
    Family,
    Instruction,
    Native,
    Refused,
    Role,
    Slot,
    bits_of,
    controls,
    inputs,
    results,
    table_of,
)
from verifier.simulator.instructions.memory import COST, vector_length
from verifier.simulator.instructions.texture_abi import Boundary, TextureForm

RANKS = {"1d": 1, "2d": 2, "3d": 3, "a1d": 1, "a2d": 2, "cube": 2, "acube": 2}
CHANNEL_TYPES, CHANNELS = ("u32", "s32", "f32"), "rgba"
UNUSED = Slot(Role.HINT, "b32")


def _geometry(instruction: Instruction) -> TextureForm:
    name = instruction.need(RANKS)
    return TextureForm(rank=RANKS[name], is_layered=name.startswith("a"), is_cube=name.endswith("cube"))


def _coordinates(form: TextureForm, type_: str) -> tuple[Slot, ...]:
    """A vector has no length of three, so PTX pads one to four."""
    slots = (*controls("u32") * form.is_layered, *controls(type_) * (form.rank + form.is_cube))
    return (*slots, UNUSED) if len(slots) == 3 else slots


def _sample(instruction: Instruction) -> Native:
    form = _geometry(instruction)
    instruction.need(("v4",))
    channel_type, coordinate_type = instruction.need(CHANNEL_TYPES), instruction.need(("s32", "f32"))
    form.has_whole_coordinates = coordinate_type == "s32"
    if instruction.name == "tld4":
        form.gathers, form.gathered_channel = True, instruction.variant(*CHANNELS)
    # They choose among mipmaps, and every texture here has one level.
    choosers = {None: 0, "base": 0, "level": 1, "grad": 2}[instruction.take(("base", "level", "grad"))]
    if len(instruction.shape) != 3 + choosers or (form.has_whole_coordinates and form.is_cube):
        raise Refused
    return Native(
        "op_sample",
        (
            *results(channel_type, 4),
            ADDRESS,
            *_coordinates(form, coordinate_type),
            *[UNUSED] * sum(instruction.shape[3:]),
        ),
        flags=Flag.READ_ONLY,
        table=table_of(form),
        flow=Flow.LOAD,
        is_by_handle=True,
        cost=8 * COST,
    )


def _surface(instruction: Instruction) -> Native:
    instruction.need(("b",))
    form, type_ = _geometry(instruction), instruction.need(("b8", "b16", "b32", "b64"))
    form.boundary = instruction.member(Boundary)
    instruction.take(("ca", "cg", "cs", "cv", "wb", "wt"))
    width, is_load = bits_of(type_) // 8, instruction.name == "suld"
    count, place = vector_length(instruction, width), (ADDRESS, *_coordinates(form, "s32"))
    return Native(
        "op_load_surface" if is_load else "op_store_surface",
        (*results(type_, count), *place) if is_load else (*place, *inputs(type_) * count),
        flags=Flag.READ_ONLY if is_load else Flag.NONE,
        width=width,
        count=count,
        table=table_of(form),
        flow=Flow.LOAD if is_load else Flow.EFFECT,
        written_address=None if is_load else 0,
        is_by_handle=True,
        cost=4 * COST,
        takes_wider=True,
    )


FAMILY: Family = {**dict.fromkeys(("tex", "tld4"), _sample), **dict.fromkeys(("suld", "sust"), _surface)}
