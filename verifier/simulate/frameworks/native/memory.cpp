// torch's allocators, for both of its builds. Each tensor gets an allocation of
// its own, so that its bounds are exact.
#include "memory.h"

#include <ATen/core/CachingHostAllocator.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <pthread.h>
#include <verifier_cuda.h>

#include <cstring>
#include <mutex>
#include <unordered_map>

namespace bridge {
namespace {

using namespace c10;
using namespace c10::cuda;
using namespace c10::cuda::CUDACachingAllocator;

constexpr size_t GRANULE = 512;           // torch rounds every size up to this
constexpr size_t LARGEST_SMALL = 1 << 20; // of torch's pool of small blocks
constexpr size_t LARGEST_POISONED = 1 << 28;

[[noreturn]] void lack(const char *method) {
    std::string what = str("`", method, "` of torch's caching allocator");
    verifier_lack(what.c_str());
    TORCH_CHECK_NOT_IMPLEMENTED(false, "The simulator lacks ", what, ".");
}

// The methods that an allocator must have differ with each release of torch, so
// bridge.py lists them from its header.
struct LackingAllocator : CUDAAllocator {
#include "allocator_methods.h"
};

size_t rounded(size_t size) { return (size + GRANULE - 1) / GRANULE * GRANULE; }

struct Block {
    void *address;
    size_t size;
    cudaStream_t stream;
    bool is_recorded = false; // `record_stream` has told torch to wait for other streams
};

// The runtime may take Python's lock, so it is never called while `mutex` is
// held.
class DeviceMemory final : public LackingAllocator {
   public:
    static DeviceMemory &instance() {
        static auto *memory = new DeviceMemory; // tensors outlive static destructors
        return *memory;
    }

    DataPtr allocate_unfilled(size_t size) {
        void *address = take(size, getCurrentCUDAStream().stream());
        return {address, address, release, GPU};
    }

    DataPtr allocate(size_t size) override {
        void *address = raw_alloc(size);
        return {address, address, release, GPU};
    }

    void *raw_alloc(size_t size) override { return raw_alloc_with_stream(size, getCurrentCUDAStream().stream()); }

    // Kernels read all ones from memory that nothing wrote, which is NaN. So must
    // torch's own operations.
    void *raw_alloc_with_stream(size_t size, cudaStream_t stream) override {
        void *address = take(size, stream);
        if (address) std::memset(verifier_host_alias(address), 0xff, std::min(size, LARGEST_POISONED));
        return address;
    }

    void raw_delete(void *address) override { release(address); }
    DeleterFnPtr raw_deleter() const override { return release; }

    void copy_data(void *to, const void *from, size_t size) const override {
        C10_CUDA_CHECK(cudaMemcpy(to, from, size, cudaMemcpyDeviceToDevice));
    }

    cudaError_t memcpyAsync(void *to, int, const void *from, int, size_t size, cudaStream_t stream, bool) override {
        return cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, stream);
    }

    void recordStream(const DataPtr &data, CUDAStream stream) override {
        cudaStream_t handle = stream.stream();
        std::lock_guard lock(mutex);
        auto found = blocks.find(data.get());
        if (found != blocks.end() && found->second.stream != handle) found->second.is_recorded = true;
    }

    DeviceStats getDeviceStats(DeviceIndex) override {
        std::lock_guard lock(mutex);
        return stats;
    }

    void resetAccumulatedStats(DeviceIndex) override {
        std::lock_guard lock(mutex);
        for (auto [array, amount] : counted(0))
            for (auto &stat : *array) stat.reset_accumulated();
    }

    void resetPeakStats(DeviceIndex) override {
        std::lock_guard lock(mutex);
        for (auto [array, amount] : counted(0))
            for (auto &stat : *array) stat.reset_peak();
    }

    // The runtime itself keeps a graph's memory for as long as the graph lives.
    void beginAllocateToPool(DeviceIndex, MempoolId_t, std::function<bool(cudaStream_t)>) override {}
    void endAllocateToPool(DeviceIndex, MempoolId_t) override {}
    void releasePool(DeviceIndex, MempoolId_t) override {}

    // Nothing is cached, so these have nothing to do.
    void init(int) override {}
    bool initialized() override { return true; }
    void emptyCache(MempoolId_t) override {}
    void enable(bool) override {}
    bool isEnabled() const override { return true; }
    bool isHistoryEnabled() override { return false; }
    double getMemoryFraction(DeviceIndex) override { return fraction; }
    void setMemoryFraction(double share, DeviceIndex) override { fraction = share; }
    void attachOutOfMemoryObserver(OutOfMemoryObserver) override {}
    void attachAllocatorTraceTracker(AllocatorTraceTracker) override {}
    std::string name() override { return "native"; }

   private:
    std::mutex mutex;
    std::unordered_map<void *, Block> blocks;
    std::vector<Block> still_in_use; // freed while another stream had unordered work on them
    DeviceStats stats;
    double fraction = 1;

    DeviceMemory() {
        // A data loader forks while other threads allocate, and its workers then
        // free their parent's tensors.
        auto unlock = [] { instance().mutex.unlock(); };
        pthread_atfork([] { instance().mutex.lock(); }, unlock, unlock);
    }

