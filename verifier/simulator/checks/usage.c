/* Which lanes used the value of a load. This finds nothing itself: races.c asks it.
 *
 * Compilers make loads that the source does not. nvcc lifts `if (T == 0) y = s[0]` out of its branch or its loop, and
 * Triton has spare threads repeat a load and keeps them from the store. Such a load would seem to race.
 *
 * A lane used a value if it ran a chain of instructions that leads from there to an effect, such as a store or a
 * branch. The order in which it ran them is not kept, so this can take a value for used that was not, and never the
 * reverse.
 */
#include "usage.h"

static size_t coverage_bytes(const Launch *launch) { return launch->image->code.count * sizeof(Coverage); }

void usage_warp_start(Warp *w) {
    if (!w->checks.coverage) w->checks.coverage = take_unzeroed(w->worker, coverage_bytes(w->launch));
    memset(w->checks.coverage, 0, coverage_bytes(w->launch));
}

/* Operands: the result, the two inputs, and for `selp` the predicate. */
void usage_choice(Warp *w, const Instruction *in, u32 lanes, Coverage *coverage) {
    u32 first = *(u32 *)row(w, in->operand[1]), second = *(u32 *)row(w, in->operand[2]);
    if (in->choice == CHOICE_SELECT) {
        second = *(u32 *)row(w, in->operand[3]);
        first = ~second;
    } else if (in->choice == CHOICE_OR) {
        first = ~first, second = ~second;
    }
    coverage->first_matters |= lanes & second;
    coverage->second_matters |= lanes & first;
}

u32 lanes_that_used(const u32 *uses, const Instruction *in) {
    if (in->flow == FLOW_EFFECT) return ALL_LANES;
    u32 lanes = 0;
    for (u32 i = 1; in->flow == FLOW_DETOUR && i <= in->table[0]; i++) lanes |= uses[in->table[i] / ROW_BYTES];
    for (u32 i = 0; i < in->operands; i++)
        if (in->use[i] == USE_RESULT) lanes |= uses[in->operand[i] / ROW_BYTES];
    return in->flow == FLOW_ACROSS && lanes ? ALL_LANES : lanes;
}

static bool mark(u32 *uses, Operand operand, u32 lanes) {
    if (operand < 0 || !(lanes & ~uses[operand / ROW_BYTES])) return false;
    uses[operand / ROW_BYTES] |= lanes;
    return true;
}

u32 *find_uses(Worker *worker, const Coverage *coverage) {
    const Launch *launch = worker->launch;
    u32 *uses = take(worker, launch->image->register_bytes / ROW_BYTES * sizeof *uses);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (u32 pc = launch->image->code.count; pc--;) {
            const Instruction *in = &launch->code[pc];
            const Coverage *lanes = &coverage[pc];
            u32 needed = lanes->reached ? lanes_that_used(uses, in) : 0;
            if (!needed) continue;
            has_grown |= mark(uses, in->guard, needed & lanes->reached);
            for (u32 i = 0; i < in->operands; i++) {
                u32 matters = in->choice && i == 1   ? lanes->first_matters
                              : in->choice && i == 2 ? lanes->second_matters
                                                     : lanes->ran;
                if (in->use[i] != USE_RESULT) has_grown |= mark(uses, in->operand[i], needed & matters);
            }
        }
    }
    return uses;
}

/* A load from a fixed global address may meet a write long after its block has gone. */
void usage_block_end(Block *block) {
    Worker *worker = block->warps->worker;
    if (!has_trait(worker->launch, TRAIT_HOISTS_LOADS)) return;
    WorkerChecks *checks = &worker->checks;
    if (!checks->retired) checks->retired = take(worker, coverage_bytes(worker->launch));
    u32 *all = (u32 *)checks->retired, count = coverage_bytes(worker->launch) / sizeof *all;
    EACH_WARP(w, block)
        for (u32 i = 0; i < count; i++) all[i] |= ((u32 *)w->checks.coverage)[i];
    give_back(checks->retired_uses);
    checks->retired_uses = NULL;
}

u32 retired_lanes_that_used(Worker *worker, const Instruction *load) {
    WorkerChecks *checks = &worker->checks;
    if (!checks->retired) return ALL_LANES;
    if (!checks->retired_uses) checks->retired_uses = find_uses(worker, checks->retired);
    return lanes_that_used(checks->retired_uses, load);
}
