/* `race`: two accesses to one cell, one of which changes it, that nothing orders. Also a read of a cell that a copy has
 * yet to fill, one that TMA or `wgmma` makes with no proxy fence, and a read-only load of what the launch has changed.
 *
 * A cell remembers the last store that changed it, and everything since: the plain accesses that changed nothing, and
 * the atomic ones. Every record is a real access, so forgetting one can hide a race but never invents one. None is
 * forgotten that could matter, unless more than MOST_IN_A_CROWD unordered ones meet in a cell.
 */
#include "findings.h"
#include "order.h"
#include "usage.h"

/* ---- Cells ---- */

enum { PAGE_BITS = 10, PAGE_BYTES = 1 << PAGE_BITS, MOST_IN_A_CROWD = 64, CROWDED = 1 /* no warp's number */ };
#define MOST_CROWD_BYTES (256u << 20)

typedef struct {
    Moment at;
    u32 pc : 29;
    u32 deed : 2;
    u32 changes : 1;
} Record;

typedef struct {
    u32 count, capacity;
    Record items[]; /* oldest first */
} Crowd;

typedef union {
    Record one;
    struct {
        u32 marker;
        Crowd *crowd;
    };
} Slot;

struct Page {
    u8 cell_bits; /* a cell is as large as the narrowest access so far */
    bool is_logged;
    bool has_narrow_atomics; /* whose scope is less than the device */
    u32 last_write, flying;  /* as in a History */
    Record *write;
    Slot *plain, *atomic;
};

/* Field by field. Setting the lanes and then copying the whole struct would stall the processor. */
INLINE void put_record(Record *to, const Record *record, u32 lanes) {
    to->at.warp = record->at.warp, to->at.time = record->at.time, to->at.lanes = lanes;
    to->pc = record->pc, to->deed = record->deed, to->changes = record->changes;
}

INLINE Record *records_in(Slot *slot, u32 *count) {
    *count = slot->marker == CROWDED ? slot->crowd->count : slot->marker != 0;
    return slot->marker == CROWDED ? slot->crowd->items : &slot->one;
}

static size_t crowd_bytes(u32 capacity) { return sizeof(Crowd) + capacity * sizeof(Record); }

static void empty(Worker *worker, Slot *slot) {
    if (slot->marker == CROWDED)
        worker->checks.crowd_bytes -= crowd_bytes(slot->crowd->capacity), give_back(slot->crowd);
    slot->marker = 0;
}

/* With no room, the newest gives way. The oldest is the likeliest to race with what comes later. */
static void append(Worker *worker, Slot *slot, const Record *record) {
    u32 count;
    Record *items = records_in(slot, &count);
    u32 capacity = slot->marker == CROWDED ? slot->crowd->capacity : 1;
    if (count == capacity && count < MOST_IN_A_CROWD && worker->checks.crowd_bytes < MOST_CROWD_BYTES) {
        Crowd *larger = take_unzeroed(worker, crowd_bytes(capacity *= 2));
        larger->count = count, larger->capacity = capacity;
        items = memcpy(larger->items, items, count * sizeof *items);
        empty(worker, slot);
        worker->checks.crowd_bytes += crowd_bytes(capacity);
        slot->marker = CROWDED, slot->crowd = larger;
    }
    items[MIN(count, capacity - 1)] = *record;
    if (slot->marker == CROWDED) slot->crowd->count = MIN(count + 1, capacity);
}

static void *new_cells(Worker *worker, u32 bits) { return take(worker, (PAGE_BYTES >> bits) * sizeof(Slot)); }

static void free_cells(Worker *worker, Slot *cells, u32 bits) {
    for (u32 i = 0; cells && i < PAGE_BYTES >> bits; i++) empty(worker, &cells[i]);
    give_back(cells);
}

static void *split(Worker *worker, Slot *coarse, u32 from, u32 to) {
    if (!coarse) return NULL;
    Slot *fine = new_cells(worker, to);
    for (u32 i = 0, count; i < PAGE_BYTES >> to; i++) {
        const Record *items = records_in(&coarse[i >> (from - to)], &count);
        for (u32 j = 0; j < count; j++) append(worker, &fine[i], &items[j]);
    }
    free_cells(worker, coarse, from);
    return fine;
}

/* Pages begin at an aligned address, so that no access lies in two. */
INLINE u32 skew_of(const Memory *memory) { return memory->buffer ? memory->buffer->given.address % MAX_ACCESS : 0; }
static u64 page_count(const Memory *memory) { return (memory->size + MAX_ACCESS) / PAGE_BYTES + 1; }

static Page *prepared_page(Worker *worker, Page **place, u32 bits) {
    Page *page = *place;
    if (!page) {
        page = *place = take(worker, sizeof *page);
    } else {
        page->write = split(worker, (Slot *)page->write, page->cell_bits, bits);
        page->plain = split(worker, page->plain, page->cell_bits, bits);
        page->atomic = split(worker, page->atomic, page->cell_bits, bits);
    }
    page->cell_bits = bits;
    return page;
}

/* ---- Visits: one instruction's accesses to one memory ---- */

