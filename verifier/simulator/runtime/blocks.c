/* Scheduling blocks and their warps.
 *
 * A block runs to its end before the next starts, unless it seems to wait for another. Then it stays resident and
 * takes turns, which is what spin locks, grid barriers and look-back scans need.
 */
#include "machine.h"

#define WAVE 64 /* blocks change order only within a wave: a scan may wait for earlier blocks, as on a GPU */
#define RESIDENT_BYTES (1ull << 30)
#define MAX_RESIDENT 4096
#define NAPS_IN_A_TURN 8

static u64 reordered(u64 position, u64 count, u32 order) {
    if (order & 1) position = count - 1 - position;
    return (position + order / 2 * (count / 3 + 1)) % count;
}

u64 block_at(const Launch *launch, u64 sequence) {
    u64 wave = sequence / WAVE * WAVE;
    return wave + reordered(sequence - wave, MIN(WAVE, launch->blocks - wave), launch->plan.order);
}

static size_t file_bytes(const Plan *plan) { return (size_t)plan->preset_bytes + plan->register_bytes; }

/* The block joins the spare ones first, so that it is freed even if memory runs out midway. */
static void add_spare_block(Launch *launch) {
    const Plan *plan = &launch->plan;
    Block *block = launch->spare = zeroed(launch, sizeof(Block) + launch->warps * sizeof(Warp));
    block->shared = zeroed(launch, plan->shared_count * sizeof(Region));
    for (u32 i = 0; i < plan->shared_count; i++) {
        u64 base = SHARED_WINDOW + ((i + 1) << SLOT_BITS) + SLOT_MIDDLE, size = plan->shared_sizes[i];
        block->shared[i] = (Region){base, size, zeroed(launch, size), .writable = true, .shared = true};
    }
    for (u32 i = 0; i < launch->warps; i++) {
        u8 *file = aligned_alloc(64, file_bytes(plan));
        if (!file) longjmp(launch->out_of_memory, 1);
        memcpy(file, plan->presets + (size_t)i * plan->preset_bytes, plan->preset_bytes);
        memset(file + plan->preset_bytes, 0, plan->register_bytes);
        block->warps[i] = (Warp){.registers = file + plan->preset_bytes, .block = block, .launch = launch, .index = i};
    }
}

static void start_warp(Warp *w, const u32 coordinates[3]) {
    u32 threads = w->launch->plan.threads - w->index * LANES;
    w->serial = w->block->first_serial + w->index;
    w->live = w->active = low_bits(MIN(threads, LANES));
    w->ready = w->deferred = w->dozing = w->gathering = w->barred = w->copy_count = w->polls = w->has_turn = 0;
    w->pc = w->launch->plan.functions[0].entry;
    w->join = UINT32_MAX;
    memset(w->knows, 0, sizeof w->knows);
    memset(w->last_poll, 0, sizeof w->last_poll);
    if (w->partial_sync) memset(w->lane_knows, 0, sizeof w->lane_knows);
    w->partial_sync = w->observed = w->has_written = w->has_held_race = 0;
    for (int axis = 0; axis < 3; axis++)
        EVERY_LANE(l) ((u32 *)w->registers)[axis * LANES + l] = coordinates[axis];
    enter_kernel(w);
}

static void start_block(Launch *launch) {
    const Plan *plan = &launch->plan;
    u64 sequence = launch->started++;
    if (!(sequence & (sequence - 1)))
        launch->published = resized(launch, launch->published, MAX(2 * sequence, 1) * sizeof(Published));
    launch->published[sequence] = (Published){0};
    if (!launch->spare) add_spare_block(launch);
    Block *block = *launch->current = launch->spare;
    launch->spare = block->next;
    launch->resident_count++;
    launch->changes++;

    block->next = NULL;
    block->sequence = sequence;
    block->index = block_at(launch, sequence);
    block->first_serial = 1 + sequence * launch->warps;
    block->clock = 1;
    block->settled = block->polled = block->observed = block->cursor = block->naps = block->channel_count = 0;
    for (int i = 0; i < BARRIERS; i++) block->barriers[i].arrived = 0;
    for (Region *region = block->shared; region < block->shared + plan->shared_count; region++) {
        memset(region->data, POISON, region->size);
        region->last_write = region->last_read = region->written_bytes = region->logged = 0;
    }
    u64 rest = block->index / plan->grid[0];
    u32 coordinates[3] = {block->index % plan->grid[0], rest % plan->grid[1], rest / plan->grid[1]};
    for (u32 i = 0; i < launch->warps; i++) start_warp(&block->warps[i], coordinates);
}

static void retire_block(Launch *launch) {
    Block *block = *launch->current;
    *launch->current = block->next;
    block->next = launch->spare;
    launch->spare = block;
    launch->resident_count--;
    launch->progress.blocks_done++;
    launch->changes++;
}

