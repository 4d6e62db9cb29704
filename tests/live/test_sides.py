"""The two sides' Python code stays apart."""

import colorsys

import pytest
from live.checks import X

import verifier
from verifier.live.holders import LibraryNames

KERNEL = "import helpers\ndef f(x): return x * helpers.scale\n"


def sides(actual, expected, more=""):
    return f"{X}, actual: {{python: '{actual}', args: [x]}}, expected: {{python: '{expected}', args: [x]}}, {more}"


def statuses(project, check):
    return [case.status for case in project.run(f"matrix: {{n: [1, 2, 3]}}, {check}")]


@pytest.mark.parametrize(
    "kernel, helper",
    [
        pytest.param(KERNEL, "helpers.py", id="a module"),
        pytest.param(
            "def f(x):\n    from helpers import scale\n    return x * scale", "helpers.py", id="imported in the call"
        ),
        pytest.param("from lib.helpers import scale\nf = lambda x: x * scale", "lib/helpers.py", id="a package"),
        pytest.param(
            f"import os, sys\nsys.path.append(os.path.dirname(__file__) + '/src')\n{KERNEL}",
            "src/helpers.py",
            id="on its own path",
        ),
        pytest.param("from common import f", "helpers.py", id="through a module that both use"),
    ],
)
def test_two_checkouts_keep_their_own(here, kernel, helper):
    here.write("common.py", KERNEL)
    for folder, scale in (("new", 3), ("old", 2)):
        here.write(f"{folder}/k.py", kernel)
        here.write(f"{folder}/{helper}", f"scale = {scale}")
    assert statuses(here, sides("new/k.py:f", "old/k.py:f")) == ["failed"] * 3


def test_a_checkout_does_not_borrow_the_others_module(here):
    for name, text in {"new/k.py": KERNEL, "old/k.py": KERNEL, "new/helpers.py": "scale = 2"}.items():
        here.write(name, text)
    here.expect(sides("new/k.py:f", "old/k.py:f"), "error", "expected", "No module named 'helpers'")


def test_a_checkout_is_not_taken_for_the_installed_package(here, monkeypatch):
    here.write("site-packages/helpers.py", "scale = 2\nf = lambda x: x * scale")
    here.write("new/helpers.py", "scale = 3")
    here.write("new/k.py", KERNEL)
    monkeypatch.syspath_prepend(here.root / "site-packages")
    assert statuses(here, sides("new/k.py:f", "helpers:f")) == ["failed"] * 3


def test_a_module_that_both_would_find_is_shared(here):
    here.write("helpers.py", "import random\nscale = random.SystemRandom().random()")
    here.write("new/k.py", KERNEL)
    here.write("old/k.py", KERNEL)
    assert statuses(here, sides("new/k.py:f", "old/k.py:f")) == ["passed"] * 3


@pytest.mark.parametrize("when", ["imported", "called"])
@pytest.mark.parametrize(
    "patch, formula",
    [
        pytest.param("torch.tanh = torch.sin", "torch.tanh(x)", id="a function"),
        pytest.param("torch.Tensor.tanh = torch.Tensor.sin", "x.tanh()", id="an inherited method"),
        pytest.param("torch.nn.Tanh.forward = lambda _, x: x", "torch.nn.Tanh()(x)", id="a module's method"),
        pytest.param("helpers.scale = 9", "x * helpers.scale", id="a constant"),
        pytest.param("helpers.table['scale'] = 9", "x * helpers.table['scale']", id="an entry of a dict"),
        pytest.param("torch.set_flush_denormal(True)", "x * 1e-20 * 1e-20 * 1e20 * 1e20", id="subnormals"),
        pytest.param("import late; late.f = abs", "__import__('late').f(x)", id="a module that it imports first"),
        pytest.param("torch.set_default_dtype(torch.bfloat16)", "x * torch.tensor(1 / 3).item()", id="a switch"),
    ],
)
def test_a_patch_stays_with_actual(here, patch, formula, when):
    here.write("helpers.py", "scale = 2\ntable = {'scale': 2}")
    here.write("late.py", "f = lambda x: x")
    imports = "import torch, helpers\n"
    once, each_time = (patch, "pass") if when == "imported" else ("", patch)
    here.write("new.py", f"{imports}{once}\ndef f(x):\n    {each_time}\n    return {formula}")
    here.write("old.py", f"{imports}def f(x): return {formula}")
    assert statuses(here, sides("new.py:f", "old.py:f")) == ["failed"] * 3


