/* What the machine announces, and which checks listen. A new check is a file here, and a line for each event that it
 * needs. These are plain calls, so an event that nobody listens to costs nothing. */
#pragma once

typedef enum {
    STRAY_NONE,
    STRAY_OUTSIDE,
    STRAY_MISALIGNED,
    STRAY_READ_ONLY,
    STRAY_FREED,
    STRAY_EXITED,
    STRAY_NOT_ATOMIC
} Stray;

/* findings.c */
void findings_warp_start(Warp *);

/* addresses.c */
void addresses_stray(Warp *, const Instruction *, u32 lane, Stray, Deed, u64 address, u32 size);
void addresses_off_surface(Warp *, const Instruction *, u32 lane, Deed, u32 axis, s64 coordinate, u64 end);

/* waits.c */
void waits_masks(Warp *, const Instruction *, u32 lanes, const u32 *masks);
void waits_barrier(Warp *, u32 lanes, const Barrier *);
void waits_whole_warp(Warp *, u32 lanes);
void waits_deadlock(Block *);
void waits_for_ever(Warp *);
void waits_misuse(Warp *, const Instruction *, u32 lane, const char *what);

/* order.c */
void order_block_start(Block *);
void order_block_end(Block *);
void order_meeting(Warp *, u32 lanes);
void order_block_barrier(Block *);
void order_arrival(Warp *, u32 lanes, Gate *, bool releases);
void order_agent_arrival(Block *, u32 agent, Gate *);
void order_opening(Worker *, Gate *);
void order_passage(Warp *, u32 lanes, const Gate *);
void order_reset(Worker *, Gate *);
void order_fence(Warp *, const Instruction *, u32 lanes);
void order_proxy_fence(Warp *, u32 lanes);
void order_read(const Access *);
void order_write(const Access *, Deed);

/* races.c */
void races_block_start(Block *);
void races_block_end(Block *);
void races_read(const Access *, Parcel *);
void races_write(const Access *, const Parcel *, Deed);
void races_landing(const Access *, u32 lanes, Block *, s32 agent);

/* beginnings.c */
void beginnings_mbarrier_init(Warp *, const Instruction *, u32 lanes, Beginning *);
void beginnings_mbarrier_use(Warp *, const Instruction *, u32 lanes, Beginning *);
void beginnings_peer_access(const Access *, Deed);

/* usage.c */
void usage_warp_start(Warp *);
void usage_block_end(Block *);
void usage_choice(Warp *, const Instruction *, u32 lanes, Coverage *);

/* uninitialised.c */
void uninitialised_block_start(Block *);
void uninitialised_frame(Warp *, u32 lanes, u32 start, u32 bytes);
void uninitialised_step(Warp *, const Instruction *, u32 lanes);
void uninitialised_result(Warp *, Operand, u32 lanes);
void uninitialised_read(const Access *, Parcel *);
void uninitialised_write(const Access *, const Parcel *);
void uninitialised_launch_end(Launch *, const SimSpan *, u32 count);
void uninitialised_forget_kernel(SimKernel *);

/* footprint.c */
void footprint_access(const Access *, Deed);
bool footprints_collide(Launch *);
u32 footprint_spans(Launch *, SimSpan **);

/* dependent_launch.c */
void dependent_launch_access(const Access *, Deed);

INLINE void on_block_start(Block *block) {
    order_block_start(block);
    races_block_start(block);
    uninitialised_block_start(block);
    EACH_WARP(w, block) usage_warp_start(w), findings_warp_start(w);
    block->checks.has_waited_for_grid = false;
}

INLINE void on_block_end(Block *block) {
    races_block_end(block);
    usage_block_end(block);
    order_block_end(block);
}

/* Before an instruction. `lanes` are the active ones whose guard holds. */
INLINE void on_step(Warp *w, const Instruction *in, u32 pc, u32 lanes) {
    Coverage *coverage = &w->checks.coverage[pc];
    coverage->reached |= w->active;
    coverage->ran |= lanes;
    if (in->choice) usage_choice(w, in, lanes, coverage);
    if (RARELY(w->checks.watchers)) {
        if (w->checks.doubted_rows || w->checks.detouring) uninitialised_step(w, in, lanes);
        if (w->checks.family_watcher) w->checks.family_watcher(w, in, lanes);
    }
}

/* A function of the machine has written a register. Arithmetic is followed without this. */
INLINE void on_result(Warp *w, Operand result, u32 lanes) {
    if (RARELY(w->checks.doubted_rows)) uninitialised_result(w, result, lanes);
}

INLINE void on_global_access(const Access *access, Deed deed) {
    footprint_access(access, access->in->flags & ATOMIC ? UPDATES : deed);
    if (RARELY(access->w->launch->request.unfinished_count)) dependent_launch_access(access, deed);
}

/* Of the shared memory of another block in the cluster. */
INLINE void on_peer_access(const Access *access, Deed deed) { beginnings_peer_access(access, deed); }

/* After the parcel has got its data. */
INLINE void on_read(const Access *access, Parcel *parcel) {
    const Memory *memory = access->memory;
    if (memory->definedness->unwritten) uninitialised_read(access, parcel);
    if (memory->space == GLOBAL) on_global_access(access, READS);
    if (memory->space == LOCAL || !memory->may_change) return;
    races_read(access, parcel);
    if (RARELY(access->in->flags & OBSERVES)) order_read(access);
}

