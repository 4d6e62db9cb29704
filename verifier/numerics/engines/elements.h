/* The statistics of every scan, and the element rules: rules/band.py and rules/ulps.py. */
#pragma once
#include "chunk.h"

/* Totals that are still spread over the lanes. */
typedef struct {
    Lanes sum_error, max_error, max_relative, max_used, max_expected, max_ulps;
    Bits wrong, nonzero, zero_passes, too_large;
} Running;

INLINE Lanes allowed_for(Lanes a, Lanes e, const Plan *plan) {
    Lanes scale = plan->scale == SCALE_EXPECTED ? e
                  : plan->scale == SCALE_ACTUAL ? a
                  : plan->scale == SCALE_LARGER ? larger(a, e)
                                                : choose(e > all(1e-5), e, all(1));
    return plan->take_max ? larger(scale * plan->rtol, all(plan->atol)) : scale * plan->rtol + plan->atol;
}

/* How many values of a format lie between zero and a magnitude that is rounded to it. */
INLINE Unsigned ordinal_of(Lanes magnitude, int bits, Lanes smallest, Lanes lift) {
    if (bits == 53) return (Unsigned)magnitude;
    Lanes binade = binade_of(magnitude, smallest), big = binade * lift;
    return ((Unsigned)(magnitude + big) - (Unsigned)big) + (((Unsigned)binade - (Unsigned)smallest) >> (53 - bits));
}

INLINE Unsigned steps_apart(Unsigned x, Unsigned y, Bits opposite_signs) {
    Bits below = (Bits)(x - y) < 0;
    Unsigned distance = ((x - y) ^ (Unsigned)below) - (Unsigned)below;
    return (Unsigned)choose(opposite_signs, (Lanes)(x + y), (Lanes)distance);
}

INLINE void judge_with(const Plan plan, Chunk *chunk, Running *running, const char *ahead[2], const size_t pace[2]) {
    const int bits = plan.ulp_format.bits;
    const Lanes zero = all(0), sign = all(plan.direction == AT_LEAST ? -1 : 1);
    const Lanes smallest = plan.has_ulps ? all(ldexp(1, plan.ulp_format.min_exponent)) : zero;
    const Lanes lift = plan.has_ulps ? all(ldexp(1, 53 - bits)) : zero;
    Running r = *running;
    EACH(i, chunk) {
        /* The next chunks come from memory while this one is judged. */
        __builtin_prefetch((const void *)((uintptr_t)ahead[0] + i * pace[0]));
        __builtin_prefetch((const void *)((uintptr_t)ahead[1] + i * pace[1]));
        Lanes a = chunk->a[i], e = chunk->e[i], magnitude = magnitude_of(e);
        Lanes error = plan.direction == BOTH_SIDES ? magnitude_of(a - e) : larger((a - e) * sign, zero);
        Bits nonzero = magnitude > zero, zero_passes = nonzero, wrong = {0};
        if (plan.has_band) {
            Lanes allowed = allowed_for(magnitude_of(a), magnitude, &plan);
            wrong = error > allowed;
            zero_passes &= magnitude <= allowed_for(zero, magnitude, &plan);
            r.max_used = larger(error / allowed, r.max_used);
        }
        if (plan.has_ulps) {
            Lanes steps = error, from_zero = magnitude;
            if (bits) {
                Unsigned x = ordinal_of(magnitude_of(a), bits, smallest, lift);
                Unsigned y = ordinal_of(magnitude, bits, smallest, lift);
                steps = only(error > zero, to_double(steps_apart(x, y, ((Bits)a ^ (Bits)e) < 0)));
                from_zero = to_double(y);
                if (bits < 53) r.too_large |= is_too_large_to_round(larger(magnitude_of(a), magnitude));
            }
            wrong |= steps > all(plan.ulps);
            zero_passes &= from_zero <= all(plan.ulps);
            r.max_ulps = larger(steps, r.max_ulps);
        }
        chunk->error[i] = error;
        r.wrong -= wrong, r.nonzero -= nonzero, r.zero_passes -= zero_passes;
        r.sum_error += error;
        r.max_error = larger(error, r.max_error);
        r.max_expected = larger(magnitude, r.max_expected);
        r.max_relative = larger(only(nonzero, error / magnitude), r.max_relative);
    }
    *running = r;
}

/* The usual rules get loops of their own, with every choice made at compile time. */
static void judge(const Plan *plan, Chunk *chunk, Running *running, const char *ahead[2], const size_t pace[2]) {
    if (plan->direction != BOTH_SIDES || (plan->has_band && (plan->has_ulps || plan->take_max || plan->scale)))
        judge_with(*plan, chunk, running, ahead, pace);
    else if (plan->has_band)
        judge_with((Plan){.has_band = 1, .atol = plan->atol, .rtol = plan->rtol}, chunk, running, ahead, pace);
    else if (plan->has_ulps)
        judge_with((Plan){.has_ulps = 1, .ulps = plan->ulps, .ulp_format = plan->ulp_format}, chunk, running, ahead,
                   pace);
    else
        judge_with((Plan){0}, chunk, running, ahead, pace);
}