def test_a_patch_does_not_reach_an_expression_in_a_real_worker(project):
    project.write("new.py", "import numpy as np\nnp.fft.fft = np.cumsum\nf = lambda x: np.fft.fft(x).real")
    check = "inputs: {x: {random: normal, shape: 8}}, actual: {python: 'new.py:f', as: numpy, args: [x]}, expected: {numpy: np.fft.fft(x).real}"
    assert statuses(project, check) == ["failed"] * 3


@pytest.mark.parametrize(
    "patch",
    [
        "torch.backends.cuda.matmul.allow_tf32 = True",
        "torch.set_float32_matmul_precision('medium')",
        "torch.backends.cuda.matmul.fp32_precision = 'tf32'",
    ],
)
def test_tf32_stays_with_actual(project, patch):
    state = "f = lambda x: torch.tensor([torch.backends.cuda.matmul.fp32_precision == 'tf32'])"
    project.write("new.py", f"import torch\n{patch}\n{state}")
    project.write("old.py", "import torch\nf = lambda x: torch.tensor([not torch.backends.cuda.matmul.allow_tf32])")
    assert statuses(project, sides("new.py:f", "old.py:f")) == ["passed"] * 3


def test_a_c_functions_rounding_mode_stays_with_it(here):
    here.write("k.c", "#include <fenv.h>\nvoid third(float *y, float *x) { fesetround(FE_DOWNWARD); *y = *x / 3; }")
    actual = "{c: k.c, function: third, flags: -frounding-math, outputs: {y: {like: x}}, args: [y, x]}"
    check = f"inputs: {{x: {{ramp: 1, shape: 1}}}}, actual: {actual}, expected: {{numpy: x / 3}}, tolerance: exact"
    assert statuses(here, check) == ["failed"] * 3


def test_actuals_own_state_lives_on_between_cases(here):
    here.write("new.py", "calls = 0\ndef f(x):\n    global calls\n    calls += 1\n    return calls")
    assert (
        statuses(here, f"{X}, actual: {{python: 'new.py:f', args: [x]}}, expected: {{numpy: n}}, repeat: 1")
        == ["passed"] * 3
    )


@pytest.mark.parametrize("patch", ["settings.gain = 9", "settings.scaled = lambda x: 9 * x"])
def test_a_patch_to_a_shared_object_is_put_back(project, patch):
    project.write(
        "shared.py",
        f"""
        class Settings:
            def __init__(self): self.gain = 2
            def scaled(self, x): return self.gain * x
        settings = Settings()

        def plain(x): return settings.scaled(x)
        def patches(x):
            {patch}
            return plain(x)
        """,
    )
    actual, expected = (f"{{python: 'shared.py:{name}', as: numpy, args: [1]}}" for name in ("patches", "plain"))
    cases = project.run(f"actual: {actual}, expected: {expected}, matrix: {{n: [1, 2]}}")
    assert [(case.worst.actual, case.worst.expected) for case in cases] == [(9, 2), (9, 2)]


STATES = {
    "an item of a list": ("S = [2]", "S[0] = 3", "S[0]"),
    "an appended item": ("S = [2]", "S.append(3)", "S[-1]"),
    "a private global": ("_s = 2", "global _s; _s = 3", "_s"),
    "a global that was None": ("s = None", "global s; s = 3", "s or 2"),
    "a new global": ("", "global s; s = 3", "globals().get('s', 2)"),
    "a shared memo": ("memo = {}", "memo[0] = 3", "memo.setdefault(0, 2)"),
    "a lazy table": (
        "class Lazy(dict):\n    items = values = __iter__ = lambda _: 1 / 0\nS = Lazy(a=2)",
        "S['a'] = 3",
        "S['a']",
    ),
    "a deleted key": ("S = {'a': 2}", "S.pop('a', 0)", "S.get('a', 3)"),
    "deep inside": ("S = {'a': ([{2}],)}", "S['a'][0][0].add(3)", "max(S['a'][0][0])"),
    "an array": ("S = np.full(4, 2.0)[::2]", "S[:] = 3", "S[1]"),
    "a tensor": ("S = torch.tensor(2.0)", "S.fill_(3)", "S.item()"),
    "a module's weight": ("S = torch.nn.PReLU(init=2)", "S.weight.data = torch.tensor([3.0])", "S.weight.item()"),
    "a class's list": ("class C: s = [2]", "C.s[0] = 3", "C.s[0]"),
    "a slot": ("class C: __slots__ = 's',\nS = C(); S.s = 2", "S.s = 3", "S.s"),
    "a default": ("def g(s=[2]): return s", "g()[0] = 3", "g()[0]"),
    "a closure": ("g = (lambda s: lambda: s)([2])", "g()[0] = 3", "g()[0]"),
    "a function's attribute": ("def g(): pass", "g.s = 3", "getattr(g, 's', 2)"),
    "a function's code": ("g = lambda: 2", "g.__code__ = (lambda: 3).__code__", "g()"),
    "a cached function": ("@functools.cache\ndef g(): return [2]", "g()[0] = 3", "g()[0]"),
    "the environment": ("", "os.environ['FACTOR'] = '3'", "int(os.environ.get('FACTOR', 2))"),
    "a library's code": (
        "",
        "colorsys.rgb_to_yiq.__code__ = (lambda *_: [3]).__code__",
        "max(2, colorsys.rgb_to_yiq(0, 0, 0)[0])",
    ),
    "a library's table": ("", "token.tok_name[0] = 'abc'", "3 if token.tok_name[0] == 'abc' else 2"),
    "a library's list": ("", "calendar.mdays[0] = 3", "calendar.mdays[0] or 2"),
    "a global hook": (
        "",
        "torch.nn.modules.module.register_module_forward_hook(lambda *_: 3)",
        "torch.nn.Identity()(2)",
    ),
    "a mode": (
        "class M(torch.overrides.TorchFunctionMode):\n"
        "    def __torch_function__(_, f, types, args=(), kwargs=None):\n"
        "        return 3 if f is torch.numel else f(*args, **kwargs or {})",
        "M().__enter__()",
        "torch.numel(torch.ones(2))",
    ),
}


