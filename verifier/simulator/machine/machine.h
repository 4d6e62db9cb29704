/* The machine: it schedules threads and moves data, and announces what it does to the checks, through checks/watch.h.
 *
 * All of a thread's state is data, so a warp can stop at any instruction and needs no stack of its own.
 */
#pragma once
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "lanes.h"

enum { MAX_WARPS = 32, MAX_WORKERS = 64, BARRIERS = 16, MAX_ACCESS = 16 /* bytes */ };
enum { POISON = 0xff }; /* what unwritten bytes read as: NaN in every floating type */

typedef struct Block Block;
typedef struct Cluster Cluster;
typedef struct Worker Worker;
typedef struct Launch Launch;
typedef struct Memory Memory;

#include "checks/state.h"

/* ---- Memory ---- */

typedef struct Backup Backup;

typedef struct {
    SimBuffer given;
    bool is_freed;
    u8 *own; /* the memory around its bytes, if that is the machine's */
    u64 own_bytes;
    Definedness definedness;
    /* During a launch: */
    u64 written_in; /* the number of the last launch that may write it */
    Backup *backup;
    Memory *memories[MAX_WORKERS];
} Buffer;

/* A buffer as one worker sees it, or a block's shared memory, or the local memory of a warp's lanes. */
struct Memory {
    Space space;
    u8 *data;
    u64 size;
    Buffer *buffer;
    Block *block; /* of shared memory */
    bool may_change;
    Memory *next; /* among the worker's global ones */
    Definedness *definedness;
    History history;
    Footprint footprint;
};

/* The array that an address is in, or was meant to be in. */
typedef struct {
    Memory *memory;
    u64 address, size;
    u64 offset; /* in the memory */
} Bounds;

/* The bits of an old value that an update's result depends on: all, none, or those where its operand has a 0 or a 1. */
typedef enum { ALL_SURVIVE, NONE_SURVIVE, SURVIVE_UNDER_ZEROS, SURVIVE_UNDER_ONES } Survivors;

typedef enum { READS, WRITES, UPDATES } Deed;
INLINE Deed deed_of(const SimSpan *span) { return span->is_atomic ? UPDATES : span->is_written ? WRITES : READS; }

/* The pieces of one instruction's access that lie in one memory. Each lane has one. */
typedef struct {
    Warp *w;
    const Instruction *in;
    Memory *memory;
    u32 lanes, size;
    u32 by;       /* if not 0, the one lane that makes all the pieces, as in a bulk copy */
    bool is_late; /* it goes on until it has landed */
    bool is_echo; /* as in a Parcel */
    bool is_written;
    u64 start;         /* the offset of its lowest byte */
    u32 span;          /* from there to the end of its highest */
    u32 offset[LANES]; /* from `start`. An idle lane has that of a busy one */
} Access;

/* Asynchronous accesses to shared memory that have begun, and have not been waited for. Their data moves at once, and
 * the checks hold anything else that touches it to be at fault. */
typedef struct {
    Access *legs;
    u32 count, capacity;
} Flight;

/* Data on its way between registers and memory, or between lanes. Begin one with `open_parcel`. */
typedef struct {
    u8 data[LANES * MAX_ACCESS];
    u64 address[LANES]; /* generic */
    u32 size;           /* of each lane's piece: a power of two */
    u32 by;             /* as in an Access */
    Flight *flight;     /* if not NULL, the accesses to shared memory join this */
    bool is_echo;       /* another warp's flight stands for these reads, so they are checked and not remembered */
    Doubt doubt;
} Parcel;

#define PIECE(parcel, lane) ((parcel)->data + (lane) * (parcel)->size)

INLINE void open_parcel(Parcel *parcel, u32 size) {
    parcel->size = size;
    parcel->by = parcel->doubt.lanes = parcel->is_echo = 0;
    parcel->flight = NULL;
}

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

INLINE u64 value_at(const u8 *bytes, u32 size) {
    u64 value = 0;
    WITH_CONSTANT_SIZE(size, memcpy(&value, bytes, MIN(SIZE, sizeof value)));
    return value;
}

INLINE bool differ(const u8 *a, const u8 *b, u32 size) { WITH_CONSTANT_SIZE(size, return memcmp(a, b, SIZE) != 0); }
INLINE u64 offset_of(const Access *access, u32 lane) { return access->start + access->offset[lane]; }

/* ---- What lasts from launch to launch ---- */

struct SimMachine {
    SimCard card;
    SimListener listener;
    u64 stack_limit, heap_limit;
    Buffer **buffers; /* by address; none overlap */
    u32 buffer_count, buffer_capacity;
    u64 heap_used, heap_next;
    u32 heap_freed; /* how many of its blocks are kept only for `use_after_free` */
    SimModule *modules;
    u64 launches;
    SimSpan *spans; /* the last launch's footprint */
    Origins origins;
    char message[SIM_MESSAGE_BYTES];
};

