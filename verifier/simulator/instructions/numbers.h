/* PTX's arithmetic where it differs from C's. Every function is defined for every input, as idle lanes hold anything.
 */
#pragma once
#include <fenv.h>
#include <math.h>

#include "machine/lanes.h"

/* ---- Floating-point values and their bits. A half is held as the f32 of the same value. ---- */

INLINE f32 f32_value(u32 bits) {
    return (union {
               u32 bits;
               f32 value;
           }){bits}
        .value;
}
INLINE f64 f64_value(u64 bits) {
    return (union {
               u64 bits;
               f64 value;
           }){bits}
        .value;
}
INLINE u32 f32_bits(f32 value) {
    return (union {
               f32 value;
               u32 bits;
           }){value}
        .bits;
}
INLINE u64 f64_bits(f64 value) {
    return (union {
               f64 value;
               u64 bits;
           }){value}
        .bits;
}

/* Arithmetic on floats and halves gives one NaN, whatever went in. Doubles keep their payloads, as on the host. */
#define HALF_NAN 0x7fffu
#define F32_NAN 0x7fffffffu
INLINE f32 canonical(f32 value) { return value != value ? f32_value(F32_NAN) : value; }

/* What a tensor copy puts in each 16 bits outside the tensor, where it is asked for NaNs. */
#define FILL_NAN 0x7ff7u

INLINE f32 bf16_value(u32 bits) { return f32_value(bits << 16); }

