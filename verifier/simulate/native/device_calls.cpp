// The runtime's and the driver's calls about the device, its contexts, and errors.
#include <cstring>
#include <utility>

#include "device.h"
#include "streams.h"

struct ErrorName {
    int code;
    const char *name;
};
#include "error_names.h" // exports.py writes RUNTIME_ERRORS and DRIVER_ERRORS there, from the toolkit's headers

// A driver is never older than the runtimes that it serves.
constexpr int DRIVER_VERSION = CUDA_VERSION > 13000 ? CUDA_VERSION : 13000;

// ---- Errors

template <size_t COUNT>
static const char *name_among(const ErrorName (&names)[COUNT], int code) {
    if (code) report_heeded();
    for (const ErrorName &known : names)
        if (known.code == code) return known.name;
    return nullptr;
}

// CUDA's own words, since programs and their tests look for them.
static const char *error_text(int code) {
    switch (code) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInitializationError: return "initialization error";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInvalidPitchValue: return "invalid pitch argument";
    case cudaErrorInvalidSymbol: return "invalid device symbol";
    case cudaErrorInvalidMemcpyDirection: return "invalid copy direction for memcpy";
    case cudaErrorInvalidDeviceFunction: return "invalid device function";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorNoKernelImageForDevice: return "no kernel image is available for execution on the device";
    case cudaErrorInvalidPtx: return "a PTX JIT compilation failed";
    case cudaErrorInvalidResourceHandle: return "invalid resource handle";
    case cudaErrorSymbolNotFound: return "named symbol not found";
    case cudaErrorLaunchOutOfResources: return "too many resources requested for launch";
    case cudaErrorLaunchTimeout: return "the launch timed out and was terminated";
    case cudaErrorAssert: return "device-side assert triggered";
    case cudaErrorLaunchFailure: return "unspecified launch failure";
    case cudaErrorCooperativeLaunchTooLarge: return "too many blocks in cooperative launch";
    case cudaErrorNotSupported: return "operation not supported";
    case cudaErrorStreamCaptureUnsupported: return "operation not permitted when stream is capturing";
    case cudaErrorStreamCaptureInvalidated: return "operation failed due to a previous error during capture";
    default: return nullptr;
    }
}

SERVE_DIRECTLY(const char *, cudaGetErrorName, int code) {
    const char *name = name_among(RUNTIME_ERRORS, code);
    return name ? name : "unrecognized error code";
}

SERVE_DIRECTLY(const char *, cudaGetErrorString, int code) {
    const char *name = serve_cudaGetErrorName(code);
    return error_text(code) ? error_text(code) : name;
}

SERVE_DIRECTLY(int, cudaPeekAtLastError) {
    if (last_error) report_heeded();
    return last_error;
}

SERVE_DIRECTLY(int, cudaGetLastError) {
    if (last_error) report_heeded();
    return std::exchange(last_error, cudaSuccess);
}

SERVE(DRIVER, QUERY, cuGetErrorName, int code, const char **name) {
    give(name, name_among(DRIVER_ERRORS, code));
    if (!*name) fail(cudaErrorInvalidValue);
}

SERVE(DRIVER, QUERY, cuGetErrorString, int code, const char **text) {
    serve_cuGetErrorName(code, text);
    if (error_text(code)) *text = error_text(code);
}

// ---- The device

SERVE(DRIVER, QUERY, cuInit, unsigned flags) { demand(!flags, "its flags must be 0"); }
SERVE(RUNTIME, QUERY, cudaRuntimeGetVersion, int *version) {
    give(version, CUDART_VERSION >= 13000 ? CUDART_VERSION : 13000);
}
SERVE(RUNTIME, QUERY, cudaRuntimeGetVersion_in_12, int *version) {
    give(version, CUDART_VERSION < 13000 ? CUDART_VERSION : 12090);
}
SERVE(RUNTIME, QUERY, cudaDriverGetVersion, int *version) { give(version, DRIVER_VERSION); }
SERVE_AS(DRIVER, QUERY, cuDriverGetVersion, cudaDriverGetVersion)
SERVE(RUNTIME, QUERY, cudaGetDeviceCount, int *count) { give(count, 1); }
SERVE_AS(DRIVER, QUERY, cuDeviceGetCount, cudaGetDeviceCount)
SERVE(RUNTIME, QUERY, cudaGetDevice, int *device) { give(device, 0); }
SERVE_AS(RUNTIME, QUERY, cudaChooseDevice, cudaGetDevice)
SERVE_AS(RUNTIME, QUERY, cudaDeviceGetByPCIBusId, cudaGetDevice)
SERVE_AS(DRIVER, QUERY, cuDeviceGetByPCIBusId, cudaGetDevice)
SERVE_AS(DRIVER, QUERY, cuCtxGetDevice, cudaGetDevice)
SERVE_AS(DRIVER, QUERY, cuCtxGetDevice_v2, cudaGetDevice)

