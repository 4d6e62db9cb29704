// The runtime's and the driver's calls that allocate, free and describe memory.
#include <cstring>

#include "device.h"
#include "graphs.h"

constexpr size_t PITCH_ALIGNMENT = 512;

static Allocation *allocate_into(void **result, MemoryKind kind, size_t size) {
    give(result, nullptr);
    demand(size || current_call->signature.api != Api::DRIVER, "its size is 0");
    if (!size) return nullptr;
    Allocation &allocation = allocate(kind, size);
    *result = (void *)allocation.address;
    return &allocation;
}

SERVE(RUNTIME, WORK, cudaMalloc, void **result, size_t size) {
    refuse_during_capture();
    allocate_into(result, MemoryKind::DEVICE, size);
}
SERVE_AS(DRIVER, WORK, cuMemAlloc_v2, cudaMalloc)

SERVE(RUNTIME, WORK, cudaMallocPitch, void **result, size_t *pitch, size_t width, size_t height) {
    size_t size;
    give(pitch, (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT);
    serve_cudaMalloc(result, __builtin_mul_overflow(*pitch, height, &size) ? SIZE_MAX : size);
}
SERVE_AS(DRIVER, WORK, cuMemAllocPitch_v2, cudaMallocPitch)

SERVE(RUNTIME, WORK, cudaMalloc3D, cudaPitchedPtr *result, cudaExtent extent) {
    give(result, (cudaPitchedPtr{nullptr, 0, extent.width, extent.height}));
    serve_cudaMallocPitch(&result->ptr, &result->pitch, extent.width, extent.height * extent.depth);
}

SERVE(RUNTIME, WORK, cudaMallocManaged, void **result, size_t size, unsigned flags) {
    demand(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost,
           "its flags are not cudaMemAttachGlobal or cudaMemAttachHost");
    refuse_during_capture();
    allocate_into(result, MemoryKind::MANAGED, size);
}
SERVE_AS(DRIVER, WORK, cuMemAllocManaged, cudaMallocManaged)

SERVE(RUNTIME, WORK, cudaHostAlloc, void **result, size_t size, unsigned flags) {
    demand(flags <= (cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined),
           "it has an unknown flag");
    refuse_during_capture();
    if (Allocation *allocation = allocate_into(result, MemoryKind::PINNED, size)) allocation->flags = flags;
}
SERVE_AS(DRIVER, WORK, cuMemHostAlloc, cudaHostAlloc)
SERVE(RUNTIME, WORK, cudaMallocHost, void **result, size_t size) { serve_cudaHostAlloc(result, size, 0); }
SERVE_AS(DRIVER, WORK, cuMemAllocHost_v2, cudaMallocHost)

SERVE(RUNTIME, WORK, cudaHostRegister, void *address, size_t size, unsigned flags) {
    demand(address && size, "its address or its size is 0");
    demand(!is_device_address((uint64_t)address), "CUDA allocated that memory itself");
    adopt(MemoryKind::REGISTERED, address, size, "", false).flags = flags;
}
SERVE_AS(DRIVER, WORK, cuMemHostRegister_v2, cudaHostRegister)

SERVE(RUNTIME, WORK, cudaHostUnregister, void *address) {
    Allocation *allocation = live_allocation_at(address);
    if (!allocation || allocation->kind != MemoryKind::REGISTERED || allocation->address != (uint64_t)address)
        fail(cudaErrorHostMemoryNotRegistered, "no registered memory starts at that address");
    wait_for_device();
    disown(*allocation);
}
SERVE_AS(DRIVER, WORK, cuMemHostUnregister, cudaHostUnregister)

static Allocation &allocation_to_free(void *address, bool is_pinned) {
    Allocation *allocation = allocation_at((uint64_t)address);
    demand(allocation && allocation->address == (uint64_t)address, "no allocation starts at that address");
    checked_allocation(allocation->address, 0, current_call->title(), current_site(), Mode::FREE);
    MemoryKind kind = allocation->kind;
    if (is_pinned) demand(kind == MemoryKind::PINNED, "that memory is not from `cudaMallocHost` or `cudaHostAlloc`");
    if (!is_pinned) demand(kind != MemoryKind::PINNED, "that is pinned memory, which `cudaFreeHost` frees");
    if (!is_pinned)
        demand((kind == MemoryKind::DEVICE || kind == MemoryKind::MANAGED) && !allocation->is_variable,
               "that memory is not the caller's to free");
    return *allocation;
}

// These wait for the whole device first, as CUDA's do.
static void free_now(void *address, bool is_pinned) {
    if (!address) return;
    refuse_during_capture();
    Allocation &allocation = allocation_to_free(address, is_pinned);
    wait_for_device();
    // Each launch of a graph allocates its memory anew.
    allocation.graph.expired() ? release(allocation, current_site()) : release_after_graphs(allocation);
}

SERVE(RUNTIME, WORK, cudaFree, void *address) { free_now(address, false); }
SERVE_AS(DRIVER, WORK, cuMemFree_v2, cudaFree)
SERVE(RUNTIME, WORK, cudaFreeHost, void *address) { free_now(address, true); }
SERVE_AS(DRIVER, WORK, cuMemFreeHost, cudaFreeHost)

// ---- In the order of a stream. A graph's memory has one address for all of its launches.

static Task task_on_whole(cudaGraphNodeType type, uint64_t address, Mode mode) {
    return task_of_call(type, [=](Step &step) {
        if (Allocation *allocation = live_allocation_at((void *)address))
            step.touch(*allocation, mode, allocation->whole());
    });
}

SERVE_ON_STREAM(RUNTIME, WORK, cudaMallocAsync, void **result, size_t size, cudaStream_t handle) {
    Stream &stream = stream_of(handle);
    if (Allocation *allocation = allocate_into(result, MemoryKind::DEVICE, size)) {
        if (stream.capture) allocation->graph = keepsakes_of_capture();
        stream.submit(task_on_whole(cudaGraphNodeTypeMemAlloc, allocation->address, Mode::ALLOCATE));
    }
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemAllocAsync, cudaMallocAsync)

SERVE_ON_STREAM(RUNTIME, WORK, cudaMallocFromPoolAsync, void **result, size_t size, cudaMemPool_t,
                cudaStream_t stream) {
    serve_cudaMallocAsync(result, size, stream);
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemAllocFromPoolAsync, cudaMallocFromPoolAsync)

SERVE_ON_STREAM(RUNTIME, WORK, cudaFreeAsync, void *address, cudaStream_t handle) {
    if (!address) return;
    Stream &stream = stream_of(handle);
    Allocation &allocation = allocation_to_free(address, false);
    stream.submit(task_on_whole(cudaGraphNodeTypeMemFree, allocation.address, Mode::FREE));
    release_after_graphs(allocation);
}
SERVE_ON_STREAM_AS(DRIVER, WORK, cuMemFreeAsync, cudaFreeAsync)

SERVE(RUNTIME, WORK, cudaGraphAddMemAllocNode, Node **node, cudaGraph_t handle, const cudaGraphNode_t *dependencies,
      size_t count, cudaMemAllocNodeParams *parameters) {
    demand(parameters && parameters->bytesize, "its parameters are null, or its size is 0");
    Graph &graph = graphs[handle];
    std::vector<Node *> earlier = graph.members_among(dependencies, count);
    Allocation &allocation = *allocate_into(&parameters->dptr, MemoryKind::DEVICE, parameters->bytesize);
    allocation.graph = graph.keepsakes;
    give(node, graph.add(task_on_whole(cudaGraphNodeTypeMemAlloc, allocation.address, Mode::ALLOCATE), earlier));
}

SERVE(RUNTIME, WORK, cudaGraphAddMemFreeNode, Node **node, cudaGraph_t handle, const cudaGraphNode_t *dependencies,
      size_t count, void *address) {
    Graph &graph = graphs[handle];
    Allocation &allocation = allocation_to_free(address, false);
    demand(!allocation.graph.expired(), "no graph allocated that memory");
    give(node, graph.add(task_on_whole(cudaGraphNodeTypeMemFree, allocation.address, Mode::FREE),
                         graph.members_among(dependencies, count)));
    release_after_graphs(allocation);
}

// Pools only decide when memory goes back to the system, so they all draw on the same, and keep none.
static std::unordered_map<int, uint64_t> &pool_attributes(void *pool) {
    static LASTING(attributes, std::unordered_map<void *, std::unordered_map<int, uint64_t>>);
    return attributes[pool];
}

static size_t pool_attribute_size(int attribute) {
    return attribute < cudaMemPoolAttrReleaseThreshold ? sizeof(int) : sizeof(uint64_t);
}

SERVE(RUNTIME, QUERY, cudaDeviceGetDefaultMemPool, void **pool, int device) {
    static char default_pool;
    check_device(device);
    give(pool, &default_pool);
}
SERVE_AS(RUNTIME, QUERY, cudaDeviceGetMemPool, cudaDeviceGetDefaultMemPool)
SERVE_AS(DRIVER, QUERY, cuDeviceGetDefaultMemPool, cudaDeviceGetDefaultMemPool)
SERVE_AS(DRIVER, QUERY, cuDeviceGetMemPool, cudaDeviceGetDefaultMemPool)

SERVE(RUNTIME, QUERY, cudaMemPoolCreate, void **pool, const cudaMemPoolProps *properties) {
    demand(properties, "its properties are null");
    if (properties->location.type != cudaMemLocationTypeDevice) lack("pools of host memory");
    give(pool, new_handle());
}
SERVE_AS(DRIVER, QUERY, cuMemPoolCreate, cudaMemPoolCreate)

SERVE(RUNTIME, QUERY, cudaMemPoolSetAttribute, void *pool, int attribute, const void *value) {
    memcpy(&pool_attributes(pool)[attribute], value, pool_attribute_size(attribute));
}
SERVE_AS(DRIVER, QUERY, cuMemPoolSetAttribute, cudaMemPoolSetAttribute)

SERVE(RUNTIME, QUERY, cudaMemPoolGetAttribute, void *pool, int attribute, void *value) {
    bool is_in_use = attribute > cudaMemPoolAttrReleaseThreshold;
    memcpy(value, is_in_use ? &memory_in_use.device_bytes : &pool_attributes(pool)[attribute],
           pool_attribute_size(attribute));
}
SERVE_AS(DRIVER, QUERY, cuMemPoolGetAttribute, cudaMemPoolGetAttribute)

SERVE_AS(RUNTIME, QUERY, cudaDeviceSetMemPool, nothing)
SERVE_AS(RUNTIME, QUERY, cudaMemPoolDestroy, nothing)
SERVE_AS(RUNTIME, QUERY, cudaMemPoolSetAccess, nothing)
SERVE_AS(RUNTIME, QUERY, cudaMemPoolTrimTo, nothing)
SERVE_AS(DRIVER, QUERY, cuDeviceSetMemPool, nothing)
SERVE_AS(DRIVER, QUERY, cuMemPoolDestroy, nothing)
SERVE_AS(DRIVER, QUERY, cuMemPoolSetAccess, nothing)
SERVE_AS(DRIVER, QUERY, cuMemPoolTrimTo, nothing)

// ---- Managed memory is everywhere at once, so advice only has to be about some.

SERVE(RUNTIME, QUERY, cudaMemAdvise, const void *address, size_t size) {
    const Allocation *allocation = live_allocation_at(address);
    bool is_managed =
        allocation && (allocation->kind == MemoryKind::MANAGED || allocation->kind == MemoryKind::VARIABLE);
    demand(is_managed && size <= allocation->end() - (uint64_t)address, "those bytes are not all managed memory");
}
SERVE_AS(RUNTIME, QUERY, cudaMemAdvise_v2, cudaMemAdvise)
SERVE_ON_STREAM_AS(RUNTIME, QUERY, cudaMemPrefetchAsync, cudaMemAdvise)
SERVE_ON_STREAM_AS(RUNTIME, QUERY, cudaMemPrefetchAsync_v2, cudaMemAdvise)
SERVE_AS(DRIVER, QUERY, cuMemAdvise, cudaMemAdvise)
SERVE_AS(DRIVER, QUERY, cuMemAdvise_v2, cudaMemAdvise)
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuMemPrefetchAsync, cudaMemAdvise)
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuMemPrefetchAsync_v2, cudaMemAdvise)
SERVE_ON_STREAM(RUNTIME, QUERY, cudaStreamAttachMemAsync, cudaStream_t, void *address, size_t size) {
    serve_cudaMemAdvise(address, size);
}
SERVE_ON_STREAM_AS(DRIVER, QUERY, cuStreamAttachMemAsync, cudaStreamAttachMemAsync)

