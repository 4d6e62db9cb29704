// One of torch's own operations on CUDA tensors, computed by its CPU kernel.
#pragma once
#include <ATen/core/dispatch/Dispatcher.h>

namespace bridge {

// What a schema does not tell. hooks/operations.py has the lists.
struct Manner {
    bool waits;      // on a GPU the host needs a value from it, and so waits for the stream
    bool selects;    // it leaves some values out, and those may be anything
    bool overwrites; // it does not read what it changes
    bool widens;     // its CUDA kernel works on narrow floats in float32, and its CPU kernel does not
};

void run_on_host(const c10::OperatorHandle &op, Manner manner, torch::jit::Stack *stack);

} // namespace bridge
