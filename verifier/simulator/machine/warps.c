/* Running one warp. Of the lanes that can run, those furthest behind go first, so lanes that branched apart rejoin. */
#include <stdarg.h>
#include <stdio.h>

#include "checks/findings.h"
#include "machine.h"

#define POLLS_IN_A_TURN 256

/* Takes lanes out of the running. The caller puts them in the set that says why. */
void park(Warp *w, u32 lanes) {
    u32 leaving = lanes & w->active, pc = w->pc;
    EVERY_LANE(l) w->lane_pc[l] = leaving & LANE_BIT[l] ? pc : w->lane_pc[l];
    w->active &= ~lanes;
    w->ready &= ~lanes;
}

void wake(Warp *w, u32 lanes) {
    w->ready |= lanes;
    w->join = 0;
}

void jump(Warp *w, u32 lanes, u32 target) {
    if (lanes == w->active) {
        w->pc = target;
        return;
    }
    w->active &= ~lanes;
    EVERY_LANE(l) w->lane_pc[l] = lanes & LANE_BIT[l] ? target : w->lane_pc[l];
    wake(w, lanes);
}

INLINE u32 least_pc(const Warp *w, u32 lanes) {
    u32 least = UINT32_MAX;
    EVERY_LANE(l) {
        u32 pc = w->lane_pc[l] | (lanes & LANE_BIT[l] ? 0 : UINT32_MAX);
        least = MIN(least, pc);
    }
    return least;
}

static bool choose_lanes(Warp *w) {
    u32 were_active = w->active;
    if (were_active) park(w, were_active);
    w->ready |= were_active;
    w->has_turn = !w->ready;
    u32 *from = w->ready ? &w->ready : &w->deferred;
    if (!*from) return false;
    u32 pc = least_pc(w, *from), there = 0;
    EVERY_LANE(l) there |= w->lane_pc[l] == pc ? LANE_BIT[l] : 0;
    w->pc = pc;
    w->active = there & *from;
    *from &= ~there;
    w->join = w->ready ? least_pc(w, w->ready) : UINT32_MAX;
    return true;
}

void run_warp(Warp *w) {
    Worker *worker = w->worker;
    const Instruction *code = w->launch->code;
    for (;;) {
        if (RARELY(!w->active || w->pc >= w->join) && !choose_lanes(w)) return;
        u32 pc = w->pc++;
        const Instruction *in = &code[pc];
        u32 lanes = w->active & (*(u32 *)row(w, in->guard) ^ in->negated);
        worker->instructions += __builtin_popcount(w->active);
        on_step(w, in, pc, lanes);
        if (lanes) in->run(w, in, lanes);
        if (RARELY((worker->fuel -= in->cost) <= 0)) refuel(worker);
    }
}

/* For instructions that show which lanes run together. The compiler may have laid a branch out after the place where
 * it rejoins, so the active lanes step back and wait until no other can run. */
bool must_defer(Warp *w) {
    bool had_turn = w->has_turn;
    w->has_turn = false;
    if (had_turn || !(w->ready | w->deferred)) return false;
    w->worker->instructions -= __builtin_popcount(w->active);
    w->pc--;
    w->deferred |= w->active;
    park(w, w->active);
    return true;
}

void doze(Warp *w) {
    EACH_LANE(l, w->active) w->at[l] = &w->launch->code[w->pc - 1];
    w->dozing |= w->active;
    park(w, w->active);
}

void retry_later(Warp *w) {
    u32 lanes = w->active;
    doze(w);
    EACH_LANE(l, lanes) w->lane_pc[l]--;
}

/* Lanes that read the same values from the same places again are probably waiting, so others get a turn.
 * A loop that waits on several places in rotation is caught by the count. */
void note_poll(Warp *w, const Instruction *in, u32 lanes, const Parcel *seen) {
    u64 poll = mixed(pc_of(w, in), lanes), *last = &w->last_poll[pc_of(w, in) % 8];
    EACH_LANE(l, lanes) poll = mixed(poll, seen->address[l] + value_at(PIECE(seen, l), seen->size) * 0x10001);
    if (poll == *last || ++w->polls % POLLS_IN_A_TURN == 0) {
        w->block->cluster->polls_outside |= !in_window(seen->address[first_lane(lanes)], SHARED_WINDOW);
        doze(w);
    }
    *last = poll;
}

void fault(Warp *w, const Instruction *in, u32 lane, SimStatus status, const char *format, ...) {
    go_alone(w->worker);
    char what[SIM_MESSAGE_BYTES];
    va_list values;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    write_message(w->launch->machine, "%s %s.", opening(w, in, lane).text, what);
    stop_launch(w->worker, status);
}
