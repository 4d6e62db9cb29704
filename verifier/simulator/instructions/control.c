/* Branches, exits, and what a thread asks about itself. */
#include "machine/machine.h"

/* Lanes that spin let others run, so that the wait shows either as a race or as one that never ends. */
void op_branch(Warp *w, const Instruction *in, u32 lanes) {
    if (!RARELY(in->flags & SPINS) || lanes != w->active) return jump(w, lanes, in->detail);
    w->block->cluster->polls_outside = true;
    doze(w);
    EACH_LANE(l, lanes) w->lane_pc[l] = in->detail;
}

/* `table` has `detail` targets. */
void op_branch_indexed(Warp *w, const Instruction *in, u32 lanes) {
    EACH_LANE(l, lanes) {
        u64 index = get(w, in->operand[0], l);
        if (index >= in->detail) fault(w, in, l, SIM_FAULTED, "jumped to something that is not a fitting label");
        jump(w, 1u << l, in->table[index]);
    }
}

void op_exit(Warp *w, const Instruction *in, u32 lanes) {
    w->active &= ~lanes;
    w->block->live_warps -= !(w->live &= ~lanes);
    w->worker->changes++;
    if (w->gathering) complete_collectives(w);
}

/* `detail` says that the kernel has a `grid.sync()`, which traps where it is given no barrier. */
void op_trap(Warp *w, const Instruction *in, u32 lanes) {
    const char *why = ". If that is `grid.sync()`, it needs a launcher that calls `cudaLaunchCooperativeKernel`";
    fault(w, in, first_lane(lanes), SIM_TRAPPED, "reached a `trap`%s", in->detail && !w->launch->workspace ? why : "");
}

void op_nothing(Warp *w, const Instruction *in, u32 lanes) {}

void op_active_mask(Warp *w, const Instruction *in, u32 lanes) {
    if (!must_defer(w)) set_all(w, in->operand[0], lanes, lanes);
}

/* Time is the work done since the block started, so that a loop which waits for the clock ends, and what it reads does
 * not depend on the other blocks. `detail` shifts it down. */
void op_clock(Warp *w, const Instruction *in, u32 lanes) {
    set_all(w, in->operand[0], lanes, (w->worker->instructions - w->block->cluster->started) >> in->detail);
}

/* A register that its function may read before it writes it. */
void op_forget(Warp *w, const Instruction *in, u32 lanes) {
    Origin origin = origin_of_register(w, in);
    set_all(w, in->operand[0], lanes, ~0ull);
    EACH_LANE(l, lanes) mark_uninitialised(w, in->operand[0], l, ~0ull, origin);
}

void op_wait_for_grid(Warp *w, const Instruction *in, u32 lanes) { on_grid_dependency_wait(w); }
