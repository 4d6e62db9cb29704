/* `cp.async`. A copy lands as late as it may, so a wait that is too short shows. */
#include "machine/machine.h"

enum { DESTINATION, SOURCE, SIZE, SOURCE_SIZE };

typedef struct {
    Flight flight;
    u32 group[LANES]; /* how many each lane had committed before it */
} Copy;

/* Those past `count` keep their memory for later ones. */
struct Copies {
    Copy *items;
    u32 count, made, capacity;
    u32 committed[LANES];
};

static void forget_copies(Block *block) {
    EACH_WARP(w, block)
        if (w->copies) w->copies->count = 0;
}

static Copies *copies_of(Warp *w) { return w->copies ?: (w->copies = take(w->worker, sizeof(Copies))); }

/* Reads only the first `wanted` bytes of a lane's source. */
static void read_part(Warp *w, const Instruction *in, u32 lane, u32 wanted, Parcel *parcel) {
    if (wanted && parcel->address[lane] % parcel->size)
        on_stray_access(w, in, lane, STRAY_MISALIGNED, READS, parcel->address[lane], parcel->size);
    memset(PIECE(parcel, lane), 0, parcel->size);
    for (u32 done = 0, size; done < wanted; done += size) {
        Parcel part;
        open_parcel(&part, size = 1u << (31 - __builtin_clz(wanted - done)));
        EVERY_LANE(l) part.address[l] = parcel->address[lane] + done;
        load(w, in, 1u << lane, &part);
        move_bytes(parcel, lane, done, &part, lane, 0, size);
    }
}

/* `detail` says that the last operand is a predicate, which ignores the source. */
void op_copy(Warp *w, const Instruction *in, u32 lanes) {
    Copies *copies = copies_of(w);
    at_block_end(w->block, forget_copies);
    if (copies->count == copies->made)
        APPENDED(w->worker, copies->items, copies->made, copies->capacity)->flight = (Flight){0};
    Copy *copy = &copies->items[copies->count++];
    copy->flight.count = 0;
    memcpy(copy->group, copies->committed, sizeof copy->group);

    Parcel parcel;
    open_parcel(&parcel, in->width);
    find_addresses(w, GLOBAL, in->operand[SOURCE], further_offset(in, 0), lanes, &parcel);
    u32 whole = 0;
    EACH_LANE(l, lanes) {
        u32 given = get(w, in->operand[SOURCE_SIZE], l), wanted = !in->detail ? given : given ? 0 : parcel.size;
        if (wanted < parcel.size) read_part(w, in, l, wanted, &parcel);
        whole |= (u32)(wanted >= parcel.size) << l;
    }
    load(w, in, whole, &parcel);
    find_addresses(w, SHARED, in->operand[DESTINATION], in->offset, lanes, &parcel);
    parcel.flight = &copy->flight;
    store(w, in, lanes, &parcel);
}

void op_commit_copies(Warp *w, const Instruction *in, u32 lanes) {
    Copies *copies = copies_of(w);
    EVERY_LANE(l) copies->committed[l] += lanes & LANE_BIT[l] ? 1 : 0;
}

/* Lands each lane's copies but for its `spared` latest groups; -1 lands the uncommitted ones too. */
static void land_copies(Warp *w, u32 lanes, s32 spared) {
    Copies *copies = copies_of(w);
    u32 kept = 0;
    for (Copy *copy = copies->items; copy < copies->items + copies->count; copy++) {
        u32 due = 0;
        EVERY_LANE(l) due |= (s32)(copies->committed[l] - copy->group[l]) > spared ? LANE_BIT[l] : 0;
        if (due & lanes) land(&copy->flight, w, due & lanes);
        if (!copy->flight.count) continue;
        Copy spare = copies->items[kept];
        copies->items[kept++] = *copy;
        *copy = spare;
    }
    copies->count = kept;
}

void op_wait_for_all_copies(Warp *w, const Instruction *in, u32 lanes) { land_copies(w, lanes, -1); }
void op_wait_for_copies(Warp *w, const Instruction *in, u32 lanes) { land_copies(w, lanes, get(w, in->operand[0], 0)); }

void op_arrive_after_copies(Warp *w, const Instruction *in, u32 lanes) {
    land_copies(w, lanes, -1);
    op_mbarrier_arrive(w, in, lanes);
}
