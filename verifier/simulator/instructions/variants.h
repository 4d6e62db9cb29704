/* The values of an instruction's `detail`. Where PTX has a modifier for one, that is its name.
 *
 * Generates: abi.py
 */
#pragma once

typedef enum {
    ATOMIC_ADD,
    ATOMIC_MIN,
    ATOMIC_MAX,
    ATOMIC_AND,
    ATOMIC_OR,
    ATOMIC_XOR,
    ATOMIC_INC,
    ATOMIC_DEC,
    ATOMIC_EXCH,
    ATOMIC_CAS,
} Atomic;

/* What an atomic works on. It is in the second byte of `detail`. */
typedef enum { NUMBER_INTEGER, NUMBER_F32, NUMBER_F64, NUMBER_F16, NUMBER_BF16 } Number;

typedef enum {
    BARRIER_MODE_SYNC,
    BARRIER_MODE_ARRIVE,
    BARRIER_MODE_POPC,
    BARRIER_MODE_AND,
    BARRIER_MODE_OR
} BarrierMode;
typedef enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BFLY, SHUFFLE_IDX } Shuffle;
typedef enum { VOTE_ALL, VOTE_ANY, VOTE_UNI, VOTE_BALLOT } Vote;
typedef enum { REDUCTION_ADD, REDUCTION_MIN, REDUCTION_MAX, REDUCTION_AND, REDUCTION_OR, REDUCTION_XOR } Reduction;

/* What an `mbarrier.arrive` does besides. */
typedef enum { ARRIVAL_PLAIN = 0, ARRIVAL_DROPS = 1 << 0, ARRIVAL_EXPECTS = 1 << 1 } Arrival;
