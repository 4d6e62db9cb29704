// cudaGetDeviceProperties, whose struct is laid out differently in CUDA 12 and 13.
#include <cstring>

#include "arrays.h"
#include "device.h"

template <class Properties>
static void fill_properties(Properties *properties, int device) {
    demand(properties, "the place for its result is null");
    check_device(device);
    Properties &p = *properties;
    memset(&p, 0, sizeof p);
    device_name().copy(p.name, sizeof p.name - 1);
    memcpy(&p.uuid, DEVICE_UUID, sizeof DEVICE_UUID);
    p.totalGlobalMem = card().memory;
#define FIELD(field, attribute) p.field = device_attribute(cudaDevAttr##attribute)
    FIELD(sharedMemPerBlock, MaxSharedMemoryPerBlock);
    FIELD(regsPerBlock, MaxRegistersPerBlock);
    FIELD(warpSize, WarpSize);
    FIELD(memPitch, MaxPitch);
    FIELD(maxThreadsPerBlock, MaxThreadsPerBlock);
    FIELD(maxThreadsDim[0], MaxBlockDimX);
    FIELD(maxThreadsDim[1], MaxBlockDimY);
    FIELD(maxThreadsDim[2], MaxBlockDimZ);
    FIELD(maxGridSize[0], MaxGridDimX);
    FIELD(maxGridSize[1], MaxGridDimY);
    FIELD(maxGridSize[2], MaxGridDimZ);
    FIELD(totalConstMem, TotalConstantMemory);
    FIELD(major, ComputeCapabilityMajor);
    FIELD(minor, ComputeCapabilityMinor);
    FIELD(textureAlignment, TextureAlignment);
    FIELD(texturePitchAlignment, TexturePitchAlignment);
    FIELD(multiProcessorCount, MultiProcessorCount);
    FIELD(canMapHostMemory, CanMapHostMemory);
    FIELD(surfaceAlignment, SurfaceAlignment);
    FIELD(concurrentKernels, ConcurrentKernels);
    FIELD(asyncEngineCount, AsyncEngineCount);
    FIELD(unifiedAddressing, UnifiedAddressing);
    FIELD(memoryBusWidth, GlobalMemoryBusWidth);
    FIELD(l2CacheSize, L2CacheSize);
    FIELD(persistingL2CacheMaxSize, MaxPersistingL2CacheSize);
    FIELD(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor);
    FIELD(streamPrioritiesSupported, StreamPrioritiesSupported);
    FIELD(globalL1CacheSupported, GlobalL1CacheSupported);
    FIELD(localL1CacheSupported, LocalL1CacheSupported);
    FIELD(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor);
    FIELD(regsPerMultiprocessor, MaxRegistersPerMultiprocessor);
    FIELD(managedMemory, ManagedMemory);
    FIELD(concurrentManagedAccess, ConcurrentManagedAccess);
    FIELD(computePreemptionSupported, ComputePreemptionSupported);
    FIELD(canUseHostPointerForRegisteredMem, CanUseHostPointerForRegisteredMem);
    FIELD(cooperativeLaunch, CooperativeLaunch);
    FIELD(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin);
    FIELD(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor);
    FIELD(accessPolicyMaxWindowSize, MaxAccessPolicyWindowSize);
    FIELD(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock);
    FIELD(hostRegisterSupported, HostRegisterSupported);
    FIELD(memoryPoolsSupported, MemoryPoolsSupported);
    FIELD(clusterLaunch, ClusterLaunch);
    int *next = &p.maxTexture1D;
    bool has_linear_limit = &p.maxTexture2D[0] - next == 3; // which CUDA 13 dropped
    for (const TextureLimit &limit : TEXTURE_LIMITS)
        if (has_linear_limit || limit.attribute != cudaDevAttrMaxTexture1DLinearWidth) *next++ = limit.value;
}

#if CUDART_VERSION >= 13000
SERVE(RUNTIME, QUERY, cudaGetDeviceProperties, cudaDeviceProp *properties, int device) {
    fill_properties(properties, device);
}

// CUDA 12's cudaDeviceProp, with runs of fields that stay zero as arrays.
struct PropertiesIn12 {
    char name[256], uuid[16], luid[12];
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize;
    size_t memPitch;
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
    size_t totalConstMem;
    int major, minor;
    size_t textureAlignment, texturePitchAlignment;
    int deviceOverlap, multiProcessorCount, kernelExecTimeoutEnabled, integrated, canMapHostMemory, computeMode;
    int maxTexture1D, maxTexture1DMipmap, maxTexture1DLinear, maxTexture2D[2], other_texture_limits[35];
    size_t surfaceAlignment;
    int concurrentKernels, ecc_pci_and_tcc[5], asyncEngineCount, unifiedAddressing, memoryClockRate, memoryBusWidth;
    int l2CacheSize, persistingL2CacheMaxSize, maxThreadsPerMultiProcessor, streamPrioritiesSupported;
    int globalL1CacheSupported, localL1CacheSupported;
    size_t sharedMemPerMultiprocessor;
    int regsPerMultiprocessor, managedMemory, board_and_atomics[3], singleToDoublePrecisionPerfRatio,
        pageableMemoryAccess;
    int concurrentManagedAccess, computePreemptionSupported, canUseHostPointerForRegisteredMem, cooperativeLaunch;
    int cooperativeMultiDeviceLaunch;
    size_t sharedMemPerBlockOptin;
    int host_page_access[2], maxBlocksPerMultiProcessor, accessPolicyMaxWindowSize;
    size_t reservedSharedMemPerBlock;
    int hostRegisterSupported, arrays_and_semaphores[3], memoryPoolsSupported, sharing[6], clusterLaunch, reserved[64];
};
static_assert(sizeof(PropertiesIn12) == 1032);
#else
using PropertiesIn12 = cudaDeviceProp;
#endif

SERVE(RUNTIME, QUERY, cudaGetDeviceProperties_v2, PropertiesIn12 *properties, int device) {
    fill_properties(properties, device);
    PropertiesIn12 &p = *properties;
    FIELD(clockRate, ClockRate);
    FIELD(memoryClockRate, MemoryClockRate);
    FIELD(deviceOverlap, GpuOverlap);
    FIELD(singleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio);
}
SERVE_AS(RUNTIME, QUERY, cudaGetDeviceProperties_in_12, cudaGetDeviceProperties_v2)
#undef FIELD
