/* Loads, stores, atomics and fences. */
#include "machine/machine.h"
#include "numbers.h"
#include "variants.h"

/* Operands: `count` results, then the address. */
void op_load(Warp *w, const Instruction *in, u32 lanes) {
    if (RARELY(in->flags & VOLATILE) && must_defer(w)) return;
    Parcel parcel;
    open_parcel(&parcel, in->width * in->count);
    load_at(w, in, in->operand[in->count], lanes, &parcel);
    for (u32 i = 0; i < in->count; i++)
        unpack(&parcel, i * in->width, in->width, in->flags & SIGNED, w, in->operand[i], lanes);
    if (RARELY(in->flags & OBSERVES)) note_poll(w, in, lanes, &parcel);
}

/* The same from a fixed place in the kernel's arguments, which the assembler has checked. */
void op_load_argument(Warp *w, const Instruction *in, u32 lanes) {
    u32 spare = in->flags & SIGNED ? 64 - 8 * in->width : 0;
    for (u32 i = 0; i < in->count; i++) {
        u64 value = value_at(w->launch->parameters->given.data + in->offset + i * in->width, in->width);
        set_all(w, in->operand[i], lanes, (s64)(value << spare) >> spare);
    }
}

/* Operands: the address, then `count` values. */
void op_store(Warp *w, const Instruction *in, u32 lanes) {
    if (RARELY(in->flags & VOLATILE) && must_defer(w)) return;
    Parcel parcel;
    open_parcel(&parcel, in->width * in->count);
    for (u32 i = 0; i < in->count; i++) pack(&parcel, i * in->width, in->width, w, in->operand[1 + i], lanes);
    store_at(w, in, in->operand[0], lanes, &parcel);
}

void op_fence(Warp *w, const Instruction *in, u32 lanes) { on_fence(w, in, lanes); }
void op_proxy_fence(Warp *w, const Instruction *in, u32 lanes) { on_proxy_fence(w, lanes); }

/* ---- `atom` and `red` ---- */

static u64 integer_update(Atomic operation, u64 old, u64 value, u64 bias) {
    switch (operation) {
    case ATOMIC_ADD: return old + value;
    case ATOMIC_MIN: return (value ^ bias) < (old ^ bias) ? value : old;
    case ATOMIC_MAX: return (value ^ bias) > (old ^ bias) ? value : old;
    case ATOMIC_AND: return old & value;
    case ATOMIC_OR: return old | value;
    case ATOMIC_XOR: return old ^ value;
    case ATOMIC_INC: return old >= value ? 0 : old + 1;
    case ATOMIC_DEC: return old == 0 || old > value ? value : old - 1;
    default: return value;
    }
}

static f32 float_update(Atomic operation, f32 a, f32 b) {
    f32 result = operation == ATOMIC_ADD ? a + b : operation == ATOMIC_MIN ? SMALLER(f32, a, b) : LARGER(f32, a, b);
    return result != result ? f32_value(0x7fffffff) : result;
}

/* A float32 sum flushes subnormals in global memory only. */
static u64 updated(const Instruction *in, u64 old, u64 value, bool is_global) {
    Atomic operation = in->detail & 0xff;
    switch ((Number)(in->detail >> 8)) {
    case NUMBER_F32:
        if (!is_global) return f32_bits(float_update(operation, f32_value(old), f32_value(value)));
        return f32_flushed(
            f32_bits(float_update(operation, f32_value(f32_flushed(old)), f32_value(f32_flushed(value)))));
    case NUMBER_F64: return f64_bits(f64_value(old) + f64_value(value));
    case NUMBER_F16: return f16_bits(float_update(operation, f16_value(old), f16_value(value)));
    case NUMBER_BF16: return bf16_bits(float_update(operation, bf16_value(old), bf16_value(value)));
    default: return integer_update(operation, old, value, in->flags & SIGNED ? 1ull << (8 * in->width - 1) : 0);
    }
}

/* For any instruction whose `detail` is an atomic's, on pieces of this size. */
void update_elements(const Instruction *in, const Memory *memory, u8 *piece, const u8 *operand, u32 size) {
    u32 width = in->detail >> 8 >= NUMBER_F16 ? 2 : in->width;
    for (u32 at = 0; at < size; at += width) {
        u64 new = updated(in, value_at(piece + at, width), value_at(operand + at, width), memory->space == GLOBAL);
        memcpy(piece + at, &new, width);
    }
}

/* Operands: `count` results, the address, `count` values, and for a swap `count` replacements. */
static void change(Warp *w, const Instruction *in, u32 lane, const Memory *memory, u8 *piece, const u8 *operand) {
    u32 size = in->width * in->count;
    if (in->detail != ATOMIC_CAS) return update_elements(in, memory, piece, operand, size);
    for (u32 i = 0, is_equal = !differ(piece, operand, size); is_equal && i < in->count; i++) {
        u64 replacement = get(w, in->operand[2 * in->count + 1 + i], lane);
        memcpy(piece + i * in->width, &replacement, in->width);
    }
}

static Survivors survivors_of(u32 detail) {
    switch (detail) {
    case ATOMIC_EXCH: return NONE_SURVIVE;
    case ATOMIC_OR: return SURVIVE_UNDER_ZEROS;
    case ATOMIC_AND: return SURVIVE_UNDER_ONES;
    default: return ALL_SURVIVE;
    }
}

void op_atomic(Warp *w, const Instruction *in, u32 lanes) {
    Parcel operands, old;
    open_parcel(&operands, in->width * in->count);
    find_addresses(w, in->space, in->operand[in->count], in->offset, lanes, &operands);
    for (u32 i = 0; i < in->count; i++)
        pack(&operands, i * in->width, in->width, w, in->operand[in->count + 1 + i], lanes);
    update(w, in, lanes, &operands, &old, change, survivors_of(in->detail));
    for (u32 i = 0; i < in->count; i++) unpack(&old, i * in->width, in->width, false, w, in->operand[i], lanes);
    if (!(in->flags & OBSERVES)) return;
    memcpy(old.address, operands.address, sizeof old.address);
    note_poll(w, in, lanes, &old);
}
