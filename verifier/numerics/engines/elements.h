/* The statistics of every scan, and the element rules: rules/band.py and rules/ulps.py. */
#pragma once
#include "chunk.h"

/* Totals that are still spread over the lanes. */
typedef struct {
    Lanes sum_error, max_error, max_relative, max_used, max_expected, max_ulps;
    Bits wrong, nonzero, zero_passes;
} Running;

INLINE Lanes allowed_for(Lanes a, Lanes e, const Plan *plan) {
    Lanes scale = plan->scale == SCALE_EXPECTED ? e
                  : plan->scale == SCALE_ACTUAL ? a
                  : plan->scale == SCALE_LARGER ? larger(a, e)
                                                : choose(e > all(1e-5), e, all(1));
    return plan->take_max ? larger(scale * plan->rtol, all(plan->atol)) : scale * plan->rtol + plan->atol;
}

/* How many values of a narrower format than double lie between zero and a magnitude that is rounded to it. */
INLINE Lanes ordinal_of(Lanes magnitude, int bits, Lanes smallest, Lanes lift) {
    Lanes binade = binade_of(magnitude, smallest), big = binade * lift;
    Unsigned within = (Unsigned)(magnitude + big) - (Unsigned)big;
    Unsigned below = ((Unsigned)binade - (Unsigned)smallest) >> (53 - bits);
    return (Lanes)((within + below) | (Unsigned)all(0x1p52)) - 0x1p52;
}

/* A double's ordinal is its bits, which are too many to subtract as doubles. */
INLINE Lanes double_steps_apart(Lanes a, Lanes e) {
    Unsigned x = (Unsigned)magnitude_of(a), y = (Unsigned)magnitude_of(e), is_below = (Unsigned)((Bits)(x - y) < 0);
    Lanes distance = (Lanes)(((x - y) ^ is_below) - is_below);
    return to_double((Unsigned)choose(((Bits)a ^ (Bits)e) < 0, (Lanes)(x + y), distance));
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
            if (bits == 53) {
                steps = double_steps_apart(a, e), from_zero = to_double((Unsigned)magnitude);
            } else if (bits) {
                from_zero = ordinal_of(magnitude, bits, smallest, lift);
                Lanes own = with_sign_of(ordinal_of(magnitude_of(a), bits, smallest, lift), a);
                steps = magnitude_of(own - with_sign_of(from_zero, e));
            }
            if (plan.direction != BOTH_SIDES) steps = only(error > zero, steps);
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
    const int two_sided = plan->direction == BOTH_SIDES, band = plan->has_band, ulps = plan->has_ulps;
    const int plain_band = two_sided && band && !ulps && !plan->take_max;
#define JUDGE_WITH(...) judge_with((Plan){__VA_ARGS__}, chunk, running, ahead, pace)
    if (plain_band && plan->scale == SCALE_EXPECTED)
        JUDGE_WITH(.has_band = 1, .atol = plan->atol, .rtol = plan->rtol);
    else if (plain_band && plan->scale == SCALE_BENCHDNN)
        JUDGE_WITH(.has_band = 1, .atol = plan->atol, .rtol = plan->rtol, .scale = SCALE_BENCHDNN);
    else if (two_sided && !band && ulps && plan->ulp_format.bits == 24)
        JUDGE_WITH(.has_ulps = 1, .ulps = plan->ulps, .ulp_format = {24, -126});
    else if (two_sided && !band && ulps)
        JUDGE_WITH(.has_ulps = 1, .ulps = plan->ulps, .ulp_format = plan->ulp_format);
    else if (two_sided && !band)
        JUDGE_WITH(0);
    else
        judge_with(*plan, chunk, running, ahead, pace);
}
