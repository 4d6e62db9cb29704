/* Making a run of elements ready for the rules, as assess.py does: widened, rounded, and with NaN set aside. */
#pragma once
#include "lanes.h"

#define CHUNK 256 /* elements: all that is made of them stays in the first cache */
#define EACH(i, chunk) for (size_t i = 0, stop = (chunk)->groups; i < stop; i++)

typedef struct {
    Lanes a[CHUNK / LANES], e[CHUNK / LANES], error[CHUNK / LANES];
    Bits live[CHUNK / LANES]; /* not filled if `all_live` */
    size_t count, groups;     /* of elements, and of whole Lanes; the last is padded with zeros */
    int all_live;
} Chunk;

INLINE float from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, 4);
    return value;
}

INLINE double from_half(uint16_t bits) {
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16, rest = bits & 0x7FFF;
    if (rest < 0x400) return (sign ? -0x1p-24 : 0x1p-24) * rest;
    return from_bits(sign | ((rest << 13) + (rest >= 0x7C00 ? 0x70000000 : 0x38000000)));
}

#define WIDEN(Stored, value)                                                                                           \
    for (; i < count; i++) {                                                                                           \
        Stored x;                                                                                                      \
        memcpy(&x, bytes + i * sizeof x, sizeof x);                                                                    \
        to[i] = (value);                                                                                               \
    }                                                                                                                  \
    break

/* Returns whether every value is exact as a double. */
static int widen(Operand from, size_t start, size_t count, double *restrict to) {
    const char *restrict bytes = from.bytes + start * width_of(from.type);
    size_t i = 0;
    int exact = 1;
    switch (from.type) {
    case FLOAT64: WIDEN(double, x);
    case FLOAT32: WIDEN(float, x);
    case FLOAT16:
#if LANES == 8
        for (; i + 8 <= count; i += 8)
            _mm512_store_pd(to + i, _mm512_cvtps_pd(_mm256_cvtph_ps(_mm_loadu_si128((const void *)(bytes + 2 * i)))));
#elif LANES == 4
        for (; i + 4 <= count; i += 4)
            _mm256_store_pd(to + i, _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadu_si64(bytes + 2 * i))));
#endif
        WIDEN(uint16_t, from_half(x));
    case BFLOAT16: WIDEN(uint16_t, from_bits((uint32_t)x << 16));
    case INT16: WIDEN(int16_t, x);
    case UINT16: WIDEN(uint16_t, x);
    case INT32: WIDEN(int32_t, x);
    case UINT32: WIDEN(uint32_t, x);
    case INT64: WIDEN(int64_t, (exact &= -(1LL << 53) < x && x < 1LL << 53, x));
    case UINT64: WIDEN(uint64_t, (exact &= x < 1ULL << 53, (int64_t)x));
    case BYTE: WIDEN(uint8_t, from.table[x]);
    }
    return exact;
}

/* The power of two at or below a magnitude, or the format's smallest normal number. */
INLINE Lanes binade_of(Lanes magnitude, Lanes smallest) {
    return (Lanes)((Bits)larger(magnitude, smallest) & (Bits)all(INFINITY));
}

/* A magnitude is rounded to `bits` by adding its binade times 2^(53 - bits), which must not overflow. */
#define LARGEST_TO_ROUND 0x1p900

INLINE int needs_rounding(Format format, int type) {
    const int own_bits = type == FLOAT32 ? 24 : type == FLOAT16 ? 11 : type == BFLOAT16 ? 8 : 0;
    return format.bits && format.bits != own_bits;
}

/* Returns whether it could. */
static int round_to(Format format, Lanes *values, const Chunk *chunk) {
    const Lanes smallest = all(ldexp(1, format.min_exponent)), lift = all(ldexp(1, 53 - format.bits));
    Bits too_large = {0};
    EACH(i, chunk) {
        Lanes x = values[i], magnitude = magnitude_of(x), big = binade_of(magnitude, smallest) * lift;
        too_large |= (magnitude > all(LARGEST_TO_ROUND)) & is_finite(x);
        values[i] = choose(is_finite(x), with_sign_of((magnitude + big) - big, x), x);
    }
    return !any(too_large);
}

static int is_all_finite(const Chunk *chunk) {
    Bits seen = {0}; /* x - x has no bit set, unless it is NaN */
    EACH(i, chunk) seen |= (Bits)(chunk->a[i] - chunk->a[i]) | (Bits)(chunk->e[i] - chunk->e[i]);
    return !any(seen != 0);
}

INLINE Lanes saturated(Lanes x, double largest) {
    return choose(magnitude_of(x) == all(INFINITY), with_sign_of(all(largest), x), x);
}

/* Judges NaN and infinity, and zeroes them along with what the mask leaves out. */
static void set_aside(const Plan *plan, const uint8_t *restrict mask, Chunk *chunk, Totals *totals, Row *row) {
    int64_t selected[CHUNK] __attribute__((aligned(64)));
    const size_t count = chunk->count;
    for (size_t i = 0; i < count; i++) selected[i] = mask && !mask[i] ? 0 : -1;
    for (size_t i = count; i < chunk->groups * LANES; i++) selected[i] = 0;
    const int64_t nan_equal = -plan->nan_equal, inf_equal = -(plan->infinity == INF_EQUAL);
    const int saturates = plan->infinity == INF_SATURATE;
    Bits compared = {0}, failing = {0}, live = {0};
    EACH(i, chunk) {
        Lanes a = chunk->a[i], e = chunk->e[i];
        if (saturates) a = saturated(a, plan->largest), e = saturated(e, plan->largest);
        Bits chosen, finite = is_finite(a) & is_finite(e);
        memcpy(&chosen, selected + i * LANES, sizeof chosen);
        Bits accepted = finite | ((a != a) & (e != e) & nan_equal) | ((a == e) & inf_equal), kept = chosen & finite;
        compared -= chosen, failing -= chosen & ~accepted, live -= kept;
        chunk->a[i] = only(kept, a), chunk->e[i] = only(kept, e), chunk->live[i] = kept;
    }
    totals->compared += count_of(compared);
    totals->non_finite += count_of(failing);
    row->wrong += count_of(failing);
    row->live += count_of(live);
}

static void prepare(const Plan *plan, const Work *work, size_t start, size_t count, Chunk *chunk, Totals *totals,
                    Row *row) {
    double *a = (double *)chunk->a, *e = (double *)chunk->e;
    chunk->count = count, chunk->groups = (count + LANES - 1) / LANES;
    int exact = widen(work->actual, start, count, a);
    if (plan->has_bounds) {
        const double low = plan->low, high = plan->high;
        for (size_t i = 0; i < count; i++) {
            double raised = a[i] < low ? low : a[i];
            e[i] = raised > high ? high : raised;
        }
    } else {
        exact &= widen(work->expected, start, count, e);
    }
    for (size_t i = count; i < chunk->groups * LANES; i++) a[i] = e[i] = 0;
    if (needs_rounding(plan->round_actual, work->actual.type)) exact &= round_to(plan->round_actual, chunk->a, chunk);
    if (needs_rounding(plan->round_expected, work->expected.type))
        exact &= round_to(plan->round_expected, chunk->e, chunk);
    totals->declined |= !exact;
    chunk->all_live = !work->mask && is_all_finite(chunk);
    if (chunk->all_live)
        totals->compared += count, row->live += count;
    else
        set_aside(plan, work->mask ? work->mask + start : NULL, chunk, totals, row);
}
