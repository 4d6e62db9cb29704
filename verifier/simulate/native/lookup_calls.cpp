// The calls by which a program finds the driver's other calls.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "reports.h"

// Calls whose parameters changed in CUDA 11.4 or later. For any other, every caller wants the newest.
static const struct {
    const char *symbol;
    int since;
} REVISIONS[] = {
    {"cuCtxCreate_v3", 11040},
    {"cuCtxCreate_v4", 12050},
    {"cuCtxGetDevice_v2", 13000},
    {"cuGetProcAddress_v2", 12000},
    {"cuStreamGetCaptureInfo_v3", 12030},
    {"cuStreamGetCtx_v2", 12050},
};

// Beside this library, and not by its name alone, which a real driver may have taken.
static void *our_driver() {
    Dl_info ours;
    dladdr((void *)&our_driver, &ours);
    std::string path = ours.dli_fname;
    return dlopen((path.substr(0, path.rfind('/')) + "/libcuda.so.1").c_str(), RTLD_NOW);
}

static void *driver_function(const std::string &name, int version, bool is_per_thread) {
    static void *driver = our_driver();
    for (const char *revision : {"_v4", "_v3", "_v2", ""}) {
        std::string symbol = name + revision;
        auto is_too_new = [&](const auto &known) { return symbol == known.symbol && version < known.since; };
        if (std::any_of(std::begin(REVISIONS), std::end(REVISIONS), is_too_new)) continue;
        for (const char *variant : {"_ptsz", "_ptds"})
            if (void *found = is_per_thread ? dlsym(driver, (symbol + variant).c_str()) : nullptr) return found;
        if (void *found = dlsym(driver, symbol.c_str())) return found;
    }
    return nullptr;
}

SERVE(DRIVER, QUERY, cuGetProcAddress_v2, const char *name, void **function, int version, uint64_t flags, int *status) {
    demand(name, "its name is null");
    bool is_per_thread =
        flags ? flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : current_call->signature.traits & PER_THREAD;
    give(function, driver_function(name, version, is_per_thread));
    give_if_asked(status, *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}
SERVE_ON_STREAM_AS(RUNTIME, QUERY, cudaGetDriverEntryPointByVersion, cuGetProcAddress_v2)

SERVE(DRIVER, QUERY, cuGetProcAddress, const char *name, void **function, int version, uint64_t flags) {
    serve_cuGetProcAddress_v2(name, function, version, flags, nullptr);
    if (!*function) fail(cudaErrorSymbolNotFound);
}

SERVE_ON_STREAM(RUNTIME, QUERY, cudaGetDriverEntryPoint, const char *name, void **function, uint64_t flags,
                int *status) {
    serve_cuGetProcAddress_v2(name, function, CUDA_VERSION, flags, status);
}

static bool starts_with_any(const std::string &text, std::initializer_list<const char *> starts) {
    return std::any_of(starts.begin(), starts.end(),
                       [&](const char *start) { return !text.compare(0, strlen(start), start); });
}

// NVIDIA's own runtime and libraries reach the driver through this undocumented call, which cannot be served.
SERVE_DIRECTLY(int, cuGetExportTable, const void **table) {
    Dl_info caller{};
    dladdr(__builtin_return_address(0), &caller);
    std::string path = caller.dli_fname ? caller.dli_fname : "", file = path.substr(path.rfind('/') + 1);
    if (table) *table = nullptr;
    // Compilers and profilers ask too, and do their work without it.
    if (starts_with_any(
            file, {"libnvrtc", "libnvJitLink", "libnvvm", "libnvfatbin", "libcupti", "libcufile", "ptxas", "nvlink"}))
        return CUDA_ERROR_NOT_SUPPORTED;
    std::lock_guard locked(device_lock);
    if (starts_with_any(file, {"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse",
                               "libcutensor", "libnccl", "libnpp", "libnvjpeg"}))
        report_problem(Problem::LACKS, "The simulator lacks NVIDIA's " + file + ", which the program uses.");
    else
        report_problem(Problem::ERROR,
                       "`" + file +
                           "` was built elsewhere with a static CUDA runtime, which cannot be simulated. "
                           "Build it again under `verifier simulate`, from a clean build folder.");
    return CUDA_ERROR_NOT_SUPPORTED;
}
