/* Races, and reads of shared memory that nothing wrote.
 *
 * Each cell of memory remembers its last write, its last read, and the most distant earlier read that is still
 * unordered. An access races with one of those unless a barrier or a collective came between them. Every record is a
 * real access, so forgetting the others can hide a race but never invents one.
 */
#include "machine.h"

/* ---- Cells ---- */

INLINE u64 origin_of(const Region *region) { return region->base & ~(u64)(MAX_ACCESS - 1); }
static size_t cell_count(const Region *region, u32 bits) { return ((region->base + region->size - origin_of(region)) >> bits) + 1; }

/* Untouched pages of a large array cost nothing. */
static Record *new_records(Launch *launch, const Region *region, u32 bits) {
    return zeroed(launch, cell_count(region, bits) * sizeof(Record));
}

static void split(Launch *launch, Region *region, Record **records, u32 bits) {
    if (!*records) return;
    Record *coarse = *records, *fine = new_records(launch, region, bits);
    for (size_t i = 0, count = cell_count(region, bits); i < count; i++)
        if (coarse[i >> (region->cell_bits - bits)].warp) fine[i] = coarse[i >> (region->cell_bits - bits)];
    free(coarse);
    *records = fine;
}

static void make_cells(Launch *launch, Region *region, u32 size, enum Deed deed) {
    u32 bits = __builtin_ctz(size);
    if (!region->read && !region->write) region->cell_bits = bits;
    if (bits < region->cell_bits) {
        split(launch, region, &region->write, bits);
        split(launch, region, &region->read, bits);
        split(launch, region, &region->earlier_read, bits);
        region->cell_bits = bits;
    }
    if (!region->write && (deed != READS || region->shared)) region->write = new_records(launch, region, region->cell_bits);
    if (!region->read && deed == READS) {
        region->earlier_read = new_records(launch, region, region->cell_bits);
        region->read = new_records(launch, region, region->cell_bits);
    }
}

void free_records(Region *region) {
    free(region->write);
    free(region->read);
    free(region->earlier_read);
}

/* ---- Order ---- */

/* One instruction's accesses to one region. */
typedef struct {
    Warp *w;
    const Instruction *in;
    const Access *access;
    enum Deed deed;
    Record now;
    u32 first_serial, warps, settled;
    bool shared;
} Visit;

INLINE Visit visit(Warp *w, const Instruction *in, Region *region, const Access *access, enum Deed deed) {
    make_cells(w->launch, region, access->size, deed);
    Record now = {w->serial, w->block->clock, 0, pc_of(w, in)};
    return (Visit){w, in, access, deed, now, w->block->first_serial, w->launch->warps, w->block->settled, region->shared};
}

INLINE bool in_block(const Visit *v, const Record *r) { return r->warp - v->first_serial < v->warps; }

/* Shared memory is handed from block to block, and the last one's records mean nothing. */
INLINE bool is_settled(const Visit *v, const Record *r) { return in_block(v, r) ? r->time < v->settled : v->shared || !r->warp; }

/* The record's lanes whose access nothing orders before this lane's. */
INLINE u32 unordered(const Visit *v, const Record *r, u32 lane) {
    const Warp *w = v->w;
    if (is_settled(v, r) || (in_block(v, r) && r->time < w->knows[r->warp - v->first_serial])) return 0;
    if (r->warp != w->serial) return r->lanes;
    u32 others = r->lanes & ~(1u << lane);
    if (r->time < w->partial_sync) EACH_LANE(l, others) others &= ~((u32)(r->time < w->lane_knows[lane][l]) << l);
    return others;
}

void track_ordering(Warp *w, const Instruction *in) {
    Block *block = w->block;
    if (in->flags & RELEASES) w->launch->released[block->sequence] = ++block->clock;
    if (in->flags & OBSERVES) block->observed = block->clock;
}

/* ---- Verdicts ---- */

INLINE u32 flags_of(const Visit *v, const Record *r) { return v->w->launch->plan.code[r->pc].flags; }
static u32 sequence_of(const Visit *v, const Record *r) { return (r->warp - 1) / v->warps; }

INLINE bool both_atomic(const Visit *v, const Record *r) {
    u32 earlier = flags_of(v, r), later = v->in->flags;
    return earlier & later & ATOMIC && (in_block(v, r) || !((earlier | later) & BLOCK_SCOPE));
}

