/* TMA: bulk copies of a box of a tensor, and the changing of the maps that describe them. */
#include "bulk.h"
#include "numbers.h"
#include "tensor_map.h"
#include "variants.h"

_Static_assert(sizeof(SimTensorMap) == 128, "a CUtensorMap's size");
enum { MAP_ALIGNMENT = 64, BOX_ALIGNMENT = 128, MOST_BOX = 256, MOST_STEP = 8 };

typedef struct {
    u8 width;
    Number number;
    bool is_signed, is_tf32;
} ElementType;

/* By CUtensorMapDataType. */
static const ElementType TYPES[] = {
    {1},
    {2},
    {4},
    {4, .is_signed = true},
    {8},
    {8, .is_signed = true},
    {2, NUMBER_F16},
    {4, NUMBER_F32},
    {8, NUMBER_F64},
    {2, NUMBER_BF16},
    {4, NUMBER_F32},
    {4, NUMBER_F32, .is_tf32 = true},
    {4, NUMBER_F32, .is_tf32 = true},
};
enum { TYPE_COUNT = sizeof TYPES / sizeof *TYPES };

/* ---- Maps ---- */

static u32 line_bytes(const SimTensorMap *map) {
    return (map->is_im2col ? map->channels_per_pixel : map->box[0]) * TYPES[map->type].width;
}
static u32 swizzle_span(const SimTensorMap *map) { return PIECE_BYTES << map->swizzle; }
static u32 steps_along(const SimTensorMap *map, u32 axis) {
    return (map->box[axis] + map->steps[axis] - 1) / map->steps[axis];
}

static u64 line_count(const SimTensorMap *map) {
    u64 count = map->is_im2col ? map->pixels_per_column : 1;
    for (u32 axis = 1; !map->is_im2col && axis < map->rank; axis++) count *= steps_along(map, axis);
    return count;
}

/* The driver checks the maps that it encodes, but a kernel may make its own, or pass something else. */
static const char *flaw_of(const SimTensorMap *map, const BulkForm *form) {
    if (!map->rank || map->rank > SIM_TENSOR_MOST_RANK || map->type >= TYPE_COUNT || map->swizzle > 3 || !map->address)
        return "that was never encoded. Pass one from `cuTensorMapEncodeTiled`, as a `const __grid_constant__` "
               "parameter";
    if (map->rank != form->rank) return "that has another number of dimensions than the copy";
    if (map->is_im2col != form->is_im2col) return "that is for the other of the modes `tile` and `im2col`";
    if (map->interleave) return "with an interleaved layout, which the simulator lacks";
    for (u32 axis = 0; axis < map->rank; axis++) {
        if (axis && (!map->steps[axis] || map->steps[axis] > MOST_STEP))
            return "with an element stride that is not from 1 to 8";
        if (!map->is_im2col && (!map->box[axis] || map->box[axis] > MOST_BOX))
            return "with a box size that is not from 1 to 256";
        if ((axis ? map->strides[axis - 1] : map->address) % PIECE_BYTES)
            return "whose address or strides are not multiples of 16 bytes";
    }
    if (!line_bytes(map) || line_bytes(map) % PIECE_BYTES) return "whose box's rows are not a multiple of 16 bytes";
    if (map->swizzle && line_bytes(map) > swizzle_span(map)) return "whose box's rows are wider than its swizzle";
    if (line_count(map) * line_bytes(map) > 1 << SHARED_OFFSET_BITS)
        return "whose box is larger than any shared memory";
    return NULL;
}

