/* The state of a launch. All of it is explicit, so a warp can stop at any instruction and needs no stack of its own. */
#pragma once
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "lanes.h"

#define MAX_WARPS 32
#define BARRIERS 16
#define MAX_ACCESS 16 /* bytes */
#define MAX_EVENTS 200
#define MAX_DEPTH 1000
#define SIGNAL_BITS 18
#define POISON 0xff /* NaN in every floating type */

/* Each shared variable, and each part of a call's frame, begins in the middle of its own slot of the window.
 * So an overrun in either direction hits nothing, and the slot still tells which was meant. */
#define SLOT_BITS 20
#define SLOT_MIDDLE (1u << (SLOT_BITS - 1))
#define LOCAL_GAP 4096 /* between the addresses of one frame's arrays; local_arrays.py puts it there */

enum Space { GENERIC, SHARED, LOCAL, FRAME /* local, and relative to the running call */ };

enum Flag {
    SIGNED = 1,
    VOLATILE = 2,
    ATOMIC = 4,
    BLOCK_SCOPE = 8,  /* atomic only towards its own block */
    RELEASES = 16,    /* may publish earlier writes */
    OBSERVES = 32,    /* may see that another thread has published */
    POLLS = 64,       /* may be what a loop waits on */
    REPLICATED = 128, /* a Triton load, which spare threads repeat */
};

/* ---- Memory ---- */

/* An access to one cell by some lanes of one warp. */
typedef struct {
    u32 warp; /* its serial number in the launch; 0 if there was no access */
    u32 time; /* on its block's clock */
    u32 lanes;
    u32 pc : 29;
    u32 silent : 1;    /* it stored what was there already */
    u32 in_flight : 1; /* a copy that has not landed */
    u32 was_write : 1; /* among the reads, a plain write that an atomic has since replaced */
} Record;

/* A read of shared memory that has not been entered in the cells. */
typedef struct {
    Record by;
    u32 size;
    s32 offset[LANES];
} LoggedRead;

typedef struct {
    u64 base, size;
    u8 *data;
    bool writable, shared;
    u8 cell_bits; /* a cell is as large as the narrowest access so far */
    Record *write, *read, *earlier_read;
    /* Of shared memory, for the block that has it: */
    u32 last_write, last_read; /* the times of the latest in the cells */
    u32 written_bytes;
    LoggedRead *log;
    u32 logged, log_capacity;
} Region;

typedef struct {
    u64 address[LANES]; /* generic */
    u8 data[LANES * MAX_ACCESS];
    u32 size;
} Access;

#define DATA_OF(access, lane) ((access)->data + (lane) * (access)->size)

/* Runs a statement with SIZE as a constant, which turns its memcpy into one move. */
// clang-format off
#define WITH_CONSTANT_SIZE(size, ...)                        \
    do switch (size) {                                       \
        case 1: { enum { SIZE = 1 }; __VA_ARGS__; } break;   \
        case 2: { enum { SIZE = 2 }; __VA_ARGS__; } break;   \
        case 4: { enum { SIZE = 4 }; __VA_ARGS__; } break;   \
        case 8: { enum { SIZE = 8 }; __VA_ARGS__; } break;   \
        default: { enum { SIZE = 16 }; __VA_ARGS__; } break; \
    } while (0)
// clang-format on

static inline u64 value_at(const u8 *bytes, u32 size) {
    u64 value = 0;
    WITH_CONSTANT_SIZE(size, memcpy(&value, bytes, MIN(SIZE, sizeof value)));
    return value;
}

typedef struct {
    const Instruction *by;
    u32 lanes, group[LANES];
    Access access;
} Copy;

/* ---- Calls ---- */

typedef struct {
    u32 entry, local_size, parameter_size;
    u32 saved_count; /* of a recursive function, all its registers */
    u32 array_count;
    const Operand *saved;
    const u32 *array_starts; /* in its local memory */
} Function;

typedef struct {
    const Function *function;
    const Instruction *call;
    u8 *memory; /* saved registers, local variables, then parameters */
} Frame;

typedef struct {
    Frame *frames;
    u32 depth, capacity;
} Stack;

/* ---- What Python is told ---- */

