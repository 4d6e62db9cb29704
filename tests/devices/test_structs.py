"""Structs in `args`, more `sources`, and `.ptx` files."""

import subprocess

import pytest

from verifier.system import machine

needs_nvcc = pytest.mark.skipif(not machine.nvcc(), reason="needs nvcc")
STRUCTS = """
struct Line { float slope; char unused; double offset; };
struct Job { const float *x; Line line; short sizes[2]; };
"""
BODY = "y[i] = job.line.slope * job.x[i] + job.line.offset + job.sizes[1];"
JOB = "[x, [2.0, 0, -3.0], [0, 3]]"
KERNEL = "grid: 1, block: 8, kernel: k"


def check(call, args, more=""):
    actual = f"{{{call}, outputs: {{y: {{like: x}}}}, args: [{args}]}}"
    return f"inputs: {{x: {{random: integers, high: 9, shape: 8, dtype: float32}}}}, actual: {actual}, expected: {{numpy: 2 * x}}, {more}"


@pytest.mark.parametrize("parameter", ["Job job", "const Job &job"])
def test_a_nested_struct_for_a_host_function(project, parameter):
    project.write("f.cpp", f"{STRUCTS} void f(float *y, {parameter}) {{ for (int i = 0; i < 8; i++) {BODY} }}")
    project.expect(check("c: f.cpp, function: f", f"y, {JOB}"), "passed")


def test_a_small_struct_travels_in_the_right_registers(project):
    text = "struct S { float a, b; int n; }; void f(float *y, struct S s, float *x) { while (s.n--) y[s.n] = s.a * s.b * x[s.n]; }"
    project.write("f.c", text)
    project.expect(check("c: f.c, function: f", "y, [4, 0.5, 8], x"), "passed")


@pytest.mark.parametrize(
    "job, words",
    [
        ("[x, [2.0, 0, 0]]", "has 3 members, and its list has 2"),
        ("[x, [2.0, 300, 0], [0, 0]]", "has a member 2 that has a member 2 that is"),
        ("3", "Give a list of its members"),
    ],
)
def test_a_list_that_does_not_fit(project, job, words):
    project.write("f.cpp", f"{STRUCTS} void f(float *y, Job job) {{}}")
    project.expect(check("c: f.cpp, function: f", f"y, {job}"), "error", words)


def test_c_and_cpp_sources_link_and_every_missing_symbol_is_named(project):
    project.write(
        "f.cpp",
        'extern "C" int one(); int two(int); void f(float *y, float *x) { for (int i = 0; i < 8; i++) y[i] = two(one()) * x[i]; }',
    )
    project.write("one.c", "int one(void) { int class = 1; return class; }")
    project.write("two.cpp", "int two(int n) { return 2 * n; }")
    project.expect(check("c: f.cpp, function: f", "y, x"), "error", "`one`", "`two(int)`")
    project.expect(check("c: f.cpp, function: f, sources: [one.c, two.cpp]", "y, x"), "passed")


@needs_nvcc
def test_a_kernel_with_a_struct_and_a_function_in_another_file(project):
    project.write(
        "k.cu", f"{STRUCTS} __device__ int mine(); __global__ void k(float *y, Job job) {{ int i = mine(); {BODY} }}"
    )
    project.write("mine.cu", "__device__ int mine() { return threadIdx.x; }")
    project.expect(check(f"cuda: k.cu, {KERNEL}, sources: [mine.cu]", f"y, {JOB}", "device: simulator"), "passed")
    project.expect(check(f"cuda: k.cu, {KERNEL}", f"y, {JOB}"), "error", "`mine`", "`sources`")


@needs_nvcc
def test_a_ptx_file(project):
    text = "struct S { float *x; int n; }; __global__ void k(float *y, S s, float by) { if (threadIdx.x < s.n) y[threadIdx.x] = by * s.x[threadIdx.x]; }"
    subprocess.run(["nvcc", "-ptx", project.write("k.cu", text)], check=True)
    project.expect(check(f"cuda: k.ptx, {KERNEL}", "y, [x, {int32: 8}], {float32: 2}", "device: simulator"), "passed")
    project.expect(check(f"cuda: k.ptx, {KERNEL}", "y, [x, 8], 2"), "error", "states its type")
    project.expect(check(f"cuda: k.ptx, {KERNEL}2", "y"), "error", "has no kernel called `k2`")


@needs_nvcc
def test_size_is_a_number_on_tensors_too(project):
    project.write("k.cu", "__global__ void k(float *y, float *x, int n) { y[threadIdx.x] = n / 4 * x[threadIdx.x]; }")
    project.expect(check(f"cuda: k.cu, {KERNEL}", "y, x.contiguous(), x.size"), "passed")
