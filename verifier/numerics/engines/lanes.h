/* A few doubles at once, in the vector extension of GCC and Clang: LANES is 8 with AVX-512, 4 with AVX2, else 2. */
#pragma once
#include <math.h>
#include <string.h>

#include "scan.h"

#define INLINE static inline __attribute__((always_inline))

typedef double Lanes __attribute__((vector_size(8 * LANES)));
/* Whole numbers, or the result of a comparison: -1 where it holds, and 0 where not. */
typedef int64_t Bits __attribute__((vector_size(8 * LANES)));
typedef uint64_t Unsigned __attribute__((vector_size(8 * LANES)));

#if LANES == 8
INLINE Lanes all(double x) { return _mm512_set1_pd(x); }
INLINE Lanes choose(Bits where, Lanes x, Lanes y) { return (Lanes)((where & (Bits)x) | (~where & (Bits)y)); }
INLINE Lanes larger(Lanes x, Lanes y) { return _mm512_max_pd(x, y); }
INLINE Lanes multiply_add(Lanes x, Lanes y, Lanes z) { return _mm512_fmadd_pd(x, y, z); }
INLINE int any(Bits where) { return _mm512_movepi64_mask((__m512i)where); }
#elif LANES == 4
INLINE Lanes all(double x) { return (Lanes){x, x, x, x}; }
INLINE Lanes choose(Bits where, Lanes x, Lanes y) { return _mm256_blendv_pd(y, x, (Lanes)where); }
INLINE Lanes larger(Lanes x, Lanes y) { return _mm256_max_pd(x, y); }
INLINE Lanes multiply_add(Lanes x, Lanes y, Lanes z) { return _mm256_fmadd_pd(x, y, z); }
INLINE int any(Bits where) { return _mm256_movemask_pd((Lanes)where); }
#else
INLINE Lanes all(double x) { return (Lanes){x, x}; }
INLINE Lanes choose(Bits where, Lanes x, Lanes y) { return (Lanes)((where & (Bits)x) | (~where & (Bits)y)); }
INLINE Lanes larger(Lanes x, Lanes y) { return choose(x > y, x, y); } /* y where x is NaN, as 0/0 is */
INLINE Lanes multiply_add(Lanes x, Lanes y, Lanes z) { return x * y + z; }
INLINE int any(Bits where) { return (where[0] | where[1]) != 0; }
#endif

INLINE Lanes only(Bits where, Lanes x) { return (Lanes)(where & (Bits)x); }
INLINE Lanes magnitude_of(Lanes x) { return (Lanes)((Bits)x & INT64_MAX); }
INLINE Lanes with_sign_of(Lanes magnitude, Lanes x) { return (Lanes)((Bits)magnitude | ((Bits)x & INT64_MIN)); }
INLINE Bits is_finite(Lanes x) { return magnitude_of(x) < all(INFINITY); }

INLINE double sum_of(Lanes x) {
    double sum = x[0];
    for (int lane = 1; lane < LANES; lane++) sum += x[lane];
    return sum;
}

INLINE double peak_of(Lanes x) {
    double peak = x[0];
    for (int lane = 1; lane < LANES; lane++) peak = x[lane] > peak ? x[lane] : peak;
    return peak;
}

INLINE long long count_of(Bits x) {
    long long count = 0;
    for (int lane = 0; lane < LANES; lane++) count += x[lane];
    return count;
}

/* AVX2 has no instruction for this. Each half is put into the significand of a large constant, which then goes. */
INLINE Lanes to_double(Unsigned x) {
    Lanes high = (Lanes)((x >> 32) | (Unsigned)all(0x1p84)), low = (Lanes)((x & 0xFFFFFFFF) | (Unsigned)all(0x1p52));
    return (high - (0x1p84 + 0x1p52)) + low;
}

/* exp(x) for x <= 0, to a relative 1e-11, and 0 below -700. It is 2^n·exp(r), with r in ±ln(2)/2. */
INLINE Lanes exponential(Lanes x) {
    const Lanes whole = all(0x1.8p52); /* adding this leaves n in the low bits */
    Lanes shifted = multiply_add(x, all(1.4426950408889634), whole);
    Lanes r = multiply_add(shifted - whole, all(-0.6931471805599453), x), r2 = r * r;
    Lanes even = all(1.0 / 40320), odd = all(1.0 / 362880);
    even = multiply_add(even, r2, all(1.0 / 720)), odd = multiply_add(odd, r2, all(1.0 / 5040));
    even = multiply_add(even, r2, all(1.0 / 24)), odd = multiply_add(odd, r2, all(1.0 / 120));
    even = multiply_add(even, r2, all(1.0 / 2)), odd = multiply_add(odd, r2, all(1.0 / 6));
    even = multiply_add(even, r2, all(1)), odd = multiply_add(odd, r2, all(1));
    return only(x > all(-700), (Lanes)((Unsigned)multiply_add(odd, r, even) + ((Unsigned)shifted << 52)));
}
