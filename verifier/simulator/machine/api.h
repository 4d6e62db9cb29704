/* The simulator as its callers see it: Python, and the stand-in for CUDA's runtime.
 *
 * A machine runs in the caller's process and needs no Python. Python only turns a kernel's PTX into an image, which is
 * plain bytes and may come from another process. Calls on one machine must not overlap.
 *
 * Generates: abi.py
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct SimMachine SimMachine;
typedef struct SimModule SimModule; /* the `__device__` and `__constant__` variables of one loaded PTX file */
typedef struct SimKernel SimKernel;

enum { SIM_NAME_BYTES = 96, SIM_PATH_BYTES = 1024, SIM_MESSAGE_BYTES = 2048 };

/* cards.py has one for each card. Sizes are in bytes. */
typedef struct {
    char name[SIM_NAME_BYTES];
    uint32_t sm; /* 80 for sm_80 */
    uint32_t multiprocessors, threads_per_multiprocessor, blocks_per_multiprocessor;
    uint32_t shared_per_multiprocessor, shared_per_block, reserved_shared; /* `shared_per_block` needs opting in */
    uint32_t most_cluster_blocks;                                          /* 0 where there are no clusters */
    uint32_t l2_cache, memory_bus_bits, clock_khz, memory_clock_khz;
    uint64_t memory;
} SimCard;

/* A line of the user's source. `line` is 0 where it is not known. */
typedef struct {
    char file[SIM_PATH_BYTES];
    uint32_t line;
} SimPlace;

/* One fault, however many of a launch's threads have it. The pointers last only for the callback. */
typedef struct {
    const char *kind;   /* as specs and reports name it, such as "race" */
    const char *text;   /* whole sentences */
    const char *kernel; /* its short name */
    const char *memory; /* the name of the buffer or variable, or "" */
    const SimPlace *places;
    uint32_t place_count; /* the last `context_count` of them only say where memory was allocated or freed */
    uint32_t context_count;
    uint64_t threads;
} SimFinding;

/* Each is called on the thread that called the machine. `locate` and `should_stop` may be NULL. */
typedef struct {
    void *context;
    void (*on_finding)(void *context, const SimFinding *finding);
    void (*on_output)(void *context, const char *text, size_t size); /* of `printf` */
    /* Where the buffer with this tag was allocated, or freed. Only a finding asks, so it may be slow. */
    void (*locate)(void *context, uint64_t tag, bool freed, SimPlace *place);
    int (*should_stop)(void); /* asked some twenty times a second during a launch */
} SimListener;

SimMachine *sim_create(const SimCard *card, const SimListener *listener);
void sim_destroy(SimMachine *machine);

/* cudaLimitStackSize and cudaLimitMallocHeapSize. They start as CUDA's do: 1 KiB a thread, and 8 MiB. */
void sim_set_limits(SimMachine *machine, uint64_t stack_bytes, uint64_t heap_bytes);

/* ---- Memory. The caller owns the bytes. No call's time grows with the number of buffers, but for a memmove. ---- */

typedef struct {
    uint64_t address, size; /* as kernels see it */
    uint8_t *data;          /* where the bytes really are, which may be a second mapping of `address` */
    uint64_t tag;           /* the caller's own, for `locate` and in spans; 0 for none */
    uint32_t element_size;  /* to name an element; 0 takes the width of the access */
    bool is_writable;
    bool is_initialised;       /* otherwise kernels read all ones from it until they write, and no page is touched */
    char name[SIM_NAME_BYTES]; /* "" takes the name of the kernel's parameter that points into it */
} SimBuffer;

/* False if it overlaps a live buffer. It replaces any freed ones that it overlaps. */
bool sim_add_buffer(SimMachine *machine, const SimBuffer *buffer);
/* The live buffer that holds an address, or NULL. Module variables and the device heap count. Its `name` and
 * `element_size` may be changed. */
SimBuffer *sim_buffer_at(SimMachine *machine, uint64_t address);
/* A later use of the buffer that starts here is `use_after_free`, until it is forgotten or replaced. */
void sim_free_buffer(SimMachine *machine, uint64_t address);
void sim_forget_buffer(SimMachine *machine, uint64_t address);

/* These move no data: they tell the checks what the host has done. Addresses outside every buffer are passed over, and
 * count as initialised. */
void sim_host_wrote(SimMachine *machine, uint64_t address, uint64_t size);
void sim_host_copied(SimMachine *machine, uint64_t to, uint64_t from, uint64_t size);

typedef enum {
    SIM_USE_COMPARED, /* every byte is a result */
    SIM_USE_COPIED,   /* a copy to the host, in which a struct's padding may be anything */
    SIM_USE_OPERAND,  /* only what a kernel computed from uninitialised values counts, not what was never written */
} SimUse;

/* Whether `sim_host_used` would find something. */
bool sim_is_uninitialised(SimMachine *machine, uint64_t address, uint64_t size, SimUse use);
/* Gives `uninitialised` if these bytes hold such a value. `how` completes "... reaches ", as in "the host, through
 * `cudaMemcpy`". `where` may be NULL. */
void sim_host_used(SimMachine *machine, uint64_t address, uint64_t size, SimUse use, const char *how,
                   const SimPlace *where);

/* ---- Code ---- */