enum EventKind {
    OUT_OF_BOUNDS,
    READ_ONLY,
    MISALIGNED,
    UNWRITTEN,
    NOT_LANDED,
    RACE,
    RACE_FOR_WANT_OF_A_FENCE,
    RACE_IF_UNFENCED,
    RACE_IF_UNSTEPPED,
    DIFFERENT_BARRIERS,
    DEADLOCK,
    ENDLESS_WAIT
};
enum Deed { READS, WRITES, UPDATES, WAITS };

typedef struct {
    u64 block;
    u32 thread, pc, deed;
} Party;

typedef struct {
    u32 kind, size;
    u64 address;
    u64 base, extent; /* of the local array that was meant */
    Party first, second;
} Event;

enum Status { RUNNING, FINISHED, LIBRARY_CALL, TRAPPED, STACK_OVERFLOW, BAD_JUMP, OUT_OF_MEMORY };

typedef struct {
    const Instruction *code;
    const Function *functions; /* the kernel is the first */
    const u8 *presets;         /* for each warp of a block, the registers below zero */
    const u32 *shared_sizes;
    const u64 *homes; /* the bases of regions, or 0 for any; origins.py says why */
    u32 function_count, preset_bytes, register_bytes, shared_count;
    u32 grid[3], threads, order, has_fence;
} Plan;

typedef struct {
    u64 instructions, work, blocks_done;
    Party paused; /* its thread is the warp's first */
    u32 paused_lanes, event_count;
    Event events[MAX_EVENTS];
} Progress;

/* ---- Threads ---- */

typedef struct Block Block;
typedef struct Launch Launch;

/* Each live lane is in one of the sets from `active` to `barred`. */
struct Warp {
    u8 *registers;
    Block *block;
    Launch *launch;
    u32 index, serial;
    u32 live;
    u32 active;    /* running together at `pc` */
    u32 ready;     /* could run; the first of them is at `join` */
    u32 deferred;  /* let the others catch up */
    u32 dozing;    /* seem to wait for another thread's write */
    u32 gathering; /* wait for other lanes at a collective */
    u32 barred;    /* wait for other warps at `barrier` */
    u32 pc, join, barrier;
    bool has_turn; /* the active lanes were deferred, and need not be again */
    u32 lane_pc[LANES];
    const Instruction *at[LANES]; /* the collective that each lane has reached */
    u32 members[LANES];           /* and the lanes that it names */

    u32 knows[MAX_WARPS];         /* what each warp did before this time is ordered before us */
    u32 lane_knows[LANES][LANES]; /* the same between our lanes, after collectives of only some */
    u32 partial_sync;             /* the time of the last such */

    u32 observed; /* when it last read a signal, or met a warp that had */
    bool has_written, has_held_race;
    Event held_race; /* of one of its reads, which matters only if it goes on to write */
    u64 last_poll[8];
    u32 polls;

    Copy *copies;
    u32 copy_count, copy_capacity, committed[LANES];
    Stack stack[LANES];
};

typedef struct {
    u32 arrived, expected; /* warps; 0 expects all that are alive */
    u32 voters, ayes;
    Party first;
    u32 knows[MAX_WARPS];
} Barrier;

/* What has been published through the mbarrier at an address. */
typedef struct {
    u64 address;
    u32 arriving[MAX_WARPS], completed[MAX_WARPS];
} Channel;

struct Block {
    Block *next;
    u64 index;
    u32 sequence, first_serial;
    u32 clock;    /* ticks at each synchronisation */
    u32 settled;  /* what was done before this time is ordered before the whole block */
    u32 polled;   /* the time of the last access that OBSERVES */
    u32 observed; /* and of the last that read a signal */
    u32 cursor, naps;
    Region *shared;
    Channel *channels;
    u32 channel_count;
    Barrier barriers[BARRIERS];
    Warp warps[];
};

/* When a block last did something that may have told another about its accesses. */
typedef struct {
    u32 fence;      /* it RELEASES */
    u32 everything; /* the last fence that a signal has followed */
    u32 atomics;    /* any atomic, since those need no fence to be seen */
} Published;

enum Handover { NO_HANDOVER, UNFENCED, FENCED };

struct Launch {
    Progress progress;
    Plan plan;
    u32 warps; /* in a block */
    u64 blocks, started;
    enum Status status;
    s64 fuel;
    Warp *paused;
    Region *regions; /* global memory, by address */
    u32 region_count;
    Block *resident, **current, *spare;
    u32 resident_count;
    Published *published; /* for each block that has started */
    bool has_signalled;   /* some thread has used a fence, an atomic or a volatile load */
    u64 changes;          /* grows whenever anything happens that a waiting thread could notice */
    u64 changes_seen, idle_passes, idle_state;
    u8 signals[(1 << SIGNAL_BITS) / 8]; /* the addresses of atomic and volatile stores that followed a fence */
    jmp_buf out_of_memory;
};

