#include "aliases.h"

#include <algorithm>

#include "memory.h"

namespace bridge {

using c10::IValue;
using c10::Storage;

Tensor tensor_like(const Tensor &model, Storage storage) {
    c10::DispatchKeySet keys(c10::computeDispatchKey(model.scalar_type(), c10::kStrided, storage.device()));
    Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, model.dtype());
    c10::TensorImpl *impl = tensor.unsafeGetTensorImpl();
    impl->set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
    impl->_set_conj(model.is_conj());
    impl->_set_neg(model.is_neg());
    return tensor;
}

void add_spans(std::vector<VerifierSpan> &spans, const Tensor &tensor, VerifierUse use) {
    if (!tensor.numel()) return;
    struct Axis {
        size_t pitch, count;
    };
    size_t run = tensor.itemsize();
    std::vector<Axis> axes;
    for (int64_t i = 0; i < tensor.dim(); i++)
        if (tensor.size(i) > 1) axes.push_back({tensor.stride(i) * run, size_t(tensor.size(i))});
    std::ranges::sort(axes, {}, &Axis::pitch);

    // The axes that leave no gaps make one run. The next gives a span's rows, and
    // the rest give a span each.
    auto axis = axes.begin();
    for (; axis != axes.end() && axis->pitch <= run; axis++) run += (axis->count - 1) * axis->pitch;
    Axis rows = axis == axes.end() ? Axis{0, 1} : *axis++;
    for (; axis != axes.end() && axis->pitch == rows.pitch * rows.count; axis++) rows.count *= axis->count;

    size_t first = spans.size();
    auto start = static_cast<const char *>(tensor.storage().data()) + tensor.storage_offset() * tensor.itemsize();
    spans.push_back({start, run, rows.count, rows.pitch, use});
    for (; axis != axes.end(); axis++) {
        size_t end = spans.size();
        for (size_t step = 1; step < axis->count; step++)
            for (size_t i = first; i < end; i++) {
                VerifierSpan moved = spans[i];
                moved.address = static_cast<const char *>(moved.address) + step * axis->pitch;
                spans.push_back(moved);
            }
    }
}

IValue map_tensors(const IValue &value, c10::function_ref<Tensor(const Tensor &)> change) {
    if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
    if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
    auto list = value.toList().copy();
    for (size_t i = 0; i < list.size(); i++) list.set(i, map_tensors(list.get(i), change));
    return list;
}

Storage Aliases::alias_of(const Storage &storage) {
    for (auto &pair : storages)
        if (pair.device.is_alias_of(storage)) return pair.alias;
    void *bytes = type == c10::kCPU ? verifier_host_alias(storage.data()) : nullptr;
    Storage alias(Storage::use_byte_size_t(), storage.nbytes(), c10::DataPtr(bytes, c10::Device(type)),
                  c10::GetAllocator(type), storage.resizable());
    return storages.emplace_back(storage, alias, bytes).alias;
}

Tensor Aliases::alias_of(const Tensor &tensor, bool is_written) {
    for (auto &pair : tensors)
        if (pair.device.is_same(tensor)) {
            pair.is_written |= is_written;
            return pair.alias;
        }
    // As after `untyped_storage().resize_(0)`. The host would crash where a GPU
    // faults.
    TORCH_CHECK(!tensor.numel() || tensor.storage().nbytes(), "The tensor has elements, but its storage was freed.");
    return tensors.emplace_back(tensor, tensor_like(tensor, alias_of(tensor.storage())), is_written).alias;
}

Storage Aliases::on_device(const Storage &storage) {
    for (auto &pair : storages)
        if (pair.alias.is_alias_of(storage)) return pair.device;
    Storage fresh = type == c10::kCPU
                        ? storage_holding(storage.data(), storage.nbytes())
                        : Storage(Storage::use_byte_size_t(), storage.nbytes(), c10::GetAllocator(c10::kCUDA), true);
    storages.emplace_back(fresh, storage, storage.data());
    return made.emplace_back(fresh);
}

Tensor Aliases::on_device(const Tensor &result) {
    for (auto &pair : tensors)
        if (pair.alias.is_same(result)) return pair.device;
    if (result.layout() != c10::kStrided || result.is_quantized()) {
        verifier_lack("nested and quantized CUDA tensors");
        TORCH_CHECK_NOT_IMPLEMENTED(false, "The simulator lacks nested and quantized CUDA tensors.");
    }
    return tensor_like(result, on_device(result.storage()));
}

void Aliases::write_back() {
    for (auto &[device, alias, bytes] : storages) {
        if (alias.data() == bytes && alias.nbytes() == device.nbytes()) continue;
        grow(device, alias.nbytes());
        if (alias.data()) std::memcpy(verifier_host_alias(device.data()), alias.data(), alias.nbytes());
    }
    for (auto &[device, alias, is_written] : tensors) {
        if (!is_written) continue;
        c10::TensorImpl *impl = device.unsafeGetTensorImpl();
        if (Storage storage = on_device(alias.storage()); !storage.is_alias_of(impl->storage()))
            impl->set_storage_keep_dtype(storage);
        if (alias.sizes() != impl->sizes() || alias.strides() != impl->strides() ||
            alias.storage_offset() != impl->storage_offset())
            impl->set_sizes_and_strides(alias.sizes(), alias.strides(), alias.storage_offset());
    }
}

} // namespace bridge