SimModule *sim_create_module(SimMachine *machine);
/* Gives its variables their initial values again. */
void sim_reset_module(SimModule *module);
/* With its kernels and variables. */
void sim_destroy_module(SimModule *module);

/* Takes `Module.image(kernel)`, or `Module.variable_image(name)`, which only adds that variable to the module. It is
 * copied. On failure this gives NULL, and `sim_message` says why. */
SimKernel *sim_load(SimModule *module, const uint8_t *image, size_t size);
/* Has a variable lie in the caller's own buffer at this address, which must outlast the module and be large enough. No
 * image that uses it may have been loaded. */
bool sim_place_variable(SimModule *module, const char *name, uint64_t address);
/* By its name in the PTX. NULL until an image that uses it has been loaded. */
SimBuffer *sim_variable(SimModule *module, const char *name);

typedef struct {
    uint32_t offset, size;
} SimParameter;

typedef struct {
    const char *name; /* short */
    const SimParameter *parameters;
    uint32_t parameter_count, parameter_bytes;
    uint32_t static_shared, local_bytes;
    uint32_t registers;                              /* of a thread, as ptxas counts them; 0 where there is no ptxas */
    uint32_t max_threads;                            /* by `__launch_bounds__` and the registers */
    uint32_t required_block[3], required_cluster[3]; /* zeros where there is none */
    uint32_t target_sm;                              /* of the PTX */
} SimKernelInfo;

const SimKernelInfo *sim_kernel_info(const SimKernel *kernel);
/* How many blocks fit on one multiprocessor. */
uint32_t sim_occupancy(const SimKernel *kernel, uint32_t threads, uint64_t dynamic_shared);

/* ---- Launching ---- */

/* Bytes in a row that a launch read, or that it wrote. */
typedef struct {
    uint64_t address, size;
    uint64_t tag;
    bool is_written;
    bool is_atomic; /* by atomics, which count as writes. Any other access to the same bytes has a span of its own */
} SimSpan;

typedef struct {
    uint32_t grid[3], block[3];
    uint32_t cluster[3];      /* zeros take the kernel's own, or none */
    uint64_t dynamic_shared;  /* held to the card's limit here. Whether the kernel opted in is the caller's to check */
    const uint8_t *arguments; /* laid out as `parameters` says */
    bool is_cooperative;
    /* With programmatic dependent launch, the footprint of the kernel that may still be running. Touching it before
     * `griddepcontrol.wait` is a race. */
    const SimSpan *unfinished;
    uint32_t unfinished_count;

    uint32_t order;   /* of blocks, warps and lanes: 0 is ascending, 1 descending, and others are mixed */
    uint32_t workers; /* host threads; 0 uses every core. Findings and bits are the same for any number */
    uint64_t budget;  /* of work, in thread-instructions; 0 for none */
    double seconds;   /* that it may take; 0 for no limit */
} SimLaunch;

typedef enum {
    SIM_FINISHED, /* with or without findings */
    /* CUDA would refuse it, and nothing ran. */
    SIM_BAD_CONFIGURATION,
    SIM_TOO_MUCH_SHARED,
    SIM_TOO_MANY_REGISTERS,
    SIM_BAD_CLUSTER,
    SIM_TOO_LARGE_TO_COOPERATE,
    /* A thread stopped it. */
    SIM_ASSERTED,
    SIM_TRAPPED,
    SIM_FAULTED, /* a stack overflow, a wild call, a bad `free`, or an instruction that the hardware would reject */
    /* The simulator stopped it. */
    SIM_TOO_LARGE,   /* for the budget or the time, judging by the blocks that finished */
    SIM_NEVER_ENDS,  /* it spent all of the budget and finished no block */
    SIM_INTERRUPTED, /* by `should_stop` */
    SIM_OUT_OF_MEMORY,
} SimStatus;

typedef struct {
    uint64_t instructions, work, blocks_done;
    /* Reads, then writes, then atomics, each in order of address. It lasts until the next launch. */
    const SimSpan *footprint;
    uint32_t footprint_count;
    bool has_other_effects; /* it printed, or used the heap */
} SimOutcome;

/* Whether CUDA would take the launch. It runs nothing, so a graph can ask while it is captured. */
SimStatus sim_validate(SimKernel *kernel, const SimLaunch *launch);
/* Runs a kernel to its end, and then gives its findings to the listener. A read that is out of bounds or misaligned
 * gives 0 and such a write is dropped, so that one run shows every fault. */
SimStatus sim_launch(SimKernel *kernel, const SimLaunch *launch, SimOutcome *outcome);
/* Finished sentences on the last failure. */
const char *sim_message(const SimMachine *machine);

/* ---- Tensor cores by themselves, for a library's products. Any thread may call this at any time. ---- */

enum { SIM_STRIP_ROWS = 16, SIM_STRIP_DEPTH_UNIT = 64 };

/* Each element has a word, and lies in its low bits. */
typedef struct {
    uint32_t sm;
    bool is_bfloat, sums_in_half;
    uint32_t columns;  /* a multiple of 16, up to 256 */
    uint64_t depth;    /* a multiple of its unit */
    const uint32_t *a; /* column after column */
    const uint32_t *b; /* row after row */
} SimStrip;

/* Gives the product column after column, added up in order of depth as a loop of `mma` would. */
void sim_multiply_strip(const SimStrip *strip, float *sums);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
