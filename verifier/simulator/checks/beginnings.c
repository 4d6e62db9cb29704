/* `race` with a beginning: a thread uses an `mbarrier` that may not be initialised yet, or the shared memory of a block
 * that may not have started. Both are there in the order that the machine runs threads, so nothing else would show. */
#include "findings.h"
#include "order.h"

void beginnings_mbarrier_init(Warp *w, const Instruction *in, u32 lanes, Beginning *beginning) {
    *beginning = (Beginning){in, w->block, number_of(w), w->block->cluster->clock, lanes};
    w->checks.has_accessed = true;
}

void beginnings_mbarrier_use(Warp *w, const Instruction *in, u32 lanes, Beginning *beginning) {
    const Moment init = {beginning->warp, beginning->time, beginning->lanes};
    u32 uncached = 0, *known = w->block == beginning->block ? &beginning->known_to[w->index] : &uncached, early = 0;
    EACH_LANE(l, lanes & ~*known) early |= (u32)(unordered_lanes(w, l, &init, true) == init.lanes) << l;
    *known |= lanes;
    Finding *finding = early ? new_finding(w, early, "race", beginning->in, in, beginnings_mbarrier_use) : NULL;
    if (!finding) return;
    const Launch *launch = w->launch;
    u32 thread = init.warp % WARP_SLOTS * LANES + first_lane(init.lanes);
    say(finding, "In `%s` at %s, %s initialises an `mbarrier`, and at %s %s uses it. Nothing orders the two.",
        launch->kernel->info.name, place_name(launch->kernel, beginning->in).text,
        thread_name(launch, beginning->block->index, thread).text, place_name(launch->kernel, in).text,
        lane_name(w, first_lane(early)).text);
    advise(finding, "Put a `%s` between them.", w->block == beginning->block ? "__syncthreads()" : "cluster.sync()");
}

/* Only the cluster's barrier tells a block that the others run, unless they signal through global memory. */
void beginnings_peer_access(const Access *access, Deed deed) {
    Warp *w = access->w;
    if (w->block->cluster->gate.completed || has_trait(w->launch, TRAIT_POLLS)) return;
    u32 lanes = access->by ?: access->lanes;
    Finding *finding = new_finding(w, lanes, "race", access->in, NULL, beginnings_peer_access);
    if (!finding) return;
    say(finding, "%s %s the shared memory of the block with rank %u in its cluster, which may not have started.",
        opening(w, access->in, first_lane(lanes)).text, verb(deed), access->memory->block->rank);
    advise(finding, "Call `cluster.sync()` first.");
}
