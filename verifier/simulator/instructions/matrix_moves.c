/* Matrices between memory and the registers of a warp. Memory is reached a line at a time, whichever lanes hold it. */
#include "fragments.h"

/* `move_bytes`, by offsets in the parcels' data. */
INLINE void carry(Parcel *to, u32 to_at, const Parcel *from, u32 from_at, u32 bytes) {
    if (RARELY(from->doubt.lanes))
        move_bytes(to, to_at / to->size, to_at % to->size, from, from_at / from->size, from_at % from->size, bytes);
    else
        memcpy(to->data + to_at, from->data + from_at, bytes);
}

/* ---- `wmma.load` and `wmma.store`. `detail` says which matrix it is. ---- */

/* CUDA asks for 32 bytes of the address, but correct code with padded rows has only 16. */
enum { TILE_ALIGNMENT = 16, MOST_PARCELS = 2 };

/* The matrix as it lies in memory, without the gaps between its lines. */
typedef struct {
    Fragment f;
    bool is_across; /* memory's lines cross the fragment's */
    u32 line_bytes;
    Parcel parcels[MOST_PARCELS];
    u32 lanes[MOST_PARCELS];
} Stored;

static void find_matrix(Warp *w, const Instruction *in, Operand address, Operand stride, u32 lane, Deed deed,
                        Stored *m) {
    const MatrixForm *form = (const MatrixForm *)in->table;
    m->f = fragment_of(form, in->detail);
    m->is_across = form->by_columns[in->detail] != m->f.is_b;
    m->line_bytes = (m->is_across ? m->f.lines : m->f.length) * m->f.bits / 8;
    find_addresses(w, in->space, address, in->offset, 1u << lane, m->parcels);
    u64 start = m->parcels->address[lane], step = (s64)(s32)get(w, stride, lane) * m->f.bits / 8;
    u32 size = MIN(m->line_bytes, MAX_ACCESS), count = m->f.lines * m->f.length * m->f.bits / 8 / size;
    u32 line_shift = __builtin_ctz(m->line_bytes);
    for (u32 p = 0; p < MOST_PARCELS; p++) {
        open_parcel(&m->parcels[p], size);
        m->lanes[p] = count > p * LANES ? low_bits(MIN(count - p * LANES, LANES)) : 0;
        EVERY_LANE(l) {
            u32 at = (p * LANES + l) * size;
            m->parcels[p].address[l] = start + (at >> line_shift) * step + (at & (m->line_bytes - 1));
        }
    }
    if ((start | step) % TILE_ALIGNMENT == 0) return;
    on_stray_access(w, in, lane, STRAY_MISALIGNED, deed, start % TILE_ALIGNMENT ? start : start + step, TILE_ALIGNMENT);
}

/* Moves what each lane has at a spot, or its whole register where that lies in one piece. */
INLINE void move_spot(Stored *m, const Spot *s, Parcel *held, u32 bytes, Deed deed) {
    u32 element = m->f.bits, line = 8 * m->line_bytes; /* in bits */
    u32 line_step = m->is_across ? element : line, position_step = m->is_across ? line : element;
    u32 parcel_shift = __builtin_ctz(LANES * m->parcels->size);
    u32 which[LANES], at[LANES], size = held->size, start = s->shift / 8;
    EVERY_LANE(l) {
        u32 byte = ((s->line + l / 4) * line_step + (s->position + l % 4 * m->f.run) * position_step) / 8;
        which[l] = byte >> parcel_shift, at[l] = byte & low_bits(parcel_shift);
    }
    if (deed == WRITES)
        EVERY_LANE(l) carry(&m->parcels[which[l]], at[l], held, l * size + start, bytes);
    else if (m->parcels[0].doubt.lanes | m->parcels[1].doubt.lanes)
        EVERY_LANE(l) carry(held, l * size + start, &m->parcels[which[l]], at[l], bytes);
    else
        EVERY_LANE(l) memcpy(held->data + l * size + start, m->parcels[which[l]].data + at[l], bytes);
}

