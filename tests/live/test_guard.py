"""The guard, around Python and C calls."""

import subprocess

import numpy as np
import psutil
import pytest
from live.checks import X, c, python
from project import kinds

from verifier.arrays import dtypes

OPS = """
    import itertools, multiprocessing.reduction, os, pickle, sys, numpy as np, torch
    from numpy import empty
    calls = itertools.count()

    def good(x): return 2 * x
    def dropout(x): return 2 * x + torch.rand(1) * 1e-7
    def noisy(x): return 2 * x * (1 + 2e-7 * next(calls))
    def late(x): return 2 * x + (next(calls) >= 3)
    def tail(x):
        y = x.new_empty(x.shape)
        y[:-1] = 2 * x[:-1]
        return y
    def numpy_tail(x): return empty(x.shape, x.dtype)
    def blank(x): return torch.empty_like(x)
    def rebinds(x): x.data = 2 * x
    def transposes(x): return 2 * x.t_().t()
    def doubles(x): return x.mul_(2)
    def aligned(x): return 2 * x * (x.data_ptr() % 16 == 0)
    def spoils(d): return d["a"].mul_(2)
    def leaves(x): sys.exit(0)
    def dies(x): print("last words"); os._exit(0)
    def forgets(x): pass
    def coins(x): return np.random.default_rng().random(4000) < 0.5
    def noise_bytes(x): return np.random.default_rng().integers(256, size=2_000_000, dtype="uint8")
    def traced(x): return torch.jit.trace(lambda v: torch.empty_like(v).copy_(2 * v), x)(x)
    def shares(x): return torch.empty_like(x).share_memory_().copy_(2 * x.share_memory_())
    def shares_and_writes(x): return x.share_memory_().mul_(2)
    def pickles(x, kept=np.empty):
        for function in (np.empty, np.empty_like, empty, kept):
            assert pickle.loads(pickle.dumps(function))((1,)).shape == (1,)
        return 2 * x
"""
KERNELS = """
    #include <stdlib.h>
    #include <unistd.h>
    #define K(name) void name(float *y, float *x, int n)
    static K(good) { for (int i = 0; i < n; i++) y[i] = 2 * x[i]; }
    K(adds) { for (int i = 0; i < n; i++) y[i] += 2 * x[i]; }
    K(adds_past) { good(y, x, n); y[n] += 1; }
    K(writes_before) { good(y, x, n); y[-2] = 0; }
    K(reads_past) { good(y, x, n); y[0] += 1e-9 * x[n]; }
    K(relu_past) { for (int i = 0; i < n + 2; i++) if (x[i] < 0) x[i] = 0; }
    K(scratches) { good(y, x, n); x[0] = 0; }
    K(scratches_past) { good(y, x, n); x[n] = 0; }
    K(crashes) { abort(); }
    K(hangs) { if (!fork()) { setsid(); execlp("sleep", "sleep", "987.5", (char *)0); } pause(); }
"""
ARGS = "args: [y, x, {int32: 60}]"


@pytest.fixture(autouse=True)
def code(project):
    project.write("ops.py", OPS)
    project.write("k.c", KERNELS)


def test_a_right_call_passes_with_its_benchmark(here):
    timings = here.expect(python("good", more="benchmark: true"), "passed").benchmark
    assert timings.iterations >= 5 and timings.bytes == 480 and timings.device == "cpu"


def test_each_call_draws_the_same_random_numbers(here):
    here.expect(python("dropout", more="deterministic: true"), "passed")


def test_every_repeat_must_meet_the_tolerance(here):
    here.expect(python("late", more="repeat: 5"), "failed", "a later one")


def test_the_last_timed_call_must_meet_the_tolerance(here):
    here.expect(python("late", more="benchmark: true"), "failed")


def test_deterministic_makes_a_second_call_whatever_repeat_says(here):
    here.expect(python("noisy", more="repeat: 1, deterministic: true"), "failed", "nondeterministic")


