/* The parts of the engine that run on any processor. */
#define LANES 2
#include "rows.h"

Totals scan_portable(const Plan *plan, const Work *work) { return scan_rows(plan, work); }

#define SIDE 16 /* of the squares that are moved at once: a line of the cache in float32 */

#ifdef __SSE__
#include <xmmintrin.h>

INLINE void turn_square_of_fours(const char *from, size_t from_pitch, char *to, size_t to_pitch) {
    for (size_t j = 0; j < SIDE; j += 4) {
        for (size_t i = 0; i < SIDE; i += 4) {
            __m128 x[4];
            for (size_t k = 0; k < 4; k++) memcpy(&x[k], from + (i + k) * from_pitch + 4 * j, 16);
            _MM_TRANSPOSE4_PS(x[0], x[1], x[2], x[3]);
            for (size_t k = 0; k < 4; k++) memcpy(to + (j + k) * to_pitch + 4 * i, &x[k], 16);
        }
    }
}
#endif

/* A pitch is the bytes from one row to the next. */
INLINE void turn(const char *from, size_t from_pitch, char *to, size_t to_pitch, size_t rows, size_t columns,
                 const size_t width) {
#ifdef __SSE__
    if (width == 4 && rows == SIDE && columns == SIDE) return turn_square_of_fours(from, from_pitch, to, to_pitch);
#endif
    for (size_t j = 0; j < columns; j++)
        for (size_t i = 0; i < rows; i++) memcpy(to + j * to_pitch + i * width, from + i * from_pitch + j * width, width);
}

/* The processor does not foresee a walk through SIDE rows at once. So this asks for the source's square below, and for
 * the last bytes of the target's square that is two steps on. An address beyond either matrix does no harm. */
INLINE void fetch_ahead(uintptr_t from, size_t from_pitch, uintptr_t to, size_t to_pitch, size_t width) {
    for (size_t i = 0; i < SIDE; i++) __builtin_prefetch((const void *)(from + (SIDE + i) * from_pitch), 0, 2);
    for (size_t i = 0; i < SIDE; i++)
        __builtin_prefetch((const void *)(to + (2 * SIDE + i) * to_pitch + SIDE * width - 1), 1, 3);
}

INLINE void transpose_matrix(const char *from, size_t stride, char *to, size_t rows, size_t columns,
                             const size_t width) {
    for (size_t top = 0; top < rows; top += SIDE) {
        for (size_t left = 0; left < columns; left += SIDE) {
            const char *corner = from + (top * stride + left) * width;
            char *target = to + (left * rows + top) * width;
            if (top + SIDE > rows || left + SIDE > columns) {
                size_t height = rows - top < SIDE ? rows - top : SIDE;
                turn(corner, stride * width, target, rows * width, height, columns - left < SIDE ? columns - left : SIDE,
                     width);
                continue;
            }
            fetch_ahead((uintptr_t)corner, stride * width, (uintptr_t)target, rows * width, width);
            /* Each line is read once, since rows that lie a power of two apart evict each other from the cache. */
            char square[SIDE][SIDE * 8];
            for (size_t i = 0; i < SIDE; i++) memcpy(square[i], corner + i * stride * width, SIDE * width);
            turn(square[0], sizeof square[0], target, rows * width, SIDE, SIDE, width);
        }
    }
}

void transpose(const char *from, size_t stride, char *to, size_t outer, size_t length, size_t inner, size_t width) {
    for (size_t slab = 0; slab < outer; slab++) {
        const char *source = from + slab * length * stride * width;
        char *target = to + slab * length * inner * width;
        switch (width) { /* a constant width makes each copy one instruction */
        case 1: transpose_matrix(source, stride, target, length, inner, 1); break;
        case 2: transpose_matrix(source, stride, target, length, inner, 2); break;
        case 4: transpose_matrix(source, stride, target, length, inner, 4); break;
        case 8: transpose_matrix(source, stride, target, length, inner, 8); break;
        }
    }
}
