/* Races, and reads of shared memory that nothing wrote.
 *
 * Each cell of memory remembers its last write, its last read, and the most distant earlier read that is still
 * unordered. An access races with one of those unless a barrier or a collective came between them. Every record is a
 * real access, so forgetting the others can hide a race but never invents one.
 */
#include "machine.h"

/* ---- Cells ---- */

INLINE u64 origin_of(const Region *region) { return region->base & ~(u64)(MAX_ACCESS - 1); }
static size_t cell_count(const Region *region, u32 bits) {
    return ((region->base + region->size - origin_of(region)) >> bits) + 1;
}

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
    if (!region->write && (deed != READS || region->shared))
        region->write = new_records(launch, region, region->cell_bits);
    if (!region->read && deed == READS) {
        region->earlier_read = new_records(launch, region, region->cell_bits);
        region->read = new_records(launch, region, region->cell_bits);
    }
}

void free_records(Region *region) {
    free(region->write);
    free(region->read);
    free(region->earlier_read);
    free(region->log);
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

INLINE Visit visit(Warp *w, const Instruction *in, Region *region, const Access *access, u32 size, enum Deed deed) {
    if (!(deed == READS ? region->read : region->write) || size < 1u << region->cell_bits)
        make_cells(w->launch, region, size, deed);
    Record now = {w->serial, w->block->clock, 0, pc_of(w, in)};
    return (Visit){
        w, in, access, deed, now, w->block->first_serial, w->launch->warps, w->block->settled, region->shared};
}

INLINE bool in_block(const Visit *v, const Record *r) { return r->warp - v->first_serial < v->warps; }

/* Shared memory is handed from block to block, and the last one's records mean nothing. */
INLINE bool is_settled(const Visit *v, const Record *r) {
    return in_block(v, r) ? r->time < v->settled : v->shared || !r->warp;
}

/* Whether a cell holds a value that any thread of the block may use. */
INLINE bool is_plainly_written(const Visit *v, const Record *write) {
    return in_block(v, write) ? write->time < v->settled && !write->in_flight : !v->shared && !write->warp;
}

/* The record's lanes whose access nothing orders before this lane's. */
INLINE u32 unordered(const Visit *v, const Record *r, u32 lane) {
    const Warp *w = v->w;
    if (is_settled(v, r) || (in_block(v, r) && r->time < w->knows[r->warp - v->first_serial])) return 0;
    if (r->warp != w->serial) return r->lanes;
    u32 others = r->lanes & ~(1u << lane);
    if (r->time < w->partial_sync)
        EACH_LANE(l, others) others &= ~((u32)(r->time < w->lane_knows[lane][l]) << l);
    return others;
}

/* ---- Verdicts ---- */

INLINE u32 flags_of(const Visit *v, const Record *r) { return v->w->launch->plan.code[r->pc].flags; }
static u32 sequence_of(const Visit *v, const Record *r) { return (r->warp - 1) / v->warps; }

INLINE bool both_atomic(const Visit *v, const Record *r) {
    u32 earlier = flags_of(v, r), later = v->in->flags;
    return earlier & later & ATOMIC && (in_block(v, r) || !((earlier | later) & BLOCK_SCOPE));
}

static enum EventKind kind_of_race(const Visit *v, const Record *r, enum Deed deed, u32 lane) {
    const Launch *launch = v->w->launch;
    u32 earlier = flags_of(v, r), later = v->in->flags, either = earlier | later;
    bool both_write = deed != READS && v->deed != READS;
    if (r->warp == v->now.warp && either & VOLATILE) /* lockstep orders instructions, but not the lanes of one */
        return both_write && r->pc == v->now.pc ? RACE : RACE_IF_UNSTEPPED;
    if (earlier & (VOLATILE | ATOMIC) && later & (VOLATILE | ATOMIC) && either & VOLATILE) {
        bool is_flag = !both_write && (either & ATOMIC || launch->plan.has_fence);
        bool is_lock = either & ATOMIC && either & OBSERVES && is_signal(launch, v->access->address[lane]);
        if (is_flag || is_lock) return RACE_IF_UNFENCED;
    }
    u32 since = in_block(v, r) ? r->time : 0;
    /* Whoever takes the last ticket may reset the counter. */
    bool took_a_ticket = deed == UPDATES && earlier & OBSERVES;
    if (took_a_ticket && v->deed == WRITES && v->w->block->polled >= MAX(since, 1)) return RACE_IF_UNFENCED;
    const Published *by = &launch->published[sequence_of(v, r)];
    enum Handover found = handover(v->w, by, r->time, earlier & ATOMIC, since);
    return found == FENCED ? RACE_IF_UNFENCED : found == UNFENCED && !in_block(v, r) ? RACE_FOR_WANT_OF_A_FENCE : RACE;
}

/* Where a Triton tensor is smaller than the block, whole warps repeat the first one's work and write nothing. Returns
 * the warp that made the read if it may yet be one of those. */
static Warp *spare_reader(const Visit *v, const Record *r, enum Deed deed) {
    if (!in_block(v, r) || (deed != READS && v->deed != READS)) return NULL;
    Warp *reader = deed == READS ? &v->w->block->warps[r->warp - v->first_serial] : v->w;
    u32 flags = deed == READS ? flags_of(v, r) : v->in->flags;
    return flags & REPLICATED && !reader->has_written ? reader : NULL;
}

static void report_race(const Visit *v, const Record *r, enum Deed deed, u32 others, u32 lane) {
    if (both_atomic(v, r)) return;
    Launch *launch = v->w->launch;
    if (deed == WRITES && flags_of(v, r) & ATOMIC) deed = UPDATES;
    Party first = {block_at(launch, sequence_of(v, r)), (r->warp - 1) % v->warps * LANES + first_lane(others), r->pc,
                   deed};
    Event event = {kind_of_race(v, r, deed, lane), v->access->size, v->access->address[lane], .first = first,
                   .second = party(v->w, lane, v->in, v->deed)};
    Warp *reader = event.kind == RACE ? spare_reader(v, r, deed) : NULL;
    if (!reader) return report(launch, event);
    if (!reader->has_held_race) reader->held_race = event;
    reader->has_held_race = true;
}

/* Where a Triton tensor is smaller than the block, spare threads load copies of its elements and store nothing.
 * So a load does not race with the store of a thread that made the same load: `x[i] += 1` is right. */
INLINE bool made_the_load(const Visit *v, const Record *read, u32 pc, u32 warp, u32 lanes) {
    return read->pc == pc && read->warp == warp && read->lanes & lanes && in_block(v, read) &&
           flags_of(v, read) & REPLICATED;
}

/* ---- Reads ---- */

/* Whether the read should be remembered. */
static bool check_read(const Visit *v, const Record *write, const Record *read, u32 lane) {
    if (v->shared && (!in_block(v, write) || write->in_flight)) {
        enum EventKind kind = in_block(v, write) ? NOT_LANDED : UNWRITTEN;
        report_access(v->w, v->in, lane, kind, READS, v->access->address[lane], v->access->size);
        return true;
    }
    bool stored_it_too = write->warp == v->now.warp && write->lanes >> lane & 1 && !(flags_of(v, write) & ATOMIC);
    u32 others = write->silent || stored_it_too ? 0 : unordered(v, write, lane);
    if (!others) return true;
    if (made_the_load(v, read, v->now.pc, write->warp, write->lanes)) return false;
    report_race(v, write, WRITES, others, lane);
    return true;
}

/* Returns the lanes whose reads should be remembered. */
static u32 check_reads(const Visit *v, const Region *region, u32 lanes) {
    const Visit copy = *v; /* which can stay in registers */
    u64 origin = origin_of(region);
    u32 bits = region->cell_bits, cells = v->access->size >> bits, kept = lanes;
    EACH_LANE(l, lanes) {
        for (size_t cell = (v->access->address[l] - origin) >> bits, end = cell + cells; cell < end; cell++) {
            const Record *write = &region->write[cell];
            if (!is_plainly_written(&copy, write) && !check_read(v, write, &region->read[cell], l)) kept &= ~(1u << l);
        }
    }
    return kept;
}

INLINE bool is_like(const Record *a, const Record *b) {
    return a->warp == b->warp && a->time == b->time && a->pc == b->pc;
}

INLINE u32 distance_of(const Visit *v, const Record *r, u32 from_warp) {
    if (is_settled(v, r)) return 0;
    return !in_block(v, r) ? 3 : r->warp != from_warp ? 2 : 1;
}

static void remember_read(const Visit *v, Region *region, size_t cell, const Record *by, u32 lane) {
    Record *read = &region->read[cell], *earlier = &region->earlier_read[cell];
    if (is_like(read, by)) {
        read->lanes |= 1u << lane;
        return;
    }
    u32 distance = distance_of(v, read, by->warp);
    bool superseded = distance == 0 || (distance == 1 && read->lanes == 1u << lane);
    if (!superseded && distance >= distance_of(v, earlier, by->warp)) *earlier = *read;
    *read = *by;
    read->lanes = 1u << lane;
}

/* With no fence or atomic about, a finished block's read races with any write to come, so later ones add nothing. */
static void remember_global_reads(const Visit *v, Region *region, u32 lanes) {
    const Launch *launch = v->w->launch;
    const u64 *address = v->access->address, origin = origin_of(region);
    const Record *reads = region->read;
    u32 bits = region->cell_bits, cells = v->access->size >> bits;
    u32 finished_warps = launch->has_signalled ? 0 : launch->resident->first_serial - 1;
    EACH_LANE(l, lanes) {
        size_t cell = (address[l] - origin) >> bits, end = cell + cells;
        do
            if (reads[cell].warp - 1 >= finished_warps) remember_read(v, region, cell, &v->now, l);
        while (++cell < end);
    }
}

/* Most reads of shared memory are followed by a barrier before any write, and then never matter. So they wait in a
 * log, which a write or its own length empties into the cells, and which a barrier discards. */
#define LONGEST_LOG 4096

static void empty_log(const Visit *v, Region *region) {
    bool matters = region->logged && region->log[0].by.time >= v->settled;
    for (u32 i = 0; matters && i < region->logged; i++) {
        const LoggedRead *entry = &region->log[i];
        region->last_read = entry->by.time;
        EACH_LANE(l, entry->by.lanes)
            for (u32 at = 0; at < entry->size; at += 1u << region->cell_bits)
                remember_read(v, region, (entry->offset[l] + at) >> region->cell_bits, &entry->by, l);
    }
    region->logged = 0;
}

static LoggedRead *log_read(const Visit *v, Region *region, u32 lanes, u32 size) {
    if (region->logged == LONGEST_LOG || (region->logged && region->log[0].by.time < v->settled)) empty_log(v, region);
    if (region->logged == region->log_capacity) {
        region->log = resized(v->w->launch, region->log, (2 * region->logged + 8) * sizeof(LoggedRead));
        region->log_capacity = 2 * region->logged + 8;
    }
    LoggedRead *entry = &region->log[region->logged++];
    entry->by = (Record){v->now.warp, v->now.time, lanes, v->now.pc};
    entry->size = size;
    return entry;
}

/* All of it holds values, and none was written since the last barrier, so no read can be at fault yet. */
INLINE bool is_quiet(const Warp *w, const Region *shared) {
    return shared->last_write < w->block->settled && shared->written_bytes == shared->size;
}

/* For shared memory. Does nothing and returns false unless it is quiet. */
bool track_quiet_reads(Warp *w, const Instruction *in, Region *region, u32 lanes, const s32 *offsets, u32 size) {
    if (!is_quiet(w, region)) return false;
    const Visit v = visit(w, in, region, NULL, size, READS);
    memcpy(log_read(&v, region, lanes, size)->offset, offsets, LANES * sizeof *offsets);
    return true;
}

void track_reads(Warp *w, const Instruction *in, Region *region, u32 lanes, const Access *access) {
    const Visit v = visit(w, in, region, access, access->size, READS);
    if (region->shared ? !is_quiet(w, region) : region->write != NULL) lanes = check_reads(&v, region, lanes);
    if (!region->shared) return remember_global_reads(&v, region, lanes);
    s32 *offsets = log_read(&v, region, lanes, access->size)->offset;
    u64 base = region->base;
    EVERY_LANE(l) offsets[l] = access->address[l] - base;
}

/* ---- Writes ---- */

INLINE Visit visit_to_write(Warp *w, const Instruction *in, Region *region, const Access *access, enum Deed deed) {
    Visit v = visit(w, in, region, access, access->size, deed);
    if (w->has_held_race && !w->has_written) report(w->launch, w->held_race);
    w->has_written = true;
    empty_log(&v, region);
    region->last_write = v.now.time;
    return v;
}

static void check_against_reads(const Visit *v, const Record *read, const Record *earlier, u32 lane) {
    for (const Record *r = read; r; r = r == read ? earlier : NULL) {
        u32 others = unordered(v, r, lane);
        if (others && !(in_block(v, r) && made_the_load(v, read, r->pc, v->now.warp, 1u << lane)))
            report_race(v, r, r->was_write ? WRITES : READS, others, lane);
    }
}

/* The write meets an unordered one. Returns the record to keep. */
static Record after_rival(const Visit *v, const Record *rival, Record now, u32 others, u32 lane) {
    if (both_atomic(v, rival)) {
        Record kept = rival->silent ? now : *rival; /* the first is the likeliest to race with a later plain access */
        if (is_like(rival, &now) && rival->silent == now.silent) kept.lanes = rival->lanes | now.lanes;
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

/* One block zeroes a total and then adds to it atomically, in good order. The next block's atomics still race with
 * the zeroing, so it is kept where they will meet it. */
static void keep_plain_write(const Visit *v, Region *region, size_t cell) {
    Record write = region->write[cell];
    write.was_write = true;
    make_cells(v->w->launch, region, v->access->size, READS);
    remember_read(v, region, cell, &write, first_lane(write.lanes));
}

static void track_write(const Visit *v, Region *region, size_t cell, u32 lane, bool changes) {
    Record *write = &region->write[cell], now = v->now;
    bool is_first = v->shared && (!in_block(v, write) || write->in_flight);
    if (is_first && v->deed == UPDATES)
        report_access(v->w, v->in, lane, UNWRITTEN, UPDATES, v->access->address[lane], v->access->size);
    region->written_bytes += is_first << region->cell_bits;
    now.lanes = 1u << lane;
    now.silent = !changes && !is_first;
    const Record *read = region->read && region->read[cell].warp ? &region->read[cell] : NULL;
    if (!now.silent && read && !(is_settled(v, read) && is_settled(v, &region->earlier_read[cell])))
        check_against_reads(v, read, &region->earlier_read[cell], lane);
    u32 others = is_first ? 0 : unordered(v, write, lane);
    if (!others && v->deed == UPDATES && !v->shared && write->warp && !(flags_of(v, write) & ATOMIC))
        keep_plain_write(v, region, cell);
    if (others)
        now = after_rival(v, write, now, others, lane);
    else if (now.silent && !write->silent && !is_settled(v, write))
        return; /* the write that made this value is still news to some threads */
    *write = now;
}

INLINE bool differ(const u8 *a, const u8 *b, u32 size) { WITH_CONSTANT_SIZE(size, return memcmp(a, b, SIZE)); }

/* Also makes the writes, since what a lane changes depends on the lanes before it. The usual write finds nothing
 * unsettled in its cell, and needs only a new record. */
INLINE void write_cells(const Visit *visit, Region *region, u32 lanes, u32 size, u32 cell_size) {
    const Visit v = *visit;
    const Access *access = v.access;
    const Record *reads = v.shared && region->last_read < v.settled ? NULL : region->read;
    Record *writes = region->write;
    u64 origin = origin_of(region), base = region->base, changed = 0;
    u8 *data = region->data;
    EACH_LANE_IN_ORDER(v.w, l, lanes) {
        for (u32 at = 0; at < size; at += cell_size) {
            u8 *place = data + (access->address[l] - base) + at;
            const u8 *value = access->data + l * size + at;
            size_t cell = (access->address[l] - origin + at) >> __builtin_ctz(cell_size);
            bool changes = differ(place, value, cell_size);
            if (v.deed == WRITES && is_plainly_written(&v, &writes[cell]) && !(reads && reads[cell].warp))
                writes[cell] = (Record){v.now.warp, v.now.time, 1u << l, v.now.pc, .silent = !changes};
            else
                track_write(visit, region, cell, l, changes);
            WITH_CONSTANT_SIZE(cell_size, memcpy(place, value, SIZE));
            changed |= changes;
        }
    }
    v.w->launch->changes += changed;
}

void track_writes(Warp *w, const Instruction *in, Region *region, u32 lanes, const Access *access, enum Deed deed) {
    const Visit v = visit_to_write(w, in, region, access, deed);
    if (access->size == 4 && region->cell_bits == 2)
        write_cells(&v, region, lanes, 4, 4);
    else
        write_cells(&v, region, lanes, access->size, 1u << region->cell_bits);
}

/* An asynchronous copy may write from the moment that it is issued. */
void track_copy(Warp *w, const Instruction *in, Region *region, u32 lane, const Access *access) {
    const Visit v = visit_to_write(w, in, region, access, WRITES);
    u32 bits = region->cell_bits;
    u8 *place = region->data + (access->address[lane] - region->base);
    size_t cell = (access->address[lane] - origin_of(region)) >> bits;
    for (u32 at = 0; at < access->size; at += 1u << bits, cell++) {
        Record *write = &region->write[cell];
        if (in_block(&v, write) && !write->in_flight && !differ(place + at, DATA_OF(access, lane) + at, 1u << bits))
            continue;
        track_write(&v, region, cell, lane, true);
        write->in_flight = true;
        region->written_bytes -= 1u << bits;
        memset(place + at, POISON, 1u << bits);
    }
}