typedef struct {
    Warp *w;
    const Instruction *in;
    Memory *memory;
    Page **pages;
    u64 start; /* of the access, counting from the first page */
    u32 size, size_bits, by;
    u32 born, settled;
    Record now;
} Visit;

INLINE Visit visit_of(Warp *w, const Instruction *in, Memory *memory, u64 start, u32 size, Record now) {
    History *history = &memory->history;
    if (RARELY(!history->pages)) history->pages = take(w->worker, page_count(memory) * sizeof(Page *));
    return (Visit){w,
                   in,
                   memory,
                   history->pages,
                   start + skew_of(memory),
                   size,
                   __builtin_ctz(size),
                   0,
                   history->born,
                   w->block->checks.settled,
                   now};
}

INLINE Record record_of(const Access *access, Deed deed) {
    Warp *w = access->w;
    return (Record){{number_of(w), access->is_late ? IN_FLIGHT : w->block->cluster->clock}, pc_of(w, access->in), deed};
}

INLINE Visit visit(const Access *access, Deed deed) {
    Visit v = visit_of(access->w, access->in, access->memory, access->start, access->size, record_of(access, deed));
    v.by = access->by;
    return v;
}

INLINE Page *page_at(const Visit *v, u64 at) {
    Page **place = &v->pages[at >> PAGE_BITS];
    return RARELY(!*place || (*place)->cell_bits > v->size_bits) ? prepared_page(v->w->worker, place, v->size_bits)
                                                                 : *place;
}

INLINE u32 cell_at(const Page *page, u64 at) { return at % PAGE_BYTES >> page->cell_bits; }
INLINE u32 lane_behind(const Visit *v, u32 piece) { return v->by ? first_lane(v->by) : piece; }
INLINE const Instruction *instruction_of(const Visit *v, const Record *r) { return &v->w->launch->code[r->pc]; }
INLINE bool is_live(const Visit *v, const Record *r) { return r->at.warp && r->at.time >= v->born; }

/* Whether it is plainly nothing to this lane: the quick part of `unordered_lanes`. */
INLINE bool is_past(const Visit *v, const Record *r, u32 lane) {
    if (!in_one_block(r->at.warp, v->now.at.warp)) return r->at.warp != CROWDED && !is_live(v, r);
    return r->at.time < v->settled ||
           (r->at.warp == v->now.at.warp && r->at.lanes == 1u << lane && r->at.time != IN_FLIGHT);
}

static u32 unordered(const Visit *v, const Record *r, u32 lane) {
    if (!is_live(v, r)) return 0;
    /* Its cache keeps stale values, and the assembler may move it above any barrier. */
    if (v->in->flags & READ_ONLY && r->changes) return r->at.lanes;
    return unordered_lanes(v->w, lane, &r->at, v->in->flags & (VOLATILE | ATOMIC));
}

/* ---- Findings ---- */

typedef struct {
    Record earlier, later; /* each of one lane */
    Memory *memory;
    u64 offset;
    bool lacks_acquire;
    bool is_stale;       /* they are ordered, and the later is a read-only load */
    bool is_lost_update; /* the writer has made the same read */
} Race;

/* Of one load against one other line, until it is known which lanes used the load's value. */
struct HeldRace {
    HeldRace *next;
    u32 load, other, lanes;
    Race race[LANES];
};

static Words what_is_at(Finding *finding, const Launch *launch, const Memory *memory, u64 offset, u32 width) {
    Array array = array_at(launch, memory, &offset);
    Words element = element_name(&array, offset, width),
          byte = words("byte %s of %s", grouped(offset).text, array.title.text);
    name_memory(finding, array.name.text);
    return element.text[0] ? words("%s, at %s", element.text, byte.text) : byte;
}

static Words short_opcode(const Launch *launch, const Instruction *in) {
    const char *opcode = text_at(launch->image, in->opcode);
    size_t length = !strncmp(opcode, "cp.async.bulk", 13) ? 13
                    : !strncmp(opcode, "cp.async", 8)     ? 8
                                                          : strcspn(opcode, ".");
    return words("`%.*s`", (int)length, opcode);
}

static bool is_asynchronous(const Launch *launch, const Instruction *in) {
    return in->flags & ASYNC_PROXY || !strncmp(text_at(launch->image, in->opcode), "cp.async", 8);
}

static Words thread_of(const Launch *launch, const Record *r) {
    u32 block = block_index_of(r->at.warp), slot = r->at.warp % WARP_SLOTS;
    return slot < MAX_WARPS ? thread_name(launch, block, slot * LANES + first_lane(r->at.lanes))
                            : words("block %u", block);
}

/* "thread 5 of block 1", or "the `wgmma` of thread 0 of block 1" */
static Words doer_of(const Launch *launch, const Record *r) {
    const Instruction *in = &launch->code[r->pc];
    return is_asynchronous(launch, in) ? words("the %s of %s", short_opcode(launch, in).text, thread_of(launch, r).text)
                                       : thread_of(launch, r);
}