SERVE(DRIVER, QUERY, cuDeviceGet, CUdevice *device, int ordinal) {
    check_device(ordinal);
    give(device, 0);
}

SERVE(RUNTIME, QUERY, cudaDeviceGetAttribute, int *value, int attribute, int device) {
    check_device(device);
    give(value, device_attribute(attribute));
}
SERVE_AS(DRIVER, QUERY, cuDeviceGetAttribute, cudaDeviceGetAttribute)

SERVE(DRIVER, QUERY, cuDeviceGetName, char *name, int size, CUdevice device) {
    check_device(device);
    snprintf(name, size, "%s", device_name().c_str());
}

SERVE(RUNTIME, QUERY, cudaDeviceGetPCIBusId, char *text, int size, int device) {
    check_device(device);
    snprintf(text, size, "0000:00:00.0");
}
SERVE_AS(DRIVER, QUERY, cuDeviceGetPCIBusId, cudaDeviceGetPCIBusId)

SERVE(DRIVER, QUERY, cuDeviceGetUuid, CUuuid *uuid, CUdevice device) {
    check_device(device);
    memcpy(uuid, DEVICE_UUID, sizeof DEVICE_UUID);
}
SERVE_AS(DRIVER, QUERY, cuDeviceGetUuid_v2, cuDeviceGetUuid)

SERVE(DRIVER, QUERY, cuDeviceTotalMem_v2, size_t *size, CUdevice device) {
    check_device(device);
    give(size, card().memory);
}

SERVE(DRIVER, QUERY, cuDeviceComputeCapability, int *major, int *minor, CUdevice device) {
    check_device(device);
    give(major, card().sm / 10);
    give(minor, card().sm % 10);
}

SERVE(RUNTIME, QUERY, cudaDeviceCanAccessPeer, int *can, int device, int peer) {
    check_device(device | peer);
    give(can, 0);
}
SERVE_AS(DRIVER, QUERY, cuDeviceCanAccessPeer, cudaDeviceCanAccessPeer)

SERVE(RUNTIME, QUERY, cudaDeviceEnablePeerAccess) { check_device(1); }
SERVE_AS(RUNTIME, QUERY, cudaDeviceDisablePeerAccess, cudaDeviceEnablePeerAccess)

SERVE(RUNTIME, QUERY, cudaDeviceSetLimit, int limit, size_t value) { set_device_limit(limit, value); }
SERVE_AS(DRIVER, QUERY, cuCtxSetLimit, cudaDeviceSetLimit)
SERVE(RUNTIME, QUERY, cudaDeviceGetLimit, size_t *value, int limit) { give(value, device_limit(limit)); }
SERVE_AS(DRIVER, QUERY, cuCtxGetLimit, cudaDeviceGetLimit)

static unsigned device_flags = cudaDeviceMapHost;
SERVE(RUNTIME, QUERY, cudaSetDeviceFlags, unsigned flags) { device_flags = flags | cudaDeviceMapHost; }
SERVE_AS(DRIVER, QUERY, cuCtxSetFlags, cudaSetDeviceFlags)
SERVE(RUNTIME, QUERY, cudaGetDeviceFlags, unsigned *flags) { give(flags, device_flags); }
SERVE_AS(DRIVER, QUERY, cuCtxGetFlags, cudaGetDeviceFlags)

SERVE(RUNTIME, QUERY, cudaDeviceGetCacheConfig, int *config) { give(config, 0); }
SERVE_AS(RUNTIME, QUERY, cudaDeviceGetSharedMemConfig, cudaDeviceGetCacheConfig)
SERVE_AS(DRIVER, QUERY, cuCtxGetCacheConfig, cudaDeviceGetCacheConfig)
SERVE_AS(DRIVER, QUERY, cuCtxGetSharedMemConfig, cudaDeviceGetCacheConfig)

SERVE(RUNTIME, WORK, cudaDeviceSynchronize) {
    refuse_during_capture();
    wait_for_device();
}
SERVE_AS(RUNTIME, WORK, cudaThreadSynchronize, cudaDeviceSynchronize)
SERVE_AS(DRIVER, WORK, cuCtxSynchronize, cudaDeviceSynchronize)
SERVE_AS(DRIVER, WORK, cuCtxSynchronize_v2, cudaDeviceSynchronize)

SERVE(RUNTIME, QUERY, cudaDeviceReset) { reset_device(); }
SERVE_AS(RUNTIME, QUERY, cudaThreadExit, cudaDeviceReset)
SERVE_AS(DRIVER, QUERY, cuDevicePrimaryCtxReset, cudaDeviceReset)
SERVE_AS(DRIVER, QUERY, cuDevicePrimaryCtxReset_v2, cudaDeviceReset)

