/* The scan itself. scan.c compiles it for any processor, and avx2.c and avx512.c again with wider lanes.
 * Build without fast-math and with -ffp-contract=off: a fused multiply-add moves the tolerance's edge. */
#pragma once
#include "elements.h"
#include "vectors.h"

#define AHEAD (4 * CHUNK) /* elements */

static Totals scan_rows(const Plan *plan, const Work *work) {
    const size_t k = plan->top_k, widths[2] = {width_of(work->actual.type), width_of(work->expected.type)};
    const size_t pace[2] = {LANES * widths[0], LANES * widths[1]}, size = work->rows * work->length;
    Totals totals = {0};
    Running running = {0};
    Chunk chunk;
    for (size_t r = 0; r < work->rows; r++) {
        Row row = {.expected_peak = -INFINITY, .actual_peak = -INFINITY};
        double *leaders = k ? work->leaders + 3 * k * r : NULL;
        for (size_t i = 0; i < 3 * k; i++) leaders[i] = -INFINITY;
        for (size_t done = 0; done < work->length; done += CHUNK) {
            size_t start = r * work->length + done, left = work->length - done;
            size_t next = start + AHEAD < size ? start + AHEAD : start;
            const char *ahead[2] = {work->actual.bytes + next * widths[0], work->expected.bytes + next * widths[1]};
            prepare(plan, work, start, left < CHUNK ? left : CHUNK, &chunk, &totals, &row);
            judge(plan, &chunk, &running, ahead, pace);
            if (plan->has_sums) add_sums(&chunk, &row);
            if (plan->has_softmax || k) make_logits(&chunk);
            if (plan->has_softmax) add_softmax(&chunk, &row);
            if (k) add_leaders(&chunk, leaders, k);
        }
        row.wrong += count_of(running.wrong);
        running.wrong = (Bits){0};
        totals.mismatches += row.wrong;
        work->found[r] = row;
    }
    totals.nonzero = count_of(running.nonzero);
    totals.zero_passes = count_of(running.zero_passes);
    totals.sum_error = sum_of(running.sum_error);
    totals.max_error = peak_of(running.max_error);
    totals.max_relative = peak_of(running.max_relative);
    totals.max_used = peak_of(running.max_used);
    totals.max_expected = peak_of(running.max_expected);
    totals.max_ulps = peak_of(running.max_ulps);
    if (plan->has_ulps && plan->ulp_format.bits < 53)
        totals.declined |= totals.max_expected + totals.max_error > LARGEST_TO_ROUND;
    return totals;
}
