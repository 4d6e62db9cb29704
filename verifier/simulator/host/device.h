/* The device that host code sees: an A100. This is included in the user's build, since only the user's own toolkit
 * knows how cudaDeviceProp is laid out. */
#if defined(__cplusplus) && !defined(__CUDA_ARCH__)
#include <cuda_runtime_api.h>

#define SIMULATED_DEVICE(BOTH, ATTRIBUTE)                                        \
    BOTH(major, ComputeCapabilityMajor, 8)                                       \
    BOTH(minor, ComputeCapabilityMinor, 0)                                       \
    BOTH(multiProcessorCount, MultiProcessorCount, 108)                          \
    BOTH(warpSize, WarpSize, 32)                                                 \
    BOTH(maxThreadsPerBlock, MaxThreadsPerBlock, 1024)                           \
    BOTH(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor, 2048)         \
    BOTH(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor, 32)             \
    BOTH(maxThreadsDim[0], MaxBlockDimX, 1024)                                   \
    BOTH(maxThreadsDim[1], MaxBlockDimY, 1024)                                   \
    BOTH(maxThreadsDim[2], MaxBlockDimZ, 64)                                     \
    BOTH(maxGridSize[0], MaxGridDimX, 2147483647)                                \
    BOTH(maxGridSize[1], MaxGridDimY, 65535)                                     \
    BOTH(maxGridSize[2], MaxGridDimZ, 65535)                                     \
    BOTH(sharedMemPerBlock, MaxSharedMemoryPerBlock, 49152)                      \
    BOTH(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin, 166912)           \
    BOTH(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor, 167936)   \
    BOTH(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock, 1024)          \
    BOTH(regsPerBlock, MaxRegistersPerBlock, 65536)                              \
    BOTH(regsPerMultiprocessor, MaxRegistersPerMultiprocessor, 65536)            \
    BOTH(totalConstMem, TotalConstantMemory, 65536)                              \
    BOTH(l2CacheSize, L2CacheSize, 41943040)                                     \
    BOTH(memoryBusWidth, GlobalMemoryBusWidth, 5120)                             \
    BOTH(memPitch, MaxPitch, 2147483647)                                         \
    BOTH(unifiedAddressing, UnifiedAddressing, 1)                                \
    BOTH(managedMemory, ManagedMemory, 1)                                        \
    BOTH(concurrentManagedAccess, ConcurrentManagedAccess, 1)                    \
    BOTH(canMapHostMemory, CanMapHostMemory, 1)                                  \
    BOTH(concurrentKernels, ConcurrentKernels, 1)                                \
    BOTH(cooperativeLaunch, CooperativeLaunch, 1)                                \
    BOTH(memoryPoolsSupported, MemoryPoolsSupported, 1)                          \
    ATTRIBUTE(ClockRate, 1410000)                                                \
    ATTRIBUTE(MemoryClockRate, 1215000)

extern "C" __attribute__((weak, visibility("default"))) void simulated_device_properties(cudaDeviceProp *properties) {
    __builtin_memset(properties, 0, sizeof *properties);
    __builtin_strcpy(properties->name, "Simulated sm_80 device");
    properties->totalGlobalMem = 40ull << 30;
#define SIMULATED_SET(field, attribute, value) properties->field = value;
#define SIMULATED_SKIP(attribute, value)
    SIMULATED_DEVICE(SIMULATED_SET, SIMULATED_SKIP)
}

/* Any other attribute is a feature that the device lacks. */
extern "C" __attribute__((weak, visibility("default"))) int simulated_device_attribute(int wanted) {
#define SIMULATED_GIVE(attribute, value) if (wanted == cudaDevAttr##attribute) return value;
#define SIMULATED_GIVE_FIELD(field, attribute, value) SIMULATED_GIVE(attribute, value)
    SIMULATED_DEVICE(SIMULATED_GIVE_FIELD, SIMULATED_GIVE)
    return 0;
}
#endif
