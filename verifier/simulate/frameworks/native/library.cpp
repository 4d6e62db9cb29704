// What hooks/operations.py calls, to give each of torch's operations a kernel
// for CUDA tensors. That must be one for each, since a composite kernel would
// win over a fallback.
#include <ATen/EmptyTensor.h>
#include <c10/core/DeviceGuard.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <torch/library.h>

#include "aliases.h"
#include "memory.h"
#include "on_host.h"

namespace bridge {
namespace {

using namespace c10;
using torch::CppFunction;
using torch::jit::Stack;

void add_kernel(const char *name, CppFunction kernel) {
    static auto *library = new torch::Library(torch::Library::IMPL, "aten", DispatchKey::CUDA, __FILE__, __LINE__);
    // In torch's CUDA build each one replaces a kernel, which torch warns of.
    struct Silent : WarningHandler {
        void process(const Warning &) override {}
    } silent;
    WarningUtils::WarningHandlerGuard guard(&silent);
    library->impl(name, std::move(kernel));
}

struct OnHost : OperatorKernel {
    Manner manner;
    explicit OnHost(Manner manner) : manner(manner) {}
    void operator()(const OperatorHandle &op, DispatchKeySet, Stack *stack) { run_on_host(op, manner, stack); }
};

void as_it_is(const OperatorHandle &op, Stack *stack) { op.redispatchBoxed(DispatchKeySet(DispatchKey::CPU), stack); }

void lacking(const OperatorHandle &op, Stack *) {
    std::string what = str("`", op.schema().name(), "`, which torch cannot compute on the host");
    verifier_lack(what.c_str());
    TORCH_CHECK_NOT_IMPLEMENTED(false, "The simulator lacks ", what, ".");
}

// So that findings count in its elements.
Tensor described(Tensor tensor) {
    if (tensor.numel()) verifier_name(tensor.storage().data(), "", tensor.itemsize());
    return tensor;
}

Tensor empty(IntArrayRef size, std::optional<ScalarType> type, std::optional<Layout>, std::optional<Device> device,
             std::optional<bool> is_pinned, std::optional<MemoryFormat> format) {
    TORCH_CHECK(!is_pinned.value_or(false), "Only dense CPU tensors can be pinned");
    DeviceGuard exists(device.value_or(GPU));
    DispatchKeySet keys(DispatchKey::CUDA);
    return described(at::detail::empty_generic(size, GetAllocator(kCUDA), keys, dtype_or_default(type), format));
}

Tensor empty_strided(IntArrayRef size, IntArrayRef stride, std::optional<ScalarType> type, std::optional<Layout>,
                     std::optional<Device> device, std::optional<bool> is_pinned) {
    TORCH_CHECK(!is_pinned.value_or(false), "Only dense CPU tensors can be pinned");
    DeviceGuard exists(device.value_or(GPU));
    DispatchKeySet keys(DispatchKey::CUDA);
    return described(
        at::detail::empty_strided_generic(size, stride, GetAllocator(kCUDA), keys, dtype_or_default(type)));
}

void make_room(const Storage &storage, size_t width, int64_t offset, IntArrayRef size, IntArrayRef stride) {
    if (std::ranges::any_of(size, [](int64_t length) { return length <= 0; })) return;
    grow(storage, stride.empty() ? at::detail::computeStorageNbytesContiguous(size, width, offset)
                                 : at::detail::computeStorageNbytes(size, stride, width, offset));
}

// The CPU's kernels for these two touch no byte, once the storage is large
// enough.
void resize(const OperatorHandle &op, Stack *stack) {
    auto values = torch::jit::last(*stack, 3);
    const Tensor &self = values[0].toTensor();
    if (auto size = values[1].toIntVector(); self.sizes() != size)
        make_room(self.storage(), self.itemsize(), self.storage_offset(), size, {});
    as_it_is(op, stack);
}

void set_storage(const OperatorHandle &op, Stack *stack) {
    auto values = torch::jit::last(*stack, 5);
    if (Storage storage = values[1].toStorage(); storage.device_type() == kCUDA)
        make_room(storage, values[0].toTensor().itemsize(), values[2].toInt(), values[3].toIntVector(),
                  values[4].toIntVector());
    as_it_is(op, stack);
}

Tensor &set_empty(Tensor &self) { return self.set_(storage_holding(nullptr, 0), 0, {0}, {}); }

void record_stream(Tensor &self, Stream stream) {
    cuda::CUDACachingAllocator::recordStream(self.storage().data_ptr(), cuda::CUDAStream(stream));
}

} // namespace

EXPORTED void bridge_start() {
    install_allocators();
    add_kernel("empty.memory_format", CppFunction(TORCH_FN(empty)));
    add_kernel("empty_strided", CppFunction(TORCH_FN(empty_strided)));
    add_kernel("resize_", CppFunction::makeFromBoxedFunction<resize>());
    add_kernel("set_.source_Storage_storage_offset", CppFunction::makeFromBoxedFunction<set_storage>());
    add_kernel("set_", CppFunction(TORCH_FN(set_empty)));
    add_kernel("record_stream", CppFunction(TORCH_FN(record_stream)));
}

EXPORTED void bridge_on_host(const char *name, bool waits, bool selects, bool overwrites, bool widens) {
    add_kernel(name,
               CppFunction::makeFromBoxedFunctor(std::make_unique<OnHost>(Manner{waits, selects, overwrites, widens})));
}

// For an operation that touches no values.
EXPORTED void bridge_as_it_is(const char *name) { add_kernel(name, CppFunction::makeFromBoxedFunction<as_it_is>()); }

EXPORTED void bridge_lacking(const char *name) { add_kernel(name, CppFunction::makeFromBoxedFunction<lacking>()); }

} // namespace bridge