SERVE_AS(RUNTIME, QUERY, cudaDeviceSetCacheConfig, nothing)
SERVE_AS(RUNTIME, QUERY, cudaDeviceSetSharedMemConfig, nothing)
SERVE_AS(RUNTIME, QUERY, cudaCtxResetPersistingL2Cache, nothing)
SERVE_AS(RUNTIME, QUERY, cudaSetValidDevices, nothing)
SERVE_AS(RUNTIME, QUERY, cudaProfilerStart, nothing)
SERVE_AS(RUNTIME, QUERY, cudaProfilerStop, nothing)
SERVE_AS(RUNTIME, QUERY, cudaLogsRegisterCallback, nothing)
SERVE_AS(RUNTIME, QUERY, cudaLogsUnregisterCallback, nothing)
SERVE_AS(DRIVER, QUERY, cuCtxSetCacheConfig, nothing)
SERVE_AS(DRIVER, QUERY, cuCtxSetSharedMemConfig, nothing)
SERVE_AS(DRIVER, QUERY, cuCtxResetPersistingL2Cache, nothing)
SERVE_AS(DRIVER, QUERY, cuProfilerStart, nothing)
SERVE_AS(DRIVER, QUERY, cuProfilerStop, nothing)
SERVE_AS(DRIVER, QUERY, cuLogsRegisterCallback, nothing)
SERVE_AS(DRIVER, QUERY, cuLogsUnregisterCallback, nothing)

// ---- Contexts. All of them share the device's memory and streams, and the primary one is always there to be used.

static char primary_context;
static thread_local std::vector<void *> *context_stack;

static std::vector<void *> &contexts() {
    if (!context_stack) context_stack = new std::vector<void *>;
    return *context_stack;
}

void *current_context() { return contexts().empty() ? &primary_context : contexts().back(); }

SERVE(RUNTIME, QUERY, cudaSetDevice, int device) { check_device(device); }
SERVE_AS(RUNTIME, QUERY, cudaInitDevice, cudaSetDevice)
SERVE_AS(DRIVER, QUERY, cuDevicePrimaryCtxRelease, cudaSetDevice)
SERVE_AS(DRIVER, QUERY, cuDevicePrimaryCtxRelease_v2, cudaSetDevice)
SERVE_AS(DRIVER, QUERY, cuDevicePrimaryCtxSetFlags, cudaSetDevice)
SERVE_AS(DRIVER, QUERY, cuDevicePrimaryCtxSetFlags_v2, cudaSetDevice)

SERVE(DRIVER, QUERY, cuDevicePrimaryCtxRetain, void **context, CUdevice device) {
    check_device(device);
    give(context, &primary_context);
}

SERVE(DRIVER, QUERY, cuDevicePrimaryCtxGetState, CUdevice device, unsigned *flags, int *is_active) {
    check_device(device);
    give_if_asked(flags, device_flags);
    give_if_asked(is_active, 1);
}

SERVE(DRIVER, QUERY, cuCtxCreate_v2, void **context, unsigned, CUdevice device) {
    check_device(device);
    give(context, new_handle());
    contexts().push_back(*context);
}

SERVE(DRIVER, QUERY, cuCtxCreate_v3, void **context, void *, int, unsigned flags, CUdevice device) {
    serve_cuCtxCreate_v2(context, flags, device);
}

SERVE(DRIVER, QUERY, cuCtxCreate_v4, void **context, void *, unsigned flags, CUdevice device) {
    serve_cuCtxCreate_v2(context, flags, device);
}

SERVE(DRIVER, QUERY, cuCtxDestroy_v2, void *context) {
    wait_for_device();
    if (!contexts().empty() && contexts().back() == context) contexts().pop_back();
}

SERVE(DRIVER, QUERY, cuCtxPushCurrent_v2, void *context) { contexts().push_back(context); }
SERVE(DRIVER, QUERY, cuCtxGetCurrent, void **context) { give(context, current_context()); }

SERVE(DRIVER, QUERY, cuCtxPopCurrent_v2, void **context) {
    give_if_asked(context, current_context());
    if (!contexts().empty()) contexts().pop_back();
}

SERVE(DRIVER, QUERY, cuCtxSetCurrent, void *context) {
    serve_cuCtxPopCurrent_v2(nullptr);
    if (context) contexts().push_back(context);
}

SERVE(DRIVER, QUERY, cuCtxGetId, void *context, unsigned long long *id) {
    give(id, context ? context : current_context());
}
SERVE(DRIVER, QUERY, cuCtxGetApiVersion, void *, unsigned *version) { give(version, 3020); }
