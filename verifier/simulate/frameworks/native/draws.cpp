// The formulas are those of torch's ATen/native/cuda/DistributionTemplates.h, and of the cuRAND functions that it
// calls.
#include "draws.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Dispatch.h>
#include <ATen/OpMathType.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <cuda_runtime_api.h>

#include <numbers>
#include <numeric>

namespace bridge {
namespace {

using Words = std::array<uint32_t, 4>; // what one step of Philox gives

struct Position {
    uint64_t seed, offset;
};

Position take_steps(const c10::IValue &given, uint64_t steps) {
    at::Generator generator = given.isNone() ? at::detail::getCUDAHooks().getDefaultGenerator(0) : given.toGenerator();
    TORCH_CHECK(generator.device().is_cuda(), "Expected a 'cuda' device type for generator but found 'cpu'");
    std::lock_guard lock(generator.mutex());
    Position position{generator.current_seed(), generator.get_offset()};
    generator.set_offset(position.offset + steps * std::tuple_size_v<Words>);
    return position;
}

// CUDA's kernel has blocks of 256, and no more of them than fit on the card at once.
int64_t threads_for(int64_t count) {
    constexpr int64_t BLOCK = 256;
    int multiprocessors, threads_on_each;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    cudaDeviceGetAttribute(&threads_on_each, cudaDevAttrMaxThreadsPerMultiProcessor, 0);
    return BLOCK * std::min((count + BLOCK - 1) / BLOCK, multiprocessors * (threads_on_each / BLOCK));
}

// A view whose elements are in the order that they lie in memory, which is the order that they are drawn in.
Tensor in_memory_order(const Tensor &tensor) {
    std::vector<int64_t> axes(tensor.dim());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::stable_sort(axes, std::greater(), [&](int64_t axis) { return tensor.stride(axis); });
    return tensor.permute(axes);
}

// Each thread has a sequence of its own. Each step of it gives `per_step` values, which lie a whole grid apart.
template <class Element, class Value>
void fill_with_draws(const Tensor &tensor, const c10::IValue &generator, int per_step, Value value) {
    Tensor ordered = in_memory_order(tensor);
    Tensor dense = ordered.is_contiguous() ? ordered : ordered.new_empty(ordered.sizes());
    Element *elements = dense.mutable_data_ptr<Element>();
    int64_t count = tensor.numel(), threads = threads_for(count), steps = (count - 1) / (threads * per_step) + 1;
    Position start = take_steps(generator, steps);
    for (int64_t step = 0; step < steps; step++)
        for (int64_t thread = 0, first = step * per_step * threads; thread < threads && first + thread < count;
             thread++) {
            at::Philox4_32 engine(start.seed, thread, start.offset / std::tuple_size_v<Words> + step);
            Words words{engine(), engine(), engine(), engine()};
            for (int64_t i = 0, at = first + thread; i < per_step && at < count; i++, at += threads)
                elements[at] = value(words, i);
        }
    if (!dense.is_same(ordered)) ordered.copy_(dense);
}

template <class Real>
constexpr int REALS_PER_STEP = sizeof(Words) / sizeof(Real);

// Above 0, and up to 1.
template <class Real>
Real unit_draw(const Words &words, int index) {
    if constexpr (std::is_same_v<Real, float>) return words[index] * 0x1p-32f + 0x1p-33f;
    return (words[2 * index] ^ uint64_t(words[2 * index + 1]) << 21) * 0x1p-53 + 0x1p-54;
}

// By Box and Muller's method, two at a time.
template <class Real>
Real normal_draw(const Words &words, int index) {
    Real radius = std::sqrt(-2 * std::log(unit_draw<Real>(words, index & ~1)));
    Real angle = 2 * std::numbers::pi_v<Real> * unit_draw<Real>(words, index | 1);
    return radius * (index & 1 ? std::cos(angle) : std::sin(angle));
}

template <class Element>
void fill_normal(const Tensor &tensor, double mean, double deviation, const c10::IValue &generator) {
    using Real = at::opmath_type<Element>;
    fill_with_draws<Element>(tensor, generator, REALS_PER_STEP<Real>, [=](const Words &words, int index) {
        return Element(std::fma(normal_draw<Real>(words, index), Real(deviation), Real(mean)));
    });
}

template <class Element>
bool fill_uniform(const Tensor &tensor, Element from, Element to, const c10::IValue &generator) {
    using Real = at::opmath_type<Element>;
    Real range = Element(to - from);
    if (!(range >= 0 && std::isfinite(range))) return false;
    fill_with_draws<Element>(tensor, generator, REALS_PER_STEP<Real>, [=](const Words &words, int index) {
        Element value(std::fma(unit_draw<Real>(words, index), range, Real(from)));
        return value == to ? from : value;
    });
    return true;
}

template <class Element>
bool fill_whole(const Tensor &tensor, int64_t from, int64_t to, const c10::IValue &generator) {
    if (from >= to || Element(from) != from || Element(to - 1) != to - 1) return false;
    uint64_t range = uint64_t(to) - uint64_t(from);
    bool is_wide = range >= 1 << 28;
    fill_with_draws<Element>(tensor, generator, is_wide ? 2 : 4, [=](const Words &words, int index) {
        uint64_t bits = is_wide ? uint64_t(words[2 * index]) << 32 | words[2 * index + 1] : words[index];
        return Element(bits % range + from);
    });
    return true;
}

// Each takes the tensor, two numbers and the generator.
bool fill_as_named(const std::string &name, const Tensor &tensor, const std::vector<c10::IValue> &values) {
    const c10::IValue &first = values[1], &second = values[2], &generator = values[3];
    if (name == "aten::random_")
        return second.isInt() && at::isIntegralType(tensor.scalar_type(), false) &&
               !at::isBarebonesUnsignedType(tensor.scalar_type()) &&
               AT_DISPATCH_INTEGRAL_TYPES(tensor.scalar_type(), "random_", [&] {
                   return fill_whole<scalar_t>(tensor, first.toInt(), second.toInt(), generator);
               });
    if (!tensor.is_floating_point() || tensor.itemsize() == 1) return false;
    return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, tensor.scalar_type(), "draws", [&] {
        if (name == "aten::uniform_")
            return fill_uniform<scalar_t>(tensor, first.toDouble(), second.toDouble(), generator);
        if (!(second.toDouble() >= 0)) return false;
        return fill_normal<scalar_t>(tensor, first.toDouble(), second.toDouble(), generator), true;
    });
}

} // namespace

at::Generator host_generator(const c10::IValue &generator) {
    Position position = take_steps(generator, 1);
    // SplitMix64's constants. The CPU's generator uses only the low half of its seed.
    uint64_t mixed = (position.seed + 1) * 0x9E3779B97F4A7C15 + position.offset * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return at::detail::createCPUGenerator(mixed ^ mixed >> 32);
}

std::optional<Tensor> drawn_as_on_cuda(const c10::OperatorHandle &op, const std::vector<c10::IValue> &values,
                                       Aliases &aliases) {
    const std::string &name = op.schema().name();
    if (values.size() != 4 || (name != "aten::normal_" && name != "aten::uniform_" && name != "aten::random_"))
        return std::nullopt;
    c10::impl::ExcludeDispatchKeyGuard below(c10::autograd_dispatch_keyset_with_ADInplaceOrView);
    Tensor alias = aliases.alias_of(values[0].toTensor(), true);
    return alias.numel() && fill_as_named(name, alias, values) ? std::optional(alias) : std::nullopt;
}

} // namespace bridge
