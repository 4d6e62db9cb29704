/* The C engine. assess.py and the rules define what is counted; the counts here must equal theirs.
 * binding.py mirrors these declarations. Raise INTERFACE in both files whenever one of them changes. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#define INTERFACE 5

enum { FLOAT64, FLOAT32, FLOAT16, BFLOAT16, INT16, UINT16, INT32, UINT32, INT64, UINT64, BYTE };
enum { SCALE_EXPECTED, SCALE_ACTUAL, SCALE_LARGER, SCALE_BENCHDNN };
enum { BOTH_SIDES, AT_MOST, AT_LEAST };
enum { INF_EQUAL, INF_SATURATE, INF_FAIL };

typedef struct {
    int bits;         /* of the significand; 0 for no format */
    int min_exponent; /* of the smallest normal number */
} Format;

/* What to do. */
typedef struct {
    int direction, nan_equal, infinity;
    double largest; /* what an infinity saturates to */
    Format round_actual, round_expected;
    int has_bounds; /* expected is then actual, clipped */
    double low, high;
    int has_band, take_max, scale;
    double atol, rtol;
    int has_ulps;
    Format ulp_format; /* with none, a step is 1 */
    double ulps;
    int has_sums, has_softmax, top_k; /* these are for each row */
} Plan;

typedef struct {
    long long compared, mismatches, non_finite, nonzero, zero_passes;
    double sum_error, max_error, max_relative, max_used, max_expected, max_ulps;
    int declined; /* a value was beyond what this engine gets exactly right, so NumPy must take the block */
} Totals;

typedef struct {
    double peak, total, squares;
} Magnitudes;

/* As in sums.py and rules/kl.py, but not scaled. */
typedef struct {
    double live, wrong;
    Magnitudes error, actual, expected;
    double products;
    double expected_peak, actual_peak, expected_mass, actual_mass, gap;
} Row;

typedef struct {
    const char *bytes; /* need not be aligned */
    int type;
    const double *table; /* for BYTE, the value of each: that serves float8, int8 and bool alike */
} Operand;

/* Two matrices in row-major order, and where their results go. */
typedef struct {
    Operand actual, expected;
    const uint8_t *mask; /* or NULL */
    size_t rows, length;
    Row *found;      /* one for each row */
    double *leaders; /* for each row, three times `top_k`: the arrays of rules/top_k.py */
} Work;

static inline size_t width_of(int type) {
    static const size_t widths[] = {8, 4, 2, 2, 2, 2, 4, 4, 8, 8, 1};
    return widths[type];
}

int has_avx2(void);
Totals scan_portable(const Plan *plan, const Work *work);
Totals scan_avx2(const Plan *plan, const Work *work); /* only if has_avx2() */
int has_avx512(void);
Totals scan_avx512(const Plan *plan, const Work *work); /* only if has_avx512() */
/* From (outer, length, inner) to (outer, inner, length), for items of `width` bytes. Rows of `from` start `stride`
 * items apart. */
void transpose(const char *from, size_t stride, char *to, size_t outer, size_t length, size_t inner, size_t width);
