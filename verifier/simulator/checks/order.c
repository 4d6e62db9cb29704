/* Which accesses come before which, by PTX's memory model. This finds nothing itself: races.c asks it.
 *
 * Each access has the time of its cluster's clock, which ticks whenever threads synchronise. The two commonest kinds of
 * order are single numbers: a block's `settled` and a warp's `synced`. All else is a thread's knowledge, which most
 * kernels never have. It passes from thread to thread at meetings, gates and signals.
 *
 * Two things are allowed that the model leaves out, because GPUs honour them and CUDA's own samples rely on them. A
 * fence serves the flag of any thread that a barrier puts after it. And once a thread has seen a release, its volatile
 * and atomic accesses, which no stale cache can serve, need no acquire.
 */
#include "order.h"

enum { SCOPES = SCOPE_DEVICE + 1 };

/* Lanes that know the same share one of these, which then never changes. */
struct Knowledge {
    u32 references;
    View *known;            /* ordered before the thread */
    View *seen[SCOPES];     /* released to it from this far away, for a fence of that scope to acquire */
    View *released[SCOPES]; /* what its next flag will pass on, to threads this far away */
    u32 fenced[SCOPES];     /* and also its own accesses before this time */
};

static const Knowledge NOTHING;

static Knowledge *keep(Knowledge *knowledge) {
    if (knowledge) knowledge->references++;
    return knowledge;
}

static void drop(Knowledge *knowledge) {
    if (!knowledge || --knowledge->references) return;
    drop_view(knowledge->known);
    for (int s = 0; s < SCOPES; s++) drop_view(knowledge->seen[s]), drop_view(knowledge->released[s]);
    give_back(knowledge);
}

/* Everything but `fenced`, which is a thread's own. */
static void add(Worker *worker, Knowledge *to, const Knowledge *from) {
    if (!from) return;
    widen(worker, &to->known, from->known);
    for (int s = 0; s < SCOPES; s++) {
        widen(worker, &to->seen[s], from->seen[s]);
        widen(worker, &to->released[s], from->released[s]);
    }
}

static Knowledge *copy_of(Worker *worker, const Knowledge *old) {
    Knowledge *copy = take(worker, sizeof *copy);
    copy->references = 1;
    add(worker, copy, old);
    if (old) memcpy(copy->fenced, old->fenced, sizeof copy->fenced);
    return copy;
}

static u32 lanes_like_the_first(const Warp *w, u32 lanes) {
    const Knowledge *first = w->checks.knowledge[first_lane(lanes)];
    u32 alike = 0;
    EVERY_LANE(l) alike |= w->checks.knowledge[l] == first ? LANE_BIT[l] : 0;
    return alike & lanes;
}

#define EACH_GROUP(w, group, lanes) \
    for (u32 group, rest_ = (lanes); rest_ && (group = lanes_like_the_first(w, rest_)); rest_ &= ~group)

static Knowledge *knowledge_of(const Warp *w, u32 group) { return w->checks.knowledge[first_lane(group)]; }

static void assign(Warp *w, u32 lanes, Knowledge *knowledge) {
    EACH_LANE(l, lanes) {
        keep(knowledge);
        drop(w->checks.knowledge[l]);
        w->checks.knowledge[l] = knowledge;
    }
    w->checks.has_knowledge = w->block->checks.has_news = true;
}

static void replace(Warp *w, u32 lanes, Knowledge *knowledge) {
    assign(w, lanes, knowledge);
    drop(knowledge);
}

static u32 tick(Block *block) { return ++block->cluster->clock; }

/* ---- Questions ---- */

u32 unordered_lanes(const Warp *w, u32 lane, const Moment *moment, bool is_strong) {
    u32 me = number_of(w), lanes = moment->lanes;
    if (moment->time == IN_FLIGHT) return lanes;
    if (in_one_block(me, moment->warp) && moment->time < w->block->checks.settled) return 0;
    if (moment->warp == me) lanes &= moment->time < w->checks.synced ? 0 : ~(1u << lane);
    const Knowledge *knowledge = w->checks.knowledge[lane];
    if (!lanes || !knowledge) return lanes;
    lanes = lanes_outside(knowledge->known, moment, lanes);
    for (int s = 0; is_strong && lanes && s < SCOPES; s++) lanes = lanes_outside(knowledge->seen[s], moment, lanes);
    return lanes;
}

