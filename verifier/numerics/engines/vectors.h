/* The tallies of the rules over a vector: sums.py, rules/kl.py and rules/top_k.py. Each adds a chunk to its row's. */
#pragma once
#include "chunk.h"

typedef struct {
    Lanes peak, total, squares;
} Measuring;

INLINE void measure(Measuring *m, Lanes x) {
    m->peak = larger(magnitude_of(x), m->peak);
    m->total += magnitude_of(x);
    m->squares = multiply_add(x, x, m->squares);
}

INLINE void add_measured(Magnitudes *to, Measuring m) {
    to->peak = peak_of(larger(m.peak, all(to->peak)));
    to->total += sum_of(m.total);
    to->squares += sum_of(m.squares);
}

static void add_sums(const Chunk *chunk, Row *row) {
    Measuring error = {all(0), all(0), all(0)}, actual = error, expected = error;
    Lanes products = all(0);
    EACH(i, chunk) {
        measure(&error, chunk->error[i]), measure(&actual, chunk->a[i]), measure(&expected, chunk->e[i]);
        products = multiply_add(chunk->a[i], chunk->e[i], products);
    }
    add_measured(&row->error, error), add_measured(&row->actual, actual), add_measured(&row->expected, expected);
    row->products += sum_of(products);
}

/* What is left out becomes -inf, which has no probability and leads nothing. */
static void make_logits(Chunk *chunk) {
    if (chunk->all_live) {
        for (size_t i = chunk->count; i < chunk->groups * LANES; i++)
            ((double *)chunk->a)[i] = ((double *)chunk->e)[i] = -INFINITY;
        return;
    }
    EACH(i, chunk) {
        chunk->a[i] = choose(chunk->live[i], chunk->a[i], all(-INFINITY));
        chunk->e[i] = choose(chunk->live[i], chunk->e[i], all(-INFINITY));
    }
}

static void raise_peaks(Row *row, double expected_peak, double actual_peak) {
    if (row->expected_mass > 0) {
        double x = row->expected_peak - expected_peak, y = row->actual_peak - actual_peak, weight = exp(x);
        row->gap = weight > 0 ? weight * (row->gap + row->expected_mass * (x - y)) : 0;
        row->expected_mass *= weight;
        row->actual_mass *= exp(y);
    }
    row->expected_peak = expected_peak, row->actual_peak = actual_peak;
}

static void add_softmax(const Chunk *chunk, Row *row) {
    Lanes e_peak = all(row->expected_peak), a_peak = all(row->actual_peak);
    EACH(i, chunk) e_peak = larger(chunk->e[i], e_peak), a_peak = larger(chunk->a[i], a_peak);
    if (any((e_peak > all(row->expected_peak)) | (a_peak > all(row->actual_peak))))
        raise_peaks(row, peak_of(e_peak), peak_of(a_peak));
    if (row->expected_peak == -INFINITY) return;
    e_peak = all(row->expected_peak), a_peak = all(row->actual_peak);
    Lanes expected_mass = all(0), actual_mass = all(0), gap = all(0);
    EACH(i, chunk) {
        Lanes x = chunk->e[i] - e_peak, y = chunk->a[i] - a_peak, weight = exponential(x);
        expected_mass += weight;
        actual_mass += exponential(y);
        gap = multiply_add(weight, only(x > all(-700), x - y), gap);
    }
    row->expected_mass += sum_of(expected_mass), row->actual_mass += sum_of(actual_mass), row->gap += sum_of(gap);
}

/* Of two equal values, the one with the lower standing leads. */
INLINE int leads(double value, double standing, double other, double other_standing) {
    return value > other || (value == other && standing < other_standing);
}

/* `values` is a heap with the last of the leaders at its root. Without standings, pass `values` for them too. */
static void offer(double *values, double *standings, size_t k, double value, double standing) {
    if (!leads(value, standing, values[0], standings[0])) return;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < k; at = child) {
        if (child + 1 < k && leads(values[child], standings[child], values[child + 1], standings[child + 1])) child++;
        if (!leads(value, standing, values[child], standings[child])) break;
        values[at] = values[child], standings[at] = standings[child];
    }
    values[at] = value, standings[at] = standing;
}

static void add_leaders(const Chunk *chunk, double *leaders, size_t k) {
    double *expected = leaders, *actual = leaders + k, *standing = leaders + 2 * k;
    Lanes last_expected = all(expected[0]), last_actual = all(actual[0]);
    EACH(i, chunk) {
        Lanes a = chunk->a[i], e = chunk->e[i];
        if (!any((e > last_expected) | (a >= last_actual))) continue;
        for (int lane = 0; lane < LANES; lane++) {
            offer(expected, expected, k, e[lane], e[lane]);
            offer(actual, standing, k, a[lane], e[lane]);
        }
        last_expected = all(expected[0]), last_actual = all(actual[0]);
    }
}
