import numpy as np
import pytest
from project import ROOT

import verifier

EXACT = "tolerance: exact"
LOG = "log: t.log, metric: loss"

GENERATED = {
    "a ramp is exact until it is stored": (
        f"actual: {{ramp: 0, increment: 0.1, shape: 4, dtype: float64}}, expected: [0, 0.1, 0.2, 0.3], {EXACT}",
        "passed",
    ),
    "a ramp keeps 64-bit integers": (
        f"actual: {{ramp: 2**62, shape: 2, dtype: int64}}, expected: [2**62, 2**62 + 1], {EXACT}",
        "passed",
    ),
    "a ramp that does not fit its dtype": (
        "actual: {ramp: 0, shape: 300, dtype: uint8}, bounds: {}",
        "error",
        "256 does not fit in uint8",
    ),
    "the median of a huge ramp": (
        "actual: {ramp: 0, shape: [10**13], reduce: median}, bounds: {}",
        "error",
        "held whole",
    ),
    "a huge random array": ("actual: {random: normal, shape: [10**13]}, bounds: {}", "error", "held whole"),
    "uniform stays below its end in bfloat16": (
        "actual: {random: uniform, shape: 9999, dtype: bfloat16}, bounds: {min: 0, max: 0.999}",
        "passed",
    ),
    "integers leave out their end": (
        "actual: {random: integers, low: 3, high: 5, shape: 99, reduce: max}, expected: 4",
        "passed",
    ),
    "normal takes a mean and a deviation": (
        "actual: {random: normal, mean: 5, std: 0.1, shape: 9999, reduce: mean}, bounds: {min: 4.99, max: 5.01}",
        "passed",
    ),
    "ragged lists": ("actual: [[1, 2], [3]], bounds: {}", "error", "ragged"),
    "NaN is outside all bounds": ("actual: [1, nan], bounds: {}", "failed", "NaN"),
    "printed allows half a unit": ("actual: [2.345], expected: [2.35], tolerance: printed", "passed"),
    "printed goes by the digits typed": ("actual: [2.344], expected: [2.350], tolerance: printed", "failed"),
    "auto goes by the less precise side": (
        "actual: {numpy: np.ones(3).sum(dtype='float32') + 1e-6}, expected: {numpy: np.float64(3)}",
        "passed",
    ),
    "an expression that raises names its line": (
        "actual: {numpy: 1 // 0}, bounds: {}",
        "error",
        "spec.yaml:2",
        "ZeroDivisionError",
    ),
    "rank is free without ranks": (
        "matrix: {rank: [4]}, actual: {ramp: 0, shape: rank, reduce: count}, expected: 4",
        "passed",
    ),
    "an expression gets copies": (
        'inputs: {x: [1.0, 2.0]}, actual: {numpy: "np.add(x, 1, out=x)"}, expected: {numpy: x + 1}',
        "passed",
    ),
}
SHARED_KEYS = {
    "a repeated step": (f"actual: {{{LOG}}}, bounds: {{}}", "error", "line 2", "line 3", "`duplicates`"),
    "duplicates are averaged": (f"actual: {{{LOG}, duplicates: mean}}, expected: [4, 2, 0.5]", "passed"),
    "an open step range": (
        f"actual: {{{LOG}, duplicates: last, step_range: [2, null]}}, expected: {{values: {{2: 1, 3: 0.5}}}}",
        "passed",
    ),
    "a series that ends before its range": (
        f"actual: {{{LOG}, duplicates: first, step_range: [1, 9]}}, bounds: {{}}",
        "error",
        "ends at step 3",
    ),
    "a missing step": (
        f"actual: {{{LOG}, duplicates: first}}, expected: {{values: {{1: 4, 7: 0}}}}",
        "failed",
        "lacks 1 expected step: 7",
    ),
    "transform comes before reduce": (
        f"actual: {{{LOG}, duplicates: first, transform: value - value.mean(), reduce: median}}, expected: 0.5",
        "passed",
    ),
    "typed integers do not wrap": ("actual: {values: [4000000000], transform: value**2}, expected: [1.6e19]", "passed"),
    "a NaN anywhere spoils reduce": ("actual: {values: [1, nan, 3], reduce: first}, bounds: {}", "failed"),
    "nothing to reduce": ("actual: {values: [], reduce: count}, bounds: {}", "error", "no values"),
    "rename and keys": (
        "actual: {file: w.npz, rename: {'blk.*.w': 'l*'}, keys: ['!extra']}, expected: {numpy: {l0: '[1]', l1: '[2]'}}",
        "passed",
    ),
    "rename makes a clash": ("actual: {file: w.npz, rename: {'blk.*': w}}, bounds: {}", "error", "two entries"),
    "a misspelt key": ("actual: {file: w.npz, key: extr}, bounds: {}", "error", "Did you mean `extra`"),
    "a bundle against an array": ("actual: w.npz, expected: [1]", "error", "`key`"),
    "a missing golden": ("actual: [1], expected: gone.npy", "error", "gone.npy: no such file", "verifier record"),
}


