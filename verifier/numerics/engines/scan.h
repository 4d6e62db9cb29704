/* The common scan. assess.py defines the rules; the counts here must equal its counts. */
#include <stddef.h>
#include <stdint.h>

enum { FLOAT64, FLOAT32, FLOAT16, BFLOAT16 };
enum { SCALE_EXPECTED, SCALE_ACTUAL, SCALE_LARGER };
enum { BOTH_SIDES, AT_MOST, AT_LEAST };
enum { INF_EQUAL, INF_SATURATE, INF_FAIL };

typedef struct {
    double atol, rtol, largest;
    int take_max, scale, direction, nan_equal, infinity;
} Limits;

typedef struct {
    long long mismatches, non_finite, nonzero, zero_passes;
    double sum_error, max_error, max_relative, max_used, max_expected;
} Summary;

typedef struct {
    const char *bytes; /* need not be aligned */
    int type;
} Operand;

static inline size_t width_of(int type) { return type == FLOAT64 ? 8 : type == FLOAT32 ? 4 : 2; }

int scan_has_avx2(void);
Summary scan(Operand actual, Operand expected, size_t count, const Limits *limits, int vectorised);
