"""One extension, since each takes long to build. It includes no header of Python's, which halves that."""

import pytest
import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <ATen/core/Tensor.h>
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

__global__ void doubled(float *y, const float *x, int n) { if (threadIdx.x < n) y[threadIdx.x] = 2 * x[threadIdx.x]; }

at::Tensor twice(at::Tensor x, int64_t extra) {
    const c10::cuda::CUDAGuard guard(x.device());
    auto y = x.new_empty(x.sizes());
    auto scratch = c10::cuda::CUDACachingAllocator::get()->allocate(x.nbytes());
    auto stream = at::cuda::getCurrentCUDAStream();
    C10_CUDA_CHECK(cudaMemcpyAsync(scratch.get(), x.data_ptr(), x.nbytes(), cudaMemcpyDeviceToDevice, stream));
    doubled<<<1, 2 * at::cuda::warp_size(), 0, stream>>>(y.data_ptr<float>(), (float *)scratch.get(), x.numel() + extra);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return y;
}

double first(at::Tensor x) { return x.data_ptr<float>()[0]; }

double dot(at::Tensor x) {
    auto y = x.new_empty({});
    float one = 1, zero = 0, *values = x.data_ptr<float>();
    TORCH_CUDABLAS_CHECK(cublasSgemm(at::cuda::getCurrentCUDABlasHandle(), CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, x.numel(),
                                     &one, values, 1, values, x.numel(), &zero, y.data_ptr<float>(), 1));
    return y.item<double>();
}

int64_t philox_offset() {
    auto *generator = at::cuda::detail::getDefaultCUDAGenerator().get<at::CUDAGeneratorImpl>();
    return generator->philox_cuda_state(8).offset_.val;
}

TORCH_LIBRARY(ours, m) { m.def("twice", twice).def("first", first).def("dot", dot).def("philox_offset", philox_offset); }
"""


@pytest.fixture(scope="module")
def ops():
    load_inline("ours", [], SOURCE, is_python_module=False, no_implicit_headers=True)
    return torch.ops.ours


@pytest.fixture
def x():
    return torch.arange(40.0, device="cuda")


def test_its_kernel_runs_on_the_current_stream(ops, x):
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.equal(ops.twice(x + 1, 0), 2 * x + 2)


def test_it_calls_cublas(ops, x):
    assert ops.dot(x) == (x @ x).item()


def test_it_shares_torchs_generator(ops, x):
    torch.manual_seed(0)
    assert [ops.philox_offset(), ops.philox_offset(), torch.cuda.default_generators[0].get_offset()] == [0, 8, 16]


def test_finds_out_of_bounds_in_an_extension(ops, x):
    ops.twice(x, 1)


def test_finds_host_access(ops, x):
    ops.first(x)
