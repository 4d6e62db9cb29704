// An operation's arguments as torch's CPU kernels can take them, and its
// results as CUDA tensors again.
#pragma once
#include <ATen/core/TensorBody.h>
#include <ATen/core/ivalue.h>
#include <verifier_cuda.h>

namespace bridge {

using at::Tensor;

// A tensor with the shape, strides and type of `model`, on this storage and its
// device.
Tensor tensor_like(const Tensor &model, c10::Storage storage);

// Adds exactly the bytes that a tensor's elements lie in.
void add_spans(std::vector<VerifierSpan> &spans, const Tensor &tensor, VerifierUse use);

// Applies `change` to a tensor, or to each one in a list. Any other value is
// returned as it is.
c10::IValue map_tensors(const c10::IValue &value, c10::function_ref<Tensor(const Tensor &)> change);

// For one operation. On the CPU an alias shares the device's bytes. On the meta
// device it has only their shape.
class Aliases {
   public:
    explicit Aliases(c10::DeviceType type) : type(type) {}

    // Arguments that share a storage, or are one tensor, stay so: kernels check
    // that.
    Tensor alias_of(const Tensor &tensor, bool is_written);
    // A result. One that is no view of an argument gets new device memory.
    Tensor on_device(const Tensor &result);
    // An `out=` argument may have been resized.
    void write_back();
    // The device storages that hold new results.
    const std::vector<c10::Storage> &new_storages() const { return made; }

   private:
    struct StoragePair {
        c10::Storage device, alias;
        const void *bytes; // of the alias, at first
    };
    struct TensorPair {
        Tensor device, alias;
        bool is_written;
    };

    c10::Storage alias_of(const c10::Storage &storage);
    c10::Storage on_device(const c10::Storage &storage);

    c10::DeviceType type;
    std::vector<StoragePair> storages;
    std::vector<TensorPair> tensors;
    std::vector<c10::Storage> made;
};

} // namespace bridge