@pytest.mark.parametrize(
    "draw, status",
    [pytest.param("default_rng().random(8)", "failed", id="unseeded"), pytest.param("rand(8)", "passed", id="seeded")],
)
def test_deterministic_evaluates_an_expression_twice(here, draw, status):
    here.expect(f"actual: {{numpy: '1 + 1e-9 * np.random.{draw}'}}, expected: 1, deterministic: true", status)


def test_unwritten_memory_is_found_with_one_repeat(here):
    here.expect(python("tail", more="repeat: 1"), "failed", "unwritten: 10 of 60", "from [5, 0] to [5, 9]")


def test_unwritten_memory_serves_a_negative_control(here):
    here.expect(python("tail", more="must_fail: true"), "passed")


def test_numpys_empty_is_poisoned_under_an_imported_name(here):
    here.expect(python("numpy_tail", "as: numpy"), "failed", "unwritten")


@pytest.mark.parametrize("dtype", dtypes.NAMES)
@pytest.mark.parametrize("call", ["'ops.py:blank'", "'ops.py:numpy_tail', as: numpy"], ids=["torch", "numpy"])
def test_unwritten_memory_is_found_in_every_dtype(here, dtype, call):
    inputs = f"inputs: {{x: {{values: [1, 1, 1], dtype: {dtype}}}}}"
    here.expect(f"{inputs}, actual: {{python: {call}, args: [x]}}, expected: {{numpy: x}}", "failed", "3 of 3 elements")


@pytest.mark.parametrize("function", ["coins", "noise_bytes"])
def test_unseeded_noise_is_not_taken_for_poison(here, function):
    case = here.expect(f"{X}, actual: {{python: 'ops.py:{function}', as: numpy, args: [x]}}, bounds: {{}}", "passed")
    assert kinds(case) == {"nondeterministic"}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("function", ["traced", "shares", "pickles"])
def test_the_poison_does_not_disturb(here, function):
    here.expect(python(function, more="strict: true"), "passed")


def test_an_input_in_shared_memory_is_still_guarded(here):
    here.expect(python("shares_and_writes"), "failed", "input_modified: the call changed 60 elements")


def test_an_inplace_input_may_get_new_storage(here):
    here.expect(python("rebinds", "inplace: x"), "passed")


def test_an_input_may_not_be_transposed_in_place(here):
    here.expect(python("transposes"), "failed", "input_modified")


def test_an_entry_of_a_bundle_may_not_change(here):
    np.savez("d.npz", a=[1.0], b=[2.0])
    here.expect(python("spoils", inputs="inputs: {x: d.npz}", expected='2 * x["a"]'), "failed", "input_modified")


def test_a_clobbered_input_may_change(here):
    here.expect(python("doubles", "clobbers: x", "strict: true"), "passed")


def test_a_clobbered_input_is_no_part_of_the_result(here):
    assert (
        here.expect(c("scratches", call=f"outputs: {{y: {{like: x}}}}, clobbers: x, {ARGS}"), "passed").compared == 60
    )


def test_a_clobbered_input_keeps_its_bands(here):
    here.expect(c("scratches_past", call=f"outputs: {{y: {{like: x}}}}, clobbers: x, {ARGS}"), "failed", "outside `x`")


def test_inputs_are_aligned(here):
    here.expect(python("aligned"), "passed")


def test_an_unaligned_input_is_not(here):
    here.expect(python("aligned", inputs="inputs: {x: {random: normal, shape: [6, 10], layout: unaligned}}"), "failed")


@pytest.mark.parametrize(
    "check, words",
    [
        pytest.param(python("leaves"), "exit(0)", id="it exits"),
        pytest.param(python("forgets"), "None", id="it returns nothing"),
        pytest.param(python("godo"), "Did you mean `good`", id="its name is mistyped"),
        pytest.param(python("good", "returns: [a, b]"), "2 names", id="returns has too many names"),
    ],
)
def test_a_python_call_is_an_error_when(here, check, words):
    here.expect(check, "error", words)


def test_a_call_that_ends_the_process_is_its_cases_error(project):
    project.expect(python("dies"), "error", "exited with status 0 while calling actual")


def test_a_faulty_call_is_no_reference(here):
    here.expect(f"{X}, actual: {{torch: 2 * x}}, expected: {{python: 'ops.py:tail', args: [x]}}", "error", "reference")


