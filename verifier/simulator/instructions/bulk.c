/* `cp.async.bulk` and its reductions, `st.async` and `red.async`.
 *
 * Data moves at once, 512 bytes at a time. To the checks, the accesses to shared memory go on until a thread has waited
 * for the copy's mbarrier or its group.
 */
#include "bulk.h"

typedef struct {
    Flight flight;
    u32 lane, group; /* how many that lane had committed before it */
} Outgoing;

struct BulkCopies {
    Outgoing *items;
    u32 count, capacity;
    u32 committed[LANES];
    const Instruction *reduction; /* that is being made */
};

static void forget_bulk_copies(Block *block) {
    EACH_WARP(w, block)
        while (w->bulk_copies && w->bulk_copies->count)
            free_flight(&w->bulk_copies->items[--w->bulk_copies->count].flight);
}

static BulkCopies *bulk_copies_of(Warp *w) {
    return w->bulk_copies ?: (w->bulk_copies = take(w->worker, sizeof(BulkCopies)));
}

/* ---- The steps of any copy ---- */

BulkCopy begin_bulk_copy(Warp *w, const Instruction *in, u32 lane) {
    u32 addresses = 0;
    for (u32 i = 0; i < in->operands; i++) addresses += in->use[i] == USE_ADDRESS;
    const BulkForm *form = (const BulkForm *)(in->table + 2 * (addresses - 1));
    u32 blocks = form->multicasts ? (u16)get(w, in->operand[in->operands - 1], lane) : 1;
    if (blocks >> w->launch->cluster_blocks)
        fault(w, in, lane, SIM_FAULTED, "multicasts with the mask %#x, in a cluster of only %u", blocks,
              w->launch->cluster_blocks);
    return (BulkCopy){w, in, form, lane, blocks};
}

u64 bulk_address(const BulkCopy *copy, Operand base, u32 position, Space space) {
    u64 address =
        get(copy->w, base, copy->lane) + (position ? further_offset(copy->in, position - 1) : copy->in->offset);
    return space == SHARED ? SHARED_WINDOW + (u32)address : address;
}

void open_bulk_parcel(BulkCopy *copy, Parcel *parcel, u32 size) {
    open_parcel(parcel, size);
    parcel->by = 1u << copy->lane;
    parcel->flight = copy->flights;
}

static u64 in_block(const BulkCopy *copy, u32 rank, u64 address) {
    return copy->form->multicasts ? (address & ~(0xffull << SHARED_RANK_SHIFT)) | (rank + 1ull) << SHARED_RANK_SHIFT
                                  : address;
}

static void reduce(Warp *w, const Instruction *in, u32 piece, const Memory *memory, u8 *old, const u8 *operand) {
    const Instruction *as = w->bulk_copies->reduction;
    update_elements(as, memory, old, operand, as->width * as->count);
}

void deliver(BulkCopy *copy, u32 pieces, Parcel *parcel, const Instruction *as) {
    if (copy->form->reduces) {
        Parcel old;
        Instruction sized = *as;
        sized.count = parcel->size / as->width;
        bulk_copies_of(copy->w)->reduction = &sized;
        return update(copy->w, copy->in, pieces, parcel, &old, reduce, ALL_SURVIVE);
    }
    EACH_LANE(rank, copy->blocks) {
        if (copy->form->multicasts)
            EVERY_LANE(l) parcel->address[l] = in_block(copy, rank, parcel->address[l]);
        parcel->flight = &copy->flights[rank];
        store(copy->w, copy->in, pieces, parcel);
    }
}

static void end_on_mbarrier(BulkCopy *copy, u64 address) {
    EACH_LANE(rank, copy->blocks)
        land_on_mbarrier(copy->w, copy->in, copy->lane, in_block(copy, rank, address), &copy->flights[rank],
                         copy->bytes);
}

