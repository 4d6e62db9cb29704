/* What Python tells the tensor-core instructions. Each has a MatrixForm as its table.
 *
 * Generates: instructions/matrix_abi.py
 */
#pragma once
#include <stdint.h>

typedef enum { F16, BF16, TF32, E4M3, E5M2, F32, F64, S8, U8, S4, U4, S32, B1 } MatrixElement;

/* The assembler gives each of these to the hardware in its own way. A quad pair is the eight lanes of `mma.m8n8k4`. */
typedef enum { ISSUER_MMA, ISSUER_WMMA, ISSUER_WGMMA, ISSUER_QUAD_PAIR } Issuer;
typedef enum { INTEGER_SUM_WRAPPING, INTEGER_SUM_SATURATING, INTEGER_SUM_DIFFERING_BITS } IntegerSum;
typedef enum { MATRIX_A, MATRIX_B, MATRIX_C, MATRIX_D } Matrix;

typedef struct {
    Issuer issuer;
    IntegerSum integer_sum;
    MatrixElement elements[4];
    uint32_t registers[4];         /* none for a matrix that a descriptor gives */
    uint32_t by_columns[4];        /* in memory for `wmma`, and among the lanes for a quad pair */
    uint32_t rows, columns, depth; /* of one warp's product, counting the zeros of a sparse A */
    uint32_t is_sparse;
} MatrixForm;