static SimTensorMap read_map(BulkCopy *copy, u64 address) {
    Warp *w = copy->w;
    if (in_window(address, SHARED_WINDOW) || in_window(address, LOCAL_WINDOW))
        fault(w, copy->in, copy->lane, SIM_FAULTED,
              "copies by a tensor map in %s memory. Pass it as a `const __grid_constant__` parameter",
              in_window(address, SHARED_WINDOW) ? "shared" : "local");
    if (address % MAP_ALIGNMENT)
        on_stray_access(w, copy->in, copy->lane, STRAY_MISALIGNED, READS, address, MAP_ALIGNMENT);
    SimTensorMap map;
    Parcel parcel;
    open_bulk_parcel(copy, &parcel, PIECE_BYTES);
    EVERY_LANE(l) parcel.address[l] = address + l * PIECE_BYTES;
    load(w, copy->in, low_bits(sizeof map / PIECE_BYTES), &parcel);
    memcpy(&map, parcel.data, sizeof map);
    const char *flaw = flaw_of(&map, copy->form);
    if (flaw) fault(w, copy->in, copy->lane, SIM_FAULTED, "copies by a tensor map %s", flaw);
    return map;
}

/* ---- Boxes. A line of one runs along the innermost dimension. ---- */

typedef struct {
    SimTensorMap map;
    s64 start[SIM_TENSOR_MOST_RANK], at[SIM_TENSOR_MOST_RANK]; /* the coordinates of its first line, and of this one */
    u32 filter[SIM_TENSOR_MOST_RANK];                          /* what im2col adds to them */
    u64 shared;
    u32 line, piece;
} Box;

/* In im2col mode the lines are pixels, which go through the bounding box of one image after another. */
static void next_line(Box *box) {
    const SimTensorMap *map = &box->map;
    box->line++, box->piece = 0;
    for (u32 axis = 1; axis < map->rank; axis++) {
        bool is_image = map->is_im2col && axis == map->rank - 1;
        box->at[axis] += is_image ? 1 : map->steps[axis];
        if (is_image) return;
        if (box->at[axis] <
            (map->is_im2col ? (s64)map->sizes[axis] + map->upper_corner[axis - 1] : box->start[axis] + map->box[axis]))
            return;
        box->at[axis] = map->is_im2col ? map->lower_corner[axis - 1] : box->start[axis];
    }
}

/* Up to 32 pieces of a box. */
typedef struct {
    u32 pieces, whole;
    u64 global[LANES], shared[LANES];
    u8 inside[LANES]; /* how many of its first bytes lie in the tensor */
} Batch;

static void next_batch(Box *box, u64 lines, Batch *batch) {
    const SimTensorMap *map = &box->map;
    u32 width = TYPES[map->type].width, span = swizzle_span(map), pitch = MAX(line_bytes(map), span);
    *batch = (Batch){0};
    for (u32 l = 0; l < LANES && box->line < lines; l++) {
        s64 along = box->start[0] * width + box->piece * PIECE_BYTES, left = (s64)map->sizes[0] * width - along;
        bool is_inside = along >= 0;
        batch->global[l] = map->address + along;
        for (u32 axis = 1; axis < map->rank; axis++) {
            u64 coordinate = box->at[axis] + box->filter[axis];
            is_inside &= coordinate < map->sizes[axis];
            batch->global[l] += coordinate * map->strides[axis - 1];
        }
        u64 plain = box->shared + box->line * pitch + box->piece * PIECE_BYTES;
        batch->shared[l] = plain ^ (plain >> 7 << 4 & (span - 1));
        batch->inside[l] = is_inside ? CLAMP(left, 0, PIECE_BYTES) : 0;
        batch->pieces |= 1u << l;
        batch->whole |= (u32)(batch->inside[l] == PIECE_BYTES) << l;
        if (++box->piece * PIECE_BYTES == line_bytes(map)) next_line(box);
    }
}

/* The tensor may end within a piece, and what is left of that goes an element at a time. */
static u32 open_remnant(BulkCopy *copy, const Box *box, const Batch *batch, u32 piece, Parcel *remnant) {
    open_bulk_parcel(copy, remnant, TYPES[box->map.type].width);
    EVERY_LANE(l) remnant->address[l] = batch->global[piece] + l * remnant->size;
    return low_bits(batch->inside[piece] / remnant->size);
}

