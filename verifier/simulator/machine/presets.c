/* The registers that never change while a block runs: constants, addresses and special registers. */
#include "machine.h"

static u32 along(u32 index, const u32 sizes[3], u32 axis) {
    for (u32 i = 0; i < axis; i++) index /= sizes[i];
    return index % sizes[axis];
}

static u64 value_for_all_lanes(const Warp *w, const Preset *preset) {
    const Launch *launch = w->launch;
    const SimLaunch *request = &launch->request;
    u32 axis = preset->index;
    u64 workspace = launch->workspace ? launch->workspace->given.address : 0;
    switch ((Special)preset->special) {
    case SPECIAL_VARIABLE: return launch->kernel->variable_addresses[preset->index];
    case SPECIAL_PARAMETERS: return launch->parameters->given.address;
    case SPECIAL_BLOCK_SIZE: return request->block[axis];
    case SPECIAL_GRID_SIZE: return request->grid[axis];
    case SPECIAL_CLUSTER_SIZE: return request->cluster[axis];
    case SPECIAL_CLUSTER_GRID_SIZE: return request->grid[axis] / request->cluster[axis];
    case SPECIAL_CLUSTER_BLOCKS: return launch->cluster_blocks;
    case SPECIAL_IS_CLUSTERED:
        return launch->cluster_blocks > 1 || launch->kernel->info.required_cluster[0] ? ALL_LANES : 0;
    case SPECIAL_WARP: return w->index;
    case SPECIAL_WARP_SLOTS: return launch->machine->card.threads_per_multiprocessor / LANES;
    case SPECIAL_MULTIPROCESSORS: return launch->machine->card.multiprocessors;
    case SPECIAL_DYNAMIC_SHARED: return request->dynamic_shared;
    case SPECIAL_TOTAL_SHARED: return launch->image->static_shared + request->dynamic_shared;
    case SPECIAL_WORKSPACE_HIGH: return workspace >> 32;
    case SPECIAL_WORKSPACE_LOW: return (u32)workspace;
    case SPECIAL_BLOCK: return along(w->block->index, request->grid, axis);
    case SPECIAL_CLUSTER: return along(w->block->index, request->grid, axis) / request->cluster[axis];
    case SPECIAL_BLOCK_IN_CLUSTER: return along(w->block->rank, request->cluster, axis);
    case SPECIAL_RANK: return w->block->rank;
    case SPECIAL_MULTIPROCESSOR: return w->block->index % launch->machine->card.multiprocessors;
    default: return 0;
    }
}

static u32 value_for_lane(const Warp *w, const Preset *preset, u32 lane) {
    switch ((Special)preset->special) {
    case SPECIAL_THREAD: return along(w->index * LANES + lane, w->launch->request.block, preset->index);
    case SPECIAL_LANE: return lane;
    case SPECIAL_LANE_BIT: return 1u << lane;
    case SPECIAL_LANES_BELOW: return low_bits(lane);
    case SPECIAL_LANES_UP_TO: return low_bits(lane + 1);
    case SPECIAL_LANES_ABOVE: return ~low_bits(lane + 1);
    default: return ~low_bits(lane);
    }
}

/* Those that differ between blocks come first in the table. */
void fill_presets(Warp *w, bool only_the_blocks) {
    const Image *image = w->launch->image;
    const Preset *presets = ITEMS(Preset, image, image->presets);
    for (const Preset *preset = presets; preset < presets + image->presets.count; preset++) {
        if (only_the_blocks && preset->special < SPECIAL_BLOCK) return;
        u64 value = preset->value + value_for_all_lanes(w, preset);
        if (preset->special >= SPECIAL_THREAD && preset->special <= SPECIAL_LANES_FROM)
            EVERY_LANE(l) put(w, preset->operand, l, value + value_for_lane(w, preset, l));
        else if (preset->operand & WIDE)
            EVERY_LANE(l) ((u64 *)row(w, preset->operand))[l] = value;
        else
            EVERY_LANE(l) ((u32 *)row(w, preset->operand))[l] = value;
    }
}
