/* `mbarrier`, which cuda::barrier and cuda::pipeline use: a counter in shared memory that threads poll. */
#include "machine.h"

typedef struct {
    u64 pending : 31, expected : 31, phase : 1;
} State;

enum Mode { INITIALISE, ARRIVE, ARRIVE_AND_DROP, TEST, TEST_PARITY, AFTER_COPIES, ARRIVE_AFTER_COPIES };
enum { RESULT, ADDRESS, ARGUMENT };

static Channel *channel_at(Warp *w, u64 address) {
    Block *block = w->block;
    for (u32 i = 0; i < block->channel_count; i++)
        if (block->channels[i].address == address) return &block->channels[i];
    block->channels = resized(w->launch, block->channels, (block->channel_count + 1) * sizeof(Channel));
    block->channels[block->channel_count] = (Channel){address};
    return &block->channels[block->channel_count++];
}

/* Order is kept by warp, so one lane's arrival vouches for its whole warp. That can hide a race, never invent one. */
static void arrive(Warp *w, State *state, Channel *channel, u32 count) {
    learn(channel->arriving, w->knows);
    channel->arriving[w->index] = ++w->block->clock;
    w->launch->changes++;
    state->pending -= count;
    if (state->pending) return;
    *state = (State){state->expected, state->expected, !state->phase};
    learn(channel->completed, channel->arriving);
}

void op_mbarrier(Warp *w, const Instruction *in, u32 lanes) {
    enum Mode mode = in->detail;
    Access access = {.size = sizeof(State)};
    addresses_of(w, in, in->operand[ADDRESS], lanes, &access);
    if (mode >= AFTER_COPIES) land_all_copies(w, lanes);
    u32 waiting = 0;
    EACH_LANE(l, lanes) {
        Region scratch, *region = checked_region(w, in, l, access.address[l], sizeof(State), UPDATES, &scratch);
        if (!region) {
            set(w, in->operand[RESULT], l, 1);
            continue;
        }
        State *state = (State *)(region->data + (access.address[l] - region->base));
        Channel *channel = channel_at(w, access.address[l]);
        u64 argument = get(w, in->operand[ARGUMENT], l), result = (u64)state->phase << 63;
        if (mode == INITIALISE) *state = (State){argument, argument, 0};
        if (mode == ARRIVE_AND_DROP) state->expected -= argument;
        if (mode == ARRIVE || mode == ARRIVE_AND_DROP) arrive(w, state, channel, argument);
        if (mode >= AFTER_COPIES) arrive(w, state, channel, mode == ARRIVE_AFTER_COPIES);
        if (mode == TEST || mode == TEST_PARITY) {
            result = state->phase != (mode == TEST ? argument >> 63 : argument & 1);
            if (result) learn(w->knows, channel->completed), w->observed = w->block->observed;
            waiting |= (u32)!result << l;
        }
        set(w, in->operand[RESULT], l, result);
    }
    if (waiting) note_poll(w, in, waiting, &access);
}
