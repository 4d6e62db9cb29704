/* Build without fast-math and with -ffp-contract=off: a fused multiply-add moves the tolerance's edge. */
#include "scan.h"

#include <math.h>
#include <string.h>

static inline float from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, 4);
    return value;
}

static inline double load(Operand from, size_t i) {
    const char *at = from.bytes + i * width_of(from.type);
    if (from.type == FLOAT64) {
        double value;
        memcpy(&value, at, 8);
        return value;
    }
    if (from.type == FLOAT32) {
        float value;
        memcpy(&value, at, 4);
        return value;
    }
    uint16_t bits;
    memcpy(&bits, at, 2);
    if (from.type == BFLOAT16) return from_bits((uint32_t)bits << 16);
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16, rest = bits & 0x7FFF;
    if (rest < 0x400) return (sign ? -0x1p-24 : 0x1p-24) * rest;
    return from_bits(sign | ((rest << 13) + (rest >= 0x7C00 ? 0x70000000 : 0x38000000)));
}

/* Ignores a NaN in `x`, which is what 0/0 gives. */
static inline double larger(double x, double y) { return x > y ? x : y; }

static inline double error_of(double difference, const Limits *limits) {
    if (limits->direction == BOTH_SIDES) return fabs(difference);
    return larger(limits->direction == AT_MOST ? difference : -difference, 0);
}

static inline double allowed_for(double a, double e, const Limits *limits) {
    double scale = limits->scale == SCALE_EXPECTED ? e : limits->scale == SCALE_ACTUAL ? a : larger(a, e);
    double relative = limits->rtol * scale;
    return limits->take_max ? larger(relative, limits->atol) : relative + limits->atol;
}

static void scan_portable(Operand actual, Operand expected, size_t start, size_t stop, const Limits *limits,
                          Summary *total) {
    Summary s = *total;
    for (size_t i = start; i < stop; i++) {
        double a = load(actual, i), e = load(expected, i);
        if (!isfinite(a) || !isfinite(e)) {
            if (limits->infinity == INF_SATURATE) {
                if (isinf(a)) a = copysign(limits->largest, a);
                if (isinf(e)) e = copysign(limits->largest, e);
            }
            if (!isfinite(a) || !isfinite(e)) {
                int accepted = (limits->nan_equal && isnan(a) && isnan(e)) || (limits->infinity == INF_EQUAL && a == e);
                s.mismatches += !accepted;
                s.non_finite += !accepted;
                continue;
            }
        }
        double magnitude = fabs(e), error = error_of(a - e, limits), allowed = allowed_for(fabs(a), magnitude, limits);
        s.mismatches += error > allowed;
        s.sum_error += error;
        s.max_error = larger(error, s.max_error);
        s.max_used = larger(error / allowed, s.max_used);
        if (magnitude > 0) {
            s.nonzero++;
            s.zero_passes += magnitude <= allowed_for(0, magnitude, limits);
            s.max_relative = larger(error / magnitude, s.max_relative);
            s.max_expected = larger(magnitude, s.max_expected);
        }
    }
    *total = s;
}

#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2,f16c")))
#define INLINE static inline __attribute__((always_inline)) AVX2
#define TILE 2048

int scan_has_avx2(void) {
    unsigned a, b, c, d;
    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
}

INLINE __m256d load4(const char *bytes, int type, size_t i) {
    const char *at = bytes + i * width_of(type);
    if (type == FLOAT64) return _mm256_loadu_pd((const double *)at);
    if (type == FLOAT32) return _mm256_cvtps_pd(_mm_loadu_ps((const float *)at));
    __m128i bits = _mm_loadl_epi64((const __m128i *)at);
    if (type == FLOAT16) return _mm256_cvtps_pd(_mm_cvtph_ps(bits));
    return _mm256_cvtps_pd(_mm_castsi128_ps(_mm_unpacklo_epi16(_mm_setzero_si128(), bits)));
}

INLINE __m256d abs4(__m256d x) { return _mm256_andnot_pd(_mm256_set1_pd(-0.0), x); }
INLINE __m256i count4(__m256i count, __m256d mask) { return _mm256_sub_epi64(count, _mm256_castpd_si256(mask)); }
INLINE long long total4(__m256i x) { return x[0] + x[1] + x[2] + x[3]; }
INLINE double peak4(__m256d x, double peak) { return larger(larger(larger(x[0], x[1]), larger(x[2], x[3])), peak); }