static const char *advice_for(const Launch *launch, const Race *race) {
    const Record *earlier = &race->earlier, *later = &race->later;
    const Instruction *first = &launch->code[earlier->pc], *second = &launch->code[later->pc];
    if (earlier->at.time == IN_FLIGHT) return "The first is asynchronous, and has not been waited for.";
    if (race->is_stale)
        return "The second is a read-only load, which may miss what the launch writes. Do not reach this memory "
               "through `__ldg`, a `const __restrict__` pointer, a texture or a surface.";
    if (is_asynchronous(launch, first) || is_asynchronous(launch, second))
        return "Nothing orders them. An asynchronous instruction lasts until its wait, so a barrier or an `mbarrier` "
               "must put the other access before its start, or after that wait.";
    if (race->lacks_acquire)
        return "The second thread has seen a flag that follows the first access, but has not acquired it. Read the "
               "flag with acquire order, or put a `__threadfence()` after that.";
    if (first->flags & second->flags & ATOMIC)
        return "Nothing orders two blocks, and the scope of one of these atomics does not reach the other. Widen it.";
    if (!in_one_block(earlier->at.warp, later->at.warp)) {
        if (race->memory->space == SHARED) return "Nothing orders two blocks. Put a `cluster.sync()` between them.";
        if (has_trait(launch, TRAIT_POLLS))
            return "Nothing orders two blocks. An atomic or a flag does so only with a `__threadfence()` before it, "
                   "after the first access. A block's own fence is not enough, and where another thread sets the flag, "
                   "a `__syncthreads()` must come between.";
        return "Nothing orders two blocks. Use an atomic, or give each its own address.";
    }
    bool is_shared = race->memory->space == SHARED;
    if (first->place == second->place && earlier->deed == later->deed)
        return is_shared ? "Their values differ, so either may win. Use an atomic, or let one thread write. If the "
                           "memory is being reused, add a `__syncthreads()`."
                         : "Their values differ, so either may win. Use an atomic, or let one thread write.";
    if (first->place == second->place && race->is_lost_update)
        return is_shared ? "Each reads it and then writes it, so either may win. Use an atomic. If the memory is being "
                           "reused, add a `__syncthreads()`."
                         : "Each reads it and then writes it, so either may win. Use an atomic.";
    if (strstr(place_name(launch->kernel, second).text, ".py:"))
        return "No barrier lies between them. Add one, which in Triton is `tl.debug_barrier()`.";
    if (earlier->at.warp == later->at.warp && (first->flags | second->flags) & VOLATILE)
        return "This relies on the warp's lockstep, which GPUs since Volta do not promise. Use `__syncwarp()`.";
    return earlier->at.warp == later->at.warp ? "No barrier lies between them. Add a `__syncwarp()`."
                                              : "No barrier lies between them. Add a `__syncthreads()`.";
}

/* 0 within a warp, 1 within a block, and 2 between blocks. */
static u32 reach_of(const Race *race) {
    return (race->earlier.at.warp != race->later.at.warp) + !in_one_block(race->earlier.at.warp, race->later.at.warp);
}

/* `lanes` are those of `w` that are counted. */
static void report(Warp *w, u32 lanes, const Race *race) {
    const Launch *launch = w->launch;
    const Record *earlier = &race->earlier, *later = &race->later;
    const Instruction *first = &launch->code[earlier->pc], *second = &launch->code[later->pc];
    bool is_early = earlier->at.time == IN_FLIGHT && later->deed == READS;
    Finding *finding =
        graver_finding(w, lanes, is_early ? "uninitialised" : "race", first, second, NULL, reach_of(race));
    if (!finding) return;
    Words what = what_is_at(finding, launch, race->memory, race->offset, second->width ?: first->width);
    Words first_line = place_name(launch->kernel, first), second_line = place_name(launch->kernel, second);
    if (is_early) {
        say(finding, "In `%s` at %s, %s reads %s, before the %s at %s that fills it has been waited for.",
            launch->kernel->info.name, second_line.text, thread_of(launch, later).text, what.text,
            short_opcode(launch, first).text, first_line.text);
        advise(finding, "Wait for that copy first.");
        return;
    }
    say(finding, "In `%s` at %s, %s %s %s, and at %s %s %s it.", launch->kernel->info.name, first_line.text,
        doer_of(launch, earlier).text, verb(earlier->deed), what.text, second_line.text, doer_of(launch, later).text,
        verb(later->deed));
    if (race->memory->buffer) say_history(finding, launch->machine, race->memory->buffer->given.tag, false);
    advise(finding, "%s", advice_for(launch, race));
}

static void hold(Warp *reader, u32 lanes, const Race *race, bool is_earlier) {
    u32 load = (is_earlier ? &race->earlier : &race->later)->pc,
        other = (is_earlier ? &race->later : &race->earlier)->pc;
    HeldRace **place = &reader->checks.held;
    while (*place && ((*place)->load != load || (*place)->other != other)) place = &(*place)->next;
    if (!*place) {
        *place = take_unzeroed(reader->worker, sizeof **place);
        (*place)->next = NULL, (*place)->load = load, (*place)->other = other, (*place)->lanes = 0;
    }
    EACH_LANE(l, lanes) {
        Race *kept = &(*place)->race[l];
        if ((*place)->lanes >> l & 1 && reach_of(kept) >= reach_of(race)) continue;
        *kept = *race;
        (is_earlier ? &kept->earlier : &kept->later)->at.lanes = 1u << l;
    }
    (*place)->lanes |= lanes;
}

