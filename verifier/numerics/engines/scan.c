/* The parts of the engine that run on any processor. */
#include "rows.h"

Totals scan_portable(const Plan *plan, const Work *work) { return scan_rows(plan, work); }

#define SIDE 16 /* of the squares that are moved at once: a line of the cache in float32 */

INLINE void transpose_matrix(const char *from, char *to, size_t rows, size_t columns, const size_t width) {
    for (size_t top = 0; top < rows; top += SIDE) {
        for (size_t left = 0; left < columns; left += SIDE) {
            if (top + SIDE <= rows && left + SIDE <= columns) {
                /* Whole lines in and whole lines out, since rows a power of two apart evict each other. */
                char square[SIDE][SIDE * 8], line[SIDE * 8];
                for (size_t i = 0; i < SIDE; i++)
                    memcpy(square[i], from + ((top + i) * columns + left) * width, SIDE * width);
                for (size_t j = 0; j < SIDE; j++) {
                    for (size_t i = 0; i < SIDE; i++) memcpy(line + i * width, square[i] + j * width, width);
                    memcpy(to + ((left + j) * rows + top) * width, line, SIDE * width);
                }
                continue;
            }
            for (size_t i = top; i < rows && i < top + SIDE; i++)
                for (size_t j = left; j < columns && j < left + SIDE; j++)
                    memcpy(to + (j * rows + i) * width, from + (i * columns + j) * width, width);
        }
    }
}

void transpose(const char *from, char *to, size_t outer, size_t length, size_t inner, size_t width) {
    const size_t bytes = length * inner * width;
    for (size_t slab = 0; slab < outer; slab++, from += bytes, to += bytes) {
        switch (width) { /* a constant width makes each copy one instruction */
        case 1: transpose_matrix(from, to, length, inner, 1); break;
        case 2: transpose_matrix(from, to, length, inner, 2); break;
        case 4: transpose_matrix(from, to, length, inner, 4); break;
        case 8: transpose_matrix(from, to, length, inner, 8); break;
        }
    }
}
