/* A kernel as Python hands it to the machine. Tables, texts and the pointers of an instruction are offsets in the
 * image.
 *
 * Generates: abi.py
 */
#pragma once
#include "api.h"

enum { LANES = 32, ROW_BYTES = 128 };

/* Generic addresses in these 4 GiB windows are shared and local ones, and functions. Any other is a buffer's. */
static const uint64_t SHARED_WINDOW = 0x5300000000000000, LOCAL_WINDOW = 0x4c00000000000000;
static const uint64_t FUNCTION_WINDOW = 0x4600000000000000;

/* The low bits of a shared address are the hardware's, which alignment, swizzles and matrix descriptors depend on.
 * Above them is the number of its variable, so that an overrun into the next variable shows. Above that is 0 for the
 * thread's own block, or one more than the rank of a block in its cluster. */
enum { SHARED_OFFSET_BITS = 18, SHARED_RANK_SHIFT = 24, SHARED_TAGS = 64, SHARED_START = 1024 };

/* Each call's variables, and what it passes to its own calls, begin in the middle of a slot of the local window. So an
 * overrun in either direction hits nothing. LOCAL_GAP lies between the addresses of one frame's arrays. */
enum { SLOT_BITS = 20, SLOT_MIDDLE = 1 << 19, LOCAL_GAP = 4096 };

/* A register is a row with one value for each lane. An operand is the row's offset in the warp's file, plus its
 * storage. Constants and special registers lie below zero. A predicate is a mask in its row's first word. */
typedef int32_t Operand;
typedef enum { NARROW, WIDE, PREDICATE } Storage;

typedef enum { GENERIC, GLOBAL, SHARED, LOCAL, FRAME /* local, and relative to the running call */ } Space;
typedef enum { SCOPE_BLOCK, SCOPE_CLUSTER, SCOPE_DEVICE } Scope;

/* What an instruction does with an operand. */
typedef enum { USE_RESULT, USE_INPUT, USE_ADDRESS, USE_CONTROL /* it decides what happens */ } Use;

/* How an instruction's results depend on its inputs. */
typedef enum {
    FLOW_EFFECT,  /* it does more than give results */
    FLOW_LOAD,    /* it only reads memory */
    FLOW_ACROSS,  /* it only mixes the inputs of several lanes */
    FLOW_DETOUR,  /* a branch that only chooses how `table[0]` registers, which follow in `table`, are computed */
    FLOW_BITS,    /* from here on, each lane works alone: bits are moved or combined one by one */
    FLOW_CARRIES, /* a bit affects those above it */
    FLOW_HALVES,  /* a bit affects its half of a pair */
    FLOW_WHOLE,   /* a bit affects everything */
} Flow;

/* Instructions for which one input decides whether another matters. */
typedef enum { CHOICE_NONE, CHOICE_SELECT, CHOICE_AND, CHOICE_OR } Choice;

typedef enum {
    NONE = 0,
    SIGNED = 1 << 0,
    VOLATILE = 1 << 1, /* or it bypasses the first cache */
    ATOMIC = 1 << 2,   /* within its scope */
    RELEASES = 1 << 3,
    ACQUIRES = 1 << 4,
    OBSERVES = 1 << 5,    /* a volatile or atomic read whose value is used */
    READS_FLAG = 1 << 6,  /* a volatile read that is meant to meet other threads' writes */
    ASYNC_PROXY = 1 << 7, /* it reaches memory as TMA and wgmma do */
    READ_ONLY = 1 << 8,   /* a load that promises that its launch does not write those bytes */
    SPINS = 1 << 9,       /* a branch back, in a loop that only another thread's plain store could end */
    HAS_JOIN = 1 << 10,   /* a detour whose `table` ends with the position where its arms rejoin */
} Flag;

typedef struct Warp Warp;
typedef struct Instruction Instruction;
struct Instruction {
    void (*run)(Warp *, const Instruction *, uint32_t lanes);
    void (*together)(Warp *, uint32_t lanes); /* of a collective: what its lanes do once they have met */
    const Operand *operand;
    const uint8_t *use;    /* of each operand */
    const uint32_t *table; /* what else its family needs */
    int64_t offset;        /* added to the first address */
    Operand guard;
    uint32_t negated; /* all ones for `@!p` */
    uint32_t place;   /* in the image's `places` */
    uint32_t detail;  /* a branch's target, or which variant this is */
    uint32_t opcode;  /* a text */
    uint16_t flags, operands;
    uint16_t cost; /* against the budget, roughly in proportion to its time */
    uint8_t space, scope;
    uint8_t width, count; /* of a memory access: `count` elements of `width` bytes */
    uint8_t flow, choice;
    uint8_t home; /* counts from 1 in the image's `homes`; origins.py says why */
};