bool is_proxy_fenced(const Block *block, const Moment *moment) {
    return !lanes_outside(block->checks.proxy_fenced, moment, moment->lanes);
}

Scope scope_between(const Warp *w, u32 other) {
    if (in_one_block(number_of(w), other)) return SCOPE_BLOCK;
    for (u32 i = 0; i < w->launch->cluster_blocks; i++)
        if (in_one_block(number_of_block(w->block->cluster->blocks[i]), other)) return SCOPE_CLUSTER;
    return SCOPE_DEVICE;
}

/* ---- Meetings and gates ---- */

/* What barriers of the block and meetings of the warp have put before these lanes. */
static void add_common_past(const Warp *w, View **view) {
    widen_by_block(w->worker, view, number_of(w), w->block->checks.settled);
    if (w->checks.synced > w->block->checks.settled)
        widen_by_lanes(w->worker, view, number_of(w), ALL_LANES, w->checks.synced);
}

static void add_past(Warp *w, u32 lanes, View **view) {
    add_common_past(w, view);
    widen_by_lanes(w->worker, view, number_of(w), lanes, tick(w->block));
}

static void add_released(const Warp *w, u32 group, Scope scope, View **view) {
    const Knowledge *own = knowledge_of(w, group) ?: &NOTHING;
    widen(w->worker, view, own->released[scope]);
    if (own->fenced[scope]) widen_by_lanes(w->worker, view, number_of(w), group, own->fenced[scope]);
}

static void pool(const Warp *w, u32 lanes, Knowledge *into) {
    if (!w->checks.has_knowledge) return;
    EACH_GROUP(w, group, lanes) {
        add(w->worker, into, knowledge_of(w, group));
        for (int s = 0; s < SCOPES; s++) add_released(w, group, s, &into->released[s]);
    }
}

static bool have_nothing_to_tell(const Warp *w, u32 lanes) {
    if (!w->checks.has_knowledge) return true;
    return lanes_like_the_first(w, lanes) == lanes && !(knowledge_of(w, lanes) ?: &NOTHING)->fenced[SCOPE_BLOCK];
}

/* Lanes that were named and have exited count as having come. */
void order_meeting(Warp *w, u32 lanes) {
    bool is_whole = !(low_bits(w->launch->threads - w->index * LANES) & ~lanes & ALL_LANES);
    if (is_whole && w->checks.has_accessed) w->checks.synced = tick(w->block), w->checks.has_accessed = false;
    bool has_past = !is_whole && w->checks.has_accessed;
    if (!has_past && have_nothing_to_tell(w, lanes)) return;
    Knowledge *together = copy_of(w->worker, NULL);
    pool(w, lanes, together);
    if (has_past) widen_by_lanes(w->worker, &together->known, number_of(w), lanes, tick(w->block));
    replace(w, lanes, together);
}

void order_block_barrier(Block *block) {
    block->checks.settled = tick(block);
    EACH_WARP(w, block) w->checks.has_accessed = false;
    if (!block->checks.has_news) return;
    Knowledge *together = copy_of(block->warps->worker, NULL);
    EACH_WARP(w, block) pool(w, ALL_LANES, together);
    EACH_WARP(w, block) assign(w, ALL_LANES, together);
    drop(together);
    block->checks.has_news = false;
}

/* Only the gate has its `arriving`, so that may change. */
static Knowledge *arriving_at(Worker *worker, Gate *gate) {
    return gate->arriving ?: (gate->arriving = copy_of(worker, NULL));
}

void order_arrival(Warp *w, u32 lanes, Gate *gate, bool releases) {
    Knowledge *arriving = arriving_at(w->worker, gate);
    if (releases) {
        pool(w, lanes, arriving);
        add_past(w, lanes, &arriving->known);
    } else {
        EACH_GROUP(w, group, lanes) add_released(w, group, SCOPE_BLOCK, &arriving->known);
    }
}