static enum EventKind kind_of_race(const Visit *v, const Record *r, enum Deed deed) {
    const Launch *launch = v->w->launch;
    u32 earlier = flags_of(v, r), later = v->in->flags, either = earlier | later;
    bool both_write = deed != READS && v->deed != READS;
    if (r->warp == v->now.warp && either & VOLATILE) /* lockstep orders instructions, but not the lanes of one */
        return both_write && r->pc == v->now.pc ? RACE : RACE_IF_UNSTEPPED;
    bool both_strong = earlier & (VOLATILE | ATOMIC) && later & (VOLATILE | ATOMIC);
    bool is_flag = both_strong && either & VOLATILE && !both_write && (either & ATOMIC || launch->plan.has_fence);
    bool published = launch->released[sequence_of(v, r)] > r->time;
    bool noticed = v->w->block->observed > (in_block(v, r) ? r->time : 0);
    return is_flag || (published && noticed) ? RACE_IF_UNFENCED : RACE;
}

static void report_race(const Visit *v, const Record *r, enum Deed deed, u32 others, u32 lane) {
    if (both_atomic(v, r)) return;
    Launch *launch = v->w->launch;
    if (deed == WRITES && flags_of(v, r) & ATOMIC) deed = UPDATES;
    Party first = {block_at(launch, sequence_of(v, r)), (r->warp - 1) % v->warps * LANES + first_lane(others), r->pc, deed};
    report(launch, (Event){kind_of_race(v, r, deed), v->access->size, v->access->address[lane], 0, first,
                           party(v->w, lane, v->in, v->deed)});
}

/* Where a Triton tensor is smaller than the block, spare threads load copies of its elements and store nothing.
 * So a load does not race with the store of a thread that made the same load: `x[i] += 1` is right. */
INLINE bool made_the_load(const Visit *v, const Record *read, u32 pc, u32 warp, u32 lanes) {
    return read->pc == pc && read->warp == warp && read->lanes & lanes && in_block(v, read) && flags_of(v, read) & REPLICATED;
}

/* ---- Reads ---- */

/* Whether the read should be remembered. */
static bool check_read(const Visit *v, const Record *write, const Record *read, u32 lanes) {
    if (v->shared && (!in_block(v, write) || write->in_flight)) {
        enum EventKind kind = in_block(v, write) ? NOT_LANDED : UNWRITTEN;
        report_access(v->w, v->in, first_lane(lanes), kind, READS, v->access->address[first_lane(lanes)], v->access->size);
        return true;
    }
    if (write->silent) return true;
    if (write->warp == v->now.warp && !(flags_of(v, write) & ATOMIC)) lanes &= ~write->lanes; /* they stored this value */
    EACH_LANE(l, lanes) {
        u32 others = unordered(v, write, l);
        if (!others) continue;
        if (made_the_load(v, read, v->now.pc, write->warp, write->lanes)) return false;
        report_race(v, write, WRITES, others, l);
        break;
    }
    return true;
}

INLINE u32 distance_of(const Visit *v, const Record *r) {
    if (is_settled(v, r)) return 0;
    return !in_block(v, r) ? 3 : r->warp != v->now.warp ? 2 : 1;
}

INLINE bool is_now(const Visit *v, const Record *r) { return r->warp == v->now.warp && r->time == v->now.time && r->pc == v->now.pc; }

INLINE void remember_read(const Visit *v, Record *read, Record *earlier, u32 lanes) {
    if (is_now(v, read)) {
        read->lanes |= lanes;
        return;
    }
    u32 distance = distance_of(v, read);
    bool superseded = distance == 0 || (distance == 1 && !(read->lanes & ~lanes));
    if (!superseded && distance >= distance_of(v, earlier)) *earlier = *read;
    *read = v->now;
    read->lanes = lanes;
}

void track_reads(Warp *w, const Instruction *in, Region *region, u32 lanes, const Access *access) {
    const Visit kept = visit(w, in, region, access, READS), v = kept; /* the copy can stay in registers */
    Record *write = region->write, *read = region->read, *earlier = region->earlier_read;
    u64 origin = origin_of(region);
    u32 bits = region->cell_bits, cells = access->size >> bits;
    while (lanes) {
        u64 address = access->address[first_lane(lanes)];
        u32 before = lanes; /* neighbours often read one address, and are taken together */
        do lanes &= lanes - 1;
        while (lanes && access->address[first_lane(lanes)] == address);
        for (size_t cell = (address - origin) >> bits, end = cell + cells; cell < end; cell++) {
            const Record *last = write ? &write[cell] : NULL;
            bool plainly_safe = !last || (in_block(&v, last) ? last->time < v.settled && !last->in_flight : !v.shared && !last->warp);
            if (plainly_safe || check_read(&kept, last, &read[cell], before ^ lanes))
                remember_read(&v, &read[cell], &earlier[cell], before ^ lanes);
        }
    }
}

