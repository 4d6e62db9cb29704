/* The 128 bytes of a CUtensorMap, as the stand-in for the driver writes them and the tensor copies read them.
 *
 * The layout is our own, with two things kept from the hardware's. Triton builds a map in a kernel from zeros, one
 * field at a time, so there is no mark of validity. And CUTLASS and Triton clear a bit of byte 10 after encoding.
 */
#pragma once
#include <stdint.h>

enum { SIM_TENSOR_MOST_RANK = 5 };

/* Fields hold the arguments of cuTensorMapEncodeTiled or cuTensorMapEncodeIm2col, with the values of cuda.h's enums.
 * The innermost dimension is the first. All that a call does not give is zero. */
typedef struct {
    uint64_t address;
    uint8_t rank, type;
    uint8_t unused;
    uint8_t interleave, swizzle, fills_with_nan, is_im2col;
    uint8_t spare;
    uint64_t strides[SIM_TENSOR_MOST_RANK - 1]; /* in bytes, from the second dimension on */
    uint64_t sizes[SIM_TENSOR_MOST_RANK];
    uint16_t box[SIM_TENSOR_MOST_RANK];
    uint8_t steps[SIM_TENSOR_MOST_RANK]; /* elementStrides */
    uint8_t padding;
    int16_t lower_corner[SIM_TENSOR_MOST_RANK - 2], upper_corner[SIM_TENSOR_MOST_RANK - 2];
    uint16_t channels_per_pixel, pixels_per_column;
    uint64_t reserved;
} SimTensorMap;
