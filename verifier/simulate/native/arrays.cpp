#include "arrays.h"

#include <cstring>

LASTING(arrays, Handles<Array>)("array");

const std::array<TextureLimit, 40> TEXTURE_LIMITS = {{
    {cudaDevAttrMaxTexture1DWidth, MOST_TEXTURE_WIDTH},
    {cudaDevAttrMaxTexture1DMipmappedWidth, 0},
    {cudaDevAttrMaxTexture1DLinearWidth, MOST_LINEAR_TEXELS},
    {cudaDevAttrMaxTexture2DWidth, MOST_TEXTURE_WIDTH},
    {cudaDevAttrMaxTexture2DHeight, MOST_TEXTURE_HEIGHT},
    {cudaDevAttrMaxTexture2DMipmappedWidth, 0},
    {cudaDevAttrMaxTexture2DMipmappedHeight, 0},
    {cudaDevAttrMaxTexture2DLinearWidth, MOST_TEXTURE_WIDTH},
    {cudaDevAttrMaxTexture2DLinearHeight, MOST_PITCHED_HEIGHT},
    {cudaDevAttrMaxTexture2DLinearPitch, MOST_TEXTURE_PITCH},
    {cudaDevAttrMaxTexture2DGatherWidth, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxTexture2DGatherHeight, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxTexture3DWidth, MOST_VOLUME_WIDTH},
    {cudaDevAttrMaxTexture3DHeight, MOST_VOLUME_WIDTH},
    {cudaDevAttrMaxTexture3DDepth, MOST_VOLUME_WIDTH},
    {cudaDevAttrMaxTexture3DWidthAlt, MOST_VOLUME_WIDTH},
    {cudaDevAttrMaxTexture3DHeightAlt, MOST_VOLUME_WIDTH},
    {cudaDevAttrMaxTexture3DDepthAlt, MOST_VOLUME_WIDTH},
    {cudaDevAttrMaxTextureCubemapWidth, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxTexture1DLayeredWidth, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxTexture1DLayeredLayers, MOST_LAYERS},
    {cudaDevAttrMaxTexture2DLayeredWidth, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxTexture2DLayeredHeight, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxTexture2DLayeredLayers, MOST_LAYERS},
    {cudaDevAttrMaxTextureCubemapLayeredWidth, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxTextureCubemapLayeredLayers, MOST_LAYERS / 6 * 6},
    {cudaDevAttrMaxSurface1DWidth, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxSurface2DWidth, MOST_TEXTURE_WIDTH},
    {cudaDevAttrMaxSurface2DHeight, MOST_TEXTURE_HEIGHT},
    {cudaDevAttrMaxSurface3DWidth, MOST_VOLUME_WIDTH},
    {cudaDevAttrMaxSurface3DHeight, MOST_VOLUME_WIDTH},
    {cudaDevAttrMaxSurface3DDepth, MOST_VOLUME_WIDTH},
    {cudaDevAttrMaxSurface1DLayeredWidth, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxSurface1DLayeredLayers, MOST_LAYERS},
    {cudaDevAttrMaxSurface2DLayeredWidth, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxSurface2DLayeredHeight, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxSurface2DLayeredLayers, MOST_LAYERS},
    {cudaDevAttrMaxSurfaceCubemapWidth, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxSurfaceCubemapLayeredWidth, MOST_LAYER_WIDTH},
    {cudaDevAttrMaxSurfaceCubemapLayeredLayers, MOST_LAYERS / 6 * 6},
}};

TexelFormat::TexelFormat(const cudaChannelFormatDesc *given) {
    demand(given, "its channel descriptor is null");
    if (given->f > cudaChannelFormatKindNone) lack("normalised, compressed and video formats of texels");
    channels = !given->y ? 1 : !given->z ? 2 : 4, channel_bytes = given->x / 8, kind = given->f;
    cudaChannelFormatDesc regular = description();
    bool has_width = given->x == 32 || given->x == 16 || (given->x == 8 && kind != cudaChannelFormatKindFloat);
    if (!has_width || kind == cudaChannelFormatKindNone || memcmp(given, &regular, sizeof regular))
        fail(cudaErrorInvalidChannelDescriptor, "a texel has 1, 2 or 4 channels, all of 8, 16 or 32 bits");
}

