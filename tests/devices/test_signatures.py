"""`args` against compiled signatures."""

import shutil
import struct
import subprocess

import numpy as np
import pytest

from verifier.devices.compilers import cuda, host
from verifier.live.c_arguments import Argument, for_kernel
from verifier.model.errors import VerifierError
from verifier.system import machine

needs_nvcc = pytest.mark.skipif(not machine.nvcc(), reason="needs nvcc")
SCALE = "void scale(float *y, const float *x, float a, long n) { for (long i = 0; i < n; i++) y[i] = a * x[i]; }"


def scale(args, file="k.c", dtype="float32"):
    call = f"c: {file}, function: scale, outputs: {{y: {{like: x}}}}, args: [{args}]"
    return (
        f"inputs: {{x: {{random: normal, shape: 24, dtype: {dtype}}}}}, actual: {{{call}}}, expected: {{numpy: 2 * x}}"
    )


@pytest.mark.parametrize(
    "check, status, words",
    [
        pytest.param(scale("y, x, 2, 24"), "passed", "", id="plain scalars"),
        pytest.param(scale("y, x, 2, 24", "k.cpp"), "passed", "", id="C++"),
        pytest.param(scale("y, x, 2, 24", "told.so"), "passed", "", id="a library with a signature"),
        pytest.param(scale("y, x, {float32: 2}, {int64: 24}", "bare.so"), "passed", "", id="a library with none"),
        pytest.param(scale("y, x, 2, 24", "bare.so"), "error", "as in {int32: 2}", id="which needs stated types"),
        pytest.param(scale("y, x, 2, {int32: 24}"), "passed", "", id="another integer type"),
        pytest.param(scale("y, x, {int32: 2}, 24"), "error", "is float32, and `args` says int32", id="int for float"),
        pytest.param(scale("y, x, {float64: 2}, 24"), "error", "`args` says float64", id="double for float"),
        pytest.param(scale("y, x, 2, 2.5"), "error", "cannot hold 2.5", id="a fraction"),
        pytest.param(scale("y, x, 2, 24", dtype="float64"), "error", "points to float32", id="the wrong array"),
        pytest.param(
            scale("y, 2, x, 24"), "error", "argument 2 of scale(float32*, float32*, float32, int64)", id="swap"
        ),
        pytest.param(scale("y, x, 2", "told.so"), "error", "takes 4 arguments", id="too few for a library"),
    ],
)
def test_a_host_function(project, check, status, words):
    project.write("k.c", SCALE), project.write("k.cpp", f"static {SCALE}")
    subprocess.run(
        "cc -shared -fPIC -O2 k.c -o bare.so && cc -g -shared -fPIC -O2 k.c -o told.so", shell=True, check=True
    )
    project.expect(check, status, words)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_types_of_c(project, monkeypatch, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    monkeypatch.setenv("CC", compiler)
    path = project.write(
        "k.c",
        """
        #include <stdint.h>
        #include <stddef.h>
        typedef const double real;
        enum mode { A, B };
        static void f(real *restrict p, float rows[][4], void *v, const char *s, uint16_t u, size_t n, _Bool b,
                      enum mode m, float **table) {}
        """,
    )
    types = "float64*, float32*, void*, int8*, uint16, uint64, bool, int32, void*"
    assert str(host.library(host.CodeFile(path), "f", 9).signature).replace("uint8*", "int8*") == f"f({types})"


@needs_nvcc
def test_the_types_of_a_host_launcher(project):
    path = project.write(
        "k.cu",
        """
        #include <cuda_bf16.h>
        template <class T> void launch(T *y, const half *x, int n, cudaStream_t stream) {}
        """,
    )
    signature = cuda.library(host.CodeFile(path), "launch<__nv_bfloat16>", 4, None).signature
    assert str(signature) == "launch<__nv_bfloat16>(bfloat16*, float16*, int32, void*)"


@pytest.fixture(scope="module")
def packing(tmp_path_factory):
    path = tmp_path_factory.mktemp("packing") / "k.cu"
    path.write_text("""
        #include <cuda_fp16.h>
        #include <cuda_bf16.h>
        enum Mode { A, B };
        extern "C" __global__ void pack(const half *p, float4 *v, void *none, bool b, char c, unsigned short u, size_t s,
                                        half h, __nv_bfloat16 bf, float f, double d, Mode m) {}
    """)
    flags = ("-G", "-gencode", "arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]")
    return cuda.kernel_image(host.CodeFile(path, flags), "pack", None)


@needs_nvcc
def test_a_kernels_arguments_are_packed_by_its_signature(packing):
    (signature, image), p, v = packing, np.ones(2, np.float16), np.ones(4, np.float32)
    values = [p, v, None, True, -3, 65535, 2**40, 1.5, 1.5, 2, 0.1, 1]
    packed = b"".join(for_kernel(signature, i, Argument("", None, value)) for i, value in enumerate(values))
    pointers = p.ctypes.data, v.ctypes.data, 0
    assert packed == struct.pack("=QQQ?bHQeHfdi", *pointers, True, -3, 65535, 2**40, 1.5, 0x3FC0, 2, 0.1, 1)
    assert image.startswith(b"\x7fELF") and signature.symbol == "pack"


@needs_nvcc
@pytest.mark.parametrize(
    "position, stated, value, words",
    [
        (0, None, np.ones(4, np.float32), "points to float16"),
        (0, None, 3, "is a pointer"),
        (5, None, -1, "cannot hold -1"),
        (6, None, 0.5, "cannot hold 0.5"),
        (9, None, np.ones(4, np.float32), "got an array"),
        (9, "float64", 1, "`args` says float64"),
    ],
)
def test_a_kernel_refuses_an_argument_that_does_not_fit(packing, position, stated, value, words):
    with pytest.raises(VerifierError, match=f"argument {position + 1} of pack.*{words}"):
        for_kernel(packing[0], position, Argument("", stated, value))
