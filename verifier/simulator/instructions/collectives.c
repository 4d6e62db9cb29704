/* Instructions at which lanes of a warp meet. The last operand of each names the lanes; those that have exited are
 * not waited for. Lanes may meet from different places in the code, so each uses the operands of its own `at`. */
#include "machine/machine.h"
#include "variants.h"

static u32 lanes_with_mask(const Warp *w, u32 lanes, u32 mask) {
    u32 found = 0;
    EVERY_LANE(l) found |= w->members[l] == mask ? LANE_BIT[l] : 0;
    return found & lanes;
}

static void meet(Warp *w, u32 lanes) {
    for (u32 left = lanes, group; left; left &= ~group)
        on_meeting(w, group = w->members[first_lane(left)] & (lanes | ~w->live));
    w->at[first_lane(lanes)]->together(w, lanes);
}

static bool alike(const Instruction *a, const Instruction *b) {
    return a->together == b->together && a->detail == b->detail && (a == b || !a->table);
}

void complete_collectives(Warp *w) {
    for (u32 left = w->gathering; left;) {
        u32 lane = first_lane(left), wanted = w->members[lane] & w->live, present = 0;
        EACH_LANE(l, lanes_with_mask(w, wanted & w->gathering, w->members[lane]))
            present |= (u32)alike(w->at[lane], w->at[l]) << l;
        left &= ~present;
        if (present != wanted) continue;
        w->gathering &= ~present;
        wake(w, present);
        meet(w, present);
    }
}

