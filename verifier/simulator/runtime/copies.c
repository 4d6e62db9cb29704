/* `cp.async`. A copy lands as late as it may, and its destination holds NaN until then, so a short wait shows. */
#include "machine.h"

enum { DESTINATION, SOURCE, SIZE, SOURCE_SIZE };

/* Reads the first `wanted` bytes of each lane's source, and pads them with zeros. */
static void read_sources(Warp *w, const Instruction *in, u32 lanes, Access *access) {
    u32 size = access->size, whole = 0;
    EACH_LANE(l, lanes) whole |= (u32)(get(w, in->operand[SOURCE_SIZE], l) >= size) << l;
    read_memory(w, in, whole, access);
    EACH_LANE(l, lanes & ~whole) {
        u32 wanted = get(w, in->operand[SOURCE_SIZE], l);
        memset(DATA_OF(access, l), 0, size);
        if (wanted && access->address[l] % size) report_access(w, in, l, MISALIGNED, READS, access->address[l], size);
        for (u32 done = 0; done < wanted;) {
            Access piece;
            piece.size = 1u << (31 - __builtin_clz(wanted - done));
            piece.address[l] = access->address[l] + done;
            read_memory(w, in, 1u << l, &piece);
            memcpy(DATA_OF(access, l) + done, DATA_OF(&piece, l), piece.size);
            done += piece.size;
        }
    }
}

/* `offset` belongs to the destination, and `table` has the high and low words of the source's. */
void op_copy(Warp *w, const Instruction *in, u32 lanes) {
    if (w->copy_count == w->copy_capacity) {
        w->copies = resized(w->launch, w->copies, (2 * w->copy_capacity + 8) * sizeof(Copy));
        w->copy_capacity = 2 * w->copy_capacity + 8;
    }
    Copy *copy = &w->copies[w->copy_count++];
    Access *access = &copy->access;
    copy->by = in;
    copy->lanes = 0;
    memcpy(copy->group, w->committed, sizeof copy->group);
    access->size = in->width;
    EVERY_LANE(l) access->address[l] = get(w, in->operand[SOURCE], l) + ((u64)in->table[0] << 32 | in->table[1]);
    read_sources(w, in, lanes, access);
    addresses_of(w, in, in->operand[DESTINATION], lanes, access);
    EACH_LANE(l, lanes) {
        Region scratch, *region = checked_region(w, in, l, access->address[l], access->size, WRITES, &scratch);
        if (!region) continue;
        track_copy(w, in, region, l, access);
        copy->lanes |= 1u << l;
    }
}

void op_commit_copies(Warp *w, const Instruction *in, u32 lanes) {
    EACH_LANE(l, lanes) w->committed[l]++;
}

/* Lands each lane's copies but for its `spared` latest groups; -1 lands the uncommitted ones too. */
static void land(Warp *w, u32 lanes, s32 spared) {
    u32 kept = 0;
    for (Copy *copy = w->copies; copy < w->copies + w->copy_count; copy++) {
        u32 due = 0;
        EVERY_LANE(l) due |= (s32)(w->committed[l] - copy->group[l]) > spared ? LANE_BIT[l] : 0;
        due &= lanes & copy->lanes;
        write_memory(w, copy->by, due, &copy->access);
        copy->lanes &= ~due;
        if (copy->lanes && &w->copies[kept++] != copy) w->copies[kept - 1] = *copy;
    }
    w->copy_count = kept;
}

void land_all_copies(Warp *w, u32 lanes) { land(w, lanes, -1); }
void op_wait_for_all_copies(Warp *w, const Instruction *in, u32 lanes) { land_all_copies(w, lanes); }
void op_wait_for_copies(Warp *w, const Instruction *in, u32 lanes) { land(w, lanes, get(w, in->operand[0], 0)); }
