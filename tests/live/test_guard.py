import subprocess

import numpy as np
import psutil
import pytest

X = "inputs: {x: {random: normal, shape: [6, 10]}}"


def python(function, call="", more="", inputs=X, expected="2 * x"):
    return f"{inputs}, actual: {{python: 'ops.py:{function}', args: [x], {call}}}, expected: {{torch: '{expected}'}}, {more}"


def c(
    function, more="", call="outputs: {y: {like: x}}, args: [y, x, {int32: x.numel()}]", expected="2 * x", file="k.c"
):
    return f"{X}, actual: {{c: {file}, function: '{function}', {call}}}, expected: {{numpy: '{expected}'}}, {more}"


def test_python_calls(project):
    project.write(
        "ops.py",
        """
        import itertools, os, sys, numpy as np, torch
        from numpy import empty
        calls = itertools.count()

        def good(x): return 2 * x
        def dropout(x): return 2 * x + torch.rand(1) * 1e-7
        def late(x): return 2 * x + (next(calls) >= 3)
        def tail(x):
            y = x.new_empty(x.shape)
            y[:-1] = 2 * x[:-1]
            return y
        def numpy_tail(x): return empty(x.shape, x.dtype)
        def rebinds(x): x.data = 2 * x
        def transposes(x): return 2 * x.t_().t()
        def aligned(x): return 2 * x * (x.data_ptr() % 16 == 0)
        def spoils(d): return d["a"].mul_(2)
        def leaves(x): sys.exit(0)
        def dies(x): print("last words"); os._exit(0)
        def forgets(x): pass
        def mean(x): return (x * x).mean()

        class Partial(torch.autograd.Function):
            forward = staticmethod(lambda context, x: 2 * x)
            backward = staticmethod(lambda context, g: torch.empty_like(g))
        def partial(x): return Partial.apply(x)
        """,
    )
    np.savez("d.npz", a=[1.0], b=[2.0])
    unaligned = "inputs: {x: {random: normal, shape: [6, 10], layout: unaligned}}"
    project.outcomes(
        [
            (python("good", more="benchmark: true"), "passed"),
            (python("dropout", more="deterministic: true"), "passed"),
            (python("late", more="repeat: 5"), "failed", "a later one"),
            (python("late", more="benchmark: true"), "failed"),
            (python("tail", more="repeat: 1"), "failed", "unwritten: 10 of 60", "from [5, 0] to [5, 9]"),
            (python("tail", more="must_fail: true"), "passed"),
            (python("numpy_tail", "as: numpy"), "failed", "unwritten"),
            (python("rebinds", "inplace: x"), "passed"),
            (python("transposes"), "failed", "input_modified"),
            (python("aligned"), "passed"),
            (python("aligned", inputs=unaligned), "failed"),
            (python("spoils", inputs="inputs: {x: d.npz}", expected='2 * x["a"]'), "failed", "input_modified"),
            (python("leaves"), "error", "exit(0)"),
            (python("dies"), "error", "exited with status 0 while calling actual"),
            (python("forgets"), "error", "None"),
            (python("godo"), "error", "Did you mean `good`"),
            (python("good", "returns: [a, b]"), "error", "2 names"),
            (python("mean", more="gradients: [x]", expected="x.square().sum() / 60"), "passed"),
            (python("partial", more="gradients: [x]"), "failed", "unwritten", "x.grad"),
            (f"{X}, actual: {{torch: 2 * x}}, expected: {{python: 'ops.py:tail', args: [x]}}", "error", "reference"),
        ]
    )


def test_c_calls(project):
    project.write(
        "k.c",
        """
        #include <stdlib.h>
        #include <unistd.h>
        #define K(name) void name(float *y, float *x, int n)
        static K(good) { for (int i = 0; i < n; i++) y[i] = 2 * x[i]; }
        K(adds) { for (int i = 0; i < n; i++) y[i] += 2 * x[i]; }
        K(adds_past) { good(y, x, n); y[n] += 1; }
        K(reads_past) { good(y, x, n); y[0] += 1e-9 * x[n]; }
        K(relu_past) { for (int i = 0; i < n + 2; i++) if (x[i] < 0) x[i] = 0; }
        K(crashes) { abort(); }
        K(hangs) { if (!fork()) { setsid(); execlp("sleep", "sleep", "987.5", (char *)0); } pause(); }
        """,
    )
    project.write(
        "k.cpp", "namespace n { template <class T> void twice(T *y, T *x, int n) { while (n--) y[n] = 2 * x[n]; } }"
    )
    project.write("bad.c", "void f(void) { oops; }")
    args = "args: [y, x, {int32: 60}]"
    project.outcomes(
        [
            (c("good"), "passed"),
            (c("n::twice<float>", file="k.cpp"), "passed"),
            (c("adds"), "failed", "reads `y` before writing it"),
            (c("adds", call=f"outputs: {{y: {{like: x, fill: 0}}}}, {args}"), "passed"),
            (c("adds_past", "xfail: rounding"), "failed", "1 element past its end (offsets 60 to 60)"),
            (c("reads_past"), "failed", "reads outside its arrays"),
            (
                c("relu_past", call="inplace: x, args: [null, x, {int32: 60}]", expected="x * (x > 0)"),
                "failed",
                "out_of_bounds",
            ),
            (c("crashes"), "error", "SIGABRT"),
            (c("hangs", "timeout: 2"), "error", "timed out after 2 s"),
            (c("good", call="outputs: {y: {like: x}}, args: [y, x, 60]"), "passed"),
            (c("good", call="outputs: {y: {like: x}}, args: [y, x, {int32: 2**31}]"), "error", "cannot hold"),
            (c("good", call="outputs: {y: {like: x}}, args: [y, x]"), "error", "too few arguments"),
            (c("f", file="bad.c"), "error", "bad.c:1:16: error"),
        ]
    )
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "987.5"]]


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
        project.outcomes([(f"actual: {{{call}}}, expected: {value}", "passed")])


def test_ranks(project):
    project.write(
        "ops.py",
        """
        import os, torch.distributed as dist
        def reduce(x):
            dist.reduce(x, 0)
            return x if dist.get_rank() == 0 else None
        def raises(x):
            assert dist.get_rank() != 2, "only here"
            dist.all_reduce(x)
        def dies(x):
            if dist.get_rank() == 1: os.kill(os.getpid(), 11)
            dist.all_reduce(x)
        """,
    )
    ranks = "ranks: 3, timeout: 60, inputs: {x: {ramp: rank, shape: 4}}"
    call = "actual: {python: 'ops.py:reduce', args: [x.clone()]}"
    project.outcomes(
        [
            (
                f"{ranks}, {call}, expected: {{torch: '3 * x + 3 if rank == 0 else None'}}",
                "passed",
                "rank 2 has nothing",
            ),
            (f"{ranks}, {call}, expected: {{torch: 3 * x + 3}}", "error", "actual is None"),
            (f"{ranks}, {call}, expected: {{torch: None}}", "error", "no values were compared"),
            (f"{ranks}, actual: {{numpy: x}}, bounds: {{max: 4}}", "failed", "rank 2: 1 of 4"),
            (f"{ranks}, actual: {{numpy: {{a: x, b: 'x[2 * rank:]'}}}}, bounds: {{}}", "error", "entry b is empty"),
            (f"{ranks}, actual: {{python: 'ops.py:raises', args: [x]}}, bounds: {{}}", "error", "rank 2", "only here"),
            (f"{ranks}, actual: {{python: 'ops.py:dies', args: [x]}}, bounds: {{}}", "error", "rank 1", "SIGSEGV"),
        ]
    )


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