// ---- Questions

SERVE(RUNTIME, QUERY, cudaMemGetInfo, size_t *free, size_t *total) {
    give_if_asked(free, card().memory - std::min(card().memory, memory_in_use.device_bytes));
    give_if_asked(total, card().memory);
}
SERVE_AS(DRIVER, QUERY, cuMemGetInfo_v2, cudaMemGetInfo)

static const Allocation &pinned_at(const void *address) {
    const Allocation *allocation = live_allocation_at(address);
    demand(allocation && allocation->is_on_host(), "that is not pinned memory");
    return *allocation;
}

SERVE(RUNTIME, QUERY, cudaHostGetDevicePointer, void **result, void *address) {
    pinned_at(address);
    give(result, address);
}
SERVE_AS(DRIVER, QUERY, cuMemHostGetDevicePointer_v2, cudaHostGetDevicePointer)
SERVE(RUNTIME, QUERY, cudaHostGetFlags, unsigned *flags, void *address) {
    give(flags, pinned_at(address).flags | cudaHostAllocMapped);
}
SERVE_AS(DRIVER, QUERY, cuMemHostGetFlags, cudaHostGetFlags)

static cudaMemoryType memory_type(const Allocation *allocation) {
    if (!allocation) return cudaMemoryTypeUnregistered;
    return allocation->kind == MemoryKind::MANAGED ? cudaMemoryTypeManaged
           : allocation->is_on_host()              ? cudaMemoryTypeHost
                                                   : cudaMemoryTypeDevice;
}

