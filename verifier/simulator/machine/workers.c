/* Sharing a launch among the host's cores, with the same findings and bits for any number of them.
 *
 * One worker that runs the blocks in order is the definition. More join it on the bet that the blocks have nothing to
 * do with each other and no fault, since the order is then of no account. The bet is lost if a block uses an atomic or
 * a flag in global memory, prints, allocates or gets a finding, or if two workers turn out to have touched one byte and
 * one wrote it. Memory is then put back as it was, and one worker runs the launch again.
 */
#define _GNU_SOURCE
#include <fenv.h>
#include <sched.h>
#include <signal.h>

#include "machine.h"

/* In instructions of a warp. A launch that ends within the first would gain nothing from a thread. */
enum { FIRST_FUEL = 1 << 14, FUEL = 1 << 19 };
/* A launch is refused early once it has used 1/50 of what it may, if its blocks so far suggest that it needs 3 times
 * that. The margin is for grids whose first blocks do the most: a causal mask makes them twice the mean. */
enum { SAMPLE = 50, MARGIN = 3 };

/* ---- A worker's own memory ---- */

/* It lies just before what was taken. */
struct Taken {
    Taken *next, **from;
    u8 *whole;
    u64 bytes;
};

enum { VECTOR_BYTES = 64, ALIGNED_FROM = 1024 };
static u64 whole_bytes(u64 bytes) { return bytes + sizeof(Taken) + (bytes >= ALIGNED_FROM ? VECTOR_BYTES : 0); }

static void *taken(Worker *worker, u8 *whole, u64 bytes) {
    if (!whole) stop_launch(worker, SIM_OUT_OF_MEMORY);
    Taken *header = (Taken *)(whole + (bytes >= ALIGNED_FROM ? -(u64)(whole + sizeof *header) % VECTOR_BYTES : 0));
    *header = (Taken){worker->taken, &worker->taken, whole, bytes};
    if (worker->taken) worker->taken->from = &header->next;
    worker->taken = header;
    return header + 1;
}

void *take(Worker *worker, u64 bytes) { return taken(worker, blank_pages(whole_bytes(bytes)), bytes); }

void *take_unzeroed(Worker *worker, u64 bytes) {
    return taken(
        worker, whole_bytes(bytes) < MAPPED_FROM ? malloc(whole_bytes(bytes)) : blank_pages(whole_bytes(bytes)), bytes);
}

void give_back(void *memory) {
    if (!memory) return;
    Taken *header = (Taken *)memory - 1;
    if ((*header->from = header->next)) header->next->from = header->from;
    free_pages(header->whole, whole_bytes(header->bytes));
}

void *retake(Worker *worker, void *memory, u64 bytes) {
    void *larger = take_unzeroed(worker, bytes);
    if (memory) memcpy(larger, memory, MIN(bytes, ((Taken *)memory - 1)->bytes));
    give_back(memory);
    return larger;
}

/* ---- Workers ---- */

static s64 fuel_for(const Launch *launch, s64 wanted) {
    return launch->request.budget ? CLAMP((s64)(launch->request.budget / SAMPLE / LANES), 1, wanted) : wanted;
}

static Worker *add_worker(Launch *launch) {
    Worker *worker = calloc(1, sizeof *worker);
    if (!worker) return NULL;
    worker->launch = launch, worker->index = launch->worker_count;
    worker->fuel = worker->fuel_given = fuel_for(launch, FIRST_FUEL);
    return launch->workers[launch->worker_count++] = worker;
}

void free_workers(Launch *launch) {
    for (; launch->worker_count; launch->worker_count--) {
        Worker *worker = launch->workers[launch->worker_count - 1];
        for (Memory *memory = worker->memories; memory; memory = memory->next) {
            memory->buffer->memories[worker->index] = NULL;
            free_backup(memory->buffer);
        }
        while (worker->taken) give_back(worker->taken + 1);
        free(worker);
    }
}

void stop_launch(Worker *worker, SimStatus status) {
    worker->status = status;
    __atomic_store_n(&worker->launch->is_stopping, true, __ATOMIC_RELAXED);
    longjmp(worker->stop, 1);
}

void go_alone(Worker *worker) {
    Launch *launch = worker->launch;
    if (!launch->is_shared) {
        launch->most_workers = 1;
        return;
    }
    __atomic_store_n(&launch->must_repeat, true, __ATOMIC_RELAXED);
    stop_launch(worker, SIM_FINISHED);
}

static u64 count_work(Worker *worker) {
    u64 work = (worker->fuel_given - worker->fuel) * LANES;
    worker->fuel_given = worker->fuel;
    return __atomic_add_fetch(&worker->launch->work, work, __ATOMIC_RELAXED);
}