void races_block_end(Block *block) {
    EACH_WARP(w, block) {
        u32 *uses = w->checks.held ? find_uses(w->worker, w->checks.coverage) : NULL;
        for (HeldRace *held; (held = w->checks.held); give_back(held)) {
            w->checks.held = held->next;
            u32 lanes = held->lanes & lanes_that_used(uses, &w->launch->code[held->load]);
            EACH_LANE(l, lanes) report(w, 1u << l, &held->race[l]);
        }
        give_back(uses);
    }
}

static Warp *resident_warp(const Worker *worker, u32 number) {
    for (const Cluster *cluster = worker->resident; cluster; cluster = cluster->next)
        for (u32 i = 0; i < worker->launch->cluster_blocks; i++)
            if (in_one_block(number_of_block(cluster->blocks[i]), number))
                return &cluster->blocks[i]->warps[number % WARP_SLOTS];
    return NULL;
}

static bool may_be_unused(const Visit *v, const Record *r) {
    return r->deed == READS && instruction_of(v, r)->flow != FLOW_EFFECT && r->at.warp % WARP_SLOTS < MAX_WARPS;
}

/* `others` are the earlier record's lanes that are at fault. */
static void found_race(const Visit *v, const Record *earlier, u32 others, u32 lane, u64 at) {
    Race race = {*earlier, v->now, v->memory, at - skew_of(v->memory),
                 !unordered_lanes(v->w, lane, &earlier->at, true)};
    race.is_stale = v->in->flags & READ_ONLY && !unordered_lanes(v->w, lane, &earlier->at, true);
    race.is_lost_update = earlier->deed == READS && earlier->at.warp == v->now.at.warp && earlier->at.lanes >> lane & 1;
    race.earlier.at.lanes = others, race.later.at.lanes = 1u << lane;
    if (may_be_unused(v, &v->now)) return hold(v->w, 1u << lane, &race, false);
    if (may_be_unused(v, earlier)) {
        Warp *reader = resident_warp(v->w->worker, earlier->at.warp);
        if (reader) return hold(reader, others, &race, true);
        if (!(race.earlier.at.lanes &= retired_lanes_that_used(v->w->worker, instruction_of(v, earlier)))) return;
    }
    report(v->w, 1u << lane, &race);
}

static void check_proxy(const Visit *v, const Record *write, u32 lane, u64 at) {
    const Instruction *writer = instruction_of(v, write);
    if (is_asynchronous(v->w->launch, writer) || !is_live(v, write) || v->memory->block != v->w->block ||
        is_proxy_fenced(v->w->block, &write->at))
        return;
    const Launch *launch = v->w->launch;
    Finding *finding = new_finding(v->w, 1u << lane, "race", writer, v->in, check_proxy);
    if (!finding) return;
    say(finding, "In `%s` at %s, %s writes %s, and at %s the %s of %s reads it, with no proxy fence between them.",
        launch->kernel->info.name, place_name(launch->kernel, writer).text, thread_of(launch, write).text,
        what_is_at(finding, launch, v->memory, at, writer->width).text, place_name(launch->kernel, v->in).text,
        short_opcode(launch, v->in).text, lane_name(v->w, lane).text);
    advise(finding, "Put `fence.proxy.async` after the write.");
}

/* ---- One cell ---- */

/* Whether its scope leaves out some of the threads that can reach this memory. */
static bool is_narrow(const Visit *v) {
    Scope needed = v->memory->space == GLOBAL         ? SCOPE_DEVICE
                   : v->w->launch->cluster_blocks > 1 ? SCOPE_CLUSTER
                                                      : SCOPE_BLOCK;
    return v->in->flags & ATOMIC && v->in->scope < needed;
}

/* Accesses that are made to meet: atomics within their scope, a flag's readers and writers, and a lock's. */
static bool are_compatible(const Visit *v, const Record *r) {
    const Instruction *a = instruction_of(v, r), *b = v->in;
    if (!(a->flags & (ATOMIC | VOLATILE)) || !(b->flags & (ATOMIC | VOLATILE))) return false;
    if (MIN(a->scope, b->scope) < scope_between(v->w, r->at.warp)) return false;
    if (a->flags & b->flags & ATOMIC || (a->flags | b->flags) & READS_FLAG) return true;
    bool a_is_atomic = a->flags & ATOMIC;
    const Instruction *atomic = a_is_atomic ? a : b;
    return atomic->flags & ATOMIC && atomic->flags & OBSERVES && (a_is_atomic ? v->now.deed : r->deed) == WRITES;
}

/* A write that a thread has seen comes before what that thread does next, so whoever takes the last ticket may reset
 * the counter. A ticket does not vouch for a plain read, which would be right only if its thread came last. */
static bool has_seen_the_past(const Visit *v, const Record *r, u32 lane) {
    bool counts = instruction_of(v, r)->flags & OBSERVES && (v->now.deed != READS || !r->changes);
    return counts && is_live(v, r) && unordered(v, r, lane) != r->at.lanes;
}

