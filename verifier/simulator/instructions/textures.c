/* Textures and surfaces, by the formulas of the CUDA programming guide's appendix "Texture Fetching".
 *
 * Texels move by ordinary loads and stores, so every check watches them.
 */
#include "machine/machine.h"
#include "numbers.h"
#include "texture_forms.h"
#include "texture_object.h"

enum { CHANNELS = 4, CUBE_FACES = 6, OUTSIDE = -1 };
enum { WEIGHT_BITS = 8, WHOLE_WEIGHT = 1 << WEIGHT_BITS }; /* the hardware interpolates in fixed point */

static const TextureForm *form_of(const Instruction *in) { return (const TextureForm *)in->table; }
static u32 texel_bytes(const SimTextureObject *object) { return object->channels * object->channel_bytes; }

static u64 row_address(const SimTextureObject *object, u64 y, u64 z, u64 layer) {
    return object->address + ((layer * object->sizes[2] + z) * object->sizes[1] + y) * object->pitch;
}

/* ---- Objects ---- */

static const char *misfit(const SimTextureObject *object, const TextureForm *form) {
    if (object->is_linear_memory && !form->has_whole_coordinates)
        return "that is linear memory, which only `tex1Dfetch` can read";
    bool sees_faces_as_layers = object->mark == SIM_SURFACE_MARK && object->is_cube;
    if (sees_faces_as_layers ? !form->is_layered
                             : object->is_cube != form->is_cube || object->is_layered != form->is_layered)
        return "of another kind. Layered ones and cubemaps have functions of their own";
    for (u32 axis = form->rank; axis < 3; axis++)
        if (object->sizes[axis] > 1) return "that has more dimensions than it gives coordinates";
    return NULL;
}

/* NULL after a finding, if the object has been destroyed. */
static const SimTextureObject *object_of(Warp *w, const Instruction *in, u32 lanes, u64 handle, u64 mark) {
    const char *noun = mark == SIM_TEXTURE_MARK ? "texture" : "surface";
    const Buffer *buffer = buffer_at(w->launch->machine, handle);
    bool is_record = buffer && buffer->given.address == handle && buffer->given.size == sizeof(SimTextureObject);
    if (is_record && buffer->is_freed) {
        EACH_LANE(l, lanes) on_stray_access(w, in, l, STRAY_FREED, READS, handle, sizeof mark);
        return NULL;
    }
    const SimTextureObject *object = is_record ? (const SimTextureObject *)buffer->given.data : NULL;
    if (!object || object->mark != mark)
        fault(w, in, first_lane(lanes), SIM_FAULTED,
              "uses %#llx as a %s object, which it is not. Check that making the object succeeded",
              (unsigned long long)handle, noun);
    const char *why = misfit(object, form_of(in));
    if (why) fault(w, in, first_lane(lanes), SIM_FAULTED, "uses a %s %s", noun, why);
    return object;
}

/* Those of the lanes that use the same object as the first. */
static u32 lanes_sharing(const Warp *w, Operand handle, u32 lanes) {
    u32 sharing = 0;
    EACH_LANE(l, lanes) sharing |= (u32)(get(w, handle, l) == get(w, handle, first_lane(lanes))) << l;
    return sharing;
}

/* ---- From coordinates to texels ---- */

/* Along each axis: the texel at or below the point, the next one, and the weight of that. */
typedef struct {
    s64 index[3][2];
    u32 next_weight[3];
    u32 layer;
} Point;

static s64 addressed(s64 index, s64 size, SimAddressing mode) {
    if (index >= 0 && index < size) return index;
    s64 folded = (index % (2 * size) + 2 * size) % (2 * size);
    switch (mode) {
    case SIM_WRAP: return folded % size;
    case SIM_MIRROR: return folded < size ? folded : 2 * size - 1 - folded;
    case SIM_CLAMP: return CLAMP(index, 0, size - 1);
    default: return OUTSIDE;
    }
}

static void place_along(Point *point, const SimTextureObject *object, u32 axis, f64 position, bool interpolates) {
    position = position == position ? CLAMP(position, -0x1p40, 0x1p40) : 0;
    s64 fixed = interpolates ? floor((position - 0.5) * WHOLE_WEIGHT + 0.5) : floor(position) * WHOLE_WEIGHT;
    for (int next = 0; next < 2; next++)
        point->index[axis][next] =
            addressed((fixed >> WEIGHT_BITS) + next, object->sizes[axis], object->addressing[axis]);
    point->next_weight[axis] = fixed & (WHOLE_WEIGHT - 1);
}

