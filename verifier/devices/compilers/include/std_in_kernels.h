// The parts of the C++ library that kernels use, from CUDA's own copy of it.
#pragma once
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>
namespace std {
using namespace ::cuda::std;
}
