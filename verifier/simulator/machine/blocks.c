/* Scheduling a worker's clusters, their blocks and their warps.
 *
 * A cluster runs to its end before the next starts, unless it seems to wait for another. Then it stays resident and
 * takes turns, which is what spin locks, grid barriers and look-back scans need. No more are resident than on the card.
 */
#include "machine.h"

#define WAVE 32 /* clusters change order only within a wave: a scan may wait for earlier blocks, as on a GPU */
#define NAPS_IN_A_TURN 8
#define MOST_IDLE_PASSES (1 << 12)

static u64 reordered(u64 position, u64 count, u32 order) {
    if (!order) return position;
    if (order & 1) position = count - 1 - position;
    return (position + order / 2 * (count / 3 + 1)) % count;
}

static u64 cluster_at(const Launch *launch, u64 sequence) {
    u64 size = MIN(WAVE, launch->most_resident), wave = sequence / size * size;
    return wave + reordered(sequence - wave, MIN(size, launch->clusters - wave), launch->request.order);
}

static u32 block_in(const SimLaunch *request, u64 cluster, u32 rank) {
    u32 index = 0, stride = 1;
    for (int axis = 0; axis < 3; axis++) {
        u32 size = request->cluster[axis], clusters = request->grid[axis] / size;
        index += (cluster % clusters * size + rank % size) * stride;
        cluster /= clusters, rank /= size, stride *= request->grid[axis];
    }
    return index;
}

#define EACH_BLOCK(block, cluster, launch)              \
    for (Block *const *at_ = (cluster)->blocks, *block; \
         at_ < (cluster)->blocks + (launch)->cluster_blocks && (block = *at_); at_++)

static Block *new_block(Worker *worker, Cluster *cluster, u32 rank) {
    Launch *launch = worker->launch;
    const Image *image = launch->image;
    Block *block = take(worker, sizeof(Block) + launch->warps * sizeof(Warp));
    block->cluster = cluster, block->rank = rank;
    /* The spare bytes let a short gather read whole vectors. */
    block->shared = (Memory){SHARED, take(worker, launch->shared_bytes + 2 * ROW_BYTES), launch->shared_bytes,
                             .block = block, .may_change = true};
    for (u32 i = 0; i < launch->warps; i++) {
        Warp *w = &block->warps[i];
        u8 *file = take(worker, MAX(image->preset_bytes + image->register_bytes, 1024));
        w->registers = file + image->preset_bytes, w->block = block, w->worker = worker, w->launch = launch,
        w->index = i;
        fill_presets(w, false);
        if (!launch->stack_depth) continue;
        w->local = (Memory){LOCAL, take(worker, (u64)LANES * launch->stack_bytes), (u64)LANES * launch->stack_bytes,
                            .may_change = true};
        w->frames = take(worker, LANES * launch->stack_depth * sizeof(Frame));
    }
    return block;
}

static void start_warp(Warp *w) {
    const Image *image = w->launch->image;
    w->live = w->active = low_bits(MIN(w->launch->threads - w->index * LANES, LANES));
    w->ready = w->deferred = w->dozing = w->gathering = w->barred = w->polls = w->has_turn = w->at_cluster_barrier = 0;
    w->pc = ITEMS(ImageFunction, image, image->functions)->entry;
    w->join = UINT32_MAX;
    memset(w->last_poll, 0, sizeof w->last_poll);
    fill_presets(w, true);
    enter_kernel(w);
}

static Cluster *start_cluster(Worker *worker, u64 sequence) {
    Launch *launch = worker->launch;
    Cluster *cluster = worker->spare;
    if (cluster) {
        worker->spare = cluster->next;
    } else {
        cluster = take(worker, sizeof(Cluster) + launch->cluster_blocks * sizeof(Block *));
        for (u32 rank = 0; rank < launch->cluster_blocks; rank++)
            cluster->blocks[rank] = new_block(worker, cluster, rank);
    }
    cluster->next = NULL, cluster->started = worker->instructions, cluster->polls_outside = false;
    if (cluster->clock > INT32_MAX) cluster->clock = 0;
    EACH_BLOCK(block, cluster, launch) {
        block->index = block_in(&launch->request, cluster_at(launch, sequence), block->rank);
        block->live_warps = launch->warps;
        for (int i = 0; i < BARRIERS; i++) block->barriers[i].arrived = 0;
        if (launch->has_reserved_shared) memset(block->shared.data, 0, SHARED_START);
        on_block_start(block);
        EACH_WARP(w, block) start_warp(w);
    }
    worker->resident_count++, worker->changes++;
    return cluster;
}

void at_block_end(Block *block, BlockEnding *ending) {
    for (u32 i = 0; i < block->ending_count; i++)
        if (block->endings[i] == ending) return;
    block->endings[block->ending_count++] = ending;
}

