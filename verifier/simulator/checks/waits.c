/* `barrier`: threads that wait in different places, for threads that never come, or for ever. */
#include "findings.h"

static const char *opcode_of(const Warp *w, const Instruction *in) { return text_at(w->launch->image, in->opcode); }
static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static Words meeting_name(const Warp *w, const Instruction *in) {
    const char *opcode = opcode_of(w, in);
    if (starts_with(opcode, "bar.warp")) return words("`__syncwarp`");
    if (starts_with(opcode, "bar")) return words("a barrier");
    return words("the warp's `%.*s`", (int)strcspn(opcode, "."), opcode);
}

void waits_masks(Warp *w, const Instruction *in, u32 lanes, const u32 *masks) {
    u32 named = 0;
    EVERY_LANE(l) named |= masks[l] & LANE_BIT[l];
    u32 left_out = lanes & ~named;
    Finding *finding = left_out ? new_finding(w, left_out, "barrier", in, NULL, waits_masks) : NULL;
    if (!finding) return;
    u32 lane = first_lane(left_out);
    say(finding, "%s reaches %s with the mask %#010x, which leaves out its own lane, %u.", opening(w, in, lane).text,
        meeting_name(w, in).text, masks[lane], lane);
    advise(finding, "Pass a mask of all the lanes that take part.");
}

/* Barriers with a number or a count of threads are made to be reached from different places. `__syncthreads` is not. */
void waits_barrier(Warp *w, u32 lanes, const Barrier *barrier) {
    if (barrier->expected || barrier != w->block->barriers) return;
    u32 elsewhere = 0;
    EVERY_LANE(l) elsewhere |= w->at[l] != barrier->first ? LANE_BIT[l] : 0;
    if (!(elsewhere &= lanes)) return;
    u32 lane = first_lane(elsewhere);
    Finding *finding = new_finding(w, elsewhere, "barrier", barrier->first, w->at[lane], NULL);
    if (!finding) return;
    const SimKernel *kernel = w->launch->kernel;
    say(finding, "In `%s` at %s, %s waits at a barrier, while %s waits at another, at %s.", kernel->info.name,
        place_name(kernel, barrier->first).text, thread_name(w->launch, w->block->index, barrier->first_thread).text,
        lane_name(w, lane).text, place_name(kernel, w->at[lane]).text);
    advise(finding, "All of a block must reach the same one.");
}

void waits_whole_warp(Warp *w, u32 lanes) {
    if (lanes == ALL_LANES) return;
    const Instruction *in = w->at[first_lane(lanes)];
    Finding *finding = new_finding(w, lanes, "barrier", in, NULL, NULL);
    if (!finding) return;
    say(finding, "%s waits at %s for threads that never come.", opening(w, in, first_lane(lanes)).text,
        meeting_name(w, in).text);
    advise(finding, "It needs all 32 lanes of the warp.");
}

/* Names one waiting thread, and if there is one, another that waits elsewhere. */
void waits_deadlock(Block *block) {
    Warp *first = NULL, *second = NULL;
    u32 first_at = 0, second_at = 0;
    EACH_WARP(w, block) {
        EACH_LANE(l, w->gathering | w->barred) {
            if (!first) first = w, first_at = l;
            if (!second && w->at[l] != first->at[first_at]) second = w, second_at = l;
        }
    }
    if (!first) return;
    const Instruction *in = first->at[first_at], *other = second ? second->at[second_at] : NULL;
    Finding *finding = NULL;
    EACH_WARP(w, block) finding = new_finding(w, w->gathering | w->barred, "barrier", in, other, NULL) ?: finding;
    if (!finding) return;
    say(finding, "%s waits at %s", opening(first, in, first_at).text, meeting_name(first, in).text);
    if (second)
        say(finding, ", while %s waits at %s at %s. Neither can ever go on.", lane_name(second, second_at).text,
            meeting_name(second, other).text, place_name(first->launch->kernel, other).text);
    else
        say(finding, " for threads that never come.");
    advise(finding, "Every thread that a barrier or a mask names must reach it.");
}

void waits_for_ever(Warp *w) {
    const Launch *launch = w->launch;
    u32 lane = first_lane(w->dozing);
    const Instruction *in = w->at[lane];
    Finding *finding = new_finding(w, w->dozing, "barrier", in, NULL, NULL);
    if (!finding) return;
    say(finding, "%s waits for ever ", opening(w, in, lane).text);
    if (starts_with(opcode_of(w, in), "mbarrier")) {
        say(finding, "at an `mbarrier` whose phase nothing will complete.");
        advise(finding, "Check its count of arrivals, the bytes that it expects, and the phase that is waited for.");
    } else if (in->flags & SPINS) {
        say(finding, "in a loop that nothing can end.");
        advise(finding,
               "If it waits for another thread, read the flag as `volatile` or with an atomic. The compiler "
               "keeps any other value in a register.");
    } else if (!(in->flags & (VOLATILE | ATOMIC))) {
        say(finding, "at `%s`, for threads that never come.", opcode_of(w, in));
    } else {
        say(finding, "for a value that no running thread will write.");
        if (launch->clusters_dealt < launch->clusters)
            advise(finding, "Only %s of its %s fit on this card at once, and the rest start when those end.",
                   grouped(launch->most_resident * launch->cluster_blocks).text, counted(launch->blocks, "block").text);
    }
}

void waits_misuse(Warp *w, const Instruction *in, u32 lane, const char *what) {
    Finding *finding = new_finding(w, 1u << lane, "barrier", in, NULL, NULL);
    if (finding) say(finding, "%s %s.", opening(w, in, lane).text, what);
}