static void load_batch(BulkCopy *copy, const Box *box, const Batch *batch) {
    Parcel parcel, remnant;
    open_bulk_parcel(copy, &parcel, PIECE_BYTES);
    memcpy(parcel.address, batch->global, sizeof parcel.address);
    load(copy->w, copy->in, batch->whole, &parcel);
    EACH_LANE(l, batch->pieces & ~batch->whole) {
        for (u32 i = 0; i < PIECE_BYTES / 2; i++)
            ((u16 *)PIECE(&parcel, l))[i] = box->map.fills_with_nan ? FILL_NAN : 0;
        if (!batch->inside[l]) continue;
        u32 elements = open_remnant(copy, box, batch, l, &remnant);
        load(copy->w, copy->in, elements, &remnant);
        EACH_LANE(i, elements) move_bytes(&parcel, l, i * remnant.size, &remnant, i, 0, remnant.size);
    }
    for (u32 *word = (u32 *)parcel.data; TYPES[box->map.type].is_tf32 && word < (u32 *)parcel.data + LANES * 4; word++)
        *word = tf32_bits(f32_value(*word), 0xfff + (*word >> 13 & 1), false);
    memcpy(parcel.address, batch->shared, sizeof parcel.address);
    deliver(copy, batch->pieces, &parcel, copy->in);
}

static void store_batch(BulkCopy *copy, const Box *box, const Batch *batch) {
    const ElementType *type = &TYPES[box->map.type];
    const Instruction as = {
        .detail = copy->in->detail | type->number << 8, .width = type->width, .flags = type->is_signed ? SIGNED : NONE};
    Parcel parcel, remnant;
    u32 wanted = 0;
    EVERY_LANE(l) wanted |= batch->inside[l] ? LANE_BIT[l] : 0;
    open_bulk_parcel(copy, &parcel, PIECE_BYTES);
    memcpy(parcel.address, batch->shared, sizeof parcel.address);
    load(copy->w, copy->in, wanted, &parcel);
    memcpy(parcel.address, batch->global, sizeof parcel.address);
    deliver(copy, batch->whole, &parcel, &as);
    EACH_LANE(l, wanted & ~batch->whole) {
        u32 elements = open_remnant(copy, box, batch, l, &remnant);
        EACH_LANE(i, elements) move_bytes(&remnant, i, 0, &parcel, l, i * remnant.size, remnant.size);
        deliver(copy, elements, &remnant, &as);
    }
}

static void check_box(const BulkCopy *copy, const Box *box) {
    if (box->shared % BOX_ALIGNMENT)
        on_stray_access(copy->w, copy->in, copy->lane, STRAY_MISALIGNED, copy->form->to_global ? READS : WRITES,
                        box->shared, BOX_ALIGNMENT);
    if (box->start[0] * TYPES[box->map.type].width % PIECE_BYTES)
        fault(copy->w, copy->in, copy->lane, SIM_FAULTED,
              "copies a box whose rows begin at element %d of the tensor's, which is not a multiple of 16 bytes",
              (s32)box->start[0]);
    for (u32 axis = 0; copy->form->to_global && axis < box->map.rank; axis++)
        if (box->start[axis] < 0)
            fault(copy->w, copy->in, copy->lane, SIM_FAULTED,
                  "stores a box at the coordinate %d. Only a load's may be negative", (s32)box->start[axis]);
}

/* Operands of a load: the box in shared memory, the map, the coordinates, the mbarrier, and im2col's offsets. Those of
 * a store: the map, the coordinates, and the box. */