static void end_blocks(const Launch *launch, Cluster *cluster) {
    EACH_BLOCK(block, cluster, launch) {
        while (block->ending_count) block->endings[--block->ending_count](block);
        on_block_end(block);
    }
}

void end_resident_blocks(Worker *worker) {
    for (Cluster *cluster = worker->resident; cluster; cluster = cluster->next) end_blocks(worker->launch, cluster);
}

static void retire_cluster(Worker *worker, Cluster **place) {
    Cluster *cluster = *place;
    end_blocks(worker->launch, cluster);
    *place = cluster->next;
    cluster->next = worker->spare, worker->spare = cluster;
    worker->resident_count--, worker->changes++;
    __atomic_add_fetch(&worker->launch->blocks_done, worker->launch->cluster_blocks, __ATOMIC_RELAXED);
}

/* Returns whether it has ended. */
static bool run_cluster(Worker *worker, Cluster *cluster) {
    const Launch *launch = worker->launch;
    u32 order = launch->request.order;
    for (u32 naps = 0;;) {
        u64 changes = worker->changes;
        u32 live = 0, ready = 0, dozing = 0;
        for (u32 rank = 0; rank < launch->cluster_blocks; rank++) {
            Block *block = cluster->blocks[reordered(rank, launch->cluster_blocks, order)];
            do
                for (u32 i = 0; i < launch->warps; i++) run_warp(&block->warps[reordered(i, launch->warps, order)]);
            while (release_barriers(block));
            EACH_WARP(w, block) live |= w->live, ready |= w->ready, dozing |= w->dozing;
        }
        if (!live) return true;
        if (!ready && !dozing) {
            EACH_BLOCK(block, cluster, launch) on_deadlock(block);
            return true;
        }
        naps = cluster->polls_outside || changes == worker->changes ? naps + !!dozing : 0;
        if (naps == NAPS_IN_A_TURN) return false;
        EACH_BLOCK(block, cluster, launch)
            EACH_WARP(w, block) wake(w, w->dozing), w->dozing = 0;
    }
}

#define EACH_RESIDENT_WARP(w, worker)                                             \
    for (Cluster *cluster = (worker)->resident; cluster; cluster = cluster->next) \
        EACH_BLOCK(block, cluster, (worker)->launch)                              \
            EACH_WARP(w, block)

static u64 state_of_threads(const Worker *worker) {
    u64 hash = 0;
    EACH_RESIDENT_WARP(w, worker) {
        for (u32 i = 0; i < w->launch->image->register_bytes / sizeof(u64); i++)
            hash = mixed(hash, ((u64 *)w->registers)[i]);
        EACH_LANE(l, w->live) hash = mixed(hash, w->lane_pc[l]);
    }
    return hash;
}

/* A wait at a barrier may count its tries or watch the clock, and is still only a wait. */
static bool only_barriers_are_polled(const Worker *worker) {
    EACH_RESIDENT_WARP(w, worker)
        EACH_LANE(l, w->dozing)
            if (w->at[l]->flags & (VOLATILE | ATOMIC)) return false;
    return true;
}

/* If memory has not changed and every register is as it was some passes ago, nothing ever will change.
 * A loop that merely rereads a volatile value has a counter, and so never repeats its state. Looking is slow, so it is
 * done only for the 16 passes after the 32nd, the 64th, the 128th and so on. */
static bool waits_for_nothing(Worker *worker) {
    if (worker->changes != worker->changes_seen) worker->idle_passes = 0;
    worker->changes_seen = worker->changes;
    u64 passes = ++worker->idle_passes, since = passes - (1ull << (63 - __builtin_clzll(passes)));
    if (passes < 32 || since > 16) return false;
    if (passes >= MOST_IDLE_PASSES && only_barriers_are_polled(worker)) return true;
    if (since) return state_of_threads(worker) == worker->idle_state;
    worker->idle_state = state_of_threads(worker);
    return false;
}

/* A cluster that waits only on its own memory gains nothing from another's start. */
static bool has_room(const Worker *worker) {
    for (const Cluster *cluster = worker->resident; cluster; cluster = cluster->next)
        if (cluster->polls_outside) return worker->resident_count < worker->launch->most_resident;
    return !worker->resident;
}

void run_clusters(Worker *worker) {
    for (Cluster **current = &worker->resident;;) {
        u64 sequence;
        if (!*current && has_room(worker) && next_cluster(worker, &sequence))
            *current = start_cluster(worker, sequence);
        if (!*current) { /* every resident cluster has had its turn */
            if (!worker->resident) return;
            if (waits_for_nothing(worker)) {
                EACH_RESIDENT_WARP(w, worker)
                    if (w->dozing) on_endless_wait(w);
                return end_resident_blocks(worker);
            }
            current = &worker->resident;
        }
        if (!run_cluster(worker, *current)) {
            current = &(*current)->next;
        } else {
            retire_cluster(worker, current);
            if (!*current) current = &worker->resident;
        }
    }
}