    // Each statistic, and what a block of this size adds to it.
    std::array<std::pair<CachingAllocator::StatArray *, size_t>, 7> counted(size_t size) {
        return {{{&stats.allocation, 1},
                 {&stats.segment, 1},
                 {&stats.active, 1},
                 {&stats.allocated_bytes, rounded(size)},
                 {&stats.reserved_bytes, rounded(size)},
                 {&stats.active_bytes, rounded(size)},
                 {&stats.requested_bytes, size}}};
    }

    void count(size_t size, void (CachingAllocator::Stat::*change)(size_t)) {
        using enum CachingAllocator::StatType;
        for (auto [array, amount] : counted(size))
            for (auto type : {AGGREGATE, size <= LARGEST_SMALL ? SMALL_POOL : LARGE_POOL})
                ((*array)[size_t(type)].*change)(amount);
    }

    void *take(size_t size, cudaStream_t stream) {
        if (!size) return nullptr;
        reuse(size, stream);
        void *address = verifier_allocate(size);
        TORCH_CHECK_WITH(OutOfMemoryError, address, "CUDA out of memory. Tried to allocate ",
                         CachingAllocator::format_size(size), " on the simulated device.");
        std::lock_guard lock(mutex);
        blocks.insert({address, {address, size, stream}});
        count(size, &CachingAllocator::Stat::increase);
        return address;
    }

    // torch gives a freed block to the next tensor of its size on its stream, and
    // waits for no other stream. So to free a tensor that another stream still
    // uses is harmless until such a tensor is made, and a `stream` finding then.
    void reuse(size_t size, cudaStream_t stream) {
        std::unique_lock lock(mutex);
        auto waiting = std::exchange(still_in_use, {});
        lock.unlock();
        std::erase_if(waiting, [&](Block &block) {
            bool is_reused = block.stream == stream && rounded(block.size) == rounded(size) && !is_captured(stream);
            if (!is_reused && !verifier_is_ordered(block.address, block.stream)) return false;
            void *own_stream = block.stream;
            verifier_free(block.address, &own_stream, is_reused);
            return true;
        });
        lock.lock();
        still_in_use.insert(still_in_use.end(), waiting.begin(), waiting.end());
    }

    static void release(void *address) {
        DeviceMemory &self = instance();
        std::unique_lock lock(self.mutex);
        auto node = self.blocks.extract(address);
        if (!node) return;
        const Block &block = node.mapped();
        self.count(block.size, &CachingAllocator::Stat::decrease);
        lock.unlock();
        if (block.is_recorded || verifier_is_ordered(address, block.stream)) return verifier_free(address, nullptr, 0);
        lock.lock();
        self.still_in_use.push_back(block);
    }
};

// torch keeps a pinned block until the copies that use it are done, so freeing
// one is never a fault.
struct PinnedMemory final : at::HostAllocator {
    static void release(void *address) { verifier_free(address, nullptr, 0); }

    DataPtr allocate(size_t size) override {
        void *address = verifier_allocate_pinned(size);
        TORCH_CHECK_WITH(OutOfMemoryError, address || !size, "Out of pinned memory.");
        return {address, address, release, Device(kCPU)};
    }

    DeleterFnPtr raw_deleter() const override { return release; }
    void copy_data(void *to, const void *from, size_t size) const override { std::memcpy(to, from, size); }
    bool record_event(void *, void *, Stream) override { return true; }
    void empty_cache() override {}
    at::HostStats get_stats() override { return {}; }
    void reset_accumulated_stats() override {}
    void reset_peak_stats() override {}
    // Not `override`, since older releases lack them.
    void begin_allocate_to_pool(MempoolId_t, std::function<bool(Stream)>) {}
    void end_allocate_to_pool(MempoolId_t) {}
    void release_pool(MempoolId_t) {}
};

} // namespace

Storage storage_holding(const void *bytes, size_t size) {
    DeviceMemory &memory = DeviceMemory::instance();
    Storage storage(Storage::use_byte_size_t(), size, memory.allocate_unfilled(size), &memory, true);
    if (size) {
        void *alias = verifier_host_alias(storage.data());
        bytes ? std::memcpy(alias, bytes, size) : std::memset(alias, 0, size);
    }
    return storage;
}

void grow(const Storage &storage, size_t size) {
    if (size <= storage.nbytes()) return;
    TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
    DataPtr larger = DeviceMemory::instance().allocate(size);
    if (storage.nbytes())
        C10_CUDA_CHECK(cudaMemcpyAsync(larger.get(), storage.data(), storage.nbytes(), cudaMemcpyDeviceToDevice,
                                       getCurrentCUDAStream()));
    storage.set_data_ptr_noswap(std::move(larger));
    storage.set_nbytes(size);
}

void install_allocators() {
    constexpr uint8_t ABOVE_TORCHS = 1;
    CUDACachingAllocator::allocator.store(&DeviceMemory::instance());
    SetAllocator(kCUDA, &DeviceMemory::instance(), ABOVE_TORCHS);
    at::setHostAllocator(kCUDA, new PinnedMemory, ABOVE_TORCHS);
}

} // namespace bridge
