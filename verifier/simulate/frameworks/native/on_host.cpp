#include "on_host.h"

#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include <set>

#include "aliases.h"
#include "draws.h"
#include "memory.h"

namespace bridge {
namespace {

using c10::IValue;
using c10::OperatorHandle;
using Values = std::vector<IValue>;

bool is_written(const c10::Argument &argument) { return argument.alias_info() && argument.alias_info()->isWrite(); }
bool is_copy(const OperatorHandle &op) { return op.schema().name() == "aten::copy_"; }

void for_each_tensor(const IValue &value, c10::function_ref<void(const Tensor &)> visit) {
    map_tensors(value, [&](const Tensor &tensor) { return visit(tensor), tensor; });
}

// A GPU takes a number, an index or the lengths of sequences from the host, and
// nothing else.
void refuse_mixed_devices(const OperatorHandle &op, const Values &values) {
    if (is_copy(op)) return;
    for (size_t i = 0; i < values.size(); i++) {
        const c10::Argument &argument = op.schema().arguments()[i];
        if (values[i].isOptionalTensorList() || argument.name().ends_with("lengths")) continue;
        for_each_tensor(values[i], [&](const Tensor &tensor) {
            TORCH_CHECK(tensor.is_cuda() || (!tensor.dim() && !is_written(argument)),
                        "Expected all tensors to be on the same device, but found at "
                        "least two devices, cuda:0 and ",
                        tensor.device(), "! (when checking argument ", argument.name(), " of ", op.schema().name(),
                        ")");
        });
    }
}

Values aliased(const OperatorHandle &op, Values values, Aliases &aliases, c10::DeviceType type) {
    for (size_t i = 0; i < values.size(); i++) {
        const c10::Argument &argument = op.schema().arguments()[i];
        IValue &value = values[i];
        if (argument.name() == "generator")
            value = type == c10::kCPU ? host_generator(value) : IValue();
        else if (value.isDevice() && value.toDevice().is_cuda())
            value = c10::Device(type);
        else // The host's side of a copy may be pinned, and then has an alias too.
            value = map_tensors(value, [&](const Tensor &tensor) {
                return tensor.is_cuda() || is_copy(op) ? aliases.alias_of(tensor, is_written(argument)) : tensor;
            });
    }
    return values;
}

Values call_kernel(const OperatorHandle &op, Values values, c10::DispatchKey key) {
    c10::impl::ExcludeDispatchKeyGuard below(c10::autocast_dispatch_keyset |
                                             c10::autograd_dispatch_keyset_with_ADInplaceOrView);
    op.redispatchBoxed(c10::DispatchKeySet(key), &values);
    return values;
}

// Nothing if it has no narrow floats, or if it writes in place or is told which type to give.
std::optional<Values> call_in_float32(const OperatorHandle &op, Values values) {
    if (op.schema().is_mutable()) return std::nullopt;
    if (auto dtype = op.schema().argumentIndexWithName("dtype"); dtype && !values[*dtype].isNone()) return std::nullopt;
    std::optional<c10::ScalarType> narrow;
    for (IValue &value : values)
        value = map_tensors(value, [&](const Tensor &tensor) {
            if (tensor.scalar_type() != c10::kHalf && tensor.scalar_type() != c10::kBFloat16) return tensor;
            narrow = tensor.scalar_type();
            return tensor.to(c10::kFloat);
        });
    if (!narrow) return std::nullopt;
    Values results = call_kernel(op, std::move(values), c10::DispatchKey::CPU);
    // On CUDA, a layer norm's statistics stay in float32.
    size_t narrowed = op.schema().name() == "aten::native_layer_norm" ? 1 : results.size();
    for (size_t i = 0; i < narrowed; i++)
        results[i] = map_tensors(results[i], [&](const Tensor &tensor) {
            return tensor.scalar_type() == c10::kFloat ? tensor.to(*narrow) : tensor;
        });
    return results;
}

// Widening would hide this mistake, which a GPU refuses. A layer norm's saved statistics are rightly float32.
bool mixes_float_types(const OperatorHandle &op, const Values &values) {
    std::set<c10::ScalarType> types;
    for (size_t i = 0; i < values.size(); i++) {
        const std::string &name = op.schema().arguments()[i].name();
        if (name == "mean" || name == "rstd") continue;
        for_each_tensor(values[i], [&](const Tensor &tensor) {
            if (tensor.is_floating_point()) types.insert(tensor.scalar_type());
        });
    }
    return types.size() > 1;
}

// Some CPU kernels lack the narrow floats that their CUDA twins have. Those compute in float32, and so does this.
Values call_cpu_kernel(const OperatorHandle &op, Manner manner, const Values &values) {
    if (manner.widens && !mixes_float_types(op, values))
        if (auto results = call_in_float32(op, values)) return *results;
    try {
        return call_kernel(op, values, c10::DispatchKey::CPU);
    } catch (const c10::NotImplementedError &) {
        if (auto results = call_in_float32(op, values)) return *results;
        throw;
    }
}

std::vector<VerifierSpan> spans_read(const OperatorHandle &op, Manner manner, const Values &values) {
    const std::string &name = op.schema().name();
    bool reaches_host = name == "aten::_local_scalar_dense" || (is_copy(op) && values[0].toTensor().is_cpu());
    VerifierUse use = reaches_host ? VERIFIER_SHOWS : manner.selects ? VERIFIER_MOVES : VERIFIER_READS;
    std::vector<VerifierSpan> spans;
    for (size_t i = 0; i < values.size(); i++) {
        const c10::Argument &argument = op.schema().arguments()[i];
        if (argument.is_out() || (manner.overwrites && is_written(argument))) continue;
        for_each_tensor(values[i], [&](const Tensor &tensor) {
            if (tensor.is_cuda() || is_copy(op)) add_spans(spans, tensor, tensor.is_cuda() ? use : VERIFIER_MOVES);
        });
    }
    return spans;
}

// Computes it, and announces it on a stream. A graph's replay gives `into`, the
// results that its capture returned.
Values compute(const OperatorHandle &op, Manner manner, const Values &values, void *stream, const Values *into) {
    std::vector<VerifierSpan> spans = spans_read(op, manner, values);
    Aliases aliases(c10::kCPU);
    std::optional<Tensor> drawn = drawn_as_on_cuda(op, values, aliases);
    Values results = drawn ? Values{*drawn} : call_cpu_kernel(op, manner, aliased(op, values, aliases, c10::kCPU));
    aliases.write_back();
    for (size_t i = 0; i < values.size(); i++)
        if (is_written(op.schema().arguments()[i]))
            for_each_tensor(values[i], [&](const Tensor &tensor) { add_spans(spans, tensor, VERIFIER_WRITES); });

    if (into) {
        std::vector<Tensor> computed;
        for (const IValue &result : results) for_each_tensor(result, [&](const Tensor &t) { computed.push_back(t); });
        auto next = computed.begin();
        for (const IValue &result : *into)
            for_each_tensor(result, [&](const Tensor &kept) {
                TORCH_CHECK(next != computed.end(), "it gave fewer results than when it was captured");
                // Statistics that a CUDA kernel would save for the backward pass may be
                // empty on the CPU.
                if (const Tensor &fresh = *next++; fresh.numel()) aliases.alias_of(kept, true).copy_(fresh);
                add_spans(spans, kept, VERIFIER_WRITES);
            });
    } else {
        for (IValue &result : results) result = map_tensors(result, [&](auto &t) { return aliases.on_device(t); });
        for (auto &storage : aliases.new_storages())
            spans.push_back({storage.data(), storage.nbytes(), 1, 0, VERIFIER_WRITES});
    }
    C10_CUDA_CHECK(cudaError_t(verifier_operation(op.schema().name().c_str(), stream, spans.data(), spans.size())));
    return results;
}

// An operation in a graph. It keeps the tensors as they were laid out, whatever
// is done to them later.
struct Node {
    OperatorHandle op;
    Manner manner;
    Values values, results;

