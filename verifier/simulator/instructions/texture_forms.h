/* What Python tells the instructions on textures and surfaces.
 *
 * Generates: instructions/texture_abi.py
 */
#pragma once
#include <stdint.h>

/* What a surface does with a coordinate that is outside it. */
typedef enum { BOUNDARY_TRAP, BOUNDARY_CLAMP, BOUNDARY_ZERO } Boundary;

typedef struct {
    uint32_t rank, is_layered, is_cube;
    uint32_t has_whole_coordinates;
    uint32_t gathers, gathered_channel; /* one channel of four texels, as `tld4` does */
    Boundary boundary;
} TextureForm;
