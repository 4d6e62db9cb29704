/* What tensor cores compute, bit for bit. This knows nothing of warps or memory.
 *
 * A product has 16 rows, which is what the hardware gives a warp, and one vector of the host's holds a column of them.
 */
#pragma once
#include "matrix_forms.h"
#include "numbers.h"

static const u8 ELEMENT_BITS[] = {[F16] = 16, [BF16] = 16, [TF32] = 32, [E4M3] = 8, [E5M2] = 8, [F32] = 32, [F64] = 64,
                                  [S8] = 8,   [U8] = 8,    [S4] = 4,    [U4] = 4,   [S32] = 32, [B1] = 1};

enum { ROWS = 16, MOST_DEPTH = 256, MOST_COLUMNS = 256, MOST_FLOAT_DEPTH = 64 };

/* An element lies in the low bits of its word, and the others may be anything. */
typedef u32 Column[ROWS];

typedef struct {
    u32 sm;
    Issuer issuer;
    MatrixElement a, b, c, d;
    IntegerSum integer_sum;
    u32 columns, depth;
    u32 b_column_step, b_depth_step; /* in words. B has no gaps */
    const u16 *present;              /* of a sparse A: for each of its columns, the rows that hold an element */
} Product;

/* Turns C into D. Absent elements of A must be zero. */
void multiply_add(const Product *product, const Column *a, const u32 *b, Column *sums);
void multiply_add_doubles(const Product *product, const f64 (*a)[ROWS], const f64 *b, f64 (*sums)[ROWS]);