/* Before memory gets the parcel's. An update is announced for one lane at a time. */
INLINE void on_write(const Access *access, const Parcel *parcel, Deed deed) {
    const Memory *memory = access->memory;
    if (memory->space == GLOBAL && deed == WRITES) on_global_access(access, deed);
    if (memory->space != LOCAL) {
        races_write(access, parcel, deed);
        if (RARELY(access->in->flags & (ATOMIC | VOLATILE))) order_write(access, deed);
    }
    if (memory->definedness->unwritten || parcel->doubt.lanes) uninitialised_write(access, parcel);
}

INLINE void on_updates(const Access *access) {
    if (access->memory->space == GLOBAL) on_global_access(access, UPDATES);
}

/* An atomic has read the value that it is about to replace. */
INLINE void on_update_read(const Access *access, Parcel *parcel) {
    if (access->memory->definedness->unwritten) uninitialised_read(access, parcel);
}

INLINE void on_landing(const Access *leg, u32 lanes, Block *block, s32 agent) {
    races_landing(leg, lanes, block, agent);
}
INLINE void on_new_frame(Warp *w, u32 lanes, u32 start, u32 bytes) { uninitialised_frame(w, lanes, start, bytes); }

INLINE void on_stray_access(Warp *w, const Instruction *in, u32 lane, Stray why, Deed deed, u64 address, u32 size) {
    addresses_stray(w, in, lane, why, deed, address, size);
}

/* The axes are x, which counts bytes, y, z and the layer. */
INLINE void on_surface_overrun(Warp *w, const Instruction *in, u32 lane, Deed deed, u32 axis, s64 coordinate, u64 end) {
    addresses_off_surface(w, in, lane, deed, axis, coordinate, end);
}

/* Lanes have reached a collective, each naming those that it will wait for. Then all of those have met. */
INLINE void on_gathering(Warp *w, const Instruction *in, u32 lanes, const u32 *masks) {
    waits_masks(w, in, lanes, masks);
}
INLINE void on_meeting(Warp *w, u32 lanes) { order_meeting(w, lanes); }
/* A collective that needs all 32 lanes, even those that have exited, has these. */
INLINE void on_whole_warp_needed(Warp *w, u32 lanes) { waits_whole_warp(w, lanes); }

INLINE void on_barrier_arrival(Warp *w, u32 lanes, const Barrier *barrier) { waits_barrier(w, lanes, barrier); }
/* Every thread of the block has reached a barrier, or has exited. */
INLINE void on_block_barrier(Block *block) { order_block_barrier(block); }

INLINE void on_mbarrier_init(Warp *w, const Instruction *in, u32 lanes, Beginning *beginning) {
    beginnings_mbarrier_init(w, in, lanes, beginning);
}
INLINE void on_mbarrier_use(Warp *w, const Instruction *in, u32 lanes, Beginning *beginning) {
    beginnings_mbarrier_use(w, in, lanes, beginning);
}

/* Threads arrive at a gate, it opens, and threads that waited for that pass. */
INLINE void on_arrival(Warp *w, u32 lanes, Gate *gate, bool releases) { order_arrival(w, lanes, gate, releases); }
INLINE void on_agent_arrival(Block *block, u32 agent, Gate *gate) { order_agent_arrival(block, agent, gate); }
INLINE void on_opening(Worker *worker, Gate *gate) { order_opening(worker, gate); }
INLINE void on_passage(Warp *w, u32 lanes, const Gate *gate) { order_passage(w, lanes, gate); }
INLINE void on_gate_reset(Worker *worker, Gate *gate) { order_reset(worker, gate); }

INLINE void on_fence(Warp *w, const Instruction *in, u32 lanes) { order_fence(w, in, lanes); }
INLINE void on_proxy_fence(Warp *w, u32 lanes) { order_proxy_fence(w, lanes); }
INLINE void on_grid_dependency_wait(Warp *w) { w->block->checks.has_waited_for_grid = true; }

/* `what` completes "thread 0 of block 0 ". */
INLINE void on_barrier_misuse(Warp *w, const Instruction *in, u32 lane, const char *what) {
    waits_misuse(w, in, lane, what);
}
INLINE void on_deadlock(Block *block) { waits_deadlock(block); }
INLINE void on_endless_wait(Warp *w) { waits_for_ever(w); }

INLINE void on_launch_end(Launch *launch, const SimSpan *spans, u32 count) {
    uninitialised_launch_end(launch, spans, count);
}
INLINE void on_kernel_unloaded(SimKernel *kernel) { uninitialised_forget_kernel(kernel); }

/* ---- For instructions that mix lanes by rules of their own ---- */

INLINE u32 uninitialised_lanes(const Warp *w, Operand operand) {
    return w->checks.doubted_rows && operand >= 0 ? w->checks.doubted_lanes[operand / ROW_BYTES] : 0;
}
/* These two are only for such a lane. */
u64 uninitialised_bits(const Warp *, Operand, u32 lane);
Origin origin_in(const Warp *, Operand, u32 lane);
/* After `set` or `on_result`. */
void mark_uninitialised(Warp *, Operand, u32 lane, u64 bits, Origin);
Origin computed_from(Origin);
/* The lane's piece of `to` is computed from that of `from`, among other things. */
void spread_doubt(Parcel *to, const Parcel *from, u32 lane);
/* Or it keeps those of its bits under which `mask` has a 1, or a 0. */
void keep_doubt(Parcel *to, const Parcel *from, u32 lane, const u8 *mask, bool under_ones);
Origin origin_of_absent_lane(Warp *, const Instruction *);
Origin origin_of_register(Warp *, const Instruction *);
/* For a value that decides something by itself, such as a vote at a barrier. */
void report_if_uninitialised(Warp *, const Instruction *, Operand, u32 lanes);
bool is_initialised(const Definedness *, u64 offset);
void free_definedness(Definedness *);
void free_origins(Origins *);