typedef struct Variable Variable;
typedef struct Placement Placement;

struct SimModule {
    SimMachine *machine;
    SimModule *next;
    SimKernel *kernels;
    Variable *variables;
    Placement *placements;
};

struct SimKernel {
    SimModule *module;
    SimKernel *next;
    SimKernelInfo info;
    const Image *image;
    const Instruction *code;
    u64 *variable_addresses;
    bool needs_one_worker; /* its blocks have been seen to depend on each other */
};

#define ITEMS(Type, image, table) ((const Type *)((const u8 *)(image) + (table).at))
INLINE const char *text_at(const Image *image, u32 offset) { return (const char *)image + offset; }

/* ---- Threads ---- */

enum { LEAST_FRAME = 16 }; /* bytes of a real stack, for the return address and a register or two */

typedef struct {
    const ImageFunction *function;
    u32 return_to;
    u32 start; /* in the lane's local memory */
    u32 cost;  /* the least that this call and those under it take of a real stack */
} Frame;

typedef struct Copies Copies;
typedef struct MatrixWork MatrixWork;
typedef struct BulkCopies BulkCopies;

/* Each live lane is in one of the sets from `active` to `barred`. */
struct Warp {
    u8 *registers;
    Block *block;
    Worker *worker;
    Launch *launch;
    u32 index;
    u32 live;
    u32 active;    /* running together at `pc` */
    u32 ready;     /* could run; the first of them is at `join` */
    u32 deferred;  /* let the others catch up */
    u32 dozing;    /* seem to wait for another thread */
    u32 gathering; /* wait for other lanes at a collective */
    u32 barred;    /* wait for other warps at `barrier` */
    u32 pc, join, barrier;
    bool has_turn;          /* the active lanes were deferred, and need not be again */
    u32 at_cluster_barrier; /* lanes that have arrived there in its present phase */
    WarpChecks checks;

    u32 lane_pc[LANES];
    const Instruction *at[LANES]; /* the collective that each lane has reached */
    u32 members[LANES];           /* and the lanes that it names */
    u64 last_poll[8];
    u32 polls;

    Memory local;
    Frame *frames; /* by depth, then lane */
    u32 depth[LANES];

    /* Each belongs to one family of instructions, which makes it on first use. They outlast a block, so a family that
     * keeps something there asks for `at_block_end`. */
    Copies *copies;
    BulkCopies *bulk_copies;
    MatrixWork *matrix_work;
};

typedef struct {
    u32 arrived, expected; /* warps; 0 expects all that are alive */
    u32 voters, ayes;
    const Instruction *first; /* where the first thread arrived */
    u32 first_thread;
    Gate gate;
} Barrier;

typedef struct Mbarrier Mbarrier;
typedef void BlockEnding(Block *);

struct Block {
    Cluster *cluster;
    u32 index, rank; /* in the grid, and in its cluster */
    u32 live_warps;
    Memory shared;
    Barrier barriers[BARRIERS];
    Mbarrier *mbarriers;
    BlockEnding *endings[8];
    u32 ending_count;
    BlockChecks checks;
    Warp warps[];
};

/* Blocks that run side by side. A launch that asks for no clusters has one block in each. */
struct Cluster {
    Cluster *next;
    Gate gate;
    u32 clock;          /* the checks' own, which ticks at each synchronisation */
    u64 started;        /* the worker's `instructions` at the time */
    bool polls_outside; /* it has waited on global memory */
    Signals signals;
    Block *blocks[];
};

typedef struct Taken Taken;

/* A thread of the host. It has its own view of memory, so workers share nothing that a check writes. */
struct Worker {
    Launch *launch;
    u32 index;
    s64 fuel, fuel_given;
    u64 instructions;
    u64 changes; /* grows whenever anything happens that a waiting thread could notice */
    u64 next_cluster, last_cluster;
    Cluster *resident, *spare;
    u32 resident_count;
    u64 changes_seen, idle_passes, idle_state;
    Memory *memories, *recent[16];
    Taken *taken;
    WorkerChecks checks;
    SimStatus status;
    jmp_buf stop;
    pthread_t thread;
};

struct Launch {
    SimMachine *machine;
    SimKernel *kernel;
    const Image *image;
    const Instruction *code;
    SimLaunch request;                  /* with its cluster filled in */
    u32 threads, warps, cluster_blocks; /* of one block, and of one cluster */
    u64 blocks, clusters, most_resident;
    u32 shared_bytes, stack_bytes, stack_depth;
    bool has_reserved_shared; /* the kernel uses what the system keeps below SHARED_START, and clears */
    Buffer *parameters, *workspace;
    Buffer **homes;       /* for each `Instruction.home`, or NULL for any */
    bool writes_anywhere; /* otherwise only the buffers whose `written_in` is this launch */

