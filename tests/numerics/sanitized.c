/* Scans buffers of exactly the size needed, at odd addresses, so that the sanitizers see any stray access. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scan.h"

static char *filled(size_t bytes, int finite) {
    char *block = malloc(bytes + 1);
    for (size_t i = 0; i <= bytes; i++) block[i] = rand() & (finite ? 0x3F : 0xFF);
    return block;
}

static Format any_format(void) {
    const Format formats[] = {{0, 0}, {24, -126}, {11, -14}, {4, -6}};
    return formats[rand() % 4];
}

static Plan any_plan(void) {
    return (Plan){
        .direction = rand() % 3, .nan_equal = rand() % 2, .infinity = rand() % 3, .largest = 65504,
        .round_actual = any_format(), .round_expected = any_format(),
        .has_bounds = rand() % 5 == 0, .low = -1, .high = 2,
        .has_band = rand() % 2, .take_max = rand() % 2, .scale = rand() % 4, .atol = 1e-3, .rtol = 0.5,
        .has_ulps = rand() % 2, .ulp_format = any_format(), .ulps = 1000,
        .has_sums = rand() % 2, .has_softmax = rand() % 2, .top_k = rand() % 6,
    };
}

static int scans_agree(void) {
    const size_t lengths[] = {0, 1, 3, 5, 255, 256, 257, 1541};
    const size_t rows = 1 + rand() % 3, length = lengths[rand() % 8], count = rows * length;
    const int a_type = rand() % (BYTE + 1), e_type = rand() % (BYTE + 1), finite = rand() % 2;
    const Plan plan = any_plan();
    double table[256];
    for (int i = 0; i < 256; i++) table[i] = i - 128;
    char *a = filled(count * width_of(a_type), finite), *e = filled(count * width_of(e_type), finite);
    char *mask = filled(count, 1);
    Work work = {{a + 1, a_type, table}, {e + 1, e_type, table}, rand() % 2 ? (uint8_t *)mask + 1 : NULL, rows, length,
                 malloc(rows * sizeof(Row)), malloc(rows * 3 * plan.top_k * sizeof(double))};
    Totals plain = scan_portable(&plan, &work);
    Totals wide = has_avx2() ? scan_avx2(&plan, &work) : plain, wider = has_avx512() ? scan_avx512(&plan, &work) : plain;
    free(a), free(e), free(mask), free(work.found), free(work.leaders);
    return wide.mismatches == plain.mismatches && wide.zero_passes == plain.zero_passes &&
           wider.mismatches == plain.mismatches && wider.zero_passes == plain.zero_passes;
}

static int transposing_twice_changes_nothing(void) {
    const size_t outer = 1 + rand() % 2, length = rand() % 50, inner = rand() % 50, width = 1 << rand() % 4;
    const size_t bytes = outer * length * inner * width;
    char *first = filled(bytes, 0), *turned = filled(bytes, 0), *back = filled(bytes, 0);
    transpose(first + 1, inner, turned + 1, outer, length, inner, width);
    transpose(turned + 1, length, back + 1, outer, inner, length, width);
    int same = !memcmp(first + 1, back + 1, bytes);
    free(first), free(turned), free(back);
    return same;
}

int main(void) {
    for (int round = 0; round < 2000; round++)
        if (!scans_agree() || !transposing_twice_changes_nothing()) return 1;
    puts("agreed");
}
