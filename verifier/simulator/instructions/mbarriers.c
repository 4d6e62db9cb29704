/* `mbarrier`: a barrier in shared memory that threads poll. It counts arrivals, and the bytes of asynchronous copies.
 */
#include "machine/machine.h"
#include "variants.h"

typedef struct {
    Flight flight;
    u32 bytes;
} Transfer;

struct Mbarrier {
    Mbarrier *next;
    Block *block;
    u32 offset, agent;
    s32 pending, expected; /* arrivals */
    s64 bytes;             /* that it still expects */
    bool phase;
    Gate gate;
    Beginning beginning;
    Transfer *transfers; /* that have yet to land, oldest first */
    u32 transfer_count, transfer_capacity;
};

enum { RESULT, ADDRESS, ARGUMENT };

static void forget_mbarriers(Block *block) {
    for (Mbarrier *barrier; (barrier = block->mbarriers); give_back(barrier)) {
        block->mbarriers = barrier->next;
        on_gate_reset(block->warps->worker, &barrier->gate);
        for (u32 i = 0; i < barrier->transfer_count; i++) free_flight(&barrier->transfers[i].flight);
        give_back(barrier->transfers);
    }
}

/* That these lanes name, or NULL after a finding. */
static Mbarrier *mbarrier_at(Warp *w, const Instruction *in, u32 lanes, u64 address, bool makes) {
    u32 lane = first_lane(lanes);
    Bounds bounds;
    bool is_inside = in_window(address, SHARED_WINDOW) && find_bounds(w, lane, address, &bounds) &&
                     address - bounds.address < bounds.size && address - bounds.address + 8 <= bounds.size;
    if (!is_inside || address % 8)
        return on_stray_access(w, in, lane, is_inside ? STRAY_MISALIGNED : STRAY_OUTSIDE, UPDATES, address, 8), NULL;
    Block *block = bounds.memory->block;
    u32 offset = bounds.offset + (address - bounds.address);
    for (Mbarrier *barrier = block->mbarriers; barrier; barrier = barrier->next) {
        if (barrier->offset != offset) continue;
        if (!makes) on_mbarrier_use(w, in, lanes, &barrier->beginning);
        return barrier;
    }
    if (!makes)
        return on_barrier_misuse(w, in, lane,
                                 "uses an `mbarrier` that has not been initialised. Put a barrier between its `init` "
                                 "and its first use"),
               NULL;
    Mbarrier *made = take(w->worker, sizeof *made);
    *made = (Mbarrier){block->mbarriers, block, offset,
                       block->mbarriers ? block->mbarriers->agent + 1 : FIRST_MBARRIER_AGENT};
    at_block_end(block, forget_mbarriers);
    return block->mbarriers = made;
}

/* Copies land as late as they may: when they are all that the phase still lacks, and a thread needs it to end. */
static void advance(Mbarrier *barrier, bool lands) {
    if (barrier->pending) return;
    u32 landed = 0;
    for (; lands && barrier->bytes > 0 && landed < barrier->transfer_count; landed++) {
        Transfer *transfer = &barrier->transfers[landed];
        land_by_agent(&transfer->flight, barrier->block, barrier->agent, &barrier->gate);
        free_flight(&transfer->flight);
        barrier->bytes -= transfer->bytes;
    }
    if (landed)
        memmove(barrier->transfers, barrier->transfers + landed,
                (barrier->transfer_count -= landed) * sizeof(Transfer));
    if (barrier->bytes) return;
    barrier->pending = barrier->expected, barrier->phase ^= 1;
    barrier->block->warps->worker->changes++;
    on_opening(barrier->block->warps->worker, &barrier->gate);
}

void land_on_mbarrier(Warp *w, const Instruction *in, u32 lane, u64 address, Flight *flight, u32 bytes) {
    Mbarrier *barrier = mbarrier_at(w, in, 1u << lane, address, false);
    if (!barrier) return free_flight(flight);
    *APPENDED(w->worker, barrier->transfers, barrier->transfer_count, barrier->transfer_capacity) =
        (Transfer){*flight, bytes};
    *flight = (Flight){0};
    w->worker->changes++;
}

