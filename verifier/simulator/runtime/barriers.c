/* Barriers between the warps of a block. A warp arrives once all its live lanes have met at one. */
#include "machine.h"

enum Mode { SYNC, ARRIVE, COUNT_AYES, ALL_AYES, ANY_AYES };
enum { RESULT, NUMBER, THREADS, VOTE }; /* the operands; 0 threads are the whole block */

static void release(Launch *launch, Block *block, u32 number) {
    Barrier *barrier = &block->barriers[number];
    if (!barrier->expected) block->settled = ++block->clock;
    for (Warp *w = block->warps; w < block->warps + launch->warps; w++) {
        if (!w->barred || w->barrier != number) continue;
        enum Mode mode = w->at[first_lane(w->barred)]->detail;
        u32 result = mode == COUNT_AYES ? barrier->ayes
                     : mode == ALL_AYES ? barrier->ayes == barrier->voters
                                        : barrier->ayes > 0;
        if (mode != SYNC)
            EACH_LANE(l, w->barred) set(w, w->at[l]->operand[RESULT], l, result);
        if (barrier->expected) learn(w->knows, barrier->knows);
        w->observed = block->observed;
        wake(w, w->barred);
        w->barred = 0;
    }
    barrier->arrived = 0;
}

/* A barrier of the whole block is checked between rounds, since a warp that exits may complete it too. */
bool release_barriers(Launch *launch, Block *block) {
    u32 alive = 0, number = 0;
    for (Warp *w = block->warps; w < block->warps + launch->warps; w++) {
        alive += w->live != 0;
        if (w->barred) number = w->barrier;
    }
    const Barrier *barrier = &block->barriers[number];
    if (!alive || barrier->expected || barrier->arrived < alive) return false;
    release(launch, block, number);
    return true;
}

/* Barriers with a thread count are made to be reached from different places. `__syncthreads` is not. */
static void check_same_place(Warp *w, u32 lanes, const Barrier *barrier) {
    const Instruction *first = &w->launch->plan.code[barrier->first.pc];
    u32 elsewhere = 0;
    EVERY_LANE(l) elsewhere |= w->at[l] != first ? LANE_BIT[l] : 0;
    if (!(elsewhere & lanes)) return;
    u32 lane = first_lane(elsewhere & lanes);
    report(w->launch,
           (Event){DIFFERENT_BARRIERS, .first = barrier->first, .second = party(w, lane, w->at[lane], WAITS)});
}

void together_barrier(Warp *w, u32 lanes) {
    u32 lane = first_lane(lanes);
    const Instruction *in = w->at[lane];
    u32 number = get(w, in->operand[NUMBER], lane) % BARRIERS;
    Barrier *barrier = &w->block->barriers[number];
    if (!barrier->arrived++) {
        u32 expected = (get(w, in->operand[THREADS], lane) + LANES - 1) / LANES;
        *barrier = (Barrier){.arrived = 1, .expected = expected, .first = party(w, lane, in, WAITS)};
    }
    if (in->detail >= COUNT_AYES)
        EACH_LANE(l, lanes) barrier->voters++, barrier->ayes += get(w, w->at[l]->operand[VOTE], l);
    if (in->detail != ARRIVE) {
        park(w, lanes);
        w->barred = lanes;
        w->barrier = number;
    }
    if (!barrier->expected) return check_same_place(w, lanes, barrier);
    learn(barrier->knows, w->knows);
    if (barrier->arrived == barrier->expected) release(w->launch, w->block, number);
}
