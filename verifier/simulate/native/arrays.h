// CUDA arrays. Each is device memory that the program has no address for, with its rows laid end to end.
#pragma once
#include <array>

#include "copies.h"

// In texels, but for the pitch. They are the same on every card.
constexpr int MOST_TEXTURE_WIDTH = 131072, MOST_TEXTURE_HEIGHT = 65536, MOST_VOLUME_WIDTH = 16384;
constexpr int MOST_LAYER_WIDTH = 32768, MOST_LAYERS = 2048;
constexpr int MOST_LINEAR_TEXELS = 1 << 28, MOST_PITCHED_HEIGHT = 65000, MOST_TEXTURE_PITCH = 2097120;

struct TextureLimit {
    cudaDeviceAttr attribute;
    int value;
};
// In the order of CUDA 12's cudaDeviceProp.
extern const std::array<TextureLimit, 40> TEXTURE_LIMITS;

struct TexelFormat {
    // Fails unless CUDA takes it.
    explicit TexelFormat(const cudaChannelFormatDesc *description);
    TexelFormat(CUarray_format format, unsigned channels);

    uint32_t bytes() const { return channels * channel_bytes; }
    cudaChannelFormatDesc description() const;

    uint32_t channels, channel_bytes;
    cudaChannelFormatKind kind;
};

struct Array {
    Array(TexelFormat format, cudaExtent extent, unsigned flags);

    size_t pitch() const { return extent.width * format.bytes(); }
    size_t rows() const { return std::max<size_t>(extent.height, 1); }
    size_t slices() const { return std::max<size_t>(extent.depth, 1); }
    size_t size() const { return pitch() * rows() * slices(); }
    // One side of a copy, which must fit. Widths and x are in bytes.
    Pitched box(cudaPos position, cudaExtent copied) const;
    // The address of bytes that run on from row to row, which must fit.
    void *run(size_t x, size_t y, size_t bytes) const;

    TexelFormat format;
    cudaExtent extent; // in texels, with 0 for a dimension that it lacks. The depth may count layers
    unsigned flags;
    uint64_t address;
};

extern Handles<Array> &arrays;