/* Runs a statement for each set of lanes that name one barrier, which is NULL after a finding. */
#define EACH_MBARRIER(w, in, lanes, makes, ...)                                                \
    do {                                                                                       \
        Parcel at;                                                                             \
        find_addresses(w, in->space, in->operand[ADDRESS], in->offset, lanes, &at);            \
        for (u32 left = lanes, group; left; left &= ~group) {                                  \
            u32 lane = first_lane(left);                                                       \
            group = 0;                                                                         \
            EVERY_LANE(l) group |= at.address[l] == at.address[lane] ? LANE_BIT[l] & left : 0; \
            Mbarrier *barrier = mbarrier_at(w, in, group, at.address[lane], makes);            \
            __VA_ARGS__;                                                                       \
        }                                                                                      \
    } while (0)

void op_mbarrier_init(Warp *w, const Instruction *in, u32 lanes) {
    EACH_MBARRIER(
        w, in, lanes, true, if (barrier) {
            barrier->pending = barrier->expected = get(w, in->operand[ARGUMENT], lane);
            barrier->bytes = barrier->phase = 0;
            on_gate_reset(w->worker, &barrier->gate);
            on_mbarrier_init(w, in, group, &barrier->beginning);
        });
}

/* The state that an arrival gives has the phase in its top bit, and below it the arrivals that were still to come. */
static void arrive(Warp *w, const Instruction *in, u32 lanes, Mbarrier *barrier, Arrival how) {
    for (u32 left = lanes, group; left; left &= ~group) {
        advance(barrier, true);
        group = 0;
        EACH_LANE(l, left) {
            u32 argument = get(w, in->operand[ARGUMENT], l), arrivals = how & ARRIVAL_EXPECTS ? 1 : argument;
            if (group && !barrier->pending) break;
            if ((s32)arrivals > barrier->pending) {
                on_barrier_misuse(w, in, l,
                                  "arrives at an `mbarrier` that expects no more arrivals in this phase. Check the "
                                  "count that it was given");
                arrivals = barrier->pending;
            }
            set(w, in->operand[RESULT], l, (u64)barrier->phase << 63 | barrier->pending);
            barrier->bytes += how & ARRIVAL_EXPECTS ? argument : 0;
            barrier->expected -= how & ARRIVAL_DROPS ? arrivals : 0;
            barrier->pending -= arrivals;
            group |= 1u << l;
        }
        on_arrival(w, group, &barrier->gate, in->flags & RELEASES);
        w->worker->changes++;
        advance(barrier, false);
    }
}

void op_mbarrier_arrive(Warp *w, const Instruction *in, u32 lanes) {
    EACH_MBARRIER(w, in, lanes, false, if (barrier) arrive(w, in, group, barrier, in->detail));
}

/* `expect_tx`, or with `detail` set, `complete_tx`. */
void op_mbarrier_count_bytes(Warp *w, const Instruction *in, u32 lanes) {
    EACH_MBARRIER(
        w, in, lanes, false, if (barrier) {
            EACH_LANE(l, group) barrier->bytes += (in->detail ? -1 : 1) * (s64)get(w, in->operand[ARGUMENT], l);
            w->worker->changes++;
            advance(barrier, false);
        });
}

/* `detail` says that the argument is a phase's parity, and not the state that an arrival gave. */
void op_mbarrier_wait(Warp *w, const Instruction *in, u32 lanes) {
    u32 passed = 0;
    EACH_MBARRIER(w, in, lanes, false, {
        u32 waiting[2] = {0};
        EACH_LANE(l, group) waiting[get(w, in->operand[ARGUMENT], l) >> (in->detail ? 0 : 63) & 1] |= 1u << l;
        if (barrier && waiting[barrier->phase]) advance(barrier, true);
        u32 through = barrier ? waiting[!barrier->phase] : group;
        if (barrier && through) on_passage(w, through, &barrier->gate);
        passed |= through;
    });
    write_mask(row(w, in->operand[RESULT]), passed, lanes);
    on_result(w, in->operand[RESULT], lanes);
    if (passed != lanes) doze(w);
}