    /* Workers share these. */
    Worker *workers[MAX_WORKERS];
    u32 worker_count, most_workers;
    u64 clusters_dealt, blocks_done, work;
    bool is_shared, is_stopping, must_repeat, is_out_of_time;
    pthread_mutex_t lock;
    double started, last_asked;
    u64 printed;
    bool has_other_effects; /* as in a SimOutcome */
    Findings findings;
};

INLINE u32 pc_of(const Warp *w, const Instruction *in) { return in - w->launch->code; }
/* The offsets of an instruction's second and later addresses are at the start of its table. */
INLINE s64 further_offset(const Instruction *in, u32 index) { return value_at((const u8 *)(in->table + 2 * index), 8); }
INLINE bool has_trait(const Launch *launch, Trait trait) { return launch->image->traits & trait; }
INLINE u64 mixed(u64 hash, u64 value) { return ((hash << 23 | hash >> 41) ^ value) * 0x9e3779b97f4a7c15ull; }

/* Where lanes write in turn, the launch's order decides who is first. */
#define EACH_LANE_IN_ORDER(w, lane, set)                                  \
    for (u32 lane, left_ = (set), down_ = (w)->launch->request.order & 1; \
         left_ && (lane = down_ ? 31 - __builtin_clz(left_) : __builtin_ctz(left_), 1); left_ &= ~(1u << lane))
#define EACH_WARP(w, block) for (Warp *w = (block)->warps; w < (block)->warps + (block)->warps->launch->warps; w++)

/* buffers.c */
enum { MAPPED_FROM = 256 << 10 }; /* `calloc` may clear a large block that it reuses, touching every page */
void *blank_pages(u64 bytes);     /* zeros that cost nothing until they are touched, or NULL */
void free_pages(void *pages, u64 bytes);
u32 buffer_position(const SimMachine *, u64 address); /* of the first buffer that ends after it */
Buffer *buffer_at(const SimMachine *, u64 address);   /* live or freed */
Buffer *add_own_buffer(SimMachine *, SimBuffer,
                       u32 alignment); /* with zeros for `data`, and at its own address if that is 0 */
void remove_buffer(SimMachine *, Buffer *);

/* launch.c */
double seconds_now(void);
u32 most_warps_by_registers(u32 registers);
void write_message(SimMachine *, const char *format, ...);

/* workers.c. What is taken is zeroed, and goes back by itself when the launch ends. */
void *take(Worker *, u64 bytes);
void *take_unzeroed(Worker *, u64 bytes);
void *retake(Worker *, void *memory, u64 bytes); /* keeps what it held */
void give_back(void *memory);
#define APPENDED(worker, items, count, capacity)                                                                       \
    ((count) == (capacity) ? (items) = retake(worker, items, ((capacity) = 2 * (capacity) + 4) * sizeof *(items)) : 0, \
     &(items)[(count)++])
SimStatus run_workers(Launch *);
void free_workers(Launch *);
_Noreturn void stop_launch(Worker *, SimStatus);
void refuel(Worker *);
bool next_cluster(Worker *, u64 *sequence);
void go_alone(Worker *); /* before anything whose outcome depends on the order of blocks */

/* backups.c */
void back_up(const Access *);
void restore(Buffer *);
void free_backup(Buffer *);

/* blocks.c */
void run_clusters(Worker *);
void end_resident_blocks(Worker *);
void at_block_end(Block *, BlockEnding *);

/* modules.c */
typedef void Native(void);
Native *native_named(const char *); /* generated */

/* presets.c */
void fill_presets(Warp *, bool only_the_blocks);

/* warps.c */
void run_warp(Warp *);
void park(Warp *, u32 lanes);
void wake(Warp *, u32 lanes);
void jump(Warp *, u32 lanes, u32 target);
bool must_defer(Warp *);
void doze(Warp *);        /* the active lanes let other threads run */
void retry_later(Warp *); /* they doze, and then run this instruction again */
void note_poll(Warp *, const Instruction *, u32 lanes, const Parcel *);
/* Ends the launch. The format completes "In `k` at k.cu:3, thread 0 of block 0 ". */
_Noreturn void fault(Warp *, const Instruction *, u32 lane, SimStatus, const char *format, ...);