/* Turns a direction into coordinates from 0 to 1 on the face that it meets, which it returns. */
static u32 project_onto_cube(f32 at[3]) {
    f32 x = at[0], y = at[1], z = at[2];
    u32 axis = fabsf(z) >= fabsf(x) && fabsf(z) >= fabsf(y) ? 2 : fabsf(y) >= fabsf(x);
    u32 face = 2 * axis + (at[axis] < 0);
    f32 reach = fabsf(at[axis]);
    const f32 across[CUBE_FACES] = {-z, z, x, x, x, -x}, down[CUBE_FACES] = {-y, -y, z, -z, -y, -y};
    at[0] = (across[face] / reach + 1) / 2, at[1] = (down[face] / reach + 1) / 2;
    return face;
}

static Point point_of(const Warp *w, u32 lane, const SimTextureObject *object, const TextureForm *form,
                      const Operand *coordinates) {
    Point point = {0};
    u32 faces = form->is_cube ? CUBE_FACES : 1;
    if (form->is_layered) {
        s32 layer = get(w, *coordinates++, lane);
        point.layer = faces * addressed(layer, object->layers / faces, SIM_CLAMP);
    }
    f32 at[3];
    for (u32 axis = 0; axis < form->rank + form->is_cube; axis++) at[axis] = f32_value(get(w, coordinates[axis], lane));
    if (form->is_cube) point.layer += project_onto_cube(at);
    for (u32 axis = 0; axis < MIN(form->rank, object->rank); axis++) {
        f32 scale = object->has_unit_coordinates || form->is_cube ? object->sizes[axis] : 1;
        if (form->has_whole_coordinates)
            place_along(&point, object, axis, (s32)get(w, coordinates[axis], lane), false);
        else
            place_along(&point, object, axis, at[axis] * scale, object->interpolates || form->gathers);
    }
    return point;
}

/* A corner has a bit for each axis, which chooses the next texel. */
static f64 weight_of(const Point *point, u32 corner) {
    f64 weight = 1;
    for (u32 axis = 0; axis < 3; axis++) {
        u32 next = point->next_weight[axis];
        weight *= (f64)(corner >> axis & 1 ? next : WHOLE_WEIGHT - next) / WHOLE_WEIGHT;
    }
    return weight;
}

/* ---- Sampling ---- */

static u32 widened_channel(const SimTextureObject *object, const u8 *bytes) {
    u32 bits = 8 * object->channel_bytes, raw = value_at(bytes, object->channel_bytes);
    if (object->kind == SIM_FLOATING_CHANNELS) return f32_bits(f16_value(raw));
    bool is_signed = object->kind == SIM_SIGNED_CHANNELS;
    s32 whole = is_signed ? (s32)(raw << (32 - bits)) >> (32 - bits) : raw;
    return object->gives_unit_values ? f32_bits(MAX(whole / (f32)low_bits(bits - is_signed), -1)) : whole;
}

/* Gives each lane a word for each channel of the texel at this corner of its point. */
static void fetch(Warp *w, const Instruction *in, u32 lanes, const SimTextureObject *object, const Point *points,
                  u32 corner, Parcel *words) {
    Parcel texels;
    open_parcel(&texels, texel_bytes(object)), open_parcel(words, CHANNELS * sizeof(u32));
    u32 inside = 0;
    EACH_LANE(l, lanes) {
        const Point *point = &points[l];
        s64 x = point->index[0][corner & 1], y = point->index[1][corner >> 1 & 1], z = point->index[2][corner >> 2];
        texels.address[l] = row_address(object, y, z, point->layer) + x * texels.size;
        inside |= (u32)(x != OUTSIDE && y != OUTSIDE && z != OUTSIDE) << l;
        memcpy(PIECE(words, l), object->border, words->size);
    }
    load(w, in, inside, &texels);
    EACH_LANE(l, inside) {
        u32 *word = memset(PIECE(words, l), 0, words->size);
        for (u32 channel = 0, at = 0; channel < object->channels; channel++, at += object->channel_bytes) {
            if (object->channel_bytes == sizeof *word) {
                move_bytes(words, l, at, &texels, l, at, sizeof *word);
            } else {
                word[channel] = widened_channel(object, PIECE(&texels, l) + at);
                spread_doubt_to_word(words, channel, &texels, at, object->channel_bytes, l);
            }
        }
    }
}

static void interpolate(Warp *w, const Instruction *in, u32 lanes, const SimTextureObject *object, const Point *points,
                        Parcel *result) {
    f64 sums[LANES][CHANNELS] = {0};
    for (u32 corner = 0; corner < 1u << object->rank; corner++) {
        f64 weights[LANES];
        u32 weighty = 0;
        EACH_LANE(l, lanes) weighty |= (u32)((weights[l] = weight_of(&points[l], corner)) != 0) << l;
        Parcel words;
        fetch(w, in, weighty, object, points, corner, &words);
        EACH_LANE(l, weighty) {
            for (u32 channel = 0, at = 0; channel < CHANNELS; channel++, at += sizeof(u32)) {
                sums[l][channel] += weights[l] * f32_value(value_at(PIECE(&words, l) + at, sizeof(u32)));
                spread_doubt_to_word(result, channel, &words, at, sizeof(u32), l);
            }
        }
    }
    EACH_LANE(l, lanes)
        for (u32 channel = 0; channel < CHANNELS; channel++) ((f32 *)PIECE(result, l))[channel] = sums[l][channel];
}

