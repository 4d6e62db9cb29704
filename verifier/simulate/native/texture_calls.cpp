// The runtime's and the driver's calls on texture and surface objects, with the rules that their headers state.
#include <cstring>
#include <map>

#include "arrays.h"
#include "device.h"
#include "repeats.h"
#include "texture_object.h"

// What an object was made from.
struct Descriptions {
    uint64_t mark;
    cudaResourceDesc resource;
    cudaTextureDesc sampling;
};
static LASTING(objects, std::map<uint64_t, Descriptions>);

static SimTextureObject object_over(uint64_t address, TexelFormat format, uint32_t rank) {
    SimTextureObject object{};
    object.address = address, object.rank = rank;
    object.sizes[1] = object.sizes[2] = object.layers = 1;
    object.channels = format.channels, object.channel_bytes = format.channel_bytes;
    object.kind = (SimChannelKind)format.kind;
    return object;
}

static SimTextureObject object_over(const Array &array) {
    bool has_layers = array.flags & (cudaArrayLayered | cudaArrayCubemap);
    uint32_t rank = 1 + !!array.extent.height + (array.extent.depth && !has_layers);
    SimTextureObject object = object_over(array.address, array.format, rank);
    object.pitch = array.pitch(), object.sizes[0] = array.extent.width, object.sizes[1] = array.rows();
    (has_layers ? object.layers : object.sizes[2]) = array.slices();
    object.is_layered = array.flags & cudaArrayLayered, object.is_cube = array.flags & cudaArrayCubemap;
    return object;
}

static uint64_t texture_address(const void *address) {
    demand(live_allocation_at(address), "its memory is not the device's");
    demand((uint64_t)address % device_attribute(cudaDevAttrTextureAlignment) == 0,
           "its address is not aligned to `textureAlignment`");
    return (uint64_t)address;
}

static SimTextureObject object_over(const cudaResourceDesc &resource) {
    if (resource.resType == cudaResourceTypeArray) return object_over(arrays[resource.res.array.array]);
    if (resource.resType == cudaResourceTypeLinear) {
        const auto &given = resource.res.linear;
        TexelFormat format(&given.desc);
        SimTextureObject object = object_over(texture_address(given.devPtr), format, 1);
        size_t texels = given.sizeInBytes / format.bytes();
        demand(texels && texels <= MOST_LINEAR_TEXELS, "it has no texel, or more than the card allows");
        object.sizes[0] = texels, object.is_linear_memory = true;
        return object;
    }
    demand(resource.resType == cudaResourceTypePitch2D, "its resource is no array and no memory");
    const auto &given = resource.res.pitch2D;
    TexelFormat format(&given.desc);
    SimTextureObject object = object_over(texture_address(given.devPtr), format, 2);
    demand(given.width && given.width <= MOST_TEXTURE_WIDTH && given.height && given.height <= MOST_PITCHED_HEIGHT,
           "its width or its height is 0, or more than the card allows");
    demand(given.pitchInBytes >= given.width * format.bytes() && given.pitchInBytes <= MOST_TEXTURE_PITCH,
           "its pitch is below its width, or more than the card allows");
    demand(given.pitchInBytes % device_attribute(cudaDevAttrTexturePitchAlignment) == 0,
           "its pitch is not a multiple of `texturePitchAlignment`");
    object.sizes[0] = given.width, object.sizes[1] = given.height, object.pitch = given.pitchInBytes;
    return object;
}

static void set_sampling(SimTextureObject &object, const cudaTextureDesc &given) {
    if (given.sRGB || given.seamlessCubemap) lack("textures in sRGB, and seamless cubemaps");
    bool is_floating = object.kind == SIM_FLOATING_CHANNELS;
    object.gives_unit_values =
        given.readMode == cudaReadModeNormalizedFloat && !is_floating && object.channel_bytes < 4;
    if (object.is_linear_memory) { // a texel outside it reads as zero
        object.addressing[0] = SIM_BORDER;
        return;
    }
    object.interpolates = given.filterMode == cudaFilterModeLinear;
    if (object.interpolates && !is_floating && !object.gives_unit_values)
        fail(cudaErrorInvalidFilterSetting, "only a texture that is read as floats can be filtered");
    object.has_unit_coordinates = given.normalizedCoords;
    for (int axis = 0; axis < 3; axis++) {
        auto mode = (SimAddressing)given.addressMode[axis];
        object.addressing[axis] = given.normalizedCoords || mode == SIM_BORDER ? mode : SIM_CLAMP;
    }
    memcpy(object.border, given.borderColor, sizeof object.border);
}

static uint64_t publish(SimTextureObject object, const Descriptions &descriptions) {
    object.mark = descriptions.mark;
    Allocation &record = allocate(MemoryKind::DEVICE, sizeof object);
    rename(record, object.mark == SIM_TEXTURE_MARK ? "a texture object" : "a surface object", 0);
    memcpy(record.data, &object, sizeof object);
    objects[record.address] = descriptions;
    return record.address;
}

// Field by field, since the struct is shorter in CUDA 12.
static void copy_resource(cudaResourceDesc &to, const cudaResourceDesc &from) {
    to.resType = from.resType, to.res.pitch2D = from.res.pitch2D;
}

static cudaResourceDesc copy_of(const cudaResourceDesc *given) {
    demand(given, "its resource descriptor is null");
    cudaResourceDesc copy{};
    copy_resource(copy, *given);
    return copy;
}