INLINE __m256d error4(__m256d difference, int direction) {
    if (direction == BOTH_SIDES) return abs4(difference);
    return _mm256_max_pd(direction == AT_MOST ? difference : _mm256_mul_pd(difference, _mm256_set1_pd(-1)),
                         _mm256_setzero_pd());
}

INLINE __m256d allowed4(__m256d a, __m256d e, Limits limits) {
    __m256d scale = limits.scale == SCALE_EXPECTED ? e : limits.scale == SCALE_ACTUAL ? a : _mm256_max_pd(a, e);
    __m256d relative = scale * limits.rtol, absolute = _mm256_set1_pd(limits.atol);
    return limits.take_max ? _mm256_max_pd(relative, absolute) : _mm256_add_pd(relative, absolute);
}

/* Adds one tile to `total` and returns 1, or returns 0 if the tile holds a NaN or an infinity. */
INLINE int scan_tile(Operand actual, Operand expected, size_t start, Limits limits, Summary *total) {
    const __m256d zero = _mm256_setzero_pd();
    __m256d sum = zero, max_error = zero, max_relative = zero, max_used = zero, max_expected = zero;
    __m256i mismatches = _mm256_setzero_si256(), nonzero = mismatches, zero_passes = mismatches;
    for (size_t i = start; i < start + TILE; i += 4) {
        __m256d a = load4(actual.bytes, actual.type, i), e = load4(expected.bytes, expected.type, i);
        __m256d magnitude = abs4(e), error = error4(a - e, limits.direction);
        __m256d allowed = allowed4(abs4(a), magnitude, limits), is_nonzero = _mm256_cmp_pd(magnitude, zero, _CMP_GT_OQ);
        __m256d passes = _mm256_cmp_pd(magnitude, allowed4(zero, magnitude, limits), _CMP_LE_OQ);
        /* A one-sided error hides a NaN or an infinity; times zero, the difference brings it into the sum. */
        sum += limits.direction == BOTH_SIDES ? error : _mm256_add_pd(error, (a - e) * 0.0);
        mismatches = count4(mismatches, _mm256_cmp_pd(error, allowed, _CMP_GT_OQ));
        nonzero = count4(nonzero, is_nonzero);
        zero_passes = count4(zero_passes, _mm256_and_pd(passes, is_nonzero));
        max_error = _mm256_max_pd(error, max_error);
        max_expected = _mm256_max_pd(magnitude, max_expected);
        max_used = _mm256_max_pd(error / allowed, max_used);
        max_relative = _mm256_max_pd(_mm256_and_pd(error / magnitude, is_nonzero), max_relative);
    }
    double sum_error = sum[0] + sum[1] + sum[2] + sum[3];
    if (!isfinite(sum_error)) return 0;
    total->mismatches += total4(mismatches);
    total->nonzero += total4(nonzero);
    total->zero_passes += total4(zero_passes);
    total->sum_error += sum_error;
    total->max_error = peak4(max_error, total->max_error);
    total->max_relative = peak4(max_relative, total->max_relative);
    total->max_used = peak4(max_used, total->max_used);
    total->max_expected = peak4(max_expected, total->max_expected);
    return 1;
}

/* The usual rule on one dtype gets a loop of its own, with every choice made at compile time. */
#define USUAL(TYPE)                                                                                                    \
    case TYPE:                                                                                                         \
        return scan_tile((Operand){actual.bytes, TYPE}, (Operand){expected.bytes, TYPE}, start,                        \
                         (Limits){.atol = limits->atol, .rtol = limits->rtol}, total)

static AVX2 int scan_any_tile(Operand actual, Operand expected, size_t start, const Limits *limits, Summary *total) {
    if (actual.type == expected.type && !limits->take_max && !limits->scale && !limits->direction) {
        switch (actual.type) {
            USUAL(FLOAT64);
            USUAL(FLOAT32);
            USUAL(FLOAT16);
            USUAL(BFLOAT16);
        }
    }
    return scan_tile(actual, expected, start, *limits, total);
}
#else
int scan_has_avx2(void) { return 0; }
#endif

Summary scan(Operand actual, Operand expected, size_t count, const Limits *limits, int vectorised) {
    Summary total = {0};
    size_t done = 0;
#ifdef AVX2
    for (; vectorised && done + TILE <= count; done += TILE) {
        if (!scan_any_tile(actual, expected, done, limits, &total))
            scan_portable(actual, expected, done, done + TILE, limits, &total);
    }
#else
    (void)vectorised;
#endif
    scan_portable(actual, expected, done, count, limits, &total);
    return total;
}