void order_agent_arrival(Block *block, u32 agent, Gate *gate) {
    Worker *worker = block->warps->worker;
    widen_by_lanes(worker, &arriving_at(worker, gate)->known, number_of_agent(block, agent), 1u << agent % LANES,
                   tick(block));
}

void order_opening(Worker *worker, Gate *gate) {
    add(worker, arriving_at(worker, gate), gate->completed);
    drop(gate->completed);
    *gate = (Gate){.completed = gate->arriving};
}

void order_passage(Warp *w, u32 lanes, const Gate *gate) {
    if (!gate->completed) return;
    EACH_GROUP(w, group, lanes) {
        Knowledge *wiser = copy_of(w->worker, knowledge_of(w, group));
        add(w->worker, wiser, gate->completed);
        replace(w, group, wiser);
    }
}

void order_reset(Worker *worker, Gate *gate) {
    drop(gate->arriving), drop(gate->completed);
    *gate = (Gate){0};
}

/* ---- Fences ---- */

void order_fence(Warp *w, const Instruction *in, u32 lanes) {
    View *common = NULL;
    if (in->flags & RELEASES) add_common_past(w, &common);
    u32 now = tick(w->block);
    EACH_GROUP(w, group, lanes) {
        Knowledge *after = copy_of(w->worker, knowledge_of(w, group));
        for (int s = 0; s <= in->scope && in->flags & ACQUIRES; s++) widen(w->worker, &after->known, after->seen[s]);
        for (int s = 0; s <= in->scope && in->flags & RELEASES; s++) {
            widen(w->worker, &after->released[s], after->known);
            widen(w->worker, &after->released[s], common);
            after->fenced[s] = now;
        }
        replace(w, group, after);
    }
    drop_view(common);
}

void order_proxy_fence(Warp *w, u32 lanes) {
    View **fenced = &w->block->checks.proxy_fenced;
    EACH_GROUP(w, group, lanes) widen(w->worker, fenced, (knowledge_of(w, group) ?: &NOTHING)->known);
    add_past(w, lanes, fenced);
}

/* ---- Signals: what volatile and atomic writes leave at an address, for those that read it ----
 *
 * Each scope has a table of its own, in the block, the cluster and the worker. An atomic update adds to what is there,
 * and a store replaces it. The worker's entry counts the stores, which makes the narrower scopes' older entries stale.
 */

struct Signal {
    const u8 *address;
    u32 stores;
    View *view;
};

static Signal *slot_for(const Signals *signals, const u8 *address) {
    u32 at = mixed(0, (u64)address) >> 32;
    while (signals->slots[at %= signals->capacity].address && signals->slots[at].address != address) at++;
    return &signals->slots[at];
}

static Signal *find_signal(const Signals *signals, const u8 *address) {
    Signal *signal = signals->count ? slot_for(signals, address) : NULL;
    return signal && signal->address ? signal : NULL;
}

static Signal *make_signal(Worker *worker, Signals *signals, const u8 *address) {
    if (2 * signals->count >= signals->capacity) {
        Signals larger = {take(worker, MAX(2 * signals->capacity, 8) * sizeof(Signal)), signals->count,
                          MAX(2 * signals->capacity, 8)};
        for (Signal *old = signals->slots; old < signals->slots + signals->capacity; old++)
            if (old->address) *slot_for(&larger, old->address) = *old;
        give_back(signals->slots);
        *signals = larger;
    }
    Signal *signal = slot_for(signals, address);
    signals->count += !signal->address;
    signal->address = address;
    return signal;
}

static void clear_signals(Signals *signals) {
    for (u32 i = 0; i < signals->capacity; i++) drop_view(signals->slots[i].view);
    give_back(signals->slots);
    *signals = (Signals){0};
}

static Signals *signals_at(Warp *w, Scope scope) {
    return scope == SCOPE_BLOCK     ? &w->block->checks.signals
           : scope == SCOPE_CLUSTER ? &w->block->cluster->signals
                                    : &w->worker->checks.signals;
}

/* A cluster of one block needs no table, and nothing outside a cluster can read its shared memory. */
static bool reaches(const Access *access, Scope scope) {
    if (scope == SCOPE_CLUSTER && access->w->launch->cluster_blocks == 1) return false;
    return scope <= access->in->scope && (scope < SCOPE_DEVICE || access->memory->space == GLOBAL);
}

