/* Registers and lanes: all that the generated arithmetic shares with the machine.
 *
 * An instruction is a function that works on whole rows, and a set of lanes is a bit mask.
 */
#pragma once
#include "image.h"

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;
typedef unsigned __int128 u128;
typedef float f32;
typedef double f64;

#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, low, high) MIN(MAX(x, low), high)
INLINE u64 low_bits(u32 count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }

#define ALL_LANES 0xffffffffu
#define EVERY_LANE(lane) for (int lane = 0; lane < LANES; lane++)
#define EACH_LANE(lane, set) \
    for (u32 lane, left_ = (set); left_ && (lane = __builtin_ctz(left_), 1); left_ &= left_ - 1)
INLINE u32 first_lane(u32 lanes) { return __builtin_ctz(lanes); }

/* Compilers vectorise a loop that reads this table, but not one that shifts by the lane. */
#define FOUR_BITS(n) 1u << (n), 2u << (n), 4u << (n), 8u << (n)
static const u32 LANE_BIT[LANES] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                                    FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

INLINE bool in_window(u64 address, u64 window) { return address >> 32 == window >> 32; }

/* A Warp begins with the pointer to its registers. */
INLINE void *row(const Warp *warp, Operand operand) { return *(u8 *const *)warp + (operand & -ROW_BYTES); }

INLINE void write_narrow(u32 *restrict to, const u32 *restrict values, u32 lanes) {
    if (lanes == ALL_LANES) {
        EVERY_LANE(l) to[l] = values[l];
        return;
    }
    EVERY_LANE(l) {
        u32 chosen = lanes & LANE_BIT[l] ? ~0u : 0;
        to[l] = (values[l] & chosen) | (to[l] & ~chosen);
    }
}

INLINE void write_wide(u64 *restrict to, const u64 *restrict values, u32 lanes) {
    if (lanes == ALL_LANES)
        EVERY_LANE(l) to[l] = values[l];
    else
        EACH_LANE(l, lanes) to[l] = values[l];
}

INLINE void write_mask(u32 *to, u32 mask, u32 lanes) { *to = (mask & lanes) | (*to & ~lanes); }

INLINE void write_predicate(u32 *to, const u32 *values, u32 lanes) {
    u32 mask = 0;
#if defined(__AVX512F__) && !defined(__clang__)
    typedef int Half __attribute__((vector_size(ROW_BYTES / 2), aligned(1)));
    for (int i = 0; i < 2; i++)
        mask |= (u32)__builtin_ia32_ptestmd512(((Half *)values)[i], ((Half *)values)[i], -1) << 16 * i;
#else
    EVERY_LANE(l) mask |= -values[l] & LANE_BIT[l];
#endif
    write_mask(to, mask, lanes);
}