// Field by field, since the struct is shorter in CUDA 12.
SERVE(RUNTIME, QUERY, cudaPointerGetAttributes, cudaPointerAttributes *attributes, void *address) {
    demand(attributes, "the place for its result is null");
    attributes->type = memory_type(live_allocation_at(address));
    bool is_known = attributes->type != cudaMemoryTypeUnregistered;
    attributes->device = is_known ? 0 : cudaInvalidDeviceId;
    attributes->devicePointer = is_known ? address : nullptr;
    attributes->hostPointer = attributes->type == cudaMemoryTypeDevice ? nullptr : address;
}

// For memory that CUDA does not know, each is null.
static void give_pointer_attribute(void *result, int attribute, void *address) {
    const Allocation *allocation = live_allocation_at(address);
    cudaMemoryType type = memory_type(allocation);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return give((void **)result, allocation ? current_context() : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return give((unsigned *)result, type == cudaMemoryTypeManaged ? cudaMemoryTypeDevice : type);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give((void **)result, allocation ? address : nullptr);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return give((void **)result, type == cudaMemoryTypeDevice ? nullptr : address);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return give((uint64_t *)result, allocation ? allocation->tag : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return give((unsigned *)result, type == cudaMemoryTypeManaged);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return give((int *)result, allocation ? 0 : cudaInvalidDeviceId);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give((uint64_t *)result, allocation ? allocation->address : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give((size_t *)result, allocation ? allocation->size : 0);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return give((void **)result, nullptr);
    default: lack("the pointer attribute " + std::to_string(attribute));
    }
}

// Frameworks ask this to tell a host pointer from a device's, so a failure is nothing to report.
SERVE(DRIVER, QUERY, cuPointerGetAttribute, void *result, int attribute, void *address) {
    const Allocation *allocation = live_allocation_at(address);
    if (!allocation ||
        (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && memory_type(allocation) == cudaMemoryTypeDevice))
        fail(cudaErrorInvalidValue);
    give_pointer_attribute(result, attribute, address);
}

SERVE(DRIVER, QUERY, cuPointerGetAttributes, unsigned count, const int *attributes, void **results, void *address) {
    for (unsigned i = 0; i < count; i++) give_pointer_attribute(results[i], attributes[i], address);
}

SERVE(DRIVER, QUERY, cuMemGetAddressRange_v2, uint64_t *start, size_t *size, void *address) {
    const Allocation *allocation = live_allocation_at(address);
    if (!allocation) fail(cudaErrorSymbolNotFound, "no allocation holds that address");
    give_if_asked(start, allocation->address);
    give_if_asked(size, allocation->size);
}