SERVE(RUNTIME, WORK, cudaCreateTextureObject, uint64_t *result, const cudaResourceDesc *resource,
      const cudaTextureDesc *sampling, const void *view) {
    demand(result && sampling, "the place for its result, or its texture descriptor, is null");
    if (view) lack("views of a texture's resource");
    Descriptions descriptions{SIM_TEXTURE_MARK, copy_of(resource), *sampling};
    SimTextureObject object = object_over(descriptions.resource);
    set_sampling(object, *sampling);
    *result = publish(object, descriptions);
}

SERVE(RUNTIME, WORK, cudaCreateSurfaceObject, uint64_t *result, const cudaResourceDesc *resource) {
    demand(result, "the place for its result is null");
    Descriptions descriptions{SIM_SURFACE_MARK, copy_of(resource)};
    demand(resource->resType == cudaResourceTypeArray, "its resource is not an array");
    *result = publish(object_over(descriptions.resource), descriptions);
}

static const Descriptions &descriptions_of(uint64_t handle, uint64_t mark) {
    auto found = objects.find(handle);
    demand(found != objects.end() && found->second.mark == mark, "its object was never made, or is destroyed");
    return found->second;
}

template <const uint64_t &MARK>
static void serve_destroy(uint64_t handle) {
    if (!handle) return;
    descriptions_of(handle, MARK);
    objects.erase(handle);
    forget_repeats(); // since a launch's footprint does not show which objects it used
    if (Allocation *record = live_allocation_at((void *)handle)) release(*record, current_site());
}
SERVE_AS(RUNTIME, WORK, cudaDestroyTextureObject, destroy<SIM_TEXTURE_MARK>)
SERVE_AS(RUNTIME, WORK, cudaDestroySurfaceObject, destroy<SIM_SURFACE_MARK>)
SERVE_AS(DRIVER, WORK, cuTexObjectDestroy, destroy<SIM_TEXTURE_MARK>)
SERVE_AS(DRIVER, WORK, cuSurfObjectDestroy, destroy<SIM_SURFACE_MARK>)

template <const uint64_t &MARK>
static void serve_resource_of(cudaResourceDesc *result, uint64_t handle) {
    demand(result, "the place for its result is null");
    copy_resource(*result, descriptions_of(handle, MARK).resource);
}
SERVE_AS(RUNTIME, QUERY, cudaGetTextureObjectResourceDesc, resource_of<SIM_TEXTURE_MARK>)
SERVE_AS(RUNTIME, QUERY, cudaGetSurfaceObjectResourceDesc, resource_of<SIM_SURFACE_MARK>)

SERVE(RUNTIME, QUERY, cudaGetTextureObjectTextureDesc, cudaTextureDesc *result, uint64_t handle) {
    give(result, descriptions_of(handle, SIM_TEXTURE_MARK).sampling);
}

SERVE(RUNTIME, QUERY, cudaDeviceGetTexture1DLinearMaxWidth, size_t *texels, const cudaChannelFormatDesc *, int device) {
    check_device(device);
    give(texels, MOST_LINEAR_TEXELS);
}

// ---- The driver's, whose enums have the runtime's values

static cudaResourceDesc for_the_runtime(const CUDA_RESOURCE_DESC *given) {
    demand(given, "its resource descriptor is null");
    cudaResourceDesc resource{(cudaResourceType)given->resType};
    const auto &linear = given->res.linear;
    const auto &rows = given->res.pitch2D;
    if (given->resType == CU_RESOURCE_TYPE_ARRAY) resource.res.array.array = (cudaArray_t)given->res.array.hArray;
    if (given->resType == CU_RESOURCE_TYPE_LINEAR)
        resource.res.linear = {(void *)linear.devPtr, TexelFormat(linear.format, linear.numChannels).description(),
                               linear.sizeInBytes};
    if (given->resType == CU_RESOURCE_TYPE_PITCH2D)
        resource.res.pitch2D = {(void *)rows.devPtr, TexelFormat(rows.format, rows.numChannels).description(),
                                rows.width, rows.height, rows.pitchInBytes};
    return resource;
}

SERVE(DRIVER, WORK, cuTexObjectCreate, uint64_t *result, const CUDA_RESOURCE_DESC *resource,
      const CUDA_TEXTURE_DESC *given, const void *view) {
    demand(given, "its texture descriptor is null");
    cudaTextureDesc sampling{};
    memcpy(sampling.addressMode, given->addressMode, sizeof sampling.addressMode);
    memcpy(sampling.borderColor, given->borderColor, sizeof sampling.borderColor);
    sampling.filterMode = (cudaTextureFilterMode)given->filterMode;
    sampling.readMode = given->flags & CU_TRSF_READ_AS_INTEGER ? cudaReadModeElementType : cudaReadModeNormalizedFloat;
    sampling.normalizedCoords = !!(given->flags & CU_TRSF_NORMALIZED_COORDINATES);
    sampling.sRGB = !!(given->flags & CU_TRSF_SRGB);
    sampling.seamlessCubemap = !!(given->flags & CU_TRSF_SEAMLESS_CUBEMAP);
    cudaResourceDesc converted = for_the_runtime(resource);
    serve_cudaCreateTextureObject(result, &converted, &sampling, view);
}

SERVE(DRIVER, WORK, cuSurfObjectCreate, uint64_t *result, const CUDA_RESOURCE_DESC *resource) {
    cudaResourceDesc converted = for_the_runtime(resource);
    serve_cudaCreateSurfaceObject(result, &converted);
}