def stateful(project, setup, change, reading):
    project.write(
        "ops.py",
        f"import calendar, colorsys, functools, os, token\nimport numpy as np, torch\n{setup}\n"
        f"def slow(): return {reading}\ndef fast():\n    {change}\n    return slow()\n",
    )
    cases = project.run("actual: {python: 'ops.py:fast'}, expected: {python: 'ops.py:slow'}, matrix: {n: [1, 2]}")
    return [(case.worst.actual, case.worst.expected) if case.worst else case.message for case in cases]


@pytest.mark.parametrize("name", STATES)
def test_state_that_actual_changes_never_reaches_expected(here, name):
    assert stateful(here, *STATES[name]) == [(3, 2), (3, 2)]


def test_a_kernel_registered_over_torchs_own_stays_with_actual(project):
    change = (
        "kept or (kept.append(torch.library.Library('aten', 'IMPL')), kept[0].impl('tanh', lambda x: x + 1, 'CPU'))"
    )
    assert stateful(project, "kept = []", change, "torch.tanh(torch.zeros(())).item() + 2") == [(3, 2), (3, 2)]


def test_both_sides_may_fill_one_cache_and_draw_from_one_generator(here):
    here.write(
        "ops.py",
        """
        import numpy as np
        table, noise, out = None, np.random.default_rng(0), np.zeros(3)
        def slow():
            global table
            table = np.arange(3.0) if table is None else table
            return table + noise.normal()
        def fast():
            out[:] = slow()
            return out
        """,
    )
    sides = "actual: {python: 'ops.py:fast', as: numpy}, expected: {python: 'ops.py:slow', as: numpy}"
    assert statuses(here, f"{sides}, repeat: 1") == ["passed"] * 3


@pytest.mark.parametrize("change, outcome", [("pass", ("passed",)), ("S[0] = 3", ("error", "put back"))])
def test_an_array_too_large_to_copy_must_stay_as_it_is(here, monkeypatch, change, outcome):
    monkeypatch.setattr("verifier.live.own_state.MOST_COPIED", 8)
    here.write(
        "ops.py", f"import numpy as np\nS = np.ones(4)\nslow = lambda: S[0]\ndef fast():\n    {change}\n    return S[0]"
    )
    here.expect("actual: {python: 'ops.py:fast'}, expected: {python: 'ops.py:slow'}", *outcome)


def test_a_patch_that_an_earlier_check_left_is_still_hidden_from_the_reference(monkeypatch):
    monkeypatch.setattr(colorsys, "rgb_to_yiq", colorsys.rgb_to_yiq)

    def reference():
        return colorsys.rgb_to_yiq(1, 0, 0)[0]

    def patches():
        colorsys.rgb_to_yiq = lambda *_: [9.0]
        return reference()

    for _ in range(2):
        with pytest.raises(AssertionError):
            verifier.check(patches, reference)
    monkeypatch.undo()
    verifier.check(reference, lambda: 0.3)


def test_what_a_library_fills_in_on_first_use_stays():
    """As torch.cuda does with `default_generators`."""
    library = {"generators": (), "cache": None}
    names = LibraryNames(library)
    library.update(generators=(1,), cache={})
    assert not list(names.patches())
