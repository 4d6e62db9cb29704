"""nvcc, NVRTC and `validate --compile`."""

import pytest
from project import ROOT

from verifier.devices.compilers import cuda
from verifier.devices.compilers.host import CodeFile
from verifier.model.errors import Unavailable, VerifierError
from verifier.simulator import Module
from verifier.system import machine

needs_nvcc = pytest.mark.skipif(not machine.nvcc(), reason="needs nvcc")
HOPPER = """
    __global__ void k(float *y) { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); y[threadIdx.x] = 1; }
    void launch(float *y) { k<<<1, 128>>>(y); }
"""


def validate(project, call):
    return project.cli(
        "validate", "--compile", project.spec(f"actual: {{{call}, outputs: {{y: {{shape: 4}}}}}}, bounds: {{}}")
    )


@needs_nvcc
@pytest.mark.parametrize("flags", ["-gencode arch=compute_90a,code=sm_90a", "-arch=sm_90a"])
def test_a_hopper_launcher_compiles(project, flags):
    project.write("k.cu", HOPPER)
    assert validate(project, f"cuda: k.cu, function: launch, args: [y], flags: '{flags}'")[0] == 0


@needs_nvcc
@pytest.mark.parametrize(
    "text, call, words",
    [
        pytest.param(
            "__global__ void norm(float *y) {}", "kernel: norm, grid: 1, block: 4096", "4,096 threads", id="block"
        ),
        pytest.param("void host(float *y, int n) {}", "function: host", "does not take the 1", id="count"),
        pytest.param("__global__ void k(float *y) {}", "kernel: q, grid: 1, block: 1", "has no kernel `q`", id="name"),
        pytest.param(
            "template <int> __global__ void k(float *y) {}",
            "kernel: k, grid: 1, block: 1",
            "all its arguments",
            id="template",
        ),
        pytest.param("void host(double *y) {}", "function: host", "points to float64", id="type"),
        pytest.param(
            "__global__ void k(float *y) { oops; }", "kernel: k, grid: 1, block: 1", '"oops" is undefined', id="text"
        ),
    ],
)
def test_validate_refuses_what_cannot_launch(project, text, call, words):
    project.write("k.cu", text)
    status, output = validate(project, f"cuda: k.cu, {call}, args: [y]")
    assert status == 2 and words in output


@pytest.mark.parametrize("body, status", [("pass", 0), ("break", 2)])
def test_validate_compiles_a_triton_kernel(project, body, status):
    pytest.importorskip("triton")
    project.write(
        "k.py",
        f"""
        import triton, triton.language as tl

        @triton.autotune([triton.Config({{"BLOCK": 4}}), triton.Config({{"BLOCK": 8}})], key=[])
        @triton.jit
        def fill(y, stride, BLOCK: tl.constexpr):
            for _ in range(2):
                {body}
            tl.store(y + stride * tl.arange(0, BLOCK), 1.0)
        """,
    )
    found, output = validate(project, "triton: 'k.py:fill', grid: 1, args: [y, y.stride(0)]")
    assert found == status and ("Break" in output) == bool(status)


@needs_nvcc
@pytest.mark.parametrize("call", ["kernel: 'k<1, 2>', grid: 1, block: 1", "function: launch"])
def test_the_users_macros_do_not_reach_our_code(project, call):
    macros = "".join(f"#define {name} threadIdx.x\n" for name in ("T", "A", "value", "kind", "Size", "function"))
    project.write("k.cu", f"template <int, int> __global__ void k(float *y) {{}}\nvoid launch(float *y) {{}}\n{macros}")
    assert validate(project, f"cuda: k.cu, {call}, args: [y], flags: -DF=1 -DR=2")[0] == 0


@pytest.fixture
def only_nvrtc(monkeypatch):
    pytest.importorskip("cuda.bindings.nvrtc")
    monkeypatch.setattr(machine, "nvcc", lambda: None)


