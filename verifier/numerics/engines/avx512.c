/* The scan, compiled for processors with AVX-512. The rest of the module runs on any. */
#include "scan.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <math.h>
#include <string.h>

int has_avx512(void) { return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"); }

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,f16c,fma"))), apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,f16c,fma,prefer-vector-width=512")
#endif

#define LANES 8
#include "rows.h"

Totals scan_avx512(const Plan *plan, const Work *work) { return scan_rows(plan, work); }

#ifdef __clang__
#pragma clang attribute pop
#endif
#else
int has_avx512(void) { return 0; }
Totals scan_avx512(const Plan *plan, const Work *work) { return scan_portable(plan, work); }
#endif
