/* Instructions at which lanes of a warp meet. The last operand of each names the lanes; those that have exited are
 * not waited for. Lanes may meet from different places in the code, so each uses the operands of its own `at`. */
#include "machine.h"

/* What these lanes did so far comes before whatever any of them does next. */
void order_lanes(Warp *w, u32 lanes) {
    u32 now = ++w->block->clock;
    if (!(w->live & ~lanes)) {
        w->knows[w->index] = now;
        return;
    }
    u32 known[LANES];
    EVERY_LANE(l) known[l] = lanes & LANE_BIT[l] ? now : 0;
    EACH_LANE(l, lanes) learn(known, w->lane_knows[l]);
    EACH_LANE(l, lanes) memcpy(w->lane_knows[l], known, sizeof known);
    w->partial_sync = now;
}

static void meet(Warp *w, u32 lanes) {
    for (u32 left = lanes; left;) {
        u32 group = w->members[first_lane(left)] & lanes;
        order_lanes(w, group);
        left &= ~group;
    }
    w->at[first_lane(lanes)]->together(w, lanes);
}

static bool alike(const Instruction *a, const Instruction *b) {
    return a->together == b->together && a->detail == b->detail && (a == b || !a->table);
}

void complete_collectives(Warp *w) {
    for (u32 left = w->gathering; left;) {
        u32 lane = first_lane(left), wanted = w->members[lane] & w->live, present = 0;
        EACH_LANE(l, wanted & w->gathering) present |= alike(w->at[lane], w->at[l]) << l;
        left &= ~present;
        if (present != wanted) continue;
        w->gathering &= ~present;
        wake(w, present);
        meet(w, present);
    }
}

void op_gather(Warp *w, const Instruction *in, u32 lanes) {
    const u32 *named = row(w, in->operand[in->operands - 1]);
    u32 members[LANES], wanted = 0;
    EVERY_LANE(l) {
        members[l] = named[l] | LANE_BIT[l];
        wanted |= lanes & LANE_BIT[l] ? members[l] : 0;
    }
    write_narrow(w->members, members, lanes);
    if (lanes == ALL_LANES)
        EVERY_LANE(l) w->at[l] = in;
    else
        EACH_LANE(l, lanes) w->at[l] = in;
    if (!(wanted & w->live & ~lanes)) return meet(w, lanes);
    park(w, lanes);
    w->gathering |= lanes;
    complete_collectives(w);
}

INLINE Operand operand_of(const Warp *w, u32 lane, int index) { return w->at[lane]->operand[index]; }
INLINE u32 word_of(const Warp *w, u32 lane, int index) { return ((u32 *)row(w, operand_of(w, lane, index)))[lane]; }

void together_sync(Warp *w, u32 lanes) {}

enum Shuffle { UP, DOWN, BUTTERFLY, INDEX };

/* Operands: result, whether the source was in range, value, lane or distance, segment and clamp.
 * An absent lane gives 0. Poison would be truer, but correct reductions read such lanes and add what they get. */
void together_shuffle(Warp *w, u32 lanes) {
    enum Shuffle mode = w->at[first_lane(lanes)]->detail;
    u32 values[LANES] = {0};
    EACH_LANE(l, lanes) values[l] = word_of(w, l, 2);
    EACH_LANE(l, lanes) {
        s32 lane = l, b = word_of(w, l, 3) & 31, c = word_of(w, l, 4), segment = c >> 8 & 31;
        s32 limit = (lane & segment) | (c & 31 & ~segment);
        s32 source = mode == UP          ? lane - b
                     : mode == DOWN      ? lane + b
                     : mode == BUTTERFLY ? lane ^ b
                                         : (lane & segment) | (b & ~segment);
        bool in_range = mode == UP ? source >= limit : source <= limit;
        ((u32 *)row(w, operand_of(w, l, 0)))[l] = values[in_range ? source : lane];
        write_mask(row(w, operand_of(w, l, 1)), -(u32)in_range, 1u << l);
    }
}

enum Vote { ALL, ANY, UNIFORM, BALLOT };

void together_vote(Warp *w, u32 lanes) {
    u32 ballot = 0;
    EACH_LANE(l, lanes) ballot |= get(w, operand_of(w, l, 1), l) << l;
    EACH_LANE(l, lanes) {
        u32 voters = w->members[l] & lanes, ayes = ballot & voters;
        u32 results[] = {
            [ALL] = ayes == voters, [ANY] = ayes != 0, [UNIFORM] = !ayes || ayes == voters, [BALLOT] = ayes};
        set(w, operand_of(w, l, 0), l, results[w->at[l]->detail]);
    }
}

/* Operands: the lanes that match, whether all do, value. `detail` is ALL or ANY. */
void together_match(Warp *w, u32 lanes) {
    u64 values[LANES];
    EACH_LANE(l, lanes) values[l] = get(w, operand_of(w, l, 2), l);
    EACH_LANE(l, lanes) {
        u32 group = w->members[l] & lanes, same = 0;
        EACH_LANE(other, group) same |= (u32)(values[other] == values[l]) << other;
        set(w, operand_of(w, l, 0), l, w->at[l]->detail == ANY || same == group ? same : 0);
        set(w, operand_of(w, l, 1), l, same == group);
    }
}

enum Reduction { SUM, LEAST, MOST, AND, OR, XOR };

void together_reduce(Warp *w, u32 lanes) {
    for (u32 left = lanes; left;) {
        const Instruction *in = w->at[first_lane(left)];
        u32 group = w->members[first_lane(left)] & left, bias = in->flags & SIGNED ? 1u << 31 : 0;
        u32 total = word_of(w, first_lane(group), 1);
        EACH_LANE(l, group & (group - 1)) {
            u32 value = word_of(w, l, 1);
            bool below = (value ^ bias) < (total ^ bias);
            u32 results[] = {[SUM] = total + value,          [LEAST] = below ? value : total,
                             [MOST] = below ? total : value, [AND] = total & value,
                             [OR] = total | value,           [XOR] = total ^ value};
            total = results[in->detail];
        }
        EACH_LANE(l, group) set(w, operand_of(w, l, 0), l, total);
        left &= ~group;
    }
}