typedef struct {
    uint32_t at, count;
} Table;

/* An instruction's `run` and `together` count from 1 among these. An empty `library` is the machine itself. */
typedef struct {
    uint32_t library, name;
} Routine;

typedef struct {
    uint32_t file, line;
} ImagePlace;

typedef struct {
    uint32_t entry; /* UINT32_MAX for one that is no part of this kernel */
    uint32_t local_bytes;
    uint32_t passed_bytes; /* what it passes to its calls, and the registers that it saves around them */
    Table array_starts;    /* in its local memory */
} ImageFunction;

/* The values that a warp finds in its registers. */
typedef enum {
    SPECIAL_NONE,
    SPECIAL_VARIABLE,
    SPECIAL_PARAMETERS,
    SPECIAL_BLOCK_SIZE,
    SPECIAL_GRID_SIZE,
    SPECIAL_CLUSTER_SIZE,
    SPECIAL_CLUSTER_GRID_SIZE,
    SPECIAL_CLUSTER_BLOCKS,
    SPECIAL_IS_CLUSTERED,
    SPECIAL_WARP,
    SPECIAL_WARP_SLOTS,
    SPECIAL_MULTIPROCESSORS,
    SPECIAL_THREAD, /* these seven differ between lanes */
    SPECIAL_LANE,
    SPECIAL_LANE_BIT,
    SPECIAL_LANES_BELOW,
    SPECIAL_LANES_UP_TO,
    SPECIAL_LANES_ABOVE,
    SPECIAL_LANES_FROM,
    SPECIAL_DYNAMIC_SHARED,
    SPECIAL_TOTAL_SHARED,
    SPECIAL_WORKSPACE_HIGH,
    SPECIAL_WORKSPACE_LOW,
    SPECIAL_BLOCK, /* from here on, they differ between blocks */
    SPECIAL_CLUSTER,
    SPECIAL_BLOCK_IN_CLUSTER,
    SPECIAL_RANK,
    SPECIAL_MULTIPROCESSOR,
} Special;

typedef struct {
    uint64_t value; /* added to the special one */
    Operand operand;
    uint32_t special;
    uint32_t index; /* the axis, or the variable */
} Preset;

typedef struct {
    uint32_t symbol, name;
    uint64_t size;
    uint32_t alignment, element_size;
    bool is_constant;
    Table bytes, pointers;
} ImageVariable;

/* Bytes of a variable's initial value that are those of another variable's address. */
typedef struct {
    uint64_t at, addend;
    uint32_t variable, shift, size;
} ImagePointer;

/* Its position in the table is its tag. The last tag is for all further variables. */
typedef struct {
    uint32_t name, offset, size;
    bool is_dynamic;
} SharedVariable;

typedef struct {
    uint32_t name, element_size;
} ParameterName;

/* What a kernel may do. */
typedef enum {
    TRAIT_NONE = 0,
    TRAIT_RELEASES = 1 << 0, /* to other blocks or its own, by a fence or an atomic */
    TRAIT_FENCES_DEVICE = 1 << 1,
    TRAIT_HAS_GATES = 1 << 2, /* barriers other than that of a whole block */
    TRAIT_POLLS = 1 << 3,
    TRAIT_HOISTS_LOADS = 1 << 4, /* it reads a `__device__` variable at a fixed address */
    TRAIT_RECURSES = 1 << 5,
} Trait;

typedef struct {
    uint32_t name, traits;
    uint32_t preset_bytes, register_bytes;
    uint32_t parameter_bytes, static_shared;
    uint32_t stack_bytes, stack_depth; /* of the longest chain of calls that does not recurse */
    uint32_t registers, max_threads, required_block[3], required_cluster[3], target_sm;
    Table code, routines, places, functions, presets, variables, shared, parameters, parameter_names;
    Table homes;         /* each a table of offsets in the arguments */
    Table written_homes; /* the `home` of each instruction that may write global memory */
} Image;