@pytest.mark.parametrize("name", GENERATED)
def test_generated_values(project, name):
    project.expect(*GENERATED[name])


@pytest.mark.parametrize("name", SHARED_KEYS)
def test_the_shared_keys(project, name):
    project.write("t.log", "step 1 loss 4\nstep 2 loss 3\nstep 2 loss 1\nstep 3 loss 0.5\n")
    np.savez("w.npz", **{"blk.0.w": [1.0], "blk.1.w": [2.0], "extra": [np.nan]})
    project.expect(*SHARED_KEYS[name])


def test_random_inputs_depend_on_their_own_keys_name_and_seed_alone(project):
    x, rest = "{random: normal, shape: 1}", "bounds: {min: 99}"
    cases = project.run(
        f"inputs: {{x: {x}}}, actual: {{numpy: x}}, {rest}",
        f"inputs: {{w: {x}, x: {x}}}, actual: {{numpy: x}}, {rest}",
        f"inputs: {{w: {x}}}, actual: {{numpy: w}}, {rest}",
        f"inputs: {{x: {x}}}, actual: {{numpy: x}}, seed: 1, {rest}",
    )
    drawn = [case.samples[0].actual for case in cases]
    assert drawn[0] == drawn[1] and len(set(drawn)) == 3


def test_another_package_adds_a_source_and_a_format(project, monkeypatch):
    project.write("site/example-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: example\nVersion: 1\n")
    project.write(
        "site/example-1.dist-info/entry_points.txt",
        "[verifier.sources]\nhilbert = example_plugin:hilbert\n[verifier.formats]\nhex = example_plugin:read_hex\n",
    )
    project.write("h.hex", "0x1p0 0x1p-1\n0x1p-1 0x1.555555p-2\n")
    project.spec("actual: h.hex, expected: {hilbert: 2, options: {dtype: float32}}", "actual: {hilbert: x}, bounds: {}")
    monkeypatch.setenv("PYTHONPATH", f"{project.root / 'site'}:{ROOT / 'tests/sources'}")
    project.cli("run", "spec.yaml")
    works, breaks = project.results()["cases"]
    assert works["status"] == "passed" and "the plugin `hilbert` raised" in breaks["message"]


def test_seeded_inputs_are_those_of_the_first_release():
    results = verifier.run(ROOT / "tests/sources/format_1/seeded.yaml", out=None)
    assert [(case.name, case.message) for case in results.cases if not case.passed] == [] and len(results.cases) == 12


def test_a_transform_that_ignores_its_source_is_unchecked(project):
    sides = "actual: {numpy: 2 * x, transform: 'x[:2]'}, expected: {numpy: 'x[:2]'}"
    project.expect(f"inputs: {{x: {{random: normal, shape: [4]}}}}, {sides}", "failed", "unchecked", "`value`")
