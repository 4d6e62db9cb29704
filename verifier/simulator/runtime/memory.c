/* Finding what an address means, and moving bytes only where that is allowed. */
#include "machine.h"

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
Region *checked_region(Warp *w, const Instruction *in, u32 lane, u64 address, u32 size, enum Deed deed, Region *scratch) {
    Region *region = region_of(w, lane, address, scratch);
    bool inside = region && size <= region->size - (address - region->base), aligned = !(address & (size - 1));
    bool allowed = !inside || deed == READS || region->writable;
    if (!aligned) report_access(w, in, lane, MISALIGNED, deed, address, size);
    if (!inside) report_access(w, in, lane, OUT_OF_BOUNDS, deed, address, size);
    if (!allowed) report_access(w, in, lane, READ_ONLY, deed, address, size);
    return inside && aligned && allowed ? region : NULL;
}

/* Lanes mostly use one region, so the first lane's is tried for all at once. */
INLINE u32 lanes_inside(const Region *region, const Access *access) {
    u64 base = region->base, last = region->size - access->size, misaligned = access->size - 1;
    u32 inside = 0;
    EVERY_LANE(l) inside |= (access->address[l] - base <= last) & !(access->address[l] & misaligned) ? LANE_BIT[l] : 0;
    return inside;
}

#define FOR_CONSTANT_SIZE(size, statement)            \
    switch (size) {                                   \
    case 1: { enum { SIZE = 1 }; statement; break; }  \
    case 2: { enum { SIZE = 2 }; statement; break; }  \
    case 4: { enum { SIZE = 4 }; statement; break; }  \
    case 8: { enum { SIZE = 8 }; statement; break; }  \
    default: { enum { SIZE = 16 }; statement; break; } \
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
        if (region) {
            const u8 *data = region->data;
            u64 base = region->base;
            FOR_CONSTANT_SIZE(access->size, EACH_LANE(l, group) memcpy(access->data[l], data + (access->address[l] - base), SIZE))
        } else {
            memset(access->data[lane], 0, MAX_ACCESS);
        }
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
            FOR_CONSTANT_SIZE(access->size, w->launch->changes += memcmp(place, access->data[lane], SIZE) != 0;
                              memcpy(place, access->data[lane], SIZE))
        } else if (region) {
            group = lanes & lanes_inside(region, access);
            track_writes(w, in, region, group, access, WRITES);
        }
        lanes &= ~group;
    }
}

INLINE u64 element_of(const u8 *data, u32 width, bool is_signed) {
    u64 value = 0;
    memcpy(&value, data, width);
    u32 spare = 64 - 8 * width;
    return is_signed ? (u64)((s64)(value << spare) >> spare) : value;
}

/* Operands: `count` results, then the address. */
void op_load(Warp *w, const Instruction *in, u32 lanes) {
    if (in->flags & VOLATILE && must_defer(w)) return;
    Access access;
    access.size = in->width * in->count;
    addresses_of(w, in, in->operand[in->count], lanes, &access);
    read_memory(w, in, lanes, &access);
    for (u32 i = 0; i < in->count; i++) {
        Operand result = in->operand[i];
        if (in->width == 4 && !(result & WIDE)) {
            u32 values[LANES];
            EVERY_LANE(l) memcpy(&values[l], access.data[l] + 4 * i, 4);
            write_narrow(row(w, result), values, lanes);
            continue;
        }
        bool is_signed = in->flags & SIGNED;
        FOR_CONSTANT_SIZE(in->width, EACH_LANE(l, lanes) set(w, result, l, element_of(access.data[l] + SIZE * i, MIN(SIZE, 8), is_signed)))
    }
    if (in->flags & OBSERVES) track_ordering(w, in);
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
        u32 stride = in->operand[1 + i] & WIDE ? 8 : 4;
        FOR_CONSTANT_SIZE(in->width, EVERY_LANE(l) memcpy(access.data[l] + SIZE * i, values + stride * l, MIN(SIZE, 8)))
    }
    if (in->flags & RELEASES) track_ordering(w, in);
    write_memory(w, in, lanes, &access);
}

void op_fence(Warp *w, const Instruction *in, u32 lanes) { track_ordering(w, in); }