def test_a_static_c_function(here):
    here.expect(c("good"), "passed")


def test_a_template_in_a_namespace(here):
    here.write(
        "k.cpp", "namespace n { template <class T> void twice(T *y, T *x, int n) { while (n--) y[n] = 2 * x[n]; } }"
    )
    here.expect(c("n::twice<float>", file="k.cpp"), "passed")


def test_adding_into_an_output_is_explained(here):
    here.expect(c("adds"), "failed", "reads `y` before writing it")


def test_an_accumulator_starts_from_its_fill(here):
    here.expect(c("adds", call=f"outputs: {{y: {{like: x, fill: 0}}}}, {ARGS}"), "passed")


def test_xfail_does_not_excuse_adding_past_the_end(here):
    here.expect(c("adds_past", "xfail: rounding"), "failed", "1 element past its end (offsets 60 to 60)")


def test_a_write_before_the_start(here):
    here.expect(c("writes_before"), "failed", "1 element before its start (offsets -2 to -2)")


def test_a_read_past_the_end_shows_in_the_result(here):
    here.expect(c("reads_past"), "failed", "reads outside its arrays")


def test_a_relu_past_the_end_changes_the_band(here):
    check = c("relu_past", call="inplace: x, args: [null, x, {int32: 60}]", expected="x * (x > 0)")
    here.expect(check, "failed", "out_of_bounds")


def test_a_crash_is_its_cases_error(project):
    project.expect(c("crashes"), "error", "SIGABRT")


def test_a_hang_times_out_and_leaves_no_process(project):
    project.expect(c("hangs", "timeout: 2"), "error", "timed out after 2 s")
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "987.5"]]


def test_a_plain_scalar_takes_its_type_from_the_signature(here):
    here.expect(c("good", call="outputs: {y: {like: x}}, args: [y, x, 60]"), "passed")


def test_a_scalar_must_fit_its_type(here):
    here.expect(c("good", call="outputs: {y: {like: x}}, args: [y, x, {int32: 2**31}]"), "error", "cannot hold")


def test_too_few_arguments(here):
    here.expect(c("good", call="outputs: {y: {like: x}}, args: [y, x]"), "error", "too few arguments")


def test_a_compile_error_has_its_place(here):
    here.write("bad.c", "void f(void) { oops; }")
    here.expect(c("f", file="bad.c"), "error", "bad.c:1:16: error")


@pytest.mark.parametrize("flags", ["[-include, k.h]", "[helper.c]", "[-L., -lhelper]"])
def test_the_compile_cache_follows_everything_that_went_in(project, flags):
    project.write("k.c", "#ifndef K\nint k(void);\n#define K k()\n#endif\nvoid f(int *y) { *y = K; }")
    project.write("helper.c", '#include "k.h"\nint k(void) { return K; }')
    for value in (1, 2, 2):
        project.write("k.h", f"#define K {value}\n")
        subprocess.run(
            "cc -c -fPIC helper.c && ar rcD libhelper.a helper.o", shell=True, check=True, capture_output=True
        )
        call = f"c: k.c, function: f, flags: {flags}, outputs: {{y: {{shape: [], dtype: int32}}}}, args: [y]"
        project.expect(f"actual: {{{call}}}, expected: {value}", "passed")


def test_a_sweep_imports_torch_once_and_never_in_the_parent(project, monkeypatch):
    project.write(
        "site/sitecustomize.py",
        """
        import os, sys
        def note(event, arguments):
            if event == "import" and arguments[0] == "torch._C":
                print(os.getpid(), "forkserver" in " ".join(sys.orig_argv), file=open("imports", "a"))
        sys.addaudithook(note)
        """,
    )
    project.write("ops.py", "def good(x): return 2 * x")
    project.spec(*[python("good", more="matrix: {n: range(20)}")] * 10)
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site"))
    code, text = project.cli("run", "spec.yaml")
    assert code == 0 and "200 passed" in text
    (importer,) = set((project.root / "imports").read_text().splitlines())
    assert importer.endswith("True")
