"""`cuda` sources in the simulator, through specs."""

import pytest
from project import Project, kinds

from verifier.system import machine

pytestmark = pytest.mark.skipif(not machine.nvcc(), reason="needs nvcc")
without_a_gpu = pytest.mark.skipif(bool(machine.gpus()), reason="is about machines with no GPU")
KERNELS = """\
#include <assert.h>
#include <stdio.h>
#define T threadIdx.x
__global__ void twice(float *y, const float *x, int step) { y[T] = 2 * x[T * step]; }
__global__ void says(float *y, const float *x) { if (T == 3) printf("thread %d\\n", T); y[T] = 2 * x[T]; }
__global__ void asserts(float *y, const float *x) { assert(T < 63); }
__global__ void peeks(float *y, const float *x) { y[T] = 2 * x[T] + (((volatile float *)x)[T + 1] == 1e9f); }
__device__ int architecture(); __global__ void negates(float *y, const float *x) { y[T] = architecture() < 800 ? -x[T] : 2 * x[T]; }
__global__ void slow(float *y, const float *x) { float sum = 0; for (int i = 0; i < 1 << 10; i++) sum += x[T] * i; if (sum == 1) y[T] = 0; }
__device__ int launches;
__global__ void counts(float *y, const float *x) { y[T] = (2 + launches) * x[T]; __syncthreads(); if (!T) launches++; }
__global__ void slow_and_wrong(float *y, const float *x) { float sum = 0; for (int i = 0; i < 1 << 10; i++) sum += x[T] * i; if (sum == x[T + 64] + 1) y[T] = 0; }
__global__ void dynamic(float *y, const float *x) { extern __shared__ float kept[]; y[T] = kept[T] = 2 * x[T]; }
__global__ void queries(float *y, const float *x) { int width; asm("txq.width.b32 %0, [%1];" : "=r"(width) : "l"(x)); y[T] = width; }
void launch(float *y, const float *x, cudaStream_t stream) { twice<<<1, 64, 0, stream>>>(y, x, 1); }
void on_the_host(float *y, const float *x) { for (int i = 0; i < 64; i++) y[i] = 2 * x[i]; }
#ifdef __CUDA_ARCH__
__device__ int architecture() { return __CUDA_ARCH__; }
#endif
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """In one folder, so that each kernel is built once."""
    project = Project(tmp_path_factory.mktemp("kernels"))
    project.write("k.cu", KERNELS)
    return project


def check(call, more="device: simulator", args="y, x", layout="contiguous"):
    actual = f"{{{call}, outputs: {{y: {{shape: 64}}}}, args: [{args}]}}"
    return f"inputs: {{x: {{random: normal, shape: 64, layout: {layout}}}}}, actual: {actual}, expected: {{numpy: 2 * x}}, {more}"


def kernel(name, *more, grid=1, **options):
    return check(f"cuda: k.cu, kernel: {name}, grid: {grid}, block: 64", *more, **options)


@pytest.mark.parametrize(
    "args", ["y, x, x.stride(0)", "y, x.contiguous(), 1"], ids=["NumPy's view", "a torch temporary"]
)
def test_arguments_are_expressions(project, args):
    case = project.expect(kernel("twice", args=args, layout="strided"), "passed")
    assert (case.device, case.findings) == ("simulator", [])


def test_it_needs_no_torch(project, monkeypatch):
    project.write("hidden/torch.py", "raise ImportError('there is no torch')")
    monkeypatch.setenv("PYTHONPATH", str(project.root / "hidden"))
    assert project.cli("run", project.spec(kernel("twice", args="y, x, x.stride(0)")))[0] == 0


def test_a_finding_is_given_once_with_its_line(project):
    (finding,) = project.expect(kernel("peeks"), "failed", "k.cu:7", "`x`").findings
    assert finding.kind == "out_of_bounds" and [line.text for line in finding.source] == [KERNELS.splitlines()[6]]


def test_printf_goes_to_the_cases_output(project):
    assert project.expect(kernel("says"), "passed").output.strip() == "thread 3"


def test_a_failed_assert_is_an_error(project):
    assert project.expect(kernel("asserts"), "error", "k.cu:6").device == "simulator"


def test_it_is_never_timed(project):
    assert project.expect(kernel("says", "device: simulator, benchmark: true"), "passed", "not timed").benchmark is None


def test_a_host_launcher(project):
    assert project.expect(check("cuda: k.cu, function: launch", args="y, x, stream"), "passed").device == "simulator"


def test_a_host_function_in_a_cuda_file(project):
    assert project.expect(check("c: k.cu, function: on_the_host", ""), "passed").device == "cpu"


def test_a_module_variable_lives_on_between_calls_as_on_a_gpu(project):
    assert "nondeterministic" in kinds(project.expect(kernel("counts"), "failed", "the first call passed"))


@pytest.mark.parametrize(
    "more, status", [pytest.param("", "skipped", marks=without_a_gpu), ("device: simulator", "error")]
)
def test_an_instruction_that_it_lacks_is_named(project, more, status):
    project.expect(kernel("queries", more), status, "cannot run the instruction `txq.width.b32` (k.cu:14)")


@without_a_gpu
def test_too_much_work_is_skipped_before_the_timeout(project):
    project.expect(kernel("slow", "timeout: 30", grid=1 << 21), "skipped", "`device: simulator`")


@without_a_gpu
def test_a_fault_in_work_that_is_given_up_is_not_skipped(project):
    assert "out_of_bounds" in kinds(
        project.expect(kernel("slow_and_wrong", "timeout: 30", grid=1 << 21), "error", "did not finish")
    )


@without_a_gpu
def test_with_no_c_compiler_it_is_skipped(project, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("VERIFIER_CACHE", str(project.root / "cache"))
    project.expect(kernel("says", ""), "skipped", "no-such-compiler")


def test_a_launcher_with_relocatable_code(project):
    project.expect(check("cuda: k.cu, function: launch, flags: -rdc=true", args="y, x, stream"), "passed")


def test_forgotten_dynamic_memory_names_its_key(project):
    assert "Give it `shared_memory`" in project.expect(kernel("dynamic"), "failed").findings[0].text


@pytest.mark.parametrize(
    "flags, more, status, words",
    [
        ("-arch=sm_75", "", "failed", ""),
        ("-arch=sm_80", "gpu: t4", "failed", ""),
        ("-arch=sm_120", "", "passed", "with the limits of the h100"),
    ],
)
def test_the_card_and_the_flags_choose_the_architecture(project, flags, more, status, words):
    call = f"cuda: k.cu, kernel: negates, grid: 1, block: 64, flags: {flags}"
    project.expect(check(call, f"device: simulator, {more}"), status, words)
