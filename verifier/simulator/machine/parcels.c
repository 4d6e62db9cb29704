/* Between registers and parcels. Doubt about a value travels with it. */
#include "machine.h"

/* A lane's doubt means nothing until the lane is among the doubted. */
static u8 *doubt_of(Parcel *parcel, u32 lane, Origin origin) {
    u8 *bits = parcel->doubt.bits + lane * parcel->size;
    if (!(parcel->doubt.lanes >> lane & 1)) memset(bits, 0, parcel->size), parcel->doubt.origin[lane] = origin;
    if (origin == computed_from(origin)) parcel->doubt.origin[lane] = origin;
    parcel->doubt.lanes |= 1u << lane;
    return bits;
}

void pack(Parcel *parcel, u32 at, u32 width, Warp *w, Operand operand, u32 lanes) {
    const u8 *values = row(w, operand);
    u8 *to = parcel->data + at;
    u32 size = parcel->size, stride = operand & WIDE ? 8 : 4;
    if (lanes == ALL_LANES && size == stride && width == stride)
        memcpy(to, values, LANES * stride);
    else
        WITH_CONSTANT_SIZE(width, EACH_LANE(l, lanes) memcpy(to + size * l, values + stride * l, MIN(SIZE, 8)));
    EACH_LANE(l, lanes & uninitialised_lanes(w, operand)) {
        u64 bits = uninitialised_bits(w, operand, l) & low_bits(8 * width);
        if (bits) memcpy(doubt_of(parcel, l, origin_in(w, operand, l)) + at, &bits, width);
    }
}

INLINE u64 widened(const u8 *bytes, u32 width, bool is_signed) {
    u32 spare = is_signed ? 64 - 8 * width : 0;
    return (s64)(value_at(bytes, width) << spare) >> spare;
}

void unpack(const Parcel *parcel, u32 at, u32 width, bool is_signed, Warp *w, Operand result, u32 lanes) {
    const u8 *from = parcel->data + at;
    u32 size = parcel->size, values[LANES];
    if (width == 4 && size == 4 && !(result & WIDE)) {
        write_narrow(row(w, result), (const u32 *)from, lanes);
    } else if (width <= 4 && !(result & WIDE)) {
        WITH_CONSTANT_SIZE(size, {
            if (width == 4)
                EVERY_LANE(l) memcpy(&values[l], from + l * SIZE, 4);
            if (width == 2)
                EVERY_LANE(l) values[l] = widened(from + l * SIZE, 2, is_signed);
            if (width == 1)
                EVERY_LANE(l) values[l] = widened(from + l * SIZE, 1, is_signed);
        });
        write_narrow(row(w, result), values, lanes);
    } else {
        EACH_LANE(l, lanes) put(w, result, l, widened(from + l * size, width, is_signed));
    }
    on_result(w, result, lanes);
    EACH_LANE(l, lanes & parcel->doubt.lanes)
        mark_uninitialised(w, result, l, widened(parcel->doubt.bits + l * size + at, width, is_signed),
                           parcel->doubt.origin[l]);
}

/* NULL if none of these bytes is in doubt. */
static const u8 *doubt_in(const Parcel *parcel, u32 lane, u32 at, u32 bytes) {
    if (!(parcel->doubt.lanes >> lane & 1)) return NULL;
    const u8 *bits = parcel->doubt.bits + lane * parcel->size + at;
    u8 any = 0;
    for (u32 i = 0; i < bytes; i++) any |= bits[i];
    return any ? bits : NULL;
}

/* The bytes must not have been given before. */
void move_bytes(Parcel *to, u32 to_lane, u32 to_at, const Parcel *from, u32 from_lane, u32 from_at, u32 bytes) {
    memcpy(PIECE(to, to_lane) + to_at, PIECE(from, from_lane) + from_at, bytes);
    const u8 *bits = doubt_in(from, from_lane, from_at, bytes);
    if (bits) memcpy(doubt_of(to, to_lane, from->doubt.origin[from_lane]) + to_at, bits, bytes);
}

void spread_doubt_to_word(Parcel *to, u32 word, const Parcel *from, u32 from_at, u32 bytes, u32 lane) {
    if (doubt_in(from, lane, from_at, bytes))
        ((u32 *)doubt_of(to, lane, computed_from(from->doubt.origin[lane])))[word] = ~0u;
}