/* Returns whether the cell's last store has been seen. */
static bool check_atomics(const Visit *v, Slot *slot, u32 lane, u64 at, bool changes) {
    u32 count;
    const Record *items = records_in(slot, &count);
    bool is_seen = false;
    for (const Record *r = items + count; r-- > items;) {
        bool conflicts = r->changes ? !is_seen && (changes || v->now.deed != WRITES) : changes;
        u32 others = conflicts && !are_compatible(v, r) ? unordered(v, r, lane) : 0;
        if (others) found_race(v, r, others, lane, at);
        is_seen = is_seen || has_seen_the_past(v, r, lane);
    }
    return is_seen;
}

/* Where several threads store one value, it is enough to come after any of them. */
static bool follows_an_equal_store(const Visit *v, Slot *slot, u32 lane) {
    u32 count;
    const Record *items = records_in(slot, &count);
    for (const Record *r = items; r < items + count; r++)
        if (r->deed == WRITES && is_live(v, r) && unordered(v, r, lane) != r->at.lanes) return true;
    return false;
}

/* Returns whether the lane reads what a copy has yet to bring. */
static bool check_cell(const Visit *v, Page *page, u32 cell, u32 lane, u64 at, bool changes) {
    const Record *write = page->write ? &page->write[cell] : NULL;
    bool needs_the_value = v->now.deed != WRITES;
    u32 others = write && (changes || needs_the_value) && is_live(v, write) && !are_compatible(v, write)
                     ? unordered(v, write, lane)
                     : 0;
    page->has_narrow_atomics |= is_narrow(v);
    bool meets_atomics = !(v->in->flags & (ATOMIC | READS_FLAG)) || page->has_narrow_atomics || others;
    if (page->atomic && meets_atomics && check_atomics(v, &page->atomic[cell], lane, at, changes)) others = 0;
    if (others && v->now.deed != WRITES && page->plain && follows_an_equal_store(v, &page->plain[cell], lane))
        others = 0;
    if (others) found_race(v, write, others, lane, at);

    u32 count = 0;
    const Record *items = changes && page->plain ? records_in(&page->plain[cell], &count) : NULL;
    for (u32 i = 0; i < count; i++) {
        u32 readers = unordered(v, &items[i], lane);
        if (readers && !are_compatible(v, &items[i])) found_race(v, &items[i], readers, lane, at);
    }
    return others && write->at.time == IN_FLIGHT;
}

INLINE bool is_like(const Record *a, const Record *b) {
    return a->at.warp == b->at.warp && a->at.time == b->at.time && a->pc == b->pc && a->changes == b->changes;
}

/* Whether one record can speak for another. A load that the compiler may have lifted speaks only for itself, since its
 * value may go unused. */
static bool speaks_for(const Visit *v, const Record *one, const Record *other) {
    const Instruction *in = instruction_of(v, one);
    bool may_be_lifted = in->flow == FLOW_LOAD && in->operand[in->count] < 0;
    return one->deed == other->deed && one->changes >= other->changes && in->flags == instruction_of(v, other)->flags &&
           in->scope == instruction_of(v, other)->scope && (one->pc == other->pc || !may_be_lifted);
}

/* Whether anything that races with the old record would also race with the new one, which comes after it. */
static bool supersedes(const Visit *v, const Record *new, const Record *old) {
    if (!is_live(v, old)) return true;
    if (!in_one_block(old->at.warp, new->at.warp) || old->at.time == IN_FLIGHT || !speaks_for(v, new, old))
        return false;
    return old->at.time < v->settled || (old->at.warp == new->at.warp && old->at.lanes == new->at.lanes);
}

/* With only barriers to order threads, a few records stand for all. That of a block which has gone races with every
 * access to come, and of two warps since the last barrier, one races with any thread. */
static bool adds_nothing(const Visit *v, const Record *items, u32 count, const Record *new) {
    if (has_trait(v->w->launch, TRAIT_RELEASES | TRAIT_HAS_GATES) || new->at.time == IN_FLIGHT) return false;
    if (new->deed == WRITES) return false; /* its own thread's reads will look for it */
    u32 other_warp = 0;
    for (const Record *r = items; r < items + count; r++) {
        if (!speaks_for(v, r, new)) continue;
        if (!in_one_block(r->at.warp, new->at.warp)) {
            if (v->w->worker->resident_count == 1 && v->w->launch->cluster_blocks == 1) return true;
        } else if (new->deed == UPDATES) {
            if (other_warp && other_warp != r->at.warp) return true;
            other_warp = r->at.warp;
        }
    }
    return false;
}