void op_tensor_copy(Warp *w, const Instruction *in, u32 lanes) {
    EACH_LANE_IN_ORDER(w, lane, lanes) {
        BulkCopy copy = begin_bulk_copy(w, in, lane);
        bool is_load = !copy.form->to_global;
        const Operand *coordinates = in->operand + is_load + 1, *rest = coordinates + copy.form->rank;
        Box box = {read_map(&copy, bulk_address(&copy, in->operand[is_load], is_load, GENERIC)),
                   .shared = bulk_address(&copy, is_load ? in->operand[0] : *rest, !is_load, SHARED)};
        for (u32 axis = 0; axis < box.map.rank; axis++)
            box.start[axis] = box.at[axis] = (s32)get(w, coordinates[axis], lane);
        for (u32 axis = 1; is_load && box.map.is_im2col && axis < box.map.rank - 1u; axis++)
            box.filter[axis] = (u16)get(w, rest[axis], lane);
        check_box(&copy, &box);
        u64 lines = line_count(&box.map);
        for (Batch batch; box.line < lines;) {
            next_batch(&box, lines, &batch);
            (is_load ? load_batch : store_batch)(&copy, &box, &batch);
        }
        copy.bytes = lines * line_bytes(&box.map);
        end_bulk_copy(&copy, *rest);
    }
}

/* ---- Changing maps ---- */

#define FIELD(name) {offsetof(SimTensorMap, name), sizeof((SimTensorMap){0}.name), 1}
#define FIELDS(name)                                               \
    {offsetof(SimTensorMap, name), sizeof *(SimTensorMap){0}.name, \
     sizeof((SimTensorMap){0}.name) / sizeof *(SimTensorMap){0}.name}

static u64 as_the_driver_has_it(MapField field, u64 value) {
    static const u8 TYPE_NUMBERS[TYPE_COUNT] = {0, 1, 2, 3, 4, 5, 6, 7, 10, 8, 9, 11, 12};
    if (field == MAP_FIELD_ELEMTYPE && value < TYPE_COUNT) return TYPE_NUMBERS[value];
    return field == MAP_FIELD_RANK ? value + 1 : value;
}

/* Operands: the map, the dimension, and the value. */
void op_replace_in_map(Warp *w, const Instruction *in, u32 lanes) {
    static const struct {
        u32 offset, size, count;
    } PLACES[] = {
        [MAP_FIELD_GLOBAL_ADDRESS] = FIELD(address), [MAP_FIELD_RANK] = FIELD(rank),
        [MAP_FIELD_BOX_DIM] = FIELDS(box),           [MAP_FIELD_GLOBAL_DIM] = FIELDS(sizes),
        [MAP_FIELD_GLOBAL_STRIDE] = FIELDS(strides), [MAP_FIELD_ELEMENT_STRIDE] = FIELDS(steps),
        [MAP_FIELD_ELEMTYPE] = FIELD(type),          [MAP_FIELD_INTERLEAVE_LAYOUT] = FIELD(interleave),
        [MAP_FIELD_SWIZZLE_MODE] = FIELD(swizzle),   [MAP_FIELD_FILL_MODE] = FIELD(fills_with_nan),
    };
    u32 axis = get(w, in->operand[1], 0), size = PLACES[in->detail].size;
    if (axis >= PLACES[in->detail].count) return;
    Parcel parcel;
    open_parcel(&parcel, size);
    find_addresses(w, in->space, in->operand[0], in->offset + PLACES[in->detail].offset + axis * size, lanes, &parcel);
    EACH_LANE(l, lanes) {
        u64 value = as_the_driver_has_it(in->detail, get(w, in->operand[2], l));
        memcpy(PIECE(&parcel, l), &value, size);
    }
    store(w, in, lanes, &parcel);
}

/* Operands: the map in global memory, and the one in shared memory. */
void together_publish_map(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    const Instruction *in = w->at[first_lane(lanes)];
    Parcel parcel;
    open_parcel(&parcel, sizeof(SimTensorMap) / LANES);
    find_addresses(w, SHARED, in->operand[1], further_offset(in, 0), lanes, &parcel);
    EVERY_LANE(l) parcel.address[l] += l * parcel.size;
    load(w, in, lanes, &parcel);
    find_addresses(w, GLOBAL, in->operand[0], in->offset, lanes, &parcel);
    EVERY_LANE(l) parcel.address[l] += l * parcel.size;
    store(w, in, lanes, &parcel);
    on_meeting(w, lanes);
}
