/* What Python tells the bulk copies.
 *
 * Generates: instructions/bulk_abi.py
 */
#pragma once
#include <stdint.h>

/* It follows the offsets of the second and third address in a copy's table. */
typedef struct {
    uint32_t rank; /* 0 for a copy of plain bytes */
    uint32_t is_im2col;
    uint32_t to_global, from_global;
    uint32_t multicasts, reduces; /* a reduction's `detail` is an atomic's */
} BulkForm;

/* The `detail` of `tensormap.replace`. */
typedef enum {
    MAP_FIELD_GLOBAL_ADDRESS,
    MAP_FIELD_RANK,
    MAP_FIELD_BOX_DIM,
    MAP_FIELD_GLOBAL_DIM,
    MAP_FIELD_GLOBAL_STRIDE,
    MAP_FIELD_ELEMENT_STRIDE,
    MAP_FIELD_ELEMTYPE,
    MAP_FIELD_INTERLEAVE_LAYOUT,
    MAP_FIELD_SWIZZLE_MODE,
    MAP_FIELD_FILL_MODE,
} MapField;
