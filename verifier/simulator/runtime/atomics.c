/* `atom` and `red`. `detail` is the operation. */
#include "machine.h"
#include "numbers.h"

enum Operation {
    ADD,
    LEAST,
    MOST,
    AND,
    OR,
    XOR,
    INCREMENT,
    DECREMENT,
    EXCHANGE,
    COMPARE_AND_SWAP,
    ADD_F32,
    ADD_F64,
    ADD_F16,
    ADD_BF16
};
enum { RESULT, ADDRESS, VALUE, REPLACEMENT };

#define HALF_SUMS(T, a, b) \
    (T##_bits(T##_value(a) + T##_value(b)) | T##_bits(T##_value(a >> 16) + T##_value(b >> 16)) << 16)

static u64 updated(const Instruction *in, u64 old, u64 value, u64 replacement, bool shared) {
    u64 bias = in->flags & SIGNED ? 1ull << (8 * in->width - 1) : 0;
    switch ((enum Operation)in->detail) {
    case ADD: return old + value;
    case LEAST: return (value ^ bias) < (old ^ bias) ? value : old;
    case MOST: return (value ^ bias) > (old ^ bias) ? value : old;
    case AND: return old & value;
    case OR: return old | value;
    case XOR: return old ^ value;
    case INCREMENT: return old >= value ? 0 : old + 1;
    case DECREMENT: return old == 0 || old > value ? value : old - 1;
    case EXCHANGE: return value;
    case COMPARE_AND_SWAP: return old == value ? replacement : old;
    case ADD_F32: /* flushes subnormals in global memory only */
        if (shared) return f32_bits(f32_value(old) + f32_value(value));
        return f32_flushed(f32_bits(f32_value(f32_flushed(old)) + f32_value(f32_flushed(value))));
    case ADD_F64: return f64_bits(f64_value(old) + f64_value(value));
    case ADD_F16: return HALF_SUMS(f16, old, value);
    case ADD_BF16: return HALF_SUMS(bf16, old, value);
    }
    return old;
}

void op_atomic(Warp *w, const Instruction *in, u32 lanes) {
    Access access;
    access.size = in->width;
    addresses_of(w, in, in->operand[ADDRESS], lanes, &access);
    track_signal(w, in, lanes, &access);
    if (in->flags & OBSERVES) track_observation(w, lanes, &access);
    EACH_LANE_IN_ORDER(w, l, lanes) {
        Region scratch, *region = checked_region(w, in, l, access.address[l], access.size, UPDATES, &scratch);
        u64 old = 0;
        if (region) {
            u8 *place = region->data + (access.address[l] - region->base);
            old = value_at(place, access.size);
            u64 value = get(w, in->operand[VALUE], l) & low_bits(8 * access.size);
            u64 new = updated(in, old, value, get(w, in->operand[REPLACEMENT], l), region->shared);
            memcpy(DATA_OF(&access, l), &new, access.size);
            if (region == &scratch)
                memcpy(place, &new, access.size);
            else
                track_writes(w, in, region, 1u << l, &access, UPDATES);
        }
        if (in->flags & POLLS) memcpy(DATA_OF(&access, l), &old, access.size);
        set(w, in->operand[RESULT], l, old);
    }
    if (in->flags & POLLS) note_poll(w, in, lanes, &access);
}