/* Operands: the registers, the address and the stride. */
void together_load_fragment(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    const Instruction *in = w->at[first_lane(lanes)];
    u32 count = ((const MatrixForm *)in->table)->registers[in->detail];
    Stored m;
    find_matrix(w, in, in->operand[count], in->operand[count + 1], first_lane(lanes), READS, &m);
    for (u32 p = 0; p < MOST_PARCELS; p++) load(w, in, m.lanes[p], &m.parcels[p]);
    u32 width = MAX(m.f.bits / 8, 4), distinct = m.f.lines * m.f.length * m.f.bits / (8 * width * LANES);
    Parcel held;
    EACH_SPOT(&m.f, s) {
        if (!s.shift) open_parcel(&held, width);
        if (m.is_across || !s.shift)
            WITH_CONSTANT_SIZE(m.is_across ? m.f.bits / 8 : width, move_spot(&m, &s, &held, MIN(SIZE, 8), READS));
        if (s.shift + m.f.bits < 32) continue;
        /* A fragment of halves has eight registers whatever its shape, and repeats its elements. */
        for (u32 i = s.index; i < count; i += distinct) unpack(&held, 0, width, false, w, in->operand[i], lanes);
    }
    on_meeting(w, lanes);
}

/* Operands: the address, the registers and the stride. */
void together_store_fragment(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    const Instruction *in = w->at[first_lane(lanes)];
    u32 count = ((const MatrixForm *)in->table)->registers[in->detail];
    Stored m;
    find_matrix(w, in, in->operand[0], in->operand[count + 1], first_lane(lanes), WRITES, &m);
    Parcel held;
    EACH_SPOT(&m.f, s) {
        open_parcel(&held, MAX(m.f.bits / 8, 4));
        pack(&held, 0, held.size, w, in->operand[1 + s.index], ALL_LANES);
        move_spot(&m, &s, &held, m.f.bits / 8, WRITES);
    }
    for (u32 p = 0; p < MOST_PARCELS; p++) store(w, in, m.lanes[p], &m.parcels[p]);
    on_meeting(w, lanes);
}

/* ---- 8 by 8 matrices of 16-bit elements, of which lane l holds two from row l / 4. `detail` transposes. ---- */

static void move_matrix(Parcel *to, u32 to_at, const Parcel *from, u32 from_at, bool transposes) {
    if (RARELY(from->doubt.lanes)) {
        for (u32 i = 0; i < 64; i++)
            carry(to, to_at + 2 * i, from, from_at + 2 * (transposes ? i % 8 * 8 + i / 8 : i), 2);
    } else if (transposes) {
        u16 *restrict out = (u16 *)(to->data + to_at);
        const u16 *restrict given = (const u16 *)(from->data + from_at);
        for (int i = 0; i < 8; i++)
#pragma GCC unroll 8
            for (int j = 0; j < 8; j++) out[8 * i + j] = given[8 * j + i];
    } else {
        memcpy(to->data + to_at, from->data + from_at, ROW_BYTES);
    }
}

/* Each of the first 8 * `count` lanes gives the address of one row. */
void together_load_matrices(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    const Instruction *in = w->at[first_lane(lanes)];
    Parcel rows, pairs;
    open_parcel(&rows, 16);
    find_addresses(w, in->space, in->operand[in->count], in->offset, lanes, &rows);
    load(w, in, lanes & low_bits(8 * in->count), &rows);
    for (u32 i = 0; i < in->count; i++) {
        open_parcel(&pairs, 4);
        move_matrix(&pairs, 0, &rows, ROW_BYTES * i, in->detail);
        unpack(&pairs, 0, 4, false, w, in->operand[i], lanes);
    }
    on_meeting(w, lanes);
}

void together_store_matrices(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    const Instruction *in = w->at[first_lane(lanes)];
    Parcel rows, pairs;
    open_parcel(&rows, 16);
    for (u32 i = 0; i < in->count; i++) {
        open_parcel(&pairs, 4);
        pack(&pairs, 0, 4, w, in->operand[1 + i], ALL_LANES);
        move_matrix(&rows, ROW_BYTES * i, &pairs, 0, in->detail);
    }
    find_addresses(w, in->space, in->operand[0], in->offset, lanes, &rows);
    store(w, in, lanes & low_bits(8 * in->count), &rows);
    on_meeting(w, lanes);
}

void together_transpose(Warp *w, u32 lanes) {
    on_whole_warp_needed(w, lanes);
    const Instruction *in = w->at[first_lane(lanes)];
    Parcel given, pairs;
    open_parcel(&given, 4), open_parcel(&pairs, 4);
    pack(&given, 0, 4, w, in->operand[1], ALL_LANES);
    move_matrix(&pairs, 0, &given, 0, true);
    unpack(&pairs, 0, 4, false, w, in->operand[0], lanes);
}