static void observe(const Access *access, u32 lanes, const u8 *address) {
    Warp *w = access->w;
    const Signal *widest = find_signal(signals_at(w, SCOPE_DEVICE), address);
    if (!widest) return;
    EACH_GROUP(w, group, lanes) {
        Knowledge *wiser = copy_of(w->worker, knowledge_of(w, group));
        for (int s = 0; s < SCOPES; s++) {
            const Signal *signal = reaches(access, s) ? find_signal(signals_at(w, s), address) : NULL;
            if (signal && signal->stores == widest->stores)
                widen(w->worker, access->in->flags & ACQUIRES ? &wiser->known : &wiser->seen[s], signal->view);
        }
        replace(w, group, wiser);
    }
}

static void publish(const Access *access, u32 lane, const u8 *address, Deed deed) {
    Warp *w = access->w;
    const Knowledge *own = w->checks.knowledge[lane] ?: &NOTHING;
    bool releases = access->in->flags & RELEASES, has_news = releases || own->released[SCOPE_BLOCK];
    Signals *widest_table = signals_at(w, SCOPE_DEVICE);
    Signal *widest = has_news ? make_signal(w->worker, widest_table, address) : find_signal(widest_table, address);
    if (!widest) return;
    if (deed == WRITES) drop_view(widest->view), widest->view = NULL, widest->stores++;
    View *past = releases ? keep_view(own->known) : NULL;
    if (releases) add_past(w, 1u << lane, &past);
    for (int s = 0; has_news && s < SCOPES; s++) {
        if (!reaches(access, s)) continue;
        Signal *signal = s == SCOPE_DEVICE ? widest : make_signal(w->worker, signals_at(w, s), address);
        if (signal->stores != widest->stores)
            drop_view(signal->view), signal->view = NULL, signal->stores = widest->stores;
        widen(w->worker, &signal->view, past);
        add_released(w, 1u << lane, s, &signal->view);
    }
    drop_view(past);
}

static const u8 *place_of(const Access *access, u32 lane) { return access->memory->data + offset_of(access, lane); }

/* A volatile read of mere data may happen to see a release, but no thread can count on that. */
void order_read(const Access *access) {
    if (!has_trait(access->w->launch, TRAIT_RELEASES) || !(access->in->flags & (ATOMIC | READS_FLAG))) return;
    for (u32 left = access->lanes; left;) {
        u32 lane = first_lane(left), same = 0;
        EVERY_LANE(l) same |= access->offset[l] == access->offset[lane] ? LANE_BIT[l] : 0;
        observe(access, left & same, place_of(access, lane));
        left &= ~same;
    }
}

void order_write(const Access *access, Deed deed) {
    if (!has_trait(access->w->launch, TRAIT_RELEASES)) return;
    EACH_LANE_IN_ORDER(access->w, l, access->lanes) {
        u32 lane = access->by ? first_lane(access->by) : l;
        if (access->in->flags & (OBSERVES | ACQUIRES)) observe(access, 1u << lane, place_of(access, l));
        publish(access, lane, place_of(access, l), deed);
    }
}

/* ---- Blocks ---- */

void order_block_start(Block *block) {
    block->checks.settled = tick(block);
    EACH_WARP(w, block) w->checks.synced = 0, w->checks.has_accessed = false;
}

void order_block_end(Block *block) {
    Worker *worker = block->warps->worker;
    EACH_WARP(w, block) {
        if (w->checks.has_knowledge) assign(w, ALL_LANES, NULL);
        w->checks.has_knowledge = false;
    }
    block->checks.has_news = false;
    drop_view(block->checks.proxy_fenced);
    block->checks.proxy_fenced = NULL;
    if (!has_trait(worker->launch, TRAIT_RELEASES | TRAIT_HAS_GATES)) return;
    for (int i = 0; i < BARRIERS; i++) order_reset(worker, &block->barriers[i].gate);
    order_reset(worker, &block->cluster->gate);
    clear_signals(&block->checks.signals);
    clear_signals(&block->cluster->signals);
}
