/* Each kernel is correct where `bug` is 0. All take a matrix x with its strides, and write a contiguous y. */
#include <math.h>
#include <stdint.h>

#define KERNEL(name) void name(float *y, float *x, int rows, int cols, int row_stride, int col_stride, int bug)
#define X(r, c) x[(r) * row_stride + (c) * col_stride]
#define EACH for (int r = 0; r < rows; r++) for (int c = 0; c < cols; c++)
#define Y y[r * cols + c]

KERNEL(unwritten_tail) { EACH if (!bug || c < cols / 32 * 32) Y = 2 * X(r, c); }
KERNEL(unwritten_last_row) { EACH if (!bug || r < rows - 1) Y = 2 * X(r, c); }
KERNEL(unwritten_zeros) { EACH if (!bug || X(r, c) > 0) Y = fmaxf(X(r, c), 0); }
KERNEL(output_never_cleared) { EACH Y = (bug ? Y : 0) + 2 * X(r, c); }
KERNEL(store_past_the_end) {
    int n = rows * cols;
    for (int i = 0; i < (bug ? (n + 7) / 8 * 8 : n); i++) y[i] = 2 * x[i];
}
KERNEL(store_before_the_start) {
    EACH Y = 2 * X(r, c);
    if (bug) y[-1] = 0;
}
KERNEL(store_into_stride_gaps) {
    EACH Y = 2 * X(r, c);
    if (bug) x[1] = 0;
}
KERNEL(input_used_as_scratch) {
    EACH {
        Y = 2 * X(r, c);
        if (bug) X(r, c) = Y;
    }
}
KERNEL(sum_without_mask) {
    for (int r = 0; r < rows; r++) {
        y[r] = 0;
        for (int c = 0; c < (bug ? (cols + 7) / 8 * 8 : cols); c++) y[r] += X(r, c);
    }
}
KERNEL(total_reads_past_the_end) {
    double total = 0;
    for (int i = 0; i < rows * cols + bug; i++) total += x[i];
    y[0] = total;
}
KERNEL(ignored_strides) { EACH Y = 2 * (bug ? x[r * cols + c] : X(r, c)); }
KERNEL(ignored_column_stride) { EACH Y = 2 * x[r * row_stride + c * (bug ? 1 : col_stride)]; }
KERNEL(index_overflow) { for (int i = 0; i < rows * cols; i++) y[bug ? (uint16_t)i : i] = 2 * x[i]; }
KERNEL(off_by_one) { EACH Y = 2 * X(r, (c + bug) % cols); }
KERNEL(one_lane_dropped) { EACH Y = bug && c % 8 == 7 ? 0 : 2 * X(r, c); }
KERNEL(one_tile_skipped) { EACH Y = bug && r / 8 == 1 && c / 16 == 2 ? 0 : 2 * X(r, c); }
KERNEL(one_row_not_scaled) { EACH Y = (bug && r == 5 ? 1 : 2) * X(r, c); }
KERNEL(flipped_sign) { EACH Y = (bug ? -2 : 2) * X(r, c); }
KERNEL(bias_added_twice) { EACH Y = 2 * X(r, c) + 0.5f * bug; }
