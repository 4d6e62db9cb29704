/* A texture or surface object, as the stand-in for the runtime writes it. Its handle is the address of this record. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* These tell a record from other memory that a wrong handle points to. */
static const uint64_t SIM_TEXTURE_MARK = 0x7e87a2e07e87a2e0, SIM_SURFACE_MARK = 0x5a2face05a2face0;

/* With the values of cudaTextureAddressMode and cudaChannelFormatKind. */
typedef enum { SIM_WRAP, SIM_CLAMP, SIM_MIRROR, SIM_BORDER } SimAddressing;
typedef enum { SIM_SIGNED_CHANNELS, SIM_UNSIGNED_CHANNELS, SIM_FLOATING_CHANNELS } SimChannelKind;

typedef struct {
    uint64_t mark;
    uint64_t address, pitch; /* of the rows, which go on through every slice and layer */
    uint32_t sizes[3];       /* of one layer, in texels; 1 beyond its rank */
    uint32_t layers;         /* of which a cube has six */
    uint32_t rank, channels, channel_bytes;
    SimChannelKind kind;
    bool is_layered, is_cube, is_linear_memory;
    bool interpolates, has_unit_coordinates;
    bool gives_unit_values; /* integers are read as fractions of their largest */
    SimAddressing addressing[3];
    uint32_t border[4]; /* as the results' bits */
} SimTextureObject;
