/* One launch, from what CUDA would refuse to its findings. */
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "checks/findings.h"
#include "machine.h"

enum { MOST_THREADS = 1024, MOST_DEPTH = 2000 };
#define MOST_BLOCKS ((1u << 26) - 2) /* that the race check can number */

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

void write_message(SimMachine *machine, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(machine->message, sizeof machine->message, format, values);
    va_end(values);
}

const char *sim_message(const SimMachine *machine) { return machine->message; }

/* ---- The card's limits, as cuda_occupancy.h has them ---- */

static u64 volume(const u32 sizes[3]) { return (u64)sizes[0] * sizes[1] * sizes[2]; }
static u64 rounded_up(u64 value, u64 unit) { return (value + unit - 1) / unit * unit; }

/* Each quarter of a multiprocessor has 16,384 registers, and gives them to warps in units of 256. */
u32 most_warps_by_registers(u32 registers) { return registers ? 16384 / rounded_up(registers * LANES, 256) * 4 : 64; }

u32 sim_occupancy(const SimKernel *kernel, u32 threads, u64 dynamic_shared) {
    const SimCard *card = &kernel->module->machine->card;
    u64 warps = (threads + LANES - 1) / LANES, shared = kernel->info.static_shared + dynamic_shared;
    if (!threads || threads > kernel->info.max_threads || shared > card->shared_per_block) return 0;
    u64 by_warps =
        MIN(card->threads_per_multiprocessor / LANES, most_warps_by_registers(kernel->info.registers)) / warps;
    u64 by_shared =
        card->shared_per_multiprocessor / MAX(rounded_up(shared + card->reserved_shared, card->sm < 80 ? 256 : 128), 1);
    return MIN(MIN(by_warps, by_shared), card->blocks_per_multiprocessor);
}

static Words listed(const u32 sizes[3]) { return words("[%u, %u, %u]", sizes[0], sizes[1], sizes[2]); }

static bool exceeds(const u32 sizes[3], const u32 limits[3]) {
    return sizes[0] > limits[0] || sizes[1] > limits[1] || sizes[2] > limits[2];
}

static SimLaunch with_cluster(const SimKernel *kernel, SimLaunch request) {
    for (int axis = 0; axis < 3; axis++)
        request.cluster[axis] = request.cluster[axis] ?: kernel->info.required_cluster[axis] ?: 1;
    return request;
}

typedef struct {
    SimStatus status;
    Words reason;
} Refusal;

static Refusal refusal_of_cluster(const SimKernel *kernel, const SimLaunch *request) {
    const SimCard *card = &kernel->module->machine->card;
    const u32 *cluster = request->cluster, *required = kernel->info.required_cluster;
    if (volume(cluster) > MAX(card->most_cluster_blocks, 1))
        return (Refusal){SIM_BAD_CLUSTER, words("a cluster on the %s has at most %s", card->name,
                                                counted(MAX(card->most_cluster_blocks, 1), "block").text)};
    if (required[0] && memcmp(cluster, required, 3 * sizeof *cluster))
        return (Refusal){SIM_BAD_CLUSTER, words("it was compiled for the cluster %s", listed(required).text)};
    for (int axis = 0; axis < 3; axis++)
        if (request->grid[axis] % cluster[axis])
            return (Refusal){SIM_BAD_CLUSTER, words("the grid is no multiple of the cluster %s", listed(cluster).text)};
    return (Refusal){SIM_FINISHED};
}

