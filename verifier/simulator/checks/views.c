/* Views, as trees that count their references. The path to a leaf spells a warp's number, six bits at a time. */
#include "order.h"

struct View {
    u32 references;
    u32 level;   /* 0 is a warp, 1 a block, and higher ones are groups of blocks */
    u32 floor;   /* of a warp or a block: it has what any thread of that did before this time */
    u64 present; /* which children there are. For a warp, whether it has times */
    union {
        View *child[1];  /* only those that are present */
        u32 time[LANES]; /* for each lane */
    };
};

static View *new_node(Worker *worker, u32 level, u32 floor, u64 present) {
    size_t tail = level ? __builtin_popcountll(present) * sizeof(View *) : present ? LANES * sizeof(u32) : 0;
    View *node = take_unzeroed(worker, offsetof(View, child) + tail);
    node->references = 1, node->level = level, node->floor = floor, node->present = present;
    return node;
}

static View **children(const View *node) { return (View **)((u8 *)node + offsetof(View, child)); }

static View *child_at(const View *node, u32 slot) {
    return node->present >> slot & 1 ? children(node)[__builtin_popcountll(node->present & low_bits(slot))] : NULL;
}

View *keep_view(View *view) {
    if (view) view->references++;
    return view;
}

void drop_view(View *view) {
    if (!view || --view->references) return;
    for (int i = 0; view->level && i < __builtin_popcountll(view->present); i++) drop_view(children(view)[i]);
    give_back(view);
}

static void lane_times(const View *warp, u32 times[LANES]) {
    EVERY_LANE(l) times[l] = warp->floor;
    if (warp->present) memcpy(times, warp->time, LANES * sizeof *times);
}

static View *joined_warps(Worker *worker, View *a, View *b) {
    u32 of_a[LANES], of_b[LANES], a_has_more = 0, b_has_more = 0;
    lane_times(a, of_a), lane_times(b, of_b);
    EVERY_LANE(l) a_has_more |= of_a[l] > of_b[l], b_has_more |= of_b[l] > of_a[l];
    if (!a_has_more || !b_has_more) return keep_view(b_has_more ? b : a);
    View *both = new_node(worker, 0, MAX(a->floor, b->floor), true);
    EVERY_LANE(l) both->time[l] = MAX(of_a[l], of_b[l]);
    return both;
}

/* Gives one of the two itself wherever that holds the other, so that equal parts stay the same node. */
static View *joined(Worker *worker, View *a, View *b) {
    if (!a || !b || a == b) return keep_view(a ?: b);
    if (!a->level) return joined_warps(worker, a, b);
    View *both = new_node(worker, a->level, MAX(a->floor, b->floor), a->present | b->present), **next = children(both);
    bool is_a = both->floor == a->floor, is_b = both->floor == b->floor;
    for (u64 left = both->present; left; left &= left - 1) {
        View *of_a = child_at(a, __builtin_ctzll(left)), *of_b = child_at(b, __builtin_ctzll(left));
        View *child = *next++ = joined(worker, of_a, of_b);
        is_a &= child == of_a, is_b &= child == of_b;
    }
    if (!is_a && !is_b) return both;
    drop_view(both);
    return keep_view(is_a ? a : b);
}

void widen(Worker *worker, View **view, View *by) {
    if (!by || by == *view) return;
    View *wider = joined(worker, *view, by);
    drop_view(*view);
    *view = wider;
}

/* Hangs the node from a root, which is as high as the launch's last warp needs. */
static void widen_by_node(Worker *worker, View **view, u32 warp, View *node) {
    u64 last = (worker->launch->blocks + 1) << SLOT_SHIFT;
    while (last >> SLOT_SHIFT * node->level) {
        View *parent =
            new_node(worker, node->level + 1, 0, 1ull << ((u64)warp >> SLOT_SHIFT * node->level) % WARP_SLOTS);
        children(parent)[0] = node;
        node = parent;
    }
    widen(worker, view, node);
    drop_view(node);
}

void widen_by_lanes(Worker *worker, View **view, u32 warp, u32 lanes, u32 time) {
    bool is_whole = lanes == ALL_LANES;
    View *node = new_node(worker, 0, is_whole ? time : 0, !is_whole);
    if (!is_whole)
        EVERY_LANE(l) node->time[l] = lanes & LANE_BIT[l] ? time : 0;
    widen_by_node(worker, view, warp, node);
}

void widen_by_block(Worker *worker, View **view, u32 warp, u32 time) {
    widen_by_node(worker, view, warp, new_node(worker, 1, time, 0));
}

u32 lanes_outside(const View *view, const Moment *moment, u32 lanes) {
    for (; view; view = child_at(view, ((u64)moment->warp >> SLOT_SHIFT * (view->level - 1)) % WARP_SLOTS)) {
        if (moment->time < view->floor) return 0;
        if (view->level) continue;
        if (view->present)
            EACH_LANE(l, lanes) lanes &= ~((u32)(moment->time < view->time[l]) << l);
        break;
    }
    return lanes;
}
