// torch's CUDA generator, with torch's own layout, since extensions take Philox
// seeds and offsets from it.
#include <ATen/EmptyTensor.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <c10/cuda/CUDAGraphsC10Utils.h>
#include <verifier_cuda.h>

#include <cstring>

#include "../memory.h"

namespace at {
namespace {

struct SavedState {
    uint64_t seed, offset;
};

Generator &default_generator() {
    static auto *generator = new Generator(cuda::detail::createCUDAGenerator());
    return *generator;
}

} // namespace

CUDAGeneratorImpl::CUDAGeneratorImpl(DeviceIndex device)
    : CUDAGeneratorImpl(device, c10::make_intrusive<CUDAGeneratorState>()) {}

CUDAGeneratorImpl::CUDAGeneratorImpl(DeviceIndex device, c10::intrusive_ptr<CUDAGeneratorState> state)
    : GeneratorImpl(Device(kCUDA, device), DispatchKeySet(DispatchKey::CUDA)), state_(std::move(state)) {}

DeviceType CUDAGeneratorImpl::device_type() { return kCUDA; }
uint64_t CUDAGeneratorImpl::current_seed() const { return state_->seed_; }
uint64_t CUDAGeneratorImpl::get_offset() const { return state_->philox_offset_per_thread_; }
uint64_t CUDAGeneratorImpl::philox_offset_per_thread() const { return get_offset(); }
void CUDAGeneratorImpl::set_philox_offset_per_thread(uint64_t offset) { set_offset(offset); }

void CUDAGeneratorImpl::set_offset(uint64_t offset) {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4");
    state_->philox_offset_per_thread_ = offset;
}

void CUDAGeneratorImpl::set_current_seed(uint64_t seed) {
    state_->seed_ = seed;
    set_offset(0);
}

uint64_t CUDAGeneratorImpl::seed() {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return current_seed();
}

c10::intrusive_ptr<TensorImpl> CUDAGeneratorImpl::get_state() const {
    SavedState saved{current_seed(), get_offset()};
    TensorBase bytes = detail::empty_cpu({sizeof saved}, kByte);
    std::memcpy(bytes.data_ptr(), &saved, sizeof saved);
    return bytes.getIntrusivePtr();
}

void CUDAGeneratorImpl::set_state(const TensorImpl &bytes) {
    detail::check_rng_state(bytes);
    SavedState saved;
    TORCH_CHECK(bytes.numel() == sizeof saved, "RNG state is wrong size");
    std::memcpy(&saved, bytes.data(), sizeof saved);
    set_current_seed(saved.seed);
    set_offset(saved.offset);
}

c10::intrusive_ptr<GeneratorImpl> CUDAGeneratorImpl::graphsafe_get_state() const {
    return c10::make_intrusive<CUDAGeneratorImpl>(device().index(), state_);
}

void CUDAGeneratorImpl::graphsafe_set_state(const c10::intrusive_ptr<GeneratorImpl> &other) {
    auto *generator = dynamic_cast<CUDAGeneratorImpl *>(other.get());
    TORCH_CHECK(generator, "Expected a CUDA Generator");
    state_ = generator->state_;
}

CUDAGeneratorImpl *CUDAGeneratorImpl::clone_impl() const {
    return new CUDAGeneratorImpl(device().index(),
                                 c10::make_intrusive<CUDAGeneratorState>(current_seed(), get_offset()));
}

std::shared_ptr<CUDAGeneratorImpl> CUDAGeneratorImpl::clone() const {
    return std::shared_ptr<CUDAGeneratorImpl>(clone_impl());
}

std::pair<uint64_t, uint64_t> CUDAGeneratorImpl::philox_engine_inputs(uint64_t increment) {
    uint64_t offset = get_offset();
    set_offset(offset + (increment + 3) / 4 * 4);
    return {current_seed(), offset};
}

PhiloxCudaState CUDAGeneratorImpl::philox_cuda_state(uint64_t increment) {
    if (c10::cuda::currentStreamCaptureStatusMayInitCtx() != c10::cuda::CaptureStatus::None)
        verifier_lack(
            "fresh random numbers for an extension's kernel in a graph, "
            "with torch's CPU build");
    auto [seed, offset] = philox_engine_inputs(increment);
    return {seed, offset};
}

Generator cuda::detail::createCUDAGenerator(DeviceIndex) { return make_generator<CUDAGeneratorImpl>(0); }
const Generator &cuda::detail::getDefaultCUDAGenerator(DeviceIndex) { return default_generator(); }

// Python cannot wrap a generator that C++ made, so it makes the default one and
// hands it over.
EXPORTED void bridge_set_default_generator(GeneratorImpl *generator) {
    default_generator() = Generator(c10::intrusive_ptr<GeneratorImpl>::reclaim_copy(generator));
}

} // namespace at