static void *work(void *argument) {
    Worker *worker = argument;
    fenv_t callers; /* which may flush subnormals, after torch.set_flush_denormal or a -ffast-math library */
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    if (!setjmp(worker->stop))
        run_clusters(worker);
    else if (!worker->launch->is_shared && worker->status != SIM_OUT_OF_MEMORY && !setjmp(worker->stop))
        end_resident_blocks(worker); /* for the findings that they still hold */
    count_work(worker);
    fesetenv(&callers);
    return NULL;
}

/* The caller's signals are no business of these threads. */
static void start_more_workers(Launch *launch) {
    u32 wanted = MIN(launch->most_workers, 1 + launch->clusters - launch->clusters_dealt);
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &callers);
    launch->is_shared = wanted > 1;
    while (launch->worker_count < wanted) {
        Worker *worker = add_worker(launch);
        if (!worker) break;
        if (!pthread_create(&worker->thread, NULL, work, worker)) continue;
        free(launch->workers[--launch->worker_count]);
        break;
    }
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

static bool is_hopeless(const Launch *launch, double used, double allowed, u64 done) {
    return used > allowed ||
           (done && used > allowed / SAMPLE &&
            used / (done + launch->most_workers * launch->cluster_blocks) * launch->blocks > MARGIN * allowed);
}

void refuel(Worker *worker) {
    Launch *launch = worker->launch;
    const SimLaunch *request = &launch->request;
    u64 work = count_work(worker), done = __atomic_load_n(&launch->blocks_done, __ATOMIC_RELAXED);
    if (__atomic_load_n(&launch->is_stopping, __ATOMIC_RELAXED)) stop_launch(worker, SIM_FINISHED);
    if (request->budget && is_hopeless(launch, work, request->budget, done))
        stop_launch(worker, done ? SIM_TOO_LARGE : SIM_NEVER_ENDS);
    double now = seconds_now();
    if (request->seconds && is_hopeless(launch, now - launch->started, request->seconds, done)) {
        __atomic_store_n(&launch->is_out_of_time, true, __ATOMIC_RELAXED);
        stop_launch(worker, SIM_TOO_LARGE);
    }
    worker->fuel = worker->fuel_given = fuel_for(launch, FUEL);
    if (worker->index) return;
    int (*should_stop)(void) = launch->machine->listener.should_stop;
    if (should_stop && now - launch->last_asked > 0.05 && (launch->last_asked = now, should_stop()))
        stop_launch(worker, SIM_INTERRUPTED);
    if (!launch->is_shared && launch->most_workers > 1) start_more_workers(launch);
}

/* Neighbours go to one worker, since they share pages and cache lines. */
bool next_cluster(Worker *worker, u64 *sequence) {
    Launch *launch = worker->launch;
    if (worker->next_cluster == worker->last_cluster) {
        u64 count = launch->is_shared ? CLAMP(launch->clusters / (32 * launch->most_workers), 1, 64) : 1;
        u64 first = __atomic_fetch_add(&launch->clusters_dealt, count, __ATOMIC_RELAXED);
        if (first >= launch->clusters)
            return __atomic_store_n(&launch->clusters_dealt, launch->clusters, __ATOMIC_RELAXED), false;
        worker->next_cluster = first, worker->last_cluster = MIN(first + count, launch->clusters);
    }
    *sequence = worker->next_cluster++;
    return true;
}

static SimStatus attempt(Launch *launch) {
    if (!add_worker(launch)) return SIM_OUT_OF_MEMORY;
    work(launch->workers[0]);
    SimStatus status = launch->workers[0]->status;
    for (u32 i = 1; i < launch->worker_count; i++) {
        pthread_join(launch->workers[i]->thread, NULL);
        status = status ?: launch->workers[i]->status;
    }
    bool is_over_budget = launch->request.budget && launch->work > launch->request.budget;
    return status ?: is_over_budget && !launch->must_repeat ? SIM_TOO_LARGE : SIM_FINISHED;
}

static u32 cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

SimStatus run_workers(Launch *launch) {
    bool is_alone = launch->kernel->needs_one_worker || launch->clusters == 1;
    launch->most_workers = is_alone ? 1 : MIN(launch->request.workers ?: cores(), MAX_WORKERS);
    SimStatus status = attempt(launch);
    if (!launch->is_shared || status == SIM_INTERRUPTED) return status;
    if (!launch->must_repeat && status != SIM_OUT_OF_MEMORY && !footprints_collide(launch)) return status;

    for (u32 i = 0; i < launch->worker_count; i++)
        for (Memory *memory = launch->workers[i]->memories; memory; memory = memory->next) restore(memory->buffer);
    free_workers(launch);
    launch->kernel->needs_one_worker = true;
    launch->most_workers = 1;
    launch->is_shared = launch->is_stopping = launch->must_repeat = launch->is_out_of_time = false;
    launch->clusters_dealt = launch->blocks_done = launch->work = 0;
    return attempt(launch);
}