void op_gather(Warp *w, const Instruction *in, u32 lanes) {
    const u32 *named = row(w, in->operand[in->operands - 1]);
    on_gathering(w, in, lanes, named);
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

static u32 lanes_at(const Warp *w, u32 lanes, const Instruction *in) {
    u32 found = 0;
    EVERY_LANE(l) found |= w->at[l] == in ? LANE_BIT[l] : 0;
    return found & lanes;
}

/* `here` are the lanes at each of the instructions where these lanes met. */
#define EACH_PLACE(w, in, here, lanes)                     \
    for (u32 here, rest_ = (lanes); rest_; rest_ &= ~here) \
        for (const Instruction *in = (w)->at[first_lane(rest_)]; in && (here = lanes_at(w, rest_, in)); in = NULL)

INLINE Operand operand_of(const Warp *w, u32 lane, int index) { return w->at[lane]->operand[index]; }

/* Some lane among these whose operand is uninitialised, or -1. */
static s32 doubted_among(const Warp *w, u32 lanes, int index) {
    EACH_LANE(l, w->checks.doubted_rows ? lanes : 0)
        if (uninitialised_lanes(w, operand_of(w, l, index)) >> l & 1) return l;
    return -1;
}

static void pass_doubt(Warp *w, u32 lane, int result, u64 bits, Origin origin) {
    mark_uninitialised(w, operand_of(w, lane, result), lane, bits, computed_from(origin));
}

void together_sync(Warp *w, u32 lanes) {}

/* Operands: result, whether the source was in range, value, lane or distance, segment and clamp. */
void together_shuffle(Warp *w, u32 lanes) {
    enum { RESULT, IN_RANGE, VALUE, LANE, LIMITS };
    Parcel given, got;
    open_parcel(&given, 4), open_parcel(&got, 4);
    if (lanes != ALL_LANES) memset(given.data, 0, ROW_BYTES);
    EACH_PLACE(w, in, here, lanes) pack(&given, 0, 4, w, in->operand[VALUE], here);
    EACH_PLACE(w, in, here, lanes) {
        const u32 *numbers = row(w, in->operand[LANE]), *limits = row(w, in->operand[LIMITS]);
        u32 source[LANES], in_range = 0, absent = 0;
        Shuffle mode = in->detail;
        EVERY_LANE(l) {
            s32 b = numbers[l] & 31, segment = limits[l] >> 8 & 31, limit = (l & segment) | (limits[l] & 31 & ~segment);
            s32 wanted = mode == SHUFFLE_UP     ? l - b
                         : mode == SHUFFLE_DOWN ? l + b
                         : mode == SHUFFLE_BFLY ? l ^ b
                                                : (l & segment) | (b & ~segment);
            u32 bit = (mode == SHUFFLE_UP ? wanted >= limit : wanted <= limit) ? LANE_BIT[l] : 0;
            source[l] = bit ? wanted : l;
            in_range |= bit;
            absent |= (w->members[l] & lanes) >> source[l] & 1 ? 0 : LANE_BIT[l];
        }
        EVERY_LANE(l) ((u32 *)got.data)[l] = ((u32 *)given.data)[source[l]];
        EACH_LANE(l, given.doubt.lanes ? here : 0) move_bytes(&got, l, 0, &given, source[l], 0, 4);
        u32 undecided = here & uninitialised_lanes(w, in->operand[LANE]);
        Origin origin = undecided ? origin_in(w, in->operand[LANE], first_lane(undecided)) : 0;
        unpack(&got, 0, 4, false, w, in->operand[RESULT], here);
        write_mask(row(w, in->operand[IN_RANGE]), in_range, here);
        on_result(w, in->operand[IN_RANGE], here);
        EACH_LANE(l, absent & here) pass_doubt(w, l, RESULT, ~0ull, origin_of_absent_lane(w, in));
        EACH_LANE(l, undecided) pass_doubt(w, l, RESULT, ~0ull, origin);
    }
}

void together_vote(Warp *w, u32 lanes) {
    u32 ballot = 0, doubted = 0;
    EACH_PLACE(w, in, here, lanes) {
        ballot |= *(u32 *)row(w, in->operand[1]) & here;
        doubted |= uninitialised_lanes(w, in->operand[1]) & here;
    }
    Origin origin = doubted ? origin_in(w, operand_of(w, first_lane(doubted), 1), first_lane(doubted)) : 0;
    EACH_PLACE(w, in, here, lanes) {
        for (u32 left = here, group; left; left &= ~group) {
            u32 mask = w->members[first_lane(left)], voters = mask & lanes, ayes = ballot & voters,
                sure = voters & ~doubted;
            u32 results[] = {[VOTE_ALL] = ayes == voters,
                             [VOTE_ANY] = ayes != 0,
                             [VOTE_UNI] = !ayes || ayes == voters,
                             [VOTE_BALLOT] = ayes};
            /* One sure vote can settle it, whatever the others are. */
            bool is_settled[] = {[VOTE_ALL] = sure & ~ballot,
                                 [VOTE_ANY] = sure & ballot,
                                 [VOTE_UNI] = sure & ballot && sure & ~ballot,
                                 [VOTE_BALLOT] = false};
            set_all(w, in->operand[0], group = lanes_with_mask(w, left, mask), results[in->detail]);
            EACH_LANE(l, voters & doubted && !is_settled[in->detail] ? group : 0)
                pass_doubt(w, l, 0, in->detail == VOTE_BALLOT ? voters & doubted : 1, origin);
        }
    }
}

/* Operands: the lanes that match, whether all do, value. `detail` is VOTE_ALL or VOTE_ANY. */
void together_match(Warp *w, u32 lanes) {
    u64 values[LANES];
    u32 doubted = 0;
    EACH_LANE(l, lanes)
        values[l] = get(w, operand_of(w, l, 2), l), doubted |= uninitialised_lanes(w, operand_of(w, l, 2)) & 1u << l;
    Origin origin = doubted ? origin_in(w, operand_of(w, first_lane(doubted), 2), first_lane(doubted)) : 0;
    EACH_LANE(l, lanes) {
        u32 group = w->members[l] & lanes, same = 0;
        EACH_LANE(other, group) same |= (u32)(values[other] == values[l]) << other;
        set(w, operand_of(w, l, 0), l, w->at[l]->detail == VOTE_ANY || same == group ? same : 0);
        set(w, operand_of(w, l, 1), l, same == group);
        if (!(doubted & group)) continue;
        pass_doubt(w, l, 0, w->at[l]->detail == VOTE_ALL || doubted >> l & 1 ? group : group & doubted, origin);
        pass_doubt(w, l, 1, 1, origin);
    }
}

void together_reduce(Warp *w, u32 lanes) {
    for (u32 left = lanes, group; left; left &= ~group) {
        const Instruction *in = w->at[first_lane(left)];
        group = w->members[first_lane(left)] & left;
        u32 bias = in->flags & SIGNED ? 1u << 31 : 0, total = get(w, in->operand[1], first_lane(group));
        EACH_LANE(l, group & (group - 1)) {
            u32 value = get(w, operand_of(w, l, 1), l);
            bool below = (value ^ bias) < (total ^ bias);
            u32 results[] = {[REDUCTION_ADD] = total + value,         [REDUCTION_MIN] = below ? value : total,
                             [REDUCTION_MAX] = below ? total : value, [REDUCTION_AND] = total & value,
                             [REDUCTION_OR] = total | value,          [REDUCTION_XOR] = total ^ value};
            total = results[in->detail];
        }
        s32 doubted = doubted_among(w, group, 1);
        Origin origin = doubted < 0 ? 0 : origin_in(w, operand_of(w, doubted, 1), doubted);
        EACH_LANE(l, group) {
            set(w, operand_of(w, l, 0), l, total);
            if (doubted >= 0) pass_doubt(w, l, 0, ~0ull, origin);
        }
    }
}

/* Operands: the lane that was chosen, and whether this is it. Code relies on the same one each time. */
void together_elect(Warp *w, u32 lanes) {
    EACH_LANE(l, lanes) {
        u32 leader = first_lane(w->members[l] & lanes);
        set(w, operand_of(w, l, 0), l, leader);
        set(w, operand_of(w, l, 1), l, l == leader);
    }
}