def test_nvrtc_builds_machine_code(only_nvrtc):
    signature, image = cuda.kernel_image(CodeFile(ROOT / "specs/layer_norm/layer_norm.cu"), "layer_norm<double>", 90)
    assert str(signature).endswith("(float64*, float32*, float32*, float64*, float64*, float64*, int32)")
    assert signature.symbol.encode() in image


def test_nvrtc_takes_c_headers_plain_helpers_and_nvccs_flags(project, only_nvrtc):
    project.write("inc/v.h", "#define V 2")
    path = project.write(
        "k.cu",
        """
        #include <assert.h>
        #include <cfloat>
        #include <cmath>
        #include <cstdint>
        #include <cuda_bf16.h>
        #include <cuda_runtime.h>
        #include <stdio.h>
        #include <v.h>
        int cdiv(int a, int b) { return (a + b - 1) / b; }
        __global__ void k(__nv_bfloat16 *y, std::int64_t n) {
            constexpr float lowest = -INFINITY;
            assert(n < INT_MAX);
            y[0] = std::exp(lowest) + FLT_EPSILON * M_PI * V;
        }
        """,
    )
    flags = ("-O3", "-I", "inc", "-Xcompiler", "-Wall", "--use_fast_math", "-lcublas")
    signature, ptx = cuda.kernel_ptx(CodeFile(path, flags, str(project.root)), "k", "80")
    assert str(signature) == "k(bfloat16*, int64)" and f'"{path}"' in ptx


def test_nvrtc_takes_a_kernel_from_beside_its_launchers(project, only_nvrtc):
    project.write("step.h", "#define STEP 4")
    text = """\
        #include "step.h"
        constexpr int twice(int n) { return 2 * n; }
        template <class T> __global__ void k(T *y);
        template <class T>
        void launch(T *y, cudaStream_t stream) {
            if (y) { k<<<1, twice(STEP), 0, stream>>>(y); }  // }
            printf("}");
        }
        void another(float *y) { k<<<1, 1>>>(y); }
        int main() { launch<float>(0, 0); return cudaDeviceSynchronize(); }
        template <class T> __global__ void k(T *y) { y[0] = twice(STEP); }
    """
    source = CodeFile(project.write("k.cu", text))
    signature, ptx = cuda.kernel_ptx(source, "k<float>", "80")
    stores = [step.place for step in Module(ptx).program(signature.symbol).steps if step.opcode.startswith("st.")]
    assert [(place.file, place.line) for place in stores] == [(str(source.path), 11)]
    assert signature.symbol.encode() in cuda.kernel_image(source, "k<float>", 90)[1]


def test_nvrtc_takes_all_of_cub_and_the_common_cpp_headers(project, only_nvrtc):
    text = """
        #include <cub/cub.cuh>
        #include <limits>
        #include <type_traits>
        template <class T> __global__ void k(T *y, int64_t n) {
            static_assert(std::is_floating_point_v<T>);
            __shared__ typename cub::BlockReduce<T, 64>::TempStorage storage;
            y[n] = cub::BlockReduce<T, 64>(storage).Sum(y[threadIdx.x]) + std::numeric_limits<T>::epsilon();
        }
    """
    signature, _ = cuda.kernel_ptx(CodeFile(project.write("k.cu", text)), "k<float>", "80")
    assert str(signature).endswith("(float32*, int64)")


@pytest.mark.parametrize("text", ["#include <iostream>", "int status = cudaSetDevice(0);"])
def test_what_only_nvcc_takes_is_a_reason_to_skip(project, only_nvrtc, text):
    with pytest.raises(Unavailable, match="nvcc was not found"):
        cuda.kernel_ptx(CodeFile(project.write("k.cu", f"{text}\n__global__ void k() {{}}")), "k", "80")


@pytest.mark.parametrize(
    "text, words",
    [("__global__ void k() { oops; }", "oops"), ('#include "typo.h"', "typo.h"), ("", "has no kernel `k`")],
)
def test_a_mistake_is_an_error_under_nvrtc_too(project, only_nvrtc, text, words):
    with pytest.raises(VerifierError, match=words):
        cuda.kernel_ptx(CodeFile(project.write("k.cu", text)), "k", "80")