/* Names one waiting thread, and if there is one, another that waits elsewhere. */
static void report_deadlock(Launch *launch, Block *block) {
    Event event = {DEADLOCK};
    bool found = false;
    for (Warp *w = block->warps; w < block->warps + launch->warps; w++) {
        EACH_LANE(l, w->gathering | w->barred) {
            Party waiter = party(w, l, w->at[l], WAITS);
            if (!found) event.first = event.second = waiter;
            if (waiter.pc != event.first.pc && event.second.pc == event.first.pc) event.second = waiter;
            found = true;
        }
    }
    report(launch, event);
}

enum Turn { PAUSED, YIELDED, ENDED };

static enum Turn run_block(Launch *launch, Block *block) {
    for (;;) {
        for (; block->cursor < launch->warps; block->cursor++) {
            u32 order = launch->plan.order;
            run_warp(&block->warps[order ? reordered(block->cursor, launch->warps, order) : block->cursor]);
            if (launch->status != RUNNING || launch->fuel <= 0) return PAUSED;
        }
        block->cursor = 0;
        if (release_barriers(launch, block)) continue;

        u32 live = 0, ready = 0, dozing = 0;
        for (Warp *w = block->warps; w < block->warps + launch->warps; w++)
            live |= w->live, ready |= w->ready, dozing |= w->dozing;
        if (!live) return ENDED;
        if (!ready && !dozing) {
            report_deadlock(launch, block);
            return ENDED;
        }
        if (dozing && ++block->naps % NAPS_IN_A_TURN == 0) return YIELDED;
        for (Warp *w = block->warps; w < block->warps + launch->warps; w++) {
            wake(w, w->dozing);
            w->dozing = 0;
        }
    }
}

static u64 state_of_threads(const Launch *launch) {
    u64 hash = 0;
    for (Block *block = launch->resident; block; block = block->next) {
        for (Warp *w = block->warps; w < block->warps + launch->warps; w++) {
            for (u32 i = 0; i < launch->plan.register_bytes / sizeof(u64); i++)
                hash = mixed(hash, ((u64 *)w->registers)[i]);
            EACH_LANE(l, w->live) hash = mixed(hash, w->lane_pc[l]);
        }
    }
    return hash;
}

/* If memory has not changed and every register is as it was some passes ago, nothing ever will change.
 * A loop that merely rereads a volatile value has a counter, and so never repeats its state. Looking is slow, so it is
 * done only for the 16 passes after the 32nd, the 64th, the 128th and so on. */
static bool waits_for_ever(Launch *launch) {
    if (launch->changes != launch->changes_seen) launch->idle_passes = 0;
    launch->changes_seen = launch->changes;
    u64 passes = ++launch->idle_passes, since = passes - (1ull << (63 - __builtin_clzll(passes)));
    if (passes < 32 || since > 16) return false;
    if (since) return state_of_threads(launch) == launch->idle_state;
    launch->idle_state = state_of_threads(launch);
    return false;
}

static void report_endless_wait(Launch *launch) {
    Warp *w = launch->resident->warps;
    while (!w->dozing) w++;
    u32 lane = first_lane(w->dozing);
    Party waiter = party(w, lane, &launch->plan.code[w->lane_pc[lane] - 1], WAITS);
    report(launch, (Event){ENDLESS_WAIT, .first = waiter, .second = waiter});
}

static bool has_room(const Launch *launch) {
    u64 bytes = launch->warps * (sizeof(Warp) + file_bytes(&launch->plan));
    for (u32 i = 0; i < launch->plan.shared_count; i++)
        bytes += launch->plan.shared_sizes[i] * (1 + 3 * sizeof(Record) / 4);
    return launch->resident_count < CLAMP(RESIDENT_BYTES / bytes, WAVE, MAX_RESIDENT);
}

void run_blocks(Launch *launch) {
    for (;;) {
        if (!*launch->current) { /* every resident block has had its turn */
            if (launch->started < launch->blocks && has_room(launch)) {
                start_block(launch);
            } else if (!launch->resident || waits_for_ever(launch)) {
                if (launch->resident) report_endless_wait(launch);
                launch->status = FINISHED;
                return;
            } else {
                launch->current = &launch->resident;
            }
        }
        enum Turn turn = run_block(launch, *launch->current);
        if (turn == PAUSED) return;
        if (turn == YIELDED) {
            launch->current = &(*launch->current)->next;
        } else {
            retire_block(launch);
            if (!*launch->current) launch->current = &launch->resident;
        }
    }
}

static void free_list(const Launch *launch, Block *block) {
    for (Block *next; block; block = next) {
        next = block->next;
        for (Warp *w = block->warps; w < block->warps + launch->warps && w->registers; w++) {
            free(w->registers - launch->plan.preset_bytes);
            free(w->copies);
            free_stacks(w);
        }
        for (u32 i = 0; block->shared && i < launch->plan.shared_count; i++) {
            free(block->shared[i].data);
            free_records(&block->shared[i]);
        }
        free(block->shared);
        free(block->channels);
        free(block);
    }
}

void free_blocks(Launch *launch) {
    free_list(launch, launch->resident);
    free_list(launch, launch->spare);
}