static void gather_channel(Warp *w, const Instruction *in, u32 lanes, const SimTextureObject *object,
                           const Point *points, Parcel *result) {
    static const u8 CORNERS[CHANNELS] = {2, 3, 1, 0};
    for (u32 i = 0; i < CHANNELS; i++) {
        Parcel words;
        fetch(w, in, lanes, object, points, CORNERS[i], &words);
        EACH_LANE(l, lanes)
            move_bytes(result, l, i * sizeof(u32), &words, l, form_of(in)->gathered_channel * sizeof(u32), sizeof(u32));
    }
}

static void sample(Warp *w, const Instruction *in, u32 lanes, const SimTextureObject *object, Parcel *result) {
    const TextureForm *form = form_of(in);
    Point points[LANES];
    EACH_LANE(l, lanes) points[l] = point_of(w, l, object, form, in->operand + CHANNELS + 1);
    if (form->gathers)
        gather_channel(w, in, lanes, object, points, result);
    else if (object->interpolates && !form->has_whole_coordinates)
        interpolate(w, in, lanes, object, points, result);
    else
        fetch(w, in, lanes, object, points, 0, result);
}

/* Operands: four results, the handle, the layer if there is one, and the coordinates. */
void op_sample(Warp *w, const Instruction *in, u32 lanes) {
    for (u32 group; lanes; lanes &= ~group) {
        Operand handle = in->operand[CHANNELS];
        group = lanes_sharing(w, handle, lanes);
        const SimTextureObject *object = object_of(w, in, group, get(w, handle, first_lane(group)), SIM_TEXTURE_MARK);
        Parcel result;
        open_parcel(&result, CHANNELS * sizeof(u32));
        memset(result.data, 0, sizeof result.data);
        if (object) sample(w, in, group, object, &result);
        for (u32 i = 0; i < CHANNELS; i++)
            unpack(&result, i * sizeof(u32), sizeof(u32), false, w, in->operand[i], group);
    }
}

/* ---- Surfaces ---- */

/* `place` is the handle, the layer if there is one, and the coordinates, of which the first counts bytes. Gives the
 * lanes that have an address. */
static u32 find_on_surfaces(Warp *w, const Instruction *in, u32 lanes, const Operand *place, Deed deed,
                            Parcel *parcel) {
    enum { X, Y, Z, LAYER, AXES };
    const TextureForm *form = form_of(in);
    u32 found = 0;
    EACH_LANE(l, lanes) {
        const SimTextureObject *object = object_of(w, in, 1u << l, get(w, *place, l), SIM_SURFACE_MARK);
        if (!object) continue;
        const s64 ends[AXES] = {object->pitch, object->sizes[Y], object->sizes[Z], object->layers};
        s64 at[AXES] = {[LAYER] = form->is_layered ? (s32)get(w, place[1], l) : 0};
        for (u32 axis = 0; axis < form->rank; axis++) at[axis] = (s32)get(w, place[1 + form->is_layered + axis], l);
        bool is_inside = true;
        for (u32 axis = 0; axis < AXES && is_inside; axis++) {
            s64 last = ends[axis] - (axis == X ? parcel->size : 1);
            if (form->boundary == BOUNDARY_CLAMP) at[axis] = CLAMP(at[axis], 0, last);
            is_inside = at[axis] >= 0 && at[axis] <= last;
            if (!is_inside && form->boundary == BOUNDARY_TRAP)
                on_surface_overrun(w, in, l, deed, axis, at[axis], ends[axis]);
        }
        parcel->address[l] = row_address(object, at[Y], at[Z], at[LAYER]) + at[X];
        found |= (u32)is_inside << l;
    }
    return found;
}

/* Operands: `count` results, and then the place. */
void op_load_surface(Warp *w, const Instruction *in, u32 lanes) {
    Parcel parcel;
    open_parcel(&parcel, in->width * in->count);
    memset(parcel.data, 0, LANES * parcel.size);
    load(w, in, find_on_surfaces(w, in, lanes, in->operand + in->count, READS, &parcel), &parcel);
    for (u32 i = 0; i < in->count; i++) unpack(&parcel, i * in->width, in->width, false, w, in->operand[i], lanes);
}

/* Operands: the place, and then `count` values. */
void op_store_surface(Warp *w, const Instruction *in, u32 lanes) {
    Parcel parcel;
    open_parcel(&parcel, in->width * in->count);
    for (u32 i = 0; i < in->count; i++)
        pack(&parcel, i * in->width, in->width, w, in->operand[in->operands - in->count + i], lanes);
    store(w, in, find_on_surfaces(w, in, lanes, in->operand, WRITES, &parcel), &parcel);
}