    static Values frozen(Values values) {
        for (IValue &value : values)
            value = map_tensors(value, [](const Tensor &tensor) {
                return tensor.is_cuda() || tensor.dim() ? tensor_like(tensor, tensor.storage()) : tensor;
            });
        return values;
    }

    static void replay(void *context, void *stream) {
        Node &node = *static_cast<Node *>(context);
        try {
            c10::InferenceMode no_history; // it may have been captured in that mode,
                                           // and its tensors then need it
            compute(node.op, node.manner, node.values, stream, &node.results);
        } catch (const std::exception &error) {
            std::string reason(error.what(), std::strcspn(error.what(), "\n"));
            verifier_lack(c10::str("a result for `", node.op.schema().name(), "` in a graph: ", reason).c_str());
        }
    }
};

// Nothing runs during a capture, so the results' shapes come from the
// operation's meta kernel.
Values capture(const OperatorHandle &op, Manner manner, const Values &values, void *stream) {
    Values results = {values.empty() ? IValue() : values[0]};
    if (!is_copy(op)) {
        Aliases aliases(c10::kMeta);
        results = call_kernel(op, aliased(op, values, aliases, c10::kMeta), c10::DispatchKey::Meta);
        aliases.write_back();
        for (IValue &result : results) result = map_tensors(result, [&](auto &t) { return aliases.on_device(t); });
    }
    auto node = std::make_unique<Node>(op, manner, Node::frozen(values), Node::frozen(results));
    auto release = [](void *context) { delete static_cast<Node *>(context); };
    if (verifier_capture(op.schema().name().c_str(), stream, Node::replay, release, node.get())) node.release();
    return results;
}

bool waits(const OperatorHandle &op, Manner manner, const Values &values) {
    if (is_copy(op)) {
        const Tensor &to = values[0].toTensor(), &from = values[1].toTensor();
        if (to.is_cuda() && from.is_cuda()) return false;
        return !values[2].toBool() || (to.is_cpu() && !is_pinned(to.storage().data()));
    }
    // A mask has to be counted first, and an index on the host has to be copied.
    bool needs_indices = false;
    for (const IValue &value : values)
        if (value.isOptionalTensorList())
            for_each_tensor(value,
                            [&](const Tensor &index) { needs_indices |= index.is_cpu() || index.itemsize() == 1; });
    return manner.waits || needs_indices;
}

// Whether it is a copy of the device's bytes as they are. The runtime then
// follows which of them are initialised.
bool moves_bytes(const Tensor &to, const Tensor &from) {
    return to.is_cuda() && from.is_cuda() && to.numel() && to.dtype() == from.dtype() && to.sizes() == from.sizes() &&
           to.strides() == from.strides() && to.is_non_overlapping_and_dense() && to.is_conj() == from.is_conj() &&
           to.is_neg() == from.is_neg() && !to.is_alias_of(from);
}

} // namespace

void run_on_host(const OperatorHandle &op, Manner manner, torch::jit::Stack *stack) {
    Values values = torch::jit::pop(*stack, op.schema().arguments().size());
    refuse_mixed_devices(op, values);
    cudaStream_t stream = c10::cuda::getCurrentCUDAStream().stream();
    if (is_copy(op) && moves_bytes(values[0].toTensor(), values[1].toTensor())) {
        const Tensor &to = values[0].toTensor(), &from = values[1].toTensor();
        C10_CUDA_CHECK(cudaMemcpyAsync(to.data_ptr(), from.const_data_ptr(), to.nbytes(), cudaMemcpyDefault, stream));
        return stack->emplace_back(to), void();
    }
    bool captures = is_captured(stream), must_wait = waits(op, manner, values);
    if (captures && must_wait) c10::cuda::stream_synchronize(stream); // which CUDA refuses
    Values results = captures ? capture(op, manner, values, stream) : compute(op, manner, values, stream, nullptr);
    if (must_wait) c10::cuda::stream_synchronize(stream);
    std::ranges::move(results, std::back_inserter(*stack));
}

} // namespace bridge