static Refusal refusal_of(const SimKernel *kernel, const SimLaunch *request) {
    static const u32 LARGEST_BLOCK[3] = {1024, 1024, 64}, LARGEST_GRID[3] = {INT32_MAX, 65535, 65535};
    const SimCard *card = &kernel->module->machine->card;
    const SimKernelInfo *info = &kernel->info;
    u64 threads = volume(request->block), shared = info->static_shared + MIN(request->dynamic_shared, UINT64_MAX / 2);
    if (!threads || !volume(request->grid))
        return (Refusal){SIM_BAD_CONFIGURATION, words("every size must be at least 1")};
    if (threads > MOST_THREADS) return (Refusal){SIM_BAD_CONFIGURATION, words("a block has at most 1,024 threads")};
    if (exceeds(request->block, LARGEST_BLOCK))
        return (Refusal){SIM_BAD_CONFIGURATION, words("a block is at most %s", listed(LARGEST_BLOCK).text)};
    if (exceeds(request->grid, LARGEST_GRID))
        return (Refusal){SIM_BAD_CONFIGURATION, words("a grid is at most %s", listed(LARGEST_GRID).text)};
    if (kernel->image->max_threads && threads > kernel->image->max_threads)
        return (Refusal){SIM_BAD_CONFIGURATION,
                         words("its `__launch_bounds__` allow %u threads", kernel->image->max_threads)};
    if (info->required_block[0] && memcmp(request->block, info->required_block, sizeof request->block))
        return (Refusal){SIM_BAD_CONFIGURATION,
                         words("it was compiled for the block %s", listed(info->required_block).text)};
    if (shared > card->shared_per_block)
        return (Refusal){SIM_TOO_MUCH_SHARED,
                         words("it asks for %s bytes of shared memory, and the most on the %s is %s",
                               grouped(shared).text, card->name, grouped(card->shared_per_block).text)};
    if (threads > info->max_threads)
        return (Refusal){SIM_TOO_MANY_REGISTERS,
                         words("each thread needs %u registers, so a block has at most %u threads. Make it smaller, or "
                               "give the kernel `__launch_bounds__`",
                               info->registers, info->max_threads)};
    u64 resident = (u64)sim_occupancy(kernel, threads, request->dynamic_shared) * card->multiprocessors;
    if (request->is_cooperative && volume(request->grid) > resident)
        return (Refusal){SIM_TOO_LARGE_TO_COOPERATE,
                         words("a cooperative launch must fit at once, and the %s holds %s of these", card->name,
                               counted(resident, "block").text)};
    return refusal_of_cluster(kernel, request);
}

SimStatus sim_validate(SimKernel *kernel, const SimLaunch *asked) {
    SimLaunch request = with_cluster(kernel, *asked);
    Refusal refusal = refusal_of(kernel, &request);
    if (refusal.status)
        write_message(kernel->module->machine, "`%s` cannot be launched with grid %s and block %s: %s.",
                      kernel->info.name, listed(request.grid).text, listed(request.block).text, refusal.reason.text);
    return refusal.status;
}

/* ---- Preparing ---- */

/* An argument that points into no buffer is a number, such as a stride. But if it is as large as an address, it may be
 * a pointer that the caller moved out of its buffer, or the distance to another buffer. */
static Buffer *home_of(const Launch *launch, const Table *offsets) {
    Buffer *home = NULL;
    for (u32 i = 0; i < offsets->count; i++) {
        s64 value = value_at(launch->request.arguments + ITEMS(u32, launch->image, *offsets)[i], 8);
        Buffer *inside = buffer_at(launch->machine, value), *before = buffer_at(launch->machine, value - 1);
        if (!inside && !before && value > -(1ll << 32) && value < 1ll << 32) continue;
        if ((!inside && !before) || (inside && before && inside != before) || (home && home != (inside ?: before)))
            return NULL;
        home = inside ?: before;
    }
    return home;
}

/* Reads of a buffer that no store can reach need no record. */
static void find_homes(Launch *launch) {
    const Image *image = launch->image;
    for (u32 i = 0; i < image->homes.count; i++)
        launch->homes[i + 1] = home_of(launch, &ITEMS(Table, image, image->homes)[i]);
    for (u32 i = 0; i < image->written_homes.count; i++) {
        Buffer *home = launch->homes[ITEMS(u8, image, image->written_homes)[i]];
        if (home) home->written_in = launch->machine->launches;
        launch->writes_anywhere |= !home;
    }
}

/* CUDA makes room for any chain of calls that it can measure. Recursion gets the stack's limit. */
static void size_the_stack(Launch *launch) {
    const Image *image = launch->image;
    launch->stack_bytes = image->stack_bytes, launch->stack_depth = image->stack_depth;
    if (!has_trait(launch, TRAIT_RECURSES)) return;
    u32 most_passed = 0, further = MIN(launch->machine->stack_limit / LEAST_FRAME + 1, MOST_DEPTH - image->stack_depth);
    for (u32 i = 0; i < image->functions.count; i++)
        most_passed = MAX(most_passed, ITEMS(ImageFunction, image, image->functions)[i].passed_bytes);
    launch->stack_depth += further;
    launch->stack_bytes += further * (most_passed + MAX_ACCESS) + rounded_up(launch->machine->stack_limit, MAX_ACCESS);
}