INLINE u32 first_lane(u32 lanes) { return __builtin_ctz(lanes); }
INLINE u32 pc_of(const Warp *w, const Instruction *in) { return in - w->launch->plan.code; }

/* Where lanes write in turn, the run's order decides who is first. */
#define EACH_LANE_IN_ORDER(w, lane, set)                               \
    for (u32 lane, left_ = (set), down_ = (w)->launch->plan.order & 1; \
         left_ && (lane = down_ ? 31 - __builtin_clz(left_) : __builtin_ctz(left_), 1); left_ &= ~(1u << lane))

INLINE u64 get(const Warp *w, Operand operand, u32 lane) {
    const void *values = row(w, operand);
    if (operand & PREDICATE) return *(const u32 *)values >> lane & 1;
    return operand & WIDE ? ((const u64 *)values)[lane] : ((const u32 *)values)[lane];
}

INLINE void set(Warp *w, Operand operand, u32 lane, u64 value) {
    void *values = row(w, operand);
    if (operand & PREDICATE)
        write_mask(values, value ? ALL_LANES : 0, 1u << lane);
    else if (operand & WIDE)
        ((u64 *)values)[lane] = value;
    else
        ((u32 *)values)[lane] = value;
}

INLINE u64 mixed(u64 hash, u64 value) { return ((hash << 23 | hash >> 41) ^ value) * 0x9e3779b97f4a7c15ull; }

INLINE void learn(u32 *restrict knows, const u32 *restrict other) {
    EVERY_LANE(i) knows[i] = MAX(knows[i], other[i]);
}

/* launch.c */
void *zeroed(Launch *, size_t bytes);
void *resized(Launch *, void *memory, size_t bytes);
void pause_launch(Warp *, const Instruction *, u32 lanes, enum Status);

/* blocks.c */
u64 block_at(const Launch *, u64 sequence);
void run_blocks(Launch *);
void free_blocks(Launch *);

/* warps.c */
void run_warp(Warp *);
void park(Warp *, u32 lanes);
void wake(Warp *, u32 lanes);
void jump(Warp *, u32 lanes, u32 target);
bool must_defer(Warp *);
void note_poll(Warp *, const Instruction *, u32 lanes, const Access *);

/* calls.c */
void enter_kernel(Warp *);
void free_stacks(Warp *);
u64 frame_window(const Warp *, u32 lane);
Region local_region(const Warp *, u32 lane, u64 address);

/* collectives.c */
void complete_collectives(Warp *);
void order_lanes(Warp *, u32 lanes);

/* barriers.c */
bool release_barriers(Launch *, Block *);

/* memory.c */
void addresses_of(Warp *, const Instruction *, Operand, u32 lanes, Access *);
Region *region_of(const Warp *, u32 lane, u64 address, Region *scratch);
Region *checked_region(Warp *, const Instruction *, u32 lane, u64 address, u32 size, enum Deed, Region *scratch);
void read_memory(Warp *, const Instruction *, u32 lanes, Access *);
void write_memory(Warp *, const Instruction *, u32 lanes, const Access *);

/* races.c */
void track_reads(Warp *, const Instruction *, Region *, u32 lanes, const Access *);
bool track_quiet_reads(Warp *, const Instruction *, Region *, u32 lanes, const s32 *offsets, u32 size);
void track_writes(Warp *, const Instruction *, Region *, u32 lanes, const Access *, enum Deed);
void track_copy(Warp *, const Instruction *, Region *, u32 lane, const Access *);
void free_records(Region *);

/* signals.c */
bool is_signal(const Launch *, u64 address);
void track_signal(Warp *, const Instruction *, u32 lanes, const Access *);
void track_observation(Warp *, u32 lanes, const Access *);
enum Handover handover(const Warp *, const Published *by, u32 time, bool was_atomic, u32 since);

/* copies.c */
void land_all_copies(Warp *, u32 lanes);

/* events.c */
Party party(const Warp *, u32 lane, const Instruction *, enum Deed);
void report(Launch *, Event);
void report_access(Warp *, const Instruction *, u32 lane, enum EventKind, enum Deed, u64 address, u32 size);
