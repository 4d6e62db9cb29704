// libc10_cuda, for a torch that was built without it: one device, its streams
// and its errors.
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/impl/CUDAGuardImpl.h>

#include <array>
#include <mutex>

#include "../memory.h"

namespace c10::cuda {
namespace {

// A stream's id is its handle, so that of the default stream is 0, as in torch.
thread_local StreamId current_stream = 0;

CUDAStream stream_of(StreamId id) { return CUDAStream(CUDAStream::UNCHECKED, Stream(Stream::UNSAFE, bridge::GPU, id)); }

} // namespace

std::atomic<CUDACachingAllocator::CUDAAllocator *> CUDACachingAllocator::allocator;

void c10_cuda_check_implementation(const int32_t code, const char *file, const char *function, const uint32_t line,
                                   const bool) {
    if (!code) return;
    cudaGetLastError();
    throw AcceleratorError({function, file, line}, code, str("CUDA error: ", cudaGetErrorString(cudaError_t(code))));
}

std::string get_cuda_error_help(cudaError_t) noexcept { return ""; }
const char *get_cuda_check_suffix() noexcept { return ""; }

void warn_or_error_on_sync() {
    TORCH_CHECK(warning_state().get_sync_debug_mode() != SyncDebugMode::L_ERROR,
                "called a synchronizing CUDA operation");
    TORCH_WARN("called a synchronizing CUDA operation");
}

DeviceIndex device_count() noexcept { return 1; }
DeviceIndex device_count_ensure_non_zero() { return 1; }
DeviceIndex current_device() { return 0; }
void set_device(DeviceIndex device, const bool) { C10_CUDA_CHECK(SetDevice(device)); }
void device_synchronize() { C10_CUDA_CHECK(cudaDeviceSynchronize()); }
bool hasPrimaryContext(DeviceIndex) { return true; }
std::optional<DeviceIndex> getDeviceIndexWithPrimaryContext() { return 0; }
void SetTargetDevice() {}

cudaError_t GetDeviceCount(int *count) { return *count = 1, cudaSuccess; }
cudaError_t GetDevice(DeviceIndex *device) { return *device = 0, cudaSuccess; }
cudaError_t SetDevice(DeviceIndex device, const bool) { return device > 0 ? cudaErrorInvalidDevice : cudaSuccess; }
cudaError_t MaybeSetDevice(DeviceIndex device) { return SetDevice(device); }
DeviceIndex ExchangeDevice(DeviceIndex device) { return set_device(device), 0; }
DeviceIndex MaybeExchangeDevice(DeviceIndex device) { return ExchangeDevice(device); }

cudaStream_t CUDAStream::stream() const { return reinterpret_cast<cudaStream_t>(id()); }
void CUDAStream::synchronize() const { stream_synchronize(stream()); }

bool CUDAStream::query() const {
    cudaError_t status = cudaStreamQuery(stream());
    if (status == cudaErrorNotReady) return cudaGetLastError(), false;
    C10_CUDA_CHECK(status);
    return true;
}

// As in torch, there are 32 streams of each priority, and they are handed out
// in turn.
CUDAStream getStreamFromPool(const int priority, DeviceIndex device) {
    struct Pool {
        std::array<std::atomic<cudaStream_t>, 32> streams;
        std::atomic<size_t> taken;
    };
    static std::array<Pool, max_compile_time_stream_priorities> pools;
    set_device(device);
    int level = std::clamp(-priority, 0, max_compile_time_stream_priorities - 1);
    Pool &pool = pools[level];
    auto &stream = pool.streams[pool.taken++ % pool.streams.size()];
    if (!stream) {
        cudaStream_t made;
        C10_CUDA_CHECK(cudaStreamCreateWithPriority(&made, cudaStreamNonBlocking, -level));
        stream = made;
    }
    return getStreamFromExternal(stream, 0);
}

CUDAStream getStreamFromPool(const bool is_urgent, DeviceIndex device) {
    return getStreamFromPool(is_urgent ? 1 - max_compile_time_stream_priorities : 0, device);
}

CUDAStream getStreamFromExternal(cudaStream_t stream, DeviceIndex) { return stream_of(StreamId(stream)); }
CUDAStream getDefaultCUDAStream(DeviceIndex device) { return set_device(device), stream_of(0); }
CUDAStream getCurrentCUDAStream(DeviceIndex device) { return set_device(device), stream_of(current_stream); }
void setCurrentCUDAStream(CUDAStream stream) { current_stream = stream.id(); }
std::ostream &operator<<(std::ostream &out, const CUDAStream &stream) { return out << stream.unwrap(); }

C10_REGISTER_GUARD_IMPL(CUDA, impl::CUDAGuardImpl)

// For hooks/cpu_build.py.

EXPORTED void *bridge_current_stream() { return getCurrentCUDAStream().stream(); }
EXPORTED int bridge_sync_debug_mode() { return int(warning_state().get_sync_debug_mode()); }
EXPORTED void bridge_set_sync_debug_mode(int mode) { warning_state().set_sync_debug_mode(SyncDebugMode(mode)); }

// For extensions that keep to torch's stable interface.
EXPORTED int32_t aoti_torch_get_current_cuda_stream(int32_t, void **stream) {
    return *stream = bridge_current_stream(), 0;
}

} // namespace c10::cuda
