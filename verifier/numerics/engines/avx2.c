/* The scan, compiled for processors with AVX2. The rest of the module runs on any. */
#include "scan.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#include <math.h>
#include <string.h>

int has_avx2(void) {
    unsigned a, b, c, d;
    return __builtin_cpu_supports("avx2") && __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C) && (c & bit_FMA);
}

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,f16c,fma"))), apply_to = function)
#else
#pragma GCC target("avx2,f16c,fma")
#endif

#define LANES 4
#include "rows.h"

Totals scan_avx2(const Plan *plan, const Work *work) { return scan_rows(plan, work); }

#ifdef __clang__
#pragma clang attribute pop
#endif
#else
int has_avx2(void) { return 0; }
Totals scan_avx2(const Plan *plan, const Work *work) { return scan_portable(plan, work); }
#endif