/* memory.c. A lane that may not read gets zeros, and one that may not write is passed over, after a finding. */
void find_addresses(Warp *, Space, Operand base, s64 offset, u32 lanes, Parcel *);
void load(Warp *, const Instruction *, u32 lanes, Parcel *);
void store(Warp *, const Instruction *, u32 lanes, const Parcel *);
/* The same, at the instruction's own address. They are quicker, and may leave the parcel's addresses unset. */
void load_at(Warp *, const Instruction *, Operand base, u32 lanes, Parcel *);
void store_at(Warp *, const Instruction *, Operand base, u32 lanes, Parcel *);
/* Each lane in turn replaces its piece of memory by what `change` makes of it and of its piece of `operands`, and finds
 * the former one in `old`. */
typedef void Change(Warp *, const Instruction *, u32 lane, const Memory *, u8 *piece, const u8 *operand);
void update(Warp *, const Instruction *, u32 lanes, const Parcel *operands, Parcel *old, Change *, Survivors);
bool find_bounds(Warp *, u32 lane, u64 address,
                 Bounds *); /* of the array that it is in, or nearest to if shared or local */
/* The generic address of a byte of the block's shared memory, such as a matrix descriptor gives. */
u64 shared_address(const Launch *, u32 offset);
/* These lanes' part of a flight is over, as of now. An agent is a number that stands for the hardware which did the
 * work; threads then know of it only through a gate. */
void land(Flight *, Warp *, u32 lanes);
void land_by_agent(Flight *, Block *, u32 agent, Gate *);
void free_flight(Flight *);

/* parcels.c. `at` and `width` are the bytes of each lane's piece that the register is for. */
void pack(Parcel *, u32 at, u32 width, Warp *, Operand, u32 lanes);
void unpack(const Parcel *, u32 at, u32 width, bool is_signed, Warp *, Operand, u32 lanes);
void move_bytes(Parcel *to, u32 to_lane, u32 to_at, const Parcel *from, u32 from_lane, u32 from_at, u32 bytes);
/* A word of the lane's piece is computed from these bytes of its piece of `from`, among other things. */
void spread_doubt_to_word(Parcel *to, u32 word, const Parcel *from, u32 from_at, u32 bytes, u32 lane);

/* instructions/barriers.c */
bool release_barriers(Block *);

/* instructions/calls.c */
void enter_kernel(Warp *);
INLINE u64 frame_window(const Warp *w, u32 lane) { return LOCAL_WINDOW + ((u64)w->depth[lane] << (SLOT_BITS + 1)); }
bool local_bounds(Warp *, u32 lane, u64 address, Bounds *);
u32 lanes_with_like_frames(const Warp *, u32 lanes, u64 address);

/* instructions/library.c */
void forget_freed_heap(SimMachine *);

/* instructions/collectives.c */
void op_gather(Warp *, const Instruction *, u32 lanes);
void complete_collectives(Warp *);

/* instructions/mbarriers.c. Takes over the flight, which lands when a thread waits for those bytes. */
void land_on_mbarrier(Warp *, const Instruction *, u32 lane, u64 address, Flight *, u32 bytes);
void op_mbarrier_arrive(Warp *, const Instruction *, u32 lanes);
enum { FIRST_MBARRIER_AGENT = 64 }; /* the agents below are other families' */

/* instructions/memory.c */
void update_elements(const Instruction *, const Memory *, u8 *piece, const u8 *operand, u32 size);

#include "checks/watch.h"

/* ---- Registers. Whoever writes one by `put` or `row` says so with `on_result`. ---- */

INLINE u64 get(const Warp *w, Operand operand, u32 lane) {
    const void *values = row(w, operand);
    if (operand & PREDICATE) return *(const u32 *)values >> lane & 1;
    return operand & WIDE ? ((const u64 *)values)[lane] : ((const u32 *)values)[lane];
}

INLINE void put(Warp *w, Operand operand, u32 lane, u64 value) {
    void *values = row(w, operand);
    if (operand & PREDICATE)
        write_mask(values, value ? ALL_LANES : 0, 1u << lane);
    else if (operand & WIDE)
        ((u64 *)values)[lane] = value;
    else
        ((u32 *)values)[lane] = value;
}

INLINE void set(Warp *w, Operand operand, u32 lane, u64 value) {
    put(w, operand, lane, value);
    on_result(w, operand, 1u << lane);
}

INLINE void set_all(Warp *w, Operand operand, u32 lanes, u64 value) {
    if (operand & PREDICATE) {
        write_mask(row(w, operand), value ? ALL_LANES : 0, lanes);
    } else if (operand & WIDE) {
        u64 values[LANES];
        EVERY_LANE(l) values[l] = value;
        write_wide(row(w, operand), values, lanes);
    } else {
        u32 values[LANES];
        EVERY_LANE(l) values[l] = value;
        write_narrow(row(w, operand), values, lanes);
    }
    on_result(w, operand, lanes);
}