static void remember(const Visit *v, Slot *slot, const Record *new) {
    u32 count, kept = 0;
    Record *items = records_in(slot, &count);
    /* Each ticket has its own record, in turn, since the last vouches for the others. */
    bool takes_turns = instruction_of(v, new)->flags & OBSERVES && new->deed == UPDATES;
    if (count && !takes_turns && is_like(&items[count - 1], new)) {
        items[count - 1].at.lanes |= new->at.lanes;
        return;
    }
    if (takes_turns && count > 2 && !supersedes(v, new, items)) return append(v->w->worker, slot, new);
    for (u32 i = 0; i < count; i++) {
        /* What a barrier has settled matters only to other blocks, which cannot see shared memory. */
        bool is_over = v->memory->space == SHARED && v->w->launch->cluster_blocks == 1 && items[i].at.time < v->settled;
        if (!is_over && !supersedes(v, new, &items[i])) items[kept++] = items[i];
    }
    if (slot->marker == CROWDED) slot->crowd->count = kept;
    if (!kept) empty(v->w->worker, slot);
    if (instruction_of(v, new)->flags & OBSERVES || !adds_nothing(v, items, kept, new)) append(v->w->worker, slot, new);
}

INLINE void remember_in(const Visit *v, Page *page, Slot **slots, u32 cell, Record new, u32 lane) {
    if (RARELY(!*slots)) *slots = new_cells(v->w->worker, page->cell_bits);
    Slot *slot = &(*slots)[cell];
    if (!slot->marker) {
        put_record(&slot->one, &new, 1u << lane);
    } else if (new.deed == READS && slot->marker != CROWDED &&is_like(&slot->one, &new)) {
        slot->one.at.lanes |= 1u << lane;
    } else {
        Record own = new;
        own.at.lanes = 1u << lane;
        remember(v, slot, &own);
    }
}

static Slot **slots_for(const Visit *v, Page *page) {
    if (!(v->in->flags & (ATOMIC | READS_FLAG))) return &page->plain;
    page->has_narrow_atomics |= is_narrow(v);
    return &page->atomic;
}

/* ---- The log. Most reads of shared memory are followed by a barrier before any write, and then never matter. So they
 * wait in a log, which a barrier discards, and which goes into the cells only when a write comes near. ---- */

enum { LONGEST_LOG = 4096 };

struct LoggedRead {
    u16 offset[LANES];
    Record by;
    u32 start, span, size;
};

__attribute__((noinline)) static void empty_log(Memory *memory) {
    History *history = &memory->history;
    for (const LoggedRead *entry = history->log; entry < history->log + history->logged; entry++) {
        Warp *w = &memory->block->warps[entry->by.at.warp % WARP_SLOTS];
        const Visit v = visit_of(w, &w->launch->code[entry->by.pc], memory, entry->start, entry->size, entry->by);
        EACH_LANE(l, entry->by.at.lanes) {
            u64 at = v.start + entry->offset[l];
            Page *page = page_at(&v, at);
            page->is_logged = false;
            for (u32 cell = cell_at(page, at), end = cell + (v.size >> page->cell_bits); cell < end; cell++)
                remember_in(&v, page, &page->plain, cell, entry->by, l);
        }
    }
    history->logged = history->marked = 0;
}

INLINE void discard_settled_log(Memory *memory) {
    History *history = &memory->history;
    if (!history->logged || history->log[0].by.at.time >= memory->block->checks.settled) return;
    for (u32 i = 0; history->marked && i < page_count(memory); i++)
        if (history->pages[i]) history->pages[i]->is_logged = false;
    history->logged = history->marked = 0;
}

INLINE void log_read(const Access *access) {
    History *history = &access->memory->history;
    discard_settled_log(access->memory);
    if (RARELY(history->logged == LONGEST_LOG)) empty_log(access->memory);
    LoggedRead *entry = APPENDED(access->w->worker, history->log, history->logged, history->log_capacity);
    EVERY_LANE(l) entry->offset[l] = access->offset[l];
    Record now = record_of(access, READS);
    put_record(&entry->by, &now, access->lanes);
    entry->start = access->start, entry->span = access->span, entry->size = access->size;
}

#define EACH_PAGE(index, start, span) \
    for (u64 index = (start) >> PAGE_BITS; index <= ((start) + (span)-1) >> PAGE_BITS; index++)

static void empty_log_if_near(const Visit *v, u32 span) {
    History *history = &v->memory->history;
    discard_settled_log(v->memory);
    for (; history->marked < history->logged; history->marked++) {
        const LoggedRead *entry = &history->log[history->marked];
        EACH_PAGE(i, entry->start, entry->span)
            (v->pages[i] ?: prepared_page(v->w->worker, &v->pages[i], __builtin_ctz(MAX_ACCESS)))->is_logged = true;
    }
    EACH_PAGE(i, v->start, span)
        if (history->logged && v->pages[i] && v->pages[i]->is_logged) empty_log(v->memory);
}

/* The log, and the times of a page, suppose one block's barriers. In a cluster, another block may come at any time. */
INLINE bool is_private(const Access *access) {
    return access->memory->space == SHARED && access->w->launch->cluster_blocks == 1;
}

/* Nothing near has been written since the last barrier, so no read can be at fault yet. */
INLINE bool is_quiet(const Access *access) {
    const History *history = &access->memory->history;
    u32 settled = access->w->block->checks.settled;
    if (history->last_write < settled && !history->flying) return true;
    EACH_PAGE(i, access->start, access->span) {
        const Page *page = history->pages[i];
        if (page && (page->last_write >= settled || page->flying)) return false;
    }
    return true;
}

/* ---- Events ---- */

