// The driver's calls that encode a tensor map, with the rules that cuda.h states for them.
#include <cstring>

#include "device.h"
#include "tensor_map.h"

static_assert(sizeof(SimTensorMap) == sizeof(CUtensorMap));

struct TensorLayout {
    CUtensorMapDataType type;
    uint32_t rank;
    void *address;
    const uint64_t *sizes, *strides;
    const uint32_t *steps;
    CUtensorMapInterleave interleave;
    CUtensorMapSwizzle swizzle;
    CUtensorMapFloatOOBfill fill;
};

static uint32_t element_bytes(CUtensorMapDataType type) {
    static const uint8_t BYTES[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
    demand((unsigned)type < std::size(BYTES), "the card has no such type of element");
    return BYTES[type];
}

static void check_map_address(const void *map) {
    if (card().sm < 90)
        fail(cudaErrorNotSupported, std::string("the ") + card().name + " has no tensor maps. Use `--gpu h100`");
    demand(map && (uintptr_t)map % 64 == 0, "the map is not aligned to 64 bytes");
}

// `inner` is the number of elements in the box's innermost dimension.
static SimTensorMap encoded(const TensorLayout &layout, uint32_t inner) {
    bool is_interleaved = layout.interleave != CU_TENSOR_MAP_INTERLEAVE_NONE;
    uint64_t alignment = layout.interleave == CU_TENSOR_MAP_INTERLEAVE_32B ? 32 : 16,
             inner_bytes = inner * element_bytes(layout.type);
    demand(layout.rank >= (is_interleaved ? 3 : 1) && layout.rank <= SIM_TENSOR_MOST_RANK, "its rank is out of range");
    demand((uintptr_t)layout.address % alignment == 0,
           "the tensor's address is not aligned to 16 bytes, or 32 if it is interleaved so");
    demand(layout.interleave <= CU_TENSOR_MAP_INTERLEAVE_32B && layout.swizzle <= CU_TENSOR_MAP_SWIZZLE_128B,
           "the card has no such interleave or swizzle");
    demand(alignment == 16 || layout.swizzle == CU_TENSOR_MAP_SWIZZLE_32B,
           "an interleave of 32 bytes needs a swizzle of 32");
    demand(is_interleaved || inner_bytes % 16 == 0, "the box's innermost dimension is not a multiple of 16 bytes");
    demand(is_interleaved || !layout.swizzle || inner_bytes <= 16u << layout.swizzle,
           "the box's innermost dimension is wider than the swizzle");
    demand(!layout.fill || layout.type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
           "only floating-point elements can be filled with NaN");

    SimTensorMap map{};
    map.address = (uint64_t)layout.address;
    map.rank = layout.rank;
    map.type = layout.type;
    map.interleave = layout.interleave;
    map.swizzle = layout.swizzle;
    map.fills_with_nan = layout.fill;
    for (uint32_t axis = 0; axis < layout.rank; axis++) {
        demand(layout.sizes[axis] >= 1 && layout.sizes[axis] <= 1ull << 32, "a dimension is not from 1 to 2^32");
        demand(layout.steps[axis] >= 1 && layout.steps[axis] <= 8, "an element stride is not from 1 to 8");
        map.sizes[axis] = layout.sizes[axis];
        map.steps[axis] = layout.steps[axis];
        if (!axis) continue;
        uint64_t stride = map.strides[axis - 1] = layout.strides[axis - 1];
        demand(stride % alignment == 0 && stride < 1ull << 40, "a stride is not a multiple of 16 bytes below 2^40");
    }
    return map;
}

SERVE(DRIVER, QUERY, cuTensorMapEncodeTiled, SimTensorMap *result, CUtensorMapDataType type, uint32_t rank,
      void *address, const uint64_t *sizes, const uint64_t *strides, const uint32_t *box, const uint32_t *steps,
      CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
      CUtensorMapFloatOOBfill fill) {
    check_map_address(result);
    SimTensorMap map = encoded({type, rank, address, sizes, strides, steps, interleave, swizzle, fill}, box[0]);
    for (uint32_t axis = 0; axis < rank; axis++) {
        demand(box[axis] >= 1 && box[axis] <= 256, "a dimension of the box is not from 1 to 256");
        map.box[axis] = box[axis];
    }
    *result = map;
}

SERVE(DRIVER, QUERY, cuTensorMapEncodeIm2col, SimTensorMap *result, CUtensorMapDataType type, uint32_t rank,
      void *address, const uint64_t *sizes, const uint64_t *strides, const int *lower, const int *upper,
      uint32_t channels, uint32_t pixels, const uint32_t *steps, CUtensorMapInterleave interleave,
      CUtensorMapSwizzle swizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill fill) {
    check_map_address(result);
    demand(rank >= 3, "its rank is below 3");
    demand(channels <= 256 && pixels <= 1024, "it has more than 256 channels a pixel, or 1,024 pixels a column");
    SimTensorMap map = encoded({type, rank, address, sizes, strides, steps, interleave, swizzle, fill}, channels);
    int reach = rank == 3 ? 32768 : rank == 4 ? 128 : 16;
    for (uint32_t axis = 0; axis < rank - 2; axis++) {
        demand(std::min(lower[axis], upper[axis]) >= -reach && std::max(lower[axis], upper[axis]) < reach,
               "a corner is out of range for that rank");
        map.lower_corner[axis] = lower[axis];
        map.upper_corner[axis] = upper[axis];
    }
    map.is_im2col = true;
    map.channels_per_pixel = channels;
    map.pixels_per_column = pixels;
    *result = map;
}

SERVE(DRIVER, QUERY, cuTensorMapReplaceAddress, SimTensorMap *map, void *address) {
    check_map_address(map);
    demand((uintptr_t)address % 16 == 0, "the tensor's address is not aligned to 16 bytes");
    map->address = (uint64_t)address;
}
