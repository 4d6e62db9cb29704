#include "device.h"

#include <cstdio>
#include <cstring>
#include <utility>

#include "arrays.h"
#include "code.h"
#include "memory.h"
#include "order.h"
#include "repeats.h"
#include "reports.h"
#include "server.h"

Allowance allowance;

static SimCard chosen_card;
static SimMachine *running_machine;
// By cudaLimit, as CUDA starts them.
static size_t limits[] = {1 << 10, 1 << 20, 8 << 20, 2, 2048, 64, 0};

static SimCard card_named(const char *name) {
    SimCard found;
    memcpy(&found, ask({"card", name}).front().data(), sizeof found);
    return found;
}

const SimCard &card() {
    if (!chosen_card.sm) chosen_card = card_named("");
    return chosen_card;
}

static void on_finding(void *, const SimFinding *found) {
    Finding finding{found->kind, found->text, std::string(found->kernel) + " " + found->memory, {}, {}};
    for (uint32_t i = 0; i < found->place_count; i++) {
        auto &places = i + found->context_count < found->place_count ? finding.places : finding.context;
        places.push_back({found->places[i].file, found->places[i].line});
    }
    report_finding(finding);
}

static void on_output(void *, const char *text, size_t size) {
    if (allowance.is_quiet) return;
    fwrite(text, 1, size, stdout);
    fflush(stdout);
}

static void locate_buffer(void *, uint64_t tag, bool freed, SimPlace *place) {
    const Allocation *allocation = allocation_tagged(tag);
    *place = machine_place(!allocation ? nullptr : freed ? allocation->freed_at : allocation->made_at);
}

static void apply_limits() { sim_set_limits(machine(), limits[cudaLimitStackSize], limits[cudaLimitMallocHeapSize]); }

SimMachine *machine() {
    static const SimListener listener{nullptr, on_finding, on_output, locate_buffer, nullptr};
    if (!running_machine) {
        if (!(running_machine = sim_create(&card(), &listener))) throw std::bad_alloc();
        apply_limits();
    }
    return running_machine;
}

void choose_card(const char *name) {
    if (!strcmp(name, chosen_card.name)) return;
    chosen_card = card_named(name);
    if (!running_machine) return;
    wait_for_device();
    forget_repeats();
    unload_modules();
    sim_destroy(std::exchange(running_machine, nullptr));
    add_memory_to_machine();
    load_managed_variables();
}

void reset_device() {
    wait_for_device();
    free_all_memory();
    reset_modules();
    lasting_error = cudaSuccess;
}

std::string device_name() { return "Simulated " + capitalised(card().name); }

void check_device(int ordinal) {
    if (ordinal) fail(cudaErrorInvalidDevice, "there is one simulated device, and its number is 0");
}

static size_t &limit_for(int limit) {
    if (limit < 0 || limit >= (int)std::size(limits)) fail(cudaErrorUnsupportedLimit, "there is no such limit");
    return limits[limit];
}

size_t device_limit(int limit) { return limit_for(limit); }

void set_device_limit(int limit, size_t value) {
    demand(limit != cudaLimitStackSize || value <= 512 << 10, "a thread's stack is at most 512 KiB");
    limit_for(limit) = value;
    forget_repeats();
    apply_limits();
}

int device_attribute(int attribute) {
    const SimCard &c = card();
    switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return c.sm / 10;
    case cudaDevAttrComputeCapabilityMinor: return c.sm % 10;
    case cudaDevAttrMultiProcessorCount: return c.multiprocessors;
    case cudaDevAttrMaxThreadsPerMultiProcessor: return c.threads_per_multiprocessor;
    case cudaDevAttrMaxBlocksPerMultiprocessor: return c.blocks_per_multiprocessor;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return c.shared_per_block;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return c.shared_per_multiprocessor;
    case cudaDevAttrReservedSharedMemoryPerBlock: return c.reserved_shared;
    case cudaDevAttrL2CacheSize: return c.l2_cache;
    case cudaDevAttrMaxPersistingL2CacheSize: return c.sm >= 80 ? c.l2_cache / 2 : 0;
    case cudaDevAttrMaxAccessPolicyWindowSize: return c.sm >= 80 ? 128 << 20 : 0;
    case cudaDevAttrGlobalMemoryBusWidth: return c.memory_bus_bits;
    case cudaDevAttrClockRate: return c.clock_khz;
    case cudaDevAttrMemoryClockRate: return c.memory_clock_khz;
    case cudaDevAttrClusterLaunch:
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED: return c.most_cluster_blocks > 0;
    case cudaDevAttrWarpSize:
    case cudaDevAttrTexturePitchAlignment: return 32;
    case cudaDevAttrMaxThreadsPerBlock:
    case cudaDevAttrMaxBlockDimX:
    case cudaDevAttrMaxBlockDimY: return 1024;
    case cudaDevAttrMaxBlockDimZ: return 64;
    case cudaDevAttrMaxGridDimX:
    case cudaDevAttrMaxPitch: return INT32_MAX;
    case cudaDevAttrMaxGridDimY:
    case cudaDevAttrMaxGridDimZ: return 65535;
    case cudaDevAttrMaxSharedMemoryPerBlock: return DEFAULT_SHARED_BYTES;
    case cudaDevAttrMaxRegistersPerBlock:
    case cudaDevAttrMaxRegistersPerMultiprocessor:
    case cudaDevAttrTotalConstantMemory: return 65536;
    case cudaDevAttrTextureAlignment:
    case cudaDevAttrSurfaceAlignment: return 512;
    case cudaDevAttrAsyncEngineCount:
    case cudaDevAttrSingleToDoublePrecisionPerfRatio: return 2;
    case cudaDevAttrGpuOverlap:
    case cudaDevAttrCanMapHostMemory:
    case cudaDevAttrConcurrentKernels:
    case cudaDevAttrUnifiedAddressing:
    case cudaDevAttrStreamPrioritiesSupported:
    case cudaDevAttrGlobalL1CacheSupported:
    case cudaDevAttrLocalL1CacheSupported:
    case cudaDevAttrManagedMemory:
    case cudaDevAttrConcurrentManagedAccess:
    case cudaDevAttrComputePreemptionSupported:
    case cudaDevAttrCanUseHostPointerForRegisteredMem:
    case cudaDevAttrCooperativeLaunch:
    case cudaDevAttrHostRegisterSupported:
    case cudaDevAttrMemoryPoolsSupported: return 1;
    }
    for (const TextureLimit &limit : TEXTURE_LIMITS)
        if (limit.attribute == attribute) return limit.value;
    return 0;
}
