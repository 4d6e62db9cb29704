/* Whether fences and atomics may order two accesses. That makes a race a warning, so each link must really be there:
 * after the first access its block fences and then stores a signal, and before the second its warp reads a signal. */
#include "machine.h"

/* Addresses share bits, which can make a failure a warning and never the reverse. */
INLINE u32 signal_bit(u64 address) { return mixed(0, address / MAX_ACCESS) >> (64 - SIGNAL_BITS); }

bool is_signal(const Launch *launch, u64 address) {
    u32 bit = signal_bit(address);
    return launch->signals[bit / 8] >> bit % 8 & 1;
}

static Published *published_by(const Warp *w) { return &w->launch->published[w->block->sequence]; }

void op_fence(Warp *w, const Instruction *in, u32 lanes) {
    w->launch->has_signalled = true;
    published_by(w)->fence = ++w->block->clock;
}

/* For an atomic or volatile store or update, before it is made. */
void track_signal(Warp *w, const Instruction *in, u32 lanes, const Access *access) {
    Published *published = published_by(w);
    w->launch->has_signalled = true;
    if (in->flags & RELEASES) op_fence(w, in, lanes);
    if (in->flags & ATOMIC) published->atomics = ++w->block->clock;
    if (!published->fence) return;
    published->everything = published->fence;
    EACH_LANE(l, lanes) {
        u32 bit = signal_bit(access->address[l]);
        w->launch->signals[bit / 8] |= 1 << bit % 8;
    }
}

/* For an access that OBSERVES. */
void track_observation(Warp *w, u32 lanes, const Access *access) {
    Block *block = w->block;
    w->launch->has_signalled = true;
    block->polled = block->clock;
    EACH_LANE(l, lanes)
        if (is_signal(w->launch, access->address[l])) w->observed = block->observed = block->clock;
}

/* `since` is the first access's time if that was in this block, and otherwise 0. */
enum Handover handover(const Warp *w, const Published *by, u32 time, bool was_atomic, u32 since) {
    if (by->everything > time && w->observed > since) return FENCED;
    if (MAX(by->atomics, by->everything) <= time || w->block->polled <= since) return NO_HANDOVER;
    if (was_atomic) return FENCED; /* an atomic is seen with no fence */
    return by->fence > time ? NO_HANDOVER : UNFENCED;
}