__attribute__((noinline)) static void check_reads(const Access *access, Parcel *parcel, bool is_logged) {
    const Visit v = visit(access, READS);
    bool needs_proxy_fence = v.in->flags & ASYNC_PROXY && v.memory->history.has_generic_writes;
    bool is_read_only = v.in->flags & READ_ONLY;
    EACH_LANE(l, access->lanes) {
        u64 at = v.start + access->offset[l];
        Page *page = page_at(&v, at);
        u32 lane = lane_behind(&v, l);
        for (u32 cell = cell_at(page, at), end = cell + (v.size >> page->cell_bits); cell < end; cell++) {
            const Record *write = page->write ? &page->write[cell] : NULL;
            bool is_plain = (!write || (is_read_only ? !is_live(&v, write) : is_past(&v, write, lane))) &&
                            !(page->atomic && page->atomic[cell].marker);
            if (!is_plain && check_cell(&v, page, cell, lane, at, false)) memset(PIECE(parcel, l), POISON, v.size);
            if (RARELY(needs_proxy_fence) && write) check_proxy(&v, write, lane, at);
            if (!is_logged) remember_in(&v, page, slots_for(&v, page), cell, v.now, lane);
        }
    }
}

void races_read(const Access *access, Parcel *parcel) {
    access->w->checks.has_accessed = true;
    bool is_logged = is_private(access) && !(access->in->flags & (ATOMIC | READS_FLAG | ASYNC_PROXY)) && !access->by &&
                     !access->is_late && access->span <= UINT16_MAX;
    if (RARELY(!is_logged || !is_quiet(access))) check_reads(access, parcel, is_logged || access->is_echo);
    if (is_logged) log_read(access);
    if (RARELY(access->is_late)) access->memory->history.flying += __builtin_popcount(access->lanes);
}

/* What a cell holds before its first write is no value that a store could repeat. */
static bool has_value(const Visit *v, const Page *page, u32 cell, u64 at) {
    if (is_live(v, &page->write[cell])) return true;
    u32 count = 0;
    const Record *items = page->atomic ? records_in(&page->atomic[cell], &count) : NULL;
    if (count && is_live(v, &items[count - 1])) return true;
    return v->memory->space == GLOBAL && is_initialised(v->memory->definedness, at - skew_of(v->memory));
}

/* A tile that is filled too early is wrong even if this run's data happen to repeat, as constant test data do. So in
 * shared memory a store counts as no change only beside another thread's store of the same value. */
static bool may_change_nothing(const Visit *v, Page *page, u32 cell, u32 lane, u64 at) {
    if (v->memory->space == GLOBAL || v->in->flags & ATOMIC) return has_value(v, page, cell, at);
    u32 count = 0;
    const Record *items = page->plain ? records_in(&page->plain[cell], &count) : NULL;
    for (u32 i = 0; i < count; i++)
        if (items[i].deed == WRITES && unordered(v, &items[i], lane)) return true;
    return unordered(v, &page->write[cell], lane);
}

/* `old` is what memory holds. The lanes of one instruction have not stored yet, so another's value may stand for it. */
static void write_cell(const Visit *v, Page *page, u32 cell, u32 piece, u64 at, const u8 *old, const u8 *new) {
    u32 lane = lane_behind(v, piece);
    Record now = v->now;
    now.changes = differ(old, new, 1u << page->cell_bits) || !may_change_nothing(v, page, cell, lane, at);
    check_cell(v, page, cell, lane, at, now.changes);
    if (!now.changes || v->in->flags & ATOMIC) return remember_in(v, page, slots_for(v, page), cell, now, lane);
    now.at.lanes = 1u << lane;
    page->write[cell] = now;
    if (page->plain) empty(v->w->worker, &page->plain[cell]);
    if (page->atomic) empty(v->w->worker, &page->atomic[cell]);
}

/* The piece that an earlier lane of this instruction brings for the same address, if any does. */
static const u8 *piece_before(const Access *access, const Parcel *parcel, u32 lane, u32 done) {
    u32 same = 0;
    EVERY_LANE(l) same |= access->offset[l] == access->offset[lane] ? LANE_BIT[l] : 0;
    if (!(same &= done)) return NULL;
    return PIECE(parcel, access->w->launch->request.order & 1 ? first_lane(same) : 31 - __builtin_clz(same));
}

/* The usual store changes one cell that nothing else is concerned with, and needs only a new record. */
INLINE void write_in_page(const Visit *visit, const Access *access, const Parcel *parcel, u32 lanes, Page *page,
                          u32 size) {
    const Visit v = *visit; /* which can stay in registers */
    const u8 *data = v.memory->data + access->start;
    bool is_simple = !(v.in->flags & ATOMIC) && size == 1u << page->cell_bits && !page->atomic;
    bool is_shared = v.memory->space == SHARED;
    Record now = v.now, *writes = page->write;
    Slot *plain = page->plain;
    now.changes = true;
    u32 done = 0;
    EACH_LANE_IN_ORDER(v.w, l, lanes) {
        u64 at = v.start + access->offset[l];
        u32 cell = at % PAGE_BYTES / size, lane = lane_behind(&v, l);
        const u8 *old = data + access->offset[l], *new = parcel->data + l *size;
        if (is_simple && (is_shared || memcmp(old, new, size)) && is_past(&v, &writes[cell], lane) &&
            (!plain || is_past(&v, &plain[cell].one, lane))) {
            put_record(&writes[cell], &now, 1u << lane);
            if (plain) plain[cell].marker = 0;
        } else {
            old = piece_before(access, parcel, l, done) ?: old;
            for (u32 part = 0; part < size; part += 1u << page->cell_bits)
                write_cell(visit, page, cell_at(page, at + part), l, at + part, old + part, new + part);
            plain = page->plain;
        }
        done |= 1u << l;
    }
}

