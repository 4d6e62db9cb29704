// The runtime's and the driver's calls that launch kernels, and ask about them.
#include "device.h"
#include "launch.h"

struct Configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};

// An argument of a launch may itself launch, so these nest.
static thread_local Configuration configurations[64];
static thread_local size_t configuration_depth;

SERVE_DIRECTLY(unsigned, __cudaPushCallConfiguration, dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    configurations[configuration_depth++ % std::size(configurations)] = {grid, block, shared, stream};
    return cudaSuccess;
}

SERVE_DIRECTLY(int, __cudaPopCallConfiguration, dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
    if (!configuration_depth) return last_error = cudaErrorMissingConfiguration;
    const Configuration &top = configurations[--configuration_depth % std::size(configurations)];
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream;
    return cudaSuccess;
}

template <bool IS_COOPERATIVE>
static void serve_launch(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
                         cudaStream_t stream) {
    Launch launch(function, grid, block, shared);
    launch.shape.is_cooperative = IS_COOPERATIVE;
    launch.take_arguments(arguments);
    launch.submit(stream);
}
SERVE_ON_STREAM_AS(RUNTIME, WORK | UNHEEDED, cudaLaunchKernel, launch<false>)
SERVE_ON_STREAM_AS(RUNTIME, WORK | UNHEEDED, __cudaLaunchKernel, launch<false>)
SERVE_ON_STREAM_AS(RUNTIME, WORK | UNHEEDED, cudaLaunchCooperativeKernel, launch<true>)

SERVE_ON_STREAM(DRIVER, WORK, cuLaunchKernel, const void *function, unsigned x, unsigned y, unsigned z,
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, cudaStream_t stream,
                void **arguments, void **extra) {
    Launch launch(function, {x, y, z}, {block_x, block_y, block_z}, shared);
    launch.take_arguments(arguments, extra);
    launch.submit(stream);
}

SERVE_ON_STREAM(DRIVER, WORK, cuLaunchCooperativeKernel, const void *function, unsigned x, unsigned y, unsigned z,
                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, cudaStream_t stream,
                void **arguments) {
    serve_launch<true>(function, {x, y, z}, {block_x, block_y, block_z}, arguments, shared, stream);
}

static Launch launch_of(const cudaLaunchConfig_t *config, const void *function) {
    demand(config, "its configuration is null");
    Launch launch(function, config->gridDim, config->blockDim, config->dynamicSmemBytes);
    launch.take_attributes(config->attrs, config->numAttrs);
    return launch;
}

static Launch launch_of(const CUlaunchConfig *config, const void *function) {
    demand(config, "its configuration is null");
    Launch launch(function, {config->gridDimX, config->gridDimY, config->gridDimZ},
                  {config->blockDimX, config->blockDimY, config->blockDimZ}, config->sharedMemBytes);
    launch.take_attributes((const cudaLaunchAttribute *)config->attrs, config->numAttrs);
    return launch;
}

SERVE_ON_STREAM(RUNTIME, WORK | UNHEEDED, cudaLaunchKernelExC, const cudaLaunchConfig_t *config, const void *function,
                void **arguments) {
    Launch launch = launch_of(config, function);
    launch.take_arguments(arguments);
    launch.submit(config->stream);
}

SERVE_ON_STREAM(DRIVER, WORK, cuLaunchKernelEx, const CUlaunchConfig *config, const void *function, void **arguments,
                void **extra) {
    Launch launch = launch_of(config, function);
    launch.take_arguments(arguments, extra);
    launch.submit(config->hStream);
}

// ---- Attributes

SERVE(DRIVER, QUERY, cuFuncGetAttribute, int *value, int attribute, const void *function) {
    give(value, kernel_of(function)->attribute(attribute));
}
SERVE_AS(DRIVER, QUERY, cuKernelGetAttribute, cuFuncGetAttribute)

