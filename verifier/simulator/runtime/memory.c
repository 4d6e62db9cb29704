/* Finding what an address means, and moving bytes only where that is allowed. */
#include "machine.h"

#define UNROLLED _Pragma("GCC unroll 4")

void addresses_of(Warp *w, const Instruction *in, Operand base, u32 lanes, Access *access) {
    u64 *restrict address = access->address;
    const void *values = row(w, base);
    s64 offset = in->offset;
    if (base & WIDE)
        EVERY_LANE(l) address[l] = ((const u64 *)values)[l] + offset;
    else
        EVERY_LANE(l) address[l] = ((const u32 *)values)[l] + offset;
    if (in->space == FRAME) {
        EACH_LANE(l, lanes) address[l] += frame_window(w, l);
    } else if (in->space != GENERIC) {
        u64 window = in->space == SHARED ? SHARED_WINDOW : LOCAL_WINDOW;
        EVERY_LANE(l) address[l] = window + (address[l] & UINT32_MAX);
    }
}

static Region *global_region(const Launch *launch, u64 address) {
    u32 low = 0, high = launch->region_count;
    while (low < high) {
        u32 middle = (low + high) / 2;
        if (launch->regions[middle].base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &launch->regions[low - 1] : NULL;
}

/* Local memory is a lane's own and has no lasting region, so it is described in `scratch`. */
Region *region_of(const Warp *w, u32 lane, u64 address, Region *scratch) {
    Region *region = scratch;
    if (in_window(address, SHARED_WINDOW)) {
        u32 index = ((u32)address >> SLOT_BITS) - 1;
        region = index < w->launch->plan.shared_count ? &w->block->shared[index] : NULL;
    } else if (in_window(address, LOCAL_WINDOW)) {
        *scratch = local_region(w, lane, address);
    } else {
        region = global_region(w->launch, address);
    }
    return region && address - region->base < region->size ? region : NULL;
}

/* The region in which a lane may make this access. Otherwise NULL, after a report. */
Region *checked_region(Warp *w, const Instruction *in, u32 lane, u64 address, u32 size, enum Deed deed,
                       Region *scratch) {
    Region *region = region_of(w, lane, address, scratch);
    u64 home = w->launch->plan.homes[in->origin];
    if (home && region && region != scratch && !region->shared && region->base != home) region = NULL;
    bool inside = region && size <= region->size - (address - region->base), aligned = !(address & (size - 1));
    bool allowed = !inside || deed == READS || region->writable;
    if (!aligned) report_access(w, in, lane, MISALIGNED, deed, address, size);
    if (!inside) report_access(w, in, lane, OUT_OF_BOUNDS, deed, address, size);
    if (!allowed) report_access(w, in, lane, READ_ONLY, deed, address, size);
    return inside && aligned && allowed ? region : NULL;
}

/* Lanes mostly use one region, so the first lane's is tried for all at once. */
static u32 lanes_inside(const Region *region, const Access *access) {
    u64 base = region->base, last = region->size - access->size, misaligned = access->size - 1;
    u64 below_or_above = 0, low_bits_set = 0;
    EVERY_LANE(l) {
        u64 offset = access->address[l] - base;
        below_or_above |= offset | (last - offset);
        low_bits_set |= access->address[l];
    }
    if (!(below_or_above >> 63) && !(low_bits_set & misaligned)) return ALL_LANES;
    u32 inside = 0;
    EVERY_LANE(l) inside |= (access->address[l] - base <= last) & !(access->address[l] & misaligned) ? LANE_BIT[l] : 0;
    return inside;
}

static void gather(const Region *region, u32 lanes, Access *access) {
    const u8 *data = region->data;
    u8 *restrict to = access->data;
    u64 base = region->base;
    if (lanes == ALL_LANES) {
        WITH_CONSTANT_SIZE(access->size,
                           UNROLLED EVERY_LANE(l) memcpy(to + l * SIZE, data + (access->address[l] - base), SIZE));
    } else {
        WITH_CONSTANT_SIZE(access->size,
                           EACH_LANE(l, lanes) memcpy(to + l * SIZE, data + (access->address[l] - base), SIZE));
    }
}

/* A lane that may not read gets zeros, which end loops and are safe as indices. */
void read_memory(Warp *w, const Instruction *in, u32 lanes, Access *access) {
    while (lanes) {
        u32 lane = first_lane(lanes), group = 1u << lane;
        Region scratch, *region = checked_region(w, in, lane, access->address[lane], access->size, READS, &scratch);
        if (region && region != &scratch) {
            group = lanes & lanes_inside(region, access);
            if (region->writable) track_reads(w, in, region, group, access);
        }
        if (region)
            gather(region, group, access);
        else
            memset(DATA_OF(access, lane), 0, access->size);
        lanes &= ~group;
    }
}

/* A lane that may not write is passed over. */
void write_memory(Warp *w, const Instruction *in, u32 lanes, const Access *access) {
    while (lanes) {
        u32 lane = first_lane(lanes), group = 1u << lane;
        Region scratch, *region = checked_region(w, in, lane, access->address[lane], access->size, WRITES, &scratch);
        if (region == &scratch) {
            u8 *place = region->data + (access->address[lane] - region->base);
            const u8 *value = DATA_OF(access, lane);
            WITH_CONSTANT_SIZE(access->size, w->launch->changes += memcmp(place, value, SIZE) != 0);
            WITH_CONSTANT_SIZE(access->size, memcpy(place, value, SIZE));
        } else if (region) {
            group = lanes & lanes_inside(region, access);
            track_writes(w, in, region, group, access, WRITES);
        }
        lanes &= ~group;
    }
}

/* Puts the element at this offset of each lane's data in a register, widened as its type says. */
static void deliver(Warp *w, const Instruction *in, const Access *access, u32 offset, Operand result, u32 lanes) {
    const u8 *from = access->data + offset;
    u32 size = access->size, spare = in->flags & SIGNED ? 64 - 8 * in->width : 0;
    if (in->width == 4 && !(result & WIDE)) {
        u32 values[LANES];
        if (size > 4)
            EVERY_LANE(l) memcpy(&values[l], from + l * size, 4);
        return write_narrow(row(w, result), size > 4 ? values : (const u32 *)from, lanes);
    }
    EACH_LANE(l, lanes) set(w, result, l, (s64)(value_at(from + l * size, in->width) << spare) >> spare);
}

/* The inner loop of most tiled kernels: a warp reads one shared variable, within bounds, and nobody is writing it.
 * This does what `addresses_of` and `read_memory` would, in 32 bits and fewer passes, or returns false. */
static bool read_quiet_shared(Warp *w, const Instruction *in, u32 lanes, Access *access) {
    Operand base = in->operand[in->count];
    if (in->space != SHARED || base & WIDE || lanes != ALL_LANES || in->flags & POLLS || in->detail) return false;
    const u32 *addresses = row(w, base);
    u32 slot = (addresses[0] + (u32)in->offset) >> SLOT_BITS, size = access->size;
    if (slot - 1 >= w->launch->plan.shared_count) return false;
    Region *region = &w->block->shared[slot - 1];
    s32 offsets[LANES], shift = in->offset - region->base, last = region->size - size, outside = 0, all_bits = 0;
    EVERY_LANE(l) {
        offsets[l] = addresses[l] + shift;
        outside |= offsets[l] | (last - offsets[l]);
        all_bits |= offsets[l];
    }
    if (outside < 0 || all_bits & (size - 1) || !track_quiet_reads(w, in, region, lanes, offsets, size)) return false;
    const u8 *data = region->data;
    u8 *restrict to = access->data;
    WITH_CONSTANT_SIZE(size, UNROLLED EVERY_LANE(l) memcpy(to + l * SIZE, data + offsets[l], SIZE));
    return true;
}

enum Use { USED_ALWAYS, USED_IF_TRUE, USED_IF_FALSE }; /* a load's `detail`; speculation.py says why */

/* Reads for the lanes that will throw the value away, with no part in any race. Returns the other lanes. */
static u32 read_unused(Warp *w, const Instruction *in, u32 lanes, Access *access) {
    u32 predicate = *(const u32 *)row(w, in->operand[in->count + 1]);
    u32 unused = lanes & (in->detail == USED_IF_TRUE ? ~predicate : predicate);
    if (!unused) return lanes;
    u32 lane = first_lane(unused);
    Region scratch, *region = checked_region(w, in, lane, access->address[lane], access->size, READS, &scratch);
    if (!region) return lanes;
    unused &= lanes_inside(region, access);
    gather(region, unused, access);
    return lanes & ~unused;
}

/* Operands: `count` results, the address, and any predicate that `detail` refers to. */
void op_load(Warp *w, const Instruction *in, u32 lanes) {
    if (in->flags & VOLATILE && must_defer(w)) return;
    Access access;
    access.size = in->width * in->count;
    if (!read_quiet_shared(w, in, lanes, &access)) {
        addresses_of(w, in, in->operand[in->count], lanes, &access);
        read_memory(w, in, in->detail == USED_ALWAYS ? lanes : read_unused(w, in, lanes, &access), &access);
    }
    for (u32 i = 0; i < in->count; i++) deliver(w, in, &access, i * in->width, in->operand[i], lanes);
    if (in->flags & OBSERVES) track_observation(w, lanes, &access);
    if (in->flags & POLLS) note_poll(w, in, lanes, &access);
}

/* Operands: the address, then `count` values. */
void op_store(Warp *w, const Instruction *in, u32 lanes) {
    if (in->flags & VOLATILE && must_defer(w)) return;
    Access access;
    access.size = in->width * in->count;
    addresses_of(w, in, in->operand[0], lanes, &access);
    for (u32 i = 0; i < in->count; i++) {
        const u8 *values = row(w, in->operand[1 + i]);
        u32 size = access.size, stride = in->operand[1 + i] & WIDE ? 8 : 4;
        WITH_CONSTANT_SIZE(in->width,
                           EVERY_LANE(l) memcpy(access.data + size * l + SIZE * i, values + stride * l, MIN(SIZE, 8)));
    }
    if (in->flags & (ATOMIC | VOLATILE)) track_signal(w, in, lanes, &access);
    write_memory(w, in, lanes, &access);
}