static bool prepare(Launch *launch) {
    const SimLaunch *request = &launch->request;
    const Image *image = launch->image;
    SimMachine *machine = launch->machine;
    launch->threads = volume(request->block), launch->warps = (launch->threads + LANES - 1) / LANES;
    launch->blocks = volume(request->grid), launch->cluster_blocks = volume(request->cluster);
    launch->clusters = launch->blocks / launch->cluster_blocks;
    launch->most_resident = (u64)sim_occupancy(launch->kernel, launch->threads, request->dynamic_shared) *
                            machine->card.multiprocessors / launch->cluster_blocks;
    for (u32 i = 0; i < image->shared.count; i++) {
        const SharedVariable *variable = &ITEMS(SharedVariable, image, image->shared)[i];
        launch->has_reserved_shared |= variable->offset < SHARED_START;
        launch->shared_bytes = MAX(
            launch->shared_bytes, variable->offset + (variable->is_dynamic ? request->dynamic_shared : variable->size));
    }
    size_the_stack(launch);
    machine->launches++;
    find_homes(launch);

    launch->parameters = add_own_buffer(
        machine,
        (SimBuffer){.size = MAX(image->parameter_bytes, 1), .is_initialised = true, .name = "the kernel's parameters"},
        256);
    if (!launch->parameters) return false;
    if (image->parameter_bytes) memcpy(launch->parameters->given.data, request->arguments, image->parameter_bytes);
    if (!request->is_cooperative) return true;
    launch->workspace = add_own_buffer(
        machine, (SimBuffer){.size = 8, .is_writable = true, .is_initialised = true, .name = "the grid's barrier"},
        256);
    return launch->workspace;
}

/* ---- Running ---- */

static void explain_stop(const Launch *launch, SimStatus status) {
    const SimLaunch *request = &launch->request;
    const char *name = launch->kernel->info.name;
    if (status == SIM_TOO_LARGE)
        write_message(launch->machine,
                      "`%s` needs more of the simulator than %s. It was stopped with %s of %s blocks done.", name,
                      launch->is_out_of_time ? "the time that it has"
                      : request->budget
                          ? words("its budget of %s thread-instructions", grouped(request->budget).text).text
                          : "it can give",
                      grouped(launch->blocks_done).text, grouped(launch->blocks).text);
    if (status == SIM_NEVER_ENDS)
        write_message(launch->machine,
                      "`%s` needs more of the simulator than its budget of %s thread-instructions, and finished no "
                      "block with that. It may never end: check what ends its loops.",
                      name, grouped(request->budget).text);
    if (status == SIM_OUT_OF_MEMORY)
        write_message(launch->machine,
                      "The simulator ran out of memory in `%s`. Its checks need up to 48 bytes for each element that a "
                      "launch writes.",
                      name);
    if (status == SIM_INTERRUPTED) write_message(launch->machine, "`%s` was interrupted.", name);
}

SimStatus sim_launch(SimKernel *kernel, const SimLaunch *request, SimOutcome *outcome) {
    *outcome = (SimOutcome){0};
    SimStatus status = sim_validate(kernel, request);
    if (status) return status;
    SimMachine *machine = kernel->module->machine;
    Buffer *homes[UINT8_MAX + 1] = {0};
    Launch launch = {machine,
                     kernel,
                     kernel->image,
                     kernel->code,
                     with_cluster(kernel, *request),
                     .homes = homes,
                     .lock = PTHREAD_MUTEX_INITIALIZER,
                     .started = seconds_now()};
    if (!prepare(&launch))
        status = SIM_OUT_OF_MEMORY;
    else if (launch.blocks > MOST_BLOCKS || (request->budget && launch.blocks * launch.warps * LANES > request->budget))
        status = SIM_TOO_LARGE;
    else
        status = run_workers(&launch);

    free(machine->spans);
    outcome->footprint_count = footprint_spans(&launch, &machine->spans);
    outcome->footprint = machine->spans;
    outcome->work = launch.work, outcome->blocks_done = launch.blocks_done;
    outcome->has_other_effects = launch.has_other_effects;
    for (u32 i = 0; i < launch.worker_count; i++) outcome->instructions += launch.workers[i]->instructions;
    free_workers(&launch);
    on_launch_end(&launch, outcome->footprint, outcome->footprint_count);
    explain_stop(&launch, status);
    deliver_findings(&launch);
    if (launch.parameters) remove_buffer(machine, launch.parameters);
    if (launch.workspace) remove_buffer(machine, launch.workspace);
    forget_freed_heap(machine);
    return status;
}