/* ---- Writes ---- */

static void check_against_reads(const Visit *v, const Record *read, const Record *earlier, u32 lane) {
    for (const Record *r = read; r; r = r == read ? earlier : NULL) {
        u32 others = unordered(v, r, lane);
        if (others && !(in_block(v, r) && made_the_load(v, read, r->pc, v->now.warp, 1u << lane)))
            report_race(v, r, READS, others, lane);
    }
}

/* The write meets an unordered one. Returns the record to keep. */
static Record after_rival(const Visit *v, const Record *rival, Record now, u32 others, u32 lane) {
    if (both_atomic(v, rival)) {
        Record kept = rival->silent ? now : *rival; /* the first is the likeliest to race with a later plain access */
        if (is_now(v, rival) && rival->silent == now.silent) kept.lanes = rival->lanes | now.lanes;
        return kept;
    }
    /* An update depends on what was there, so it races even where it changes nothing. */
    if (!now.silent || (v->deed == UPDATES && !rival->silent)) {
        report_race(v, rival, WRITES, others, lane);
        return now;
    }
    now.silent = rival->silent; /* equal stores: either may have been the one that changed it */
    if (rival->warp == now.warp) now.lanes |= others;
    return now;
}

INLINE void track_write(const Visit *v, Region *region, size_t cell, u32 lane, bool changes) {
    Record *write = &region->write[cell], now = v->now;
    bool is_first = v->shared && (!in_block(v, write) || write->in_flight);
    if (is_first && v->deed == UPDATES) report_access(v->w, v->in, lane, UNWRITTEN, UPDATES, v->access->address[lane], v->access->size);
    now.lanes = 1u << lane;
    now.silent = !changes && !is_first;
    const Record *read = region->read && region->read[cell].warp ? &region->read[cell] : NULL;
    if (!now.silent && read && !(is_settled(v, read) && is_settled(v, &region->earlier_read[cell])))
        check_against_reads(v, read, &region->earlier_read[cell], lane);
    u32 others = is_first ? 0 : unordered(v, write, lane);
    if (others)
        now = after_rival(v, write, now, others, lane);
    else if (now.silent && !write->silent && !is_settled(v, write))
        return; /* the write that made this value is still news to some threads */
    *write = now;
}

INLINE bool differ(const u8 *a, const u8 *b, u32 size) {
    switch (size) {
    case 1: return *a != *b;
    case 2: return memcmp(a, b, 2);
    case 4: return memcmp(a, b, 4);
    case 8: return memcmp(a, b, 8);
    default: return memcmp(a, b, 16);
    }
}

/* Also makes the writes, since what a lane changes depends on the lanes before it. */
void track_writes(Warp *w, const Instruction *in, Region *region, u32 lanes, const Access *access, enum Deed deed) {
    const Visit v = visit(w, in, region, access, deed);
    u32 bits = region->cell_bits, size = access->size, changed = 0;
    EACH_LANE_IN_ORDER(w, l, lanes) {
        u8 *place = region->data + (access->address[l] - region->base);
        size_t cell = (access->address[l] - origin_of(region)) >> bits;
        for (u32 at = 0; at < size; at += 1u << bits) {
            bool changes = differ(place + at, access->data[l] + at, 1u << bits);
            track_write(&v, region, cell++, l, changes);
            changed |= changes;
        }
        if (size == 4)
            memcpy(place, access->data[l], 4);
        else
            memcpy(place, access->data[l], size);
    }
    w->launch->changes += changed;
}

/* An asynchronous copy may write from the moment that it is issued. */
void track_copy(Warp *w, const Instruction *in, Region *region, u32 lane, const Access *access) {
    const Visit v = visit(w, in, region, access, WRITES);
    u32 bits = region->cell_bits;
    u8 *place = region->data + (access->address[lane] - region->base);
    size_t cell = (access->address[lane] - origin_of(region)) >> bits;
    for (u32 at = 0; at < access->size; at += 1u << bits, cell++) {
        Record *write = &region->write[cell];
        if (in_block(&v, write) && !write->in_flight && !differ(place + at, access->data[lane] + at, 1u << bits)) continue;
        track_write(&v, region, cell, lane, true);
        write->in_flight = true;
        memset(place + at, POISON, 1u << bits);
    }
}
