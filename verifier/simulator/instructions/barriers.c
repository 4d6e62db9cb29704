/* Barriers between the warps of a block, and between the blocks of a cluster. */
#include "machine/machine.h"
#include "variants.h"

enum { RESULT, NUMBER, THREADS, VOTE }; /* the operands; 0 threads are the whole block */

static void release(Block *block, u32 number) {
    Barrier *barrier = &block->barriers[number];
    if (barrier->expected)
        on_opening(block->warps->worker, &barrier->gate);
    else
        on_block_barrier(block);
    EACH_WARP(w, block) {
        if (!w->barred || w->barrier != number) continue;
        BarrierMode mode = w->at[first_lane(w->barred)]->detail;
        u32 result = mode == BARRIER_MODE_POPC  ? barrier->ayes
                     : mode == BARRIER_MODE_AND ? barrier->ayes == barrier->voters
                                                : barrier->ayes > 0;
        if (mode != BARRIER_MODE_SYNC)
            EACH_LANE(l, w->barred) set(w, w->at[l]->operand[RESULT], l, result);
        if (barrier->expected) on_passage(w, w->barred, &barrier->gate);
        wake(w, w->barred);
        w->barred = 0;
    }
    if (barrier->expected) on_gate_reset(block->warps->worker, &barrier->gate);
    barrier->arrived = 0;
    block->warps->worker->changes += !!barrier->expected;
}

/* A barrier of the whole block is checked between rounds, since a warp that exits may complete it too. */
bool release_barriers(Block *block) {
    EACH_WARP(w, block) {
        const Barrier *barrier = &block->barriers[w->barrier];
        if (!w->barred || barrier->expected || barrier->arrived < block->live_warps) continue;
        release(block, w->barrier);
        return true;
    }
    return false;
}

/* A warp arrives once all its live lanes have met at a barrier. */
void together_barrier(Warp *w, u32 lanes) {
    u32 lane = first_lane(lanes);
    const Instruction *in = w->at[lane];
    u32 number = get(w, in->operand[NUMBER], lane), threads = get(w, in->operand[THREADS], lane);
    if (number >= BARRIERS || threads % LANES)
        fault(w, in, lane, SIM_FAULTED,
              "waits at barrier %u for %u threads. There are 16 barriers, and they count whole warps", number, threads);
    Barrier *barrier = &w->block->barriers[number];
    if (!barrier->arrived++)
        *barrier = (Barrier){1, threads / LANES, .first = in, w->index * LANES + lane, barrier->gate};
    EACH_LANE(l, in->detail >= BARRIER_MODE_POPC ? lanes : 0)
        barrier->voters++, barrier->ayes += get(w, w->at[l]->operand[VOTE], l);
    if (in->detail != BARRIER_MODE_ARRIVE) {
        park(w, lanes);
        w->barred = lanes, w->barrier = number;
    }
    on_barrier_arrival(w, lanes, barrier);
    if (!barrier->expected) return;
    on_arrival(w, ALL_LANES, &barrier->gate, true);
    if (barrier->arrived == barrier->expected) release(w->block, number);
}

/* ---- `barrier.cluster` ---- */

static bool have_all_arrived(const Warp *w) {
    for (u32 rank = 0; rank < w->launch->cluster_blocks; rank++)
        EACH_WARP(other, w->block->cluster->blocks[rank])
            if (other->live & ~other->at_cluster_barrier) return false;
    return true;
}

void op_cluster_arrive(Warp *w, const Instruction *in, u32 lanes) {
    if (lanes & w->at_cluster_barrier)
        on_barrier_misuse(w, in, first_lane(lanes & w->at_cluster_barrier),
                          "arrives at its cluster's barrier twice, with no wait between");
    w->at_cluster_barrier |= lanes;
    w->worker->changes++;
    on_arrival(w, lanes, &w->block->cluster->gate, in->flags & RELEASES);
}

void op_cluster_wait(Warp *w, const Instruction *in, u32 lanes) {
    Cluster *cluster = w->block->cluster;
    if (lanes & w->at_cluster_barrier) {
        if (!have_all_arrived(w)) return retry_later(w);
        for (u32 rank = 0; rank < w->launch->cluster_blocks; rank++)
            EACH_WARP(other, cluster->blocks[rank]) other->at_cluster_barrier = 0;
        on_opening(w->worker, &cluster->gate);
        w->worker->changes++;
    }
    on_passage(w, lanes, &cluster->gate);
}

/* `getctarank`. Operands: the result, and an address. */
void op_rank_of_address(Warp *w, const Instruction *in, u32 lanes) {
    EACH_LANE(l, lanes) {
        u32 field = (u32)get(w, in->operand[1], l) >> SHARED_RANK_SHIFT;
        set(w, in->operand[0], l, field ? field - 1 : w->block->rank);
    }
}
