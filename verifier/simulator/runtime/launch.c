/* What Python calls. A launch advances in slices, between which Python keeps the budget and serves library calls. */
#include <fenv.h>

#include "machine.h"

static void *allocated(Launch *launch, void *memory) {
    if (!memory) longjmp(launch->out_of_memory, 1);
    return memory;
}

void *zeroed(Launch *launch, size_t bytes) { return allocated(launch, calloc(1, MAX(bytes, 1))); }
void *resized(Launch *launch, void *memory, size_t bytes) { return allocated(launch, realloc(memory, MAX(bytes, 1))); }

void pause_launch(Warp *w, const Instruction *in, u32 lanes, enum Status why) {
    Launch *launch = w->launch;
    launch->status = why;
    launch->paused = w;
    launch->progress.paused = party(w, 0, in, WAITS);
    launch->progress.paused_lanes = lanes;
}

Launch *sim_begin(const Plan *plan) {
    Launch *launch = calloc(1, sizeof *launch);
    if (!launch) return NULL;
    launch->plan = *plan;
    launch->warps = (plan->threads + LANES - 1) / LANES;
    launch->blocks = (u64)plan->grid[0] * plan->grid[1] * plan->grid[2];
    launch->current = &launch->resident;
    return launch;
}

/* Regions must not overlap. */
bool sim_add_region(Launch *launch, u64 base, u64 size, bool writable) {
    Region *regions = realloc(launch->regions, (launch->region_count + 1) * sizeof *regions);
    if (!regions) return false;
    u32 at = launch->region_count++;
    for (; at && regions[at - 1].base > base; at--) regions[at] = regions[at - 1];
    regions[at] = (Region){.base = base, .size = size, .data = (u8 *)base, .writable = writable};
    launch->regions = regions;
    return true;
}

void sim_remove_region(Launch *launch, u64 base) {
    u32 kept = 0;
    for (u32 i = 0; i < launch->region_count; i++) {
        if (launch->regions[i].base == base)
            free_records(&launch->regions[i]);
        else
            launch->regions[kept++] = launch->regions[i];
    }
    launch->region_count = kept;
}

enum Status sim_advance(Launch *launch, s64 fuel) {
    fenv_t callers; /* which may flush subnormals, after torch.set_flush_denormal or a -ffast-math library */
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    launch->status = RUNNING;
    launch->fuel = fuel;
    if (setjmp(launch->out_of_memory))
        launch->status = OUT_OF_MEMORY;
    else
        run_blocks(launch);
    launch->progress.work += (fuel - launch->fuel) * LANES;
    fesetenv(&callers);
    return launch->status;
}

/* Where a lane of the paused warp finds a generic address, and how many bytes follow it. */
u8 *sim_find(Launch *launch, u32 lane, u64 address, u64 *available) {
    Region scratch, *region = region_of(launch->paused, lane, address, &scratch);
    *available = region ? region->size - (address - region->base) : 0;
    return region ? region->data + (address - region->base) : NULL;
}

u64 sim_frame(Launch *launch, u32 lane) { return frame_window(launch->paused, lane); }

void sim_end(Launch *launch) {
    free_blocks(launch);
    for (u32 i = 0; i < launch->region_count; i++) free_records(&launch->regions[i]);
    free(launch->regions);
    free(launch->published);
    free(launch);
}

void op_library_call(Warp *w, const Instruction *in, u32 lanes) { pause_launch(w, in, lanes, LIBRARY_CALL); }
void op_trap(Warp *w, const Instruction *in, u32 lanes) { pause_launch(w, in, lanes, TRAPPED); }

/* Time is work done, so that a loop which waits for the clock ends. */
void op_clock(Warp *w, const Instruction *in, u32 lanes) {
    EACH_LANE(l, lanes) set(w, in->operand[0], l, w->launch->progress.instructions);
}

/* Set by Python: finds the stand-in for a function of the CUDA runtime. */
void *(*sim_host_function)(const char *name);

/* For host/escape.py: whether one of those has failed, and where host code that then gives up jumps to. */
int sim_host_failed;
__thread jmp_buf *sim_host_escape;