// Field by field, since the struct's reserved end differs between versions.
SERVE(RUNTIME, QUERY, cudaFuncGetAttributes, cudaFuncAttributes *attributes, const void *function) {
    demand(attributes, "the place for its result is null");
    const Kernel &kernel = *kernel_of(function);
#define FIELD(field, name) attributes->field = kernel.attribute(CU_FUNC_ATTRIBUTE_##name)
    FIELD(sharedSizeBytes, SHARED_SIZE_BYTES);
    FIELD(constSizeBytes, CONST_SIZE_BYTES);
    FIELD(localSizeBytes, LOCAL_SIZE_BYTES);
    FIELD(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
    FIELD(numRegs, NUM_REGS);
    FIELD(ptxVersion, PTX_VERSION);
    FIELD(binaryVersion, BINARY_VERSION);
    FIELD(cacheModeCA, CACHE_MODE_CA);
    FIELD(maxDynamicSharedSizeBytes, MAX_DYNAMIC_SHARED_SIZE_BYTES);
    FIELD(preferredShmemCarveout, PREFERRED_SHARED_MEMORY_CARVEOUT);
    FIELD(clusterDimMustBeSet, CLUSTER_SIZE_MUST_BE_SET);
    FIELD(requiredClusterWidth, REQUIRED_CLUSTER_WIDTH);
    FIELD(requiredClusterHeight, REQUIRED_CLUSTER_HEIGHT);
    FIELD(requiredClusterDepth, REQUIRED_CLUSTER_DEPTH);
    FIELD(clusterSchedulingPolicyPreference, CLUSTER_SCHEDULING_POLICY_PREFERENCE);
    FIELD(nonPortableClusterSizeAllowed, NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
#undef FIELD
}

SERVE(RUNTIME, QUERY, cudaFuncSetAttribute, const void *function, int attribute, int value) {
    kernel_of(function)->set_attribute(attribute, value);
}
SERVE_AS(RUNTIME, QUERY, cudaKernelSetAttributeForDevice, cudaFuncSetAttribute)
SERVE_AS(DRIVER, QUERY, cuFuncSetAttribute, cudaFuncSetAttribute)
SERVE(DRIVER, QUERY, cuKernelSetAttribute, int attribute, int value, const void *function) {
    serve_cudaFuncSetAttribute(function, attribute, value);
}

SERVE(RUNTIME, QUERY, cudaFuncSetCacheConfig, const void *function) { kernel_of(function); }
SERVE_AS(RUNTIME, QUERY, cudaFuncSetSharedMemConfig, cudaFuncSetCacheConfig)
SERVE_AS(DRIVER, QUERY, cuFuncSetCacheConfig, cudaFuncSetCacheConfig)
SERVE_AS(DRIVER, QUERY, cuFuncSetSharedMemConfig, cudaFuncSetCacheConfig)
SERVE_AS(DRIVER, QUERY, cuKernelSetCacheConfig, cudaFuncSetCacheConfig)
SERVE(DRIVER, QUERY, cuFuncLoad, const void *function) { kernel_of(function)->loaded(); }

SERVE(RUNTIME, QUERY, cudaFuncGetName, const char **name, const void *function) {
    give(name, kernel_of(function)->name.c_str());
}
SERVE_AS(DRIVER, QUERY, cuFuncGetName, cudaFuncGetName)
SERVE_AS(DRIVER, QUERY, cuKernelGetName, cudaFuncGetName)

// Callers count the parameters by asking until this fails.
SERVE(RUNTIME, QUERY, cudaFuncGetParamInfo, const void *function, size_t index, size_t *offset, size_t *size) {
    const SimKernelInfo &info = kernel_of(function)->info();
    if (index >= info.parameter_count) fail(cudaErrorInvalidValue);
    give_if_asked(offset, info.parameters[index].offset);
    give_if_asked(size, info.parameters[index].size);
}
SERVE_AS(DRIVER, QUERY, cuFuncGetParamInfo, cudaFuncGetParamInfo)
SERVE_AS(DRIVER, QUERY, cuKernelGetParamInfo, cudaFuncGetParamInfo)

// ---- Occupancy

SERVE(RUNTIME, QUERY, cudaOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks, const void *function, int threads,
      size_t shared) {
    give(blocks, blocks_per_multiprocessor(function, threads, shared));
}
SERVE_AS(RUNTIME, QUERY, cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
         cudaOccupancyMaxActiveBlocksPerMultiprocessor)
SERVE_AS(DRIVER, QUERY, cuOccupancyMaxActiveBlocksPerMultiprocessor, cudaOccupancyMaxActiveBlocksPerMultiprocessor)
SERVE_AS(DRIVER, QUERY, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
         cudaOccupancyMaxActiveBlocksPerMultiprocessor)

// The largest block among those that keep the most threads resident.
SERVE(DRIVER, QUERY, cuOccupancyMaxPotentialBlockSize, int *grid, int *block, const void *function,
      size_t (*shared_for)(int), size_t shared, int limit) {
    int most = kernel_of(function)->info().max_threads, best_threads = 0, best_blocks = 0;
    for (int threads = limit ? std::min(limit, most) : most; threads > 0; threads = (threads - 1) / 32 * 32) {
        int blocks = blocks_per_multiprocessor(function, threads, shared_for ? shared_for(threads) : shared);
        if (blocks * threads > best_blocks * best_threads) best_threads = threads, best_blocks = blocks;
    }
    give(grid, best_blocks * card().multiprocessors);
    give(block, best_threads);
}
SERVE_AS(DRIVER, QUERY, cuOccupancyMaxPotentialBlockSizeWithFlags, cuOccupancyMaxPotentialBlockSize)

SERVE(RUNTIME, QUERY, cudaOccupancyAvailableDynamicSMemPerBlock, size_t *shared, const void *function, int blocks,
      int threads) {
    demand(blocks > 0 && blocks_per_multiprocessor(function, threads, 0) >= blocks, "that many blocks never fit");
    size_t fits = 0, too_much = kernel_of(function)->most_dynamic_shared() + 1;
    while (fits + 1 < too_much) {
        size_t middle = (fits + too_much) / 2;
        (blocks_per_multiprocessor(function, threads, middle) >= blocks ? fits : too_much) = middle;
    }
    give(shared, fits);
}
SERVE_AS(DRIVER, QUERY, cuOccupancyAvailableDynamicSMemPerBlock, cudaOccupancyAvailableDynamicSMemPerBlock)

template <class Config>
static void serve_active_clusters(int *clusters, const void *function, const Config *config) {
    give(clusters, launch_of(config, function).most_active_clusters());
}
SERVE_AS(RUNTIME, QUERY, cudaOccupancyMaxActiveClusters, active_clusters<cudaLaunchConfig_t>)
SERVE_AS(DRIVER, QUERY, cuOccupancyMaxActiveClusters, active_clusters<CUlaunchConfig>)

SERVE(RUNTIME, QUERY, cudaOccupancyMaxPotentialClusterSize, int *blocks, const void *function) {
    uint32_t most = card().most_cluster_blocks;
    give(blocks, kernel_of(function)->allows_large_clusters ? most : std::min(most, PORTABLE_CLUSTER_BLOCKS));
}
SERVE_AS(DRIVER, QUERY, cuOccupancyMaxPotentialClusterSize, cudaOccupancyMaxPotentialClusterSize)
