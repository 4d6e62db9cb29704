/* What order.c tells the race check, and the sets of accesses that it works with. */
#pragma once
#include "machine/machine.h"

/* A warp's number in the launch is its block's, from 1, and then its slot. The later slots are the agents'. */
enum { SLOT_SHIFT = 6, WARP_SLOTS = 1 << SLOT_SHIFT, MOST_AGENTS = (WARP_SLOTS - MAX_WARPS) * LANES };
#define IN_FLIGHT UINT32_MAX /* the time of an access that has not landed, which is before nothing */

INLINE u32 number_of_block(const Block *block) { return (block->index + 1) << SLOT_SHIFT; }
INLINE u32 number_of(const Warp *w) { return number_of_block(w->block) + w->index; }
INLINE u32 number_of_agent(const Block *block, u32 agent) {
    return number_of_block(block) + MAX_WARPS + agent % MOST_AGENTS / LANES;
}
INLINE bool in_one_block(u32 warp, u32 other) { return (warp ^ other) < WARP_SLOTS; }
INLINE u32 block_index_of(u32 warp) { return (warp >> SLOT_SHIFT) - 1; }

/* What some lanes of a warp did at one time of their cluster's clock. */
typedef struct {
    u32 warp; /* 0 for nothing */
    u32 time, lanes;
} Moment;

/* The moment's lanes that nothing orders before this lane's next access. A volatile or atomic one is `is_strong`. */
u32 unordered_lanes(const Warp *, u32 lane, const Moment *, bool is_strong);
/* Whether a proxy fence has followed it, so that TMA and wgmma see what it wrote. */
bool is_proxy_fenced(const Block *, const Moment *);
/* The narrowest scope that holds both this warp and that one. */
Scope scope_between(const Warp *, u32 other);

/* views.c. A view is a set of accesses: for each thread, those before some time. NULL is the empty one. Views never
 * change, and share their parts, so that handing one down a chain of a million blocks costs little for each. */
View *keep_view(View *);
void drop_view(View *);
void widen(Worker *, View **view, View *by);
void widen_by_lanes(Worker *, View **view, u32 warp, u32 lanes, u32 time);
void widen_by_block(Worker *, View **view, u32 warp, u32 time);
u32 lanes_outside(const View *, const Moment *, u32 lanes);