void end_bulk_copy(BulkCopy *copy, Operand mbarrier) {
    Warp *w = copy->w;
    w->worker->fuel -= copy->bytes / PIECE_BYTES;
    if (!copy->form->to_global) return end_on_mbarrier(copy, bulk_address(copy, mbarrier, 2, SHARED));
    BulkCopies *copies = bulk_copies_of(w);
    at_block_end(w->block, forget_bulk_copies);
    *APPENDED(w->worker, copies->items, copies->count, copies->capacity) =
        (Outgoing){*copy->flights, copy->lane, copies->committed[copy->lane]};
}

/* ---- Plain bytes ---- */

enum { MOST_BYTES = 1 << SHARED_OFFSET_BITS }; /* more would overrun any shared memory, which that many show */

void op_bulk_copy(Warp *w, const Instruction *in, u32 lanes) {
    enum { DESTINATION, SOURCE, SIZE, MBARRIER };
    EACH_LANE_IN_ORDER(w, lane, lanes) {
        BulkCopy copy = begin_bulk_copy(w, in, lane);
        u64 to = bulk_address(&copy, in->operand[DESTINATION], 0, copy.form->to_global ? GLOBAL : SHARED);
        u64 from = bulk_address(&copy, in->operand[SOURCE], 1, copy.form->from_global ? GLOBAL : SHARED);
        copy.bytes = get(w, in->operand[SIZE], lane);
        if (copy.bytes % PIECE_BYTES)
            fault(w, in, lane, SIM_FAULTED, "starts a bulk copy of %u bytes, which is not a multiple of 16",
                  (u32)copy.bytes);
        for (u32 done = 0; done < MIN(copy.bytes, MOST_BYTES); done += LANES * PIECE_BYTES) {
            u32 pieces = low_bits(MIN((copy.bytes - done) / PIECE_BYTES, LANES));
            Parcel parcel;
            open_bulk_parcel(&copy, &parcel, PIECE_BYTES);
            EVERY_LANE(l) parcel.address[l] = from + done + l * PIECE_BYTES;
            load(w, in, pieces, &parcel);
            EVERY_LANE(l) parcel.address[l] += to - from;
            deliver(&copy, pieces, &parcel, in);
        }
        end_bulk_copy(&copy, copy.form->to_global ? 0 : in->operand[MBARRIER]);
    }
}

/* Operands: the address, `count` values, and the mbarrier. */
void op_store_async(Warp *w, const Instruction *in, u32 lanes) {
    EACH_LANE_IN_ORDER(w, lane, lanes) {
        BulkCopy copy = begin_bulk_copy(w, in, lane);
        Parcel parcel;
        open_bulk_parcel(&copy, &parcel, copy.bytes = in->width * in->count);
        find_addresses(w, in->space, in->operand[0], in->offset, lanes, &parcel);
        for (u32 i = 0; i < in->count; i++) pack(&parcel, i * in->width, in->width, w, in->operand[1 + i], 1u << lane);
        deliver(&copy, 1u << lane, &parcel, in);
        end_on_mbarrier(&copy, bulk_address(&copy, in->operand[1 + in->count], 1, in->space));
    }
}

/* ---- Groups ---- */

void op_commit_bulk_copies(Warp *w, const Instruction *in, u32 lanes) {
    BulkCopies *copies = bulk_copies_of(w);
    EACH_LANE(l, lanes) copies->committed[l]++;
}

void op_wait_for_bulk_copies(Warp *w, const Instruction *in, u32 lanes) {
    BulkCopies *copies = bulk_copies_of(w);
    u32 spared = get(w, in->operand[0], 0), kept = 0;
    for (Outgoing *copy = copies->items; copy < copies->items + copies->count; copy++) {
        if (lanes >> copy->lane & 1 && copies->committed[copy->lane] - copy->group > spared)
            land(&copy->flight, w, 1u << copy->lane), free_flight(&copy->flight);
        else
            copies->items[kept++] = *copy;
    }
    copies->count = kept;
}