/* Those among these lanes whose pieces lie in the same page as the first's. */
INLINE u32 lanes_in_page(const Visit *v, const Access *access, u32 lanes) {
    u32 start = v->start % PAGE_BYTES, page = (start + access->offset[first_lane(lanes)]) >> PAGE_BITS, found = 0;
    if (start + access->span <= PAGE_BYTES) return lanes;
    EVERY_LANE(l) found |= (start + access->offset[l]) >> PAGE_BITS == page ? LANE_BIT[l] : 0;
    return found & lanes;
}

void races_write(const Access *access, const Parcel *parcel, Deed deed) {
    const Visit v = visit(access, deed);
    History *history = &access->memory->history;
    access->w->checks.has_accessed = true;
    if (history->logged) empty_log_if_near(&v, access->span);
    history->last_write = access->w->block->cluster->clock;
    history->flying += access->is_late ? __builtin_popcount(access->lanes) : 0;
    history->has_generic_writes |= access->memory->space == SHARED && !access->is_late;
    for (u32 left = access->lanes, lanes; left; left &= ~lanes) {
        Page *page = page_at(&v, v.start + access->offset[first_lane(left)]);
        lanes = lanes_in_page(&v, access, left);
        if (RARELY(!page->write)) page->write = new_cells(v.w->worker, page->cell_bits);
        page->last_write = history->last_write;
        page->flying += access->is_late ? __builtin_popcount(lanes) : 0;
        WITH_CONSTANT_SIZE(access->size, write_in_page(&v, access, parcel, lanes, page, SIZE));
    }
}

/* Takes the lane out of a record that is in flight. Returns whether it was there. */
static bool leaves(Record *r, const Record *flying, u32 lane) {
    bool is_there =
        r->at.warp == flying->at.warp && r->at.time == IN_FLIGHT && r->pc == flying->pc && r->at.lanes >> lane & 1;
    if (is_there && !(r->at.lanes &= ~(1u << lane))) r->at.time = 0;
    return is_there;
}

static void land_among(const Visit *v, Page *page, Slot **slots, u32 cell, const Record *flying, u32 lane,
                       Moment landed) {
    u32 count = 0;
    Record *items = *slots ? records_in(&(*slots)[cell], &count) : NULL;
    while (count--) {
        Record record = items[count];
        if (!leaves(&items[count], flying, lane)) continue;
        record.at = landed;
        if (items[count].at.lanes)
            remember(v, &(*slots)[cell], &record);
        else
            items[count] = record;
        return;
    }
}

void races_landing(const Access *leg, u32 lanes, Block *block, s32 agent) {
    const Visit v = visit(leg, READS);
    leg->w->checks.has_accessed = true;
    v.memory->history.flying -= __builtin_popcount(lanes);
    if (leg->is_written) v.memory->history.last_write = block->cluster->clock;
    EACH_LANE(l, lanes) {
        u64 at = v.start + leg->offset[l];
        Page *page = page_at(&v, at);
        u32 lane = lane_behind(&v, l);
        Moment landed = {agent < 0 ? v.now.at.warp : number_of_agent(block, agent), block->cluster->clock,
                         1u << (agent < 0 ? lane : agent % LANES)};
        if (leg->is_written) page->flying--, page->last_write = landed.time;
        for (u32 cell = cell_at(page, at), end = cell + (v.size >> page->cell_bits); cell < end; cell++) {
            if (leg->is_written && leaves(&page->write[cell], &v.now, lane))
                page->write[cell].at = landed;
            else
                land_among(&v, page, v.in->flags & ATOMIC ? &page->atomic : &page->plain, cell, &v.now, lane, landed);
        }
    }
}

/* A block takes over the shared memory of one that has ended, whose records are too old to mean anything. They are
 * cleared only if some never landed, or the clock has been set back. */
void races_block_start(Block *block) {
    Memory *memory = &block->shared;
    History *history = &memory->history;
    Worker *worker = block->warps->worker;
    for (u32 i = 0;
         history->pages && (history->flying || history->born > block->checks.settled) && i < page_count(memory); i++) {
        Page *page = history->pages[i];
        if (!page) continue;
        give_back(page->write);
        free_cells(worker, page->plain, page->cell_bits), free_cells(worker, page->atomic, page->cell_bits);
        give_back(page);
        history->pages[i] = NULL;
    }
    if (history->born > block->checks.settled) history->logged = history->marked = 0;
    history->born = block->checks.settled;
    history->last_write = history->flying = history->has_generic_writes = 0;
}
