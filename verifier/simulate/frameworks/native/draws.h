// Random numbers from a CUDA generator, which is a seed and an offset.
#pragma once
#include <ATen/core/dispatch/Dispatcher.h>

#include "aliases.h"

namespace bridge {

// For a CPU kernel. It is seeded from the CUDA generator, or the default one, whose offset moves on.
at::Generator host_generator(const c10::IValue &generator);

// Does `normal_`, `uniform_` or `random_` as CUDA's kernel would, since tests fix a seed that suits their tolerance on
// a GPU. Gives the filled alias, or nothing for any other call, and for one that the CPU's kernel is left to refuse.
std::optional<Tensor> drawn_as_on_cuda(const c10::OperatorHandle &op, const std::vector<c10::IValue> &values,
                                       Aliases &aliases);

} // namespace bridge
