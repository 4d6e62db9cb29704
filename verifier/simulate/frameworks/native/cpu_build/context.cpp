// libtorch_cuda, for a torch that was built without it: the hooks that torch
// asks, and what extensions call.
#include <ATen/EmptyTensor.h>
#include <ATen/core/CachingHostAllocator.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/EmptyTensor.h>
#include <ATen/cuda/Exceptions.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/cuda/CUDAStream.h>

#include "../memory.h"

namespace at {
namespace {

struct CUDAHooks : CUDAHooksInterface {
    explicit CUDAHooks(CUDAHooksArgs) {}
    void init() const override {}
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return true; }
    bool hasCUDA() const override { return true; }
    bool hasCUDART() const override { return true; }
    long versionCUDART() const override { return CUDART_VERSION; }
    std::string showConfig() const override { return "  - CUDA is simulated by verifier\n"; }

    int getNumGPUs() const override { return 1; }
    DeviceIndex deviceCount() const override { return 1; }
    DeviceIndex current_device() const override { return 0; }
    DeviceIndex getCurrentDevice() const override { return 0; }
    void setCurrentDevice(DeviceIndex device) const override { c10::cuda::set_device(device); }
    DeviceIndex exchangeDevice(DeviceIndex device) const override { return c10::cuda::ExchangeDevice(device); }
    DeviceIndex maybeExchangeDevice(DeviceIndex device) const override { return exchangeDevice(device); }
    bool hasPrimaryContext(DeviceIndex) const override { return true; }
    void deviceSynchronize(DeviceIndex) const override { c10::cuda::device_synchronize(); }

    Device getDeviceFromPtr(void *) const override { return bridge::GPU; }
    Allocator *getCUDADeviceAllocator() const override { return GetAllocator(kCUDA); }
    Allocator *getPinnedMemoryAllocator() const override { return getHostAllocator(kCUDA); }
    bool isPinnedPtr(const void *address) const override { return bridge::is_pinned(address); }

    const Generator &getDefaultGenerator(DeviceIndex) const override { return cuda::detail::getDefaultCUDAGenerator(); }
    Generator getNewGenerator(DeviceIndex) const override { return cuda::detail::createCUDAGenerator(); }
};

} // namespace

REGISTER_CUDA_HOOKS(CUDAHooks)

namespace cuda {

cudaDeviceProp *getCurrentDeviceProperties() {
    static cudaDeviceProp properties = [] {
        cudaDeviceProp read;
        C10_CUDA_CHECK(cudaGetDeviceProperties(&read, 0));
        return read;
    }();
    return &properties;
}

cudaDeviceProp *getDeviceProperties(DeviceIndex device) {
    c10::cuda::set_device(device);
    return getCurrentDeviceProperties();
}

int warp_size() { return getCurrentDeviceProperties()->warpSize; }
bool canDeviceAccessPeer(DeviceIndex, DeviceIndex) { return false; }
Allocator *getCUDADeviceAllocator() { return GetAllocator(kCUDA); }
const char *blas::_cublasGetErrorEnum(cublasStatus_t status) { return cublasGetStatusName(status); }

// Its parameter came with a later release, so bridge.py takes the list from
// torch's header.
cublasHandle_t getCurrentCUDABlasHandle(
#include "blas_handle_parameters.h"
) {
    thread_local cublasHandle_t handle = nullptr;
    if (!handle) TORCH_CUDABLAS_CHECK(cublasCreate(&handle));
    TORCH_CUDABLAS_CHECK(cublasSetStream(handle, c10::cuda::getCurrentCUDAStream()));
    return handle;
}

cublasLtHandle_t getCurrentCUDABlasLtHandle() {
    thread_local cublasLtHandle_t handle = nullptr;
    if (!handle) TORCH_CUDABLAS_CHECK(cublasLtCreate(&handle));
    return handle;
}

} // namespace cuda

TensorBase detail::empty_cuda(IntArrayRef size, ScalarType type, std::optional<Device>,
                              std::optional<MemoryFormat> format) {
    return empty_generic(size, GetAllocator(kCUDA), DispatchKeySet(DispatchKey::CUDA), type, format);
}

TensorBase detail::empty_cuda(IntArrayRef size, const TensorOptions &options) {
    return empty_cuda(size, options.dtype().toScalarType(), bridge::GPU, options.memory_format_opt());
}

} // namespace at