INLINE u32 bf16_bits(f32 value) {
    u32 bits = f32_bits(value);
    return value != value ? HALF_NAN : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INLINE f32 f16_value(u32 bits) {
    u32 size = bits & 0x7fff, rebiased = (size << 13) + (112u << 23);
    u32 subnormal = f32_bits((f32)(s32)size * 0x1p-24f);
    return f32_value((bits & 0x8000) << 16 | (size < 0x400    ? subnormal
                                              : size < 0x7c00 ? rebiased
                                                              : rebiased | 0x7f800000));
}

INLINE u32 f16_bits(f32 value) {
    u32 bits = f32_bits(value), size = bits & 0x7fffffff;
    u32 normal = (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    u32 subnormal = f32_bits(f32_value(size) + 0.5f) - f32_bits(0.5f); /* the sum's last place is 2^-24 */
    u32 rounded = size < f32_bits(0x1p-14f) ? subnormal : MIN(normal, 0x7c00);
    return value != value ? HALF_NAN : (bits >> 16 & 0x8000) | rounded;
}

INLINE u32 f32_flushed(u32 bits) { return bits & 0x7f800000 ? bits : bits & 0x80000000; }
INLINE u32 f16_flushed(u32 bits) { return bits & 0x7c00 ? bits : bits & 0x8000; }
INLINE u32 bf16_flushed(u32 bits) { return bits & 0x7f80 ? bits : bits & 0x8000; }
INLINE u64 f64_flushed(u64 bits) { return bits & 0x7ffull << 52 ? bits : bits & 1ull << 63; }

/* ---- Rounding ---- */

/* Loads and stores cannot move across this. On x86, `fesetround` would also set the x87's mode, which is slow. */
INLINE void set_rounding(int mode) {
#ifdef __x86_64__
    u32 control = 0x1f80 | mode << 3; /* every exception is masked, and subnormals are kept */
    __asm__ volatile("ldmxcsr %0" : : "m"(control) : "memory");
#else
    fesetround(mode);
#endif
}

/* `value` in a format of `digits` bits whose smallest step is 2^`least`. Rounding it again then changes nothing. */
static inline f32 rounded_to(f64 value, int digits, int least, f64 largest, int mode) {
    if (!isfinite(value) || value == 0) return value;
    int step = MAX(ilogb(value) + 1 - digits, least);
    f64 steps = scalbn(value, -step);
    bool outward = mode == (value > 0 ? FE_UPWARD : FE_DOWNWARD);
    f64 size = scalbn(mode == FE_TONEAREST ? rint(fabs(steps))
                      : outward            ? ceil(fabs(steps))
                                           : floor(fabs(steps)),
                      step);
    return copysign(size <= largest ? size : outward || mode == FE_TONEAREST ? INFINITY : largest, value);
}

#define F16_LARGEST 65504.f
#define BF16_LARGEST 0x1.fep127f
INLINE f32 f16_rounded(f64 value, int mode) { return rounded_to(value, 11, -24, F16_LARGEST, mode); }
INLINE f32 bf16_rounded(f64 value, int mode) { return rounded_to(value, 8, -133, BF16_LARGEST, mode); }

/* These round to odd: an inexact result keeps its last bit set, so that rounding it to a half rounds only once. */
INLINE f64 odd_from_u64(u64 x) { return x >> 53 ? (f64)((x | ((x & 0x7ff) + 0x7ff)) & ~0x7ffull) : (f64)x; }
INLINE f64 odd_from_s64(s64 x) { return x < 0 ? -odd_from_u64(-(u64)x) : odd_from_u64(x); }

INLINE f32 odd_fma(f32 a, f32 b, f32 c) {
    f64 product = (f64)a * b, sum = product + c, part = sum - product;
    f32 near = sum;
    f64 error = (sum - near) + ((product - (sum - part)) + (c - part));
    f32 side = error * 0x1p300; /* its sign survives as a float, and compilers vectorise tests of one width only */
    u32 bits = f32_bits(near), inexact = fabsf(side) > 0, too_far = (f32_bits(side) ^ bits) >> 31;
    return f32_value((bits - (inexact & too_far)) | inexact);
}

/* `bias` is what is added before the low 13 bits are dropped. */
INLINE u32 tf32_bits(f32 value, u32 bias, bool saturates) {
    u32 bits = f32_bits(value), size = ((bits & 0x7fffffff) + bias) & ~0x1fffu;
    return value != value ? F32_NAN & ~0x1fffu : (bits & 0x80000000) | (saturates ? MIN(size, 0x7f7fe000) : size);
}

/* float8, which saturates. Scaled so that the exponents agree, each is the top of an f16. */
INLINE f32 e5m2_value(u32 bits) { return f16_value(bits << 8); }
INLINE f32 e4m3_value(u32 bits) {
    return (bits & 0x7f) == 0x7f ? NAN : f16_value((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256;
}

INLINE u32 float8_bits(f32 value, int fraction_bits, int bias, f32 largest) {
    int dropped = 23 - fraction_bits;
    u32 size = MIN(f32_bits(value) & 0x7fffffff, f32_bits(largest));
    u32 normal = (size - ((127u - bias) << 23) + (1u << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    u32 anchor = (128u - bias + dropped) << 23; /* its last place is the smallest step */
    u32 subnormal = f32_bits(f32_value(size) + f32_value(anchor)) - anchor;
    return value != value ? 0x7f : (f32_bits(value) >> 24 & 0x80) | (size < (128u - bias) << 23 ? subnormal : normal);
}

INLINE u32 e5m2_bits(f32 value) { return float8_bits(value, 2, 15, 57344); }
INLINE u32 e4m3_bits(f32 value) { return float8_bits(value, 3, 7, 448); }

/* ---- Floating-point operations ---- */

#define SATURATED(x) ((x) > 0 ? MIN(x, 1) : 0)
#define RECTIFIED(x) ((x) <= 0 ? 0 : (x))

/* A number wins over NaN, and -0 is below +0. */
#define SMALLER(T, a, b) (a == b ? T##_value(T##_bits(a) | T##_bits(b)) : a < b || b != b ? a : b)
#define LARGER(T, a, b) (a == b ? T##_value(T##_bits(a) & T##_bits(b)) : a > b || b != b ? a : b)

/* The hardware multiplies by a reciprocal that is flushed to zero. */
INLINE f32 quick_quotient(f32 a, f32 b) { return fabsf(b) > 0x1p126f ? a * copysignf(0, b) : a / b; }

/* ---- The approximate functions. Series in doubles vectorise, and give the same bits on every host. ---- */

#define LN_2 0.6931471805599453

INLINE f64 power_of_two(f64 x) {
    x = x < -200 ? -200 : x > 200 ? 200 : x;
    f64 shifted = x + 0x1.8p52; /* its last bits are the nearest whole number */
    f64 r = (x - (shifted - 0x1.8p52)) * LN_2, square = r * r;
    f64 even = 1 + square * (1. / 2 + square * (1. / 24 + square * (1. / 720 + square * (1. / 40320))));
    f64 odd = 1 + square * (1. / 6 + square * (1. / 120 + square * (1. / 5040 + square * (1. / 362880))));
    return (even + r * odd) * f64_value((f64_bits(shifted) + 1023) << 52);
}

INLINE f32 binary_logarithm(f32 a) {
    bool is_subnormal = a < 0x1p-126f;
    u32 bits = f32_bits(is_subnormal ? a * 0x1p24f : a);
    s32 exponent = (s32)(bits - f32_bits(0.70710678f)) >> 23;
    f64 m = f32_value(bits - ((u32)exponent << 23)), s = (m - 1) / (m + 1), q = s * s;
    f64 series = 1 + q * (1. / 3 + q * (1. / 5 + q * (1. / 7 + q * (1. / 9 + q * (1. / 11)))));
    f32 result = (exponent - (is_subnormal ? 24 : 0)) + s * series * (2 / LN_2);
    return a == 0 ? -INFINITY : a == INFINITY ? a : a > 0 ? result : NAN;
}

INLINE f32 hyperbolic_tangent(f32 a) {
    f64 x = fabsf(a), grown = power_of_two(x * (2 / LN_2)), square = x * x;
    f32 near_zero = x * (1 - square * (1. / 3 - square * (2. / 15))), elsewhere = (grown - 1) / (grown + 1);
    return copysignf(fabsf(a) < 0x1p-5f ? near_zero : elsewhere, a);
}

/* The hardware takes an angle in turns, from a float product that is truncated. Hence the error of `__sinf`, which
 * grows with the angle: this gives the bounds that PTX documents for 2 pi and for 100 pi. */
INLINE f64 part_of_a_turn(f32 angle) {
    f64 turns = f64_value(f64_bits((f64)fabsf(angle) * 0.15915494f) & ~low_bits(29));
    return turns - rint(turns);
}

/* For up to a quarter of a turn. */
INLINE f32 sine_of_turns(f64 turns) {
    f64 x = turns * (2 * M_PI), q = x * x;
    f64 tail = 1. / 5040 - q * (1. / 362880 - q * (1. / 39916800 - q * (1. / 6227020800)));
    return x * (1 - q * (1. / 6 - q * (1. / 120 - q * tail)));
}

INLINE f32 quick_sine(f32 angle) {
    f64 turns = part_of_a_turn(angle);
    return copysignf(1, angle) * sine_of_turns(copysign(MIN(fabs(turns), 0.5 - fabs(turns)), turns));
}

INLINE f32 quick_cosine(f32 angle) { return sine_of_turns(0.25 - fabs(part_of_a_turn(angle))); }

/* The quick reciprocals of a double see and give only its upper word. */
INLINE f64 upper_word(f64 x) { return f64_value(x != x ? 0x7fffffffull << 32 : f64_bits(x) & ~low_bits(32)); }

/* ---- Integers ---- */

INLINE u32 leading_zeros(u64 x, int bits) { return x ? __builtin_clzll(x) - (64 - bits) : bits; }

INLINE u64 reversed(u64 x, int bits) {
    x = __builtin_bswap64(x);
    x = (x >> 4 & 0x0f0f0f0f0f0f0f0f) | (x & 0x0f0f0f0f0f0f0f0f) << 4;
    x = (x >> 2 & 0x3333333333333333) | (x & 0x3333333333333333) << 2;
    x = (x >> 1 & 0x5555555555555555) | (x & 0x5555555555555555) << 1;
    return x >> (64 - bits);
}

INLINE u32 highest_bit(u64 x, int bits, bool is_signed, bool as_shift) {
    if (is_signed && (s64)x < 0) x = ~x;
    return !x ? ~0u : as_shift ? leading_zeros(x, bits) : bits - 1 - leading_zeros(x, bits);
}

INLINE u64 field_of(u64 x, u32 start, u32 length, u32 bits, bool is_signed) {
    u64 kept = start < bits ? low_bits(MIN(length, bits - start)) : 0;
    bool negative = is_signed && length && x >> MIN(start + length - 1, bits - 1) & 1;
    return (x >> (start & 63) & kept) | (negative ? ~kept : 0);
}

INLINE u64 with_field(u64 field, u64 x, u32 start, u32 length) {
    u64 place = start < 64 ? low_bits(length) << start : 0;
    return (x & ~place) | (field << (start & 63) & place);
}

static inline u32 nth_set_bit(u32 mask, u32 base, s32 offset) {
    if (offset == 0) return base < 32 && mask >> base & 1 ? base : ~0u;
    u32 left = offset > 0 ? (u32)offset : -(u32)offset;
    for (u32 at = base; at < 32; at += offset > 0 ? 1 : -1)
        if (mask >> at & 1 && !--left) return at;
    return ~0u;
}

INLINE u32 chosen_byte(u32 a, u32 b, u32 selector) {
    u32 byte = (selector & 4 ? b : a) >> (selector & 3) * 8 & 0xff;
    return selector & 8 ? (byte >> 7) * 0xff : byte;
}

INLINE u32 permuted(u32 a, u32 b, u32 c) {
    return chosen_byte(a, b, c) | chosen_byte(a, b, c >> 4) << 8 | chosen_byte(a, b, c >> 8) << 16 |
           chosen_byte(a, b, c >> 12) << 24;
}

INLINE u32 looked_up(u32 a, u32 b, u32 c, u32 table) {
#define TERM(n) (-(table >> n & 1) & (n & 4 ? a : ~a) & (n & 2 ? b : ~b) & (n & 1 ? c : ~c))
    return TERM(0) | TERM(1) | TERM(2) | TERM(3) | TERM(4) | TERM(5) | TERM(6) | TERM(7);
#undef TERM
}