TexelFormat::TexelFormat(CUarray_format format, unsigned channels) : channels(channels) {
    demand(channels == 1 || channels == 2 || channels == 4, "a texel has 1, 2 or 4 channels");
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8: kind = cudaChannelFormatKindUnsigned, channel_bytes = 1; break;
    case CU_AD_FORMAT_UNSIGNED_INT16: kind = cudaChannelFormatKindUnsigned, channel_bytes = 2; break;
    case CU_AD_FORMAT_UNSIGNED_INT32: kind = cudaChannelFormatKindUnsigned, channel_bytes = 4; break;
    case CU_AD_FORMAT_SIGNED_INT8: kind = cudaChannelFormatKindSigned, channel_bytes = 1; break;
    case CU_AD_FORMAT_SIGNED_INT16: kind = cudaChannelFormatKindSigned, channel_bytes = 2; break;
    case CU_AD_FORMAT_SIGNED_INT32: kind = cudaChannelFormatKindSigned, channel_bytes = 4; break;
    case CU_AD_FORMAT_HALF: kind = cudaChannelFormatKindFloat, channel_bytes = 2; break;
    case CU_AD_FORMAT_FLOAT: kind = cudaChannelFormatKindFloat, channel_bytes = 4; break;
    default: lack("normalised, compressed and video formats of texels");
    }
}

cudaChannelFormatDesc TexelFormat::description() const {
    int bits = 8 * channel_bytes;
    return {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 2 ? bits : 0, kind};
}

static cudaExtent largest_extent(cudaExtent extent, unsigned flags) {
    if (flags & (cudaArrayLayered | cudaArrayCubemap)) return {MOST_LAYER_WIDTH, MOST_LAYER_WIDTH, MOST_LAYERS};
    if (extent.depth) return {MOST_VOLUME_WIDTH, MOST_VOLUME_WIDTH, MOST_VOLUME_WIDTH};
    bool is_narrow = flags & cudaArrayTextureGather || (flags & cudaArraySurfaceLoadStore && !extent.height);
    return is_narrow ? cudaExtent{MOST_LAYER_WIDTH, MOST_LAYER_WIDTH}
                     : cudaExtent{MOST_TEXTURE_WIDTH, MOST_TEXTURE_HEIGHT};
}

static void check_shape(cudaExtent extent, unsigned flags) {
    if (flags & (cudaArraySparse | cudaArrayDeferredMapping)) lack("arrays that are mapped later");
    bool is_layered = flags & cudaArrayLayered, is_cube = flags & cudaArrayCubemap;
    demand(extent.width, "its width is 0");
    demand(is_layered ? extent.depth : extent.height || !extent.depth, "it has no layers, or a depth and no height");
    demand(!is_cube || (extent.width == extent.height && extent.depth % 6 == 0 && (is_layered || extent.depth == 6)),
           "a cubemap has six square faces");
    demand(!(flags & cudaArrayTextureGather) || (extent.height && !extent.depth), "gathering needs two dimensions");
    cudaExtent largest = largest_extent(extent, flags);
    demand(extent.width <= largest.width && extent.height <= largest.height && extent.depth <= largest.depth,
           "it is larger than the card allows an array of its kind");
}

Array::Array(TexelFormat format, cudaExtent extent, unsigned flags) : format(format), extent(extent), flags(flags) {
    check_shape(extent, flags);
    Allocation &allocation = allocate(MemoryKind::DEVICE, size());
    rename(allocation, "a CUDA array", 0);
    address = allocation.address;
}

static bool fits(size_t start, size_t count, size_t size) { return start <= size && count <= size - start; }

Pitched Array::box(cudaPos at, cudaExtent copied) const {
    demand(fits(at.x, copied.width, pitch()) && fits(at.y, copied.height, rows()) && fits(at.z, copied.depth, slices()),
           "what it copies does not fit in the array. Its widths and offsets may be in bytes, or in texels");
    return {address + (at.z * rows() + at.y) * pitch() + at.x, pitch(), rows() * pitch()};
}

void *Array::run(size_t x, size_t y, size_t bytes) const {
    demand(x <= pitch() && y < rows() && fits(y * pitch() + x, bytes, rows() * pitch()),
           "what it copies does not fit in the array");
    return (void *)(address + y * pitch() + x);
}
