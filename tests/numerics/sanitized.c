/* Scans buffers of exactly the size needed, at odd addresses, so that the sanitizers see any stray access. */
#include <stdio.h>
#include <stdlib.h>

#include "scan.h"

static char *filled(size_t bytes, int finite) {
    char *block = malloc(bytes + 1);
    for (size_t i = 0; i <= bytes; i++) block[i] = rand() & (finite ? 0x3F : 0xFF);
    return block;
}

int main(void) {
    const size_t counts[] = {0, 1, 3, 5, 2047, 2048, 2049, 6151};
    for (int round = 0; round < 2000; round++) {
        int a_type = round % 4, e_type = round / 4 % 4, finite = rand() % 2;
        size_t count = counts[rand() % 8];
        Limits limits = {1e-3, 0.5, 65504, rand() % 2, rand() % 3, rand() % 3, rand() % 2, rand() % 3};
        char *a = filled(count * width_of(a_type), finite), *e = filled(count * width_of(e_type), finite);
        Operand actual = {a + 1, a_type}, expected = {e + 1, e_type};
        Summary fast = scan(actual, expected, count, &limits, scan_has_avx2());
        Summary plain = scan(actual, expected, count, &limits, 0);
        if (fast.mismatches != plain.mismatches || fast.zero_passes != plain.zero_passes) return 1;
        free(a);
        free(e);
    }
    puts("agreed");
}
