import numpy as np
from project import ROOT

EXACT = "tolerance: exact"


def test_generated_values(project):
    project.outcomes(
        [
            (
                f"actual: {{ramp: 0, increment: 0.1, shape: 4, dtype: float64}}, expected: [0, 0.1, 0.2, 0.3], {EXACT}",
                "passed",
            ),
            (f"actual: {{ramp: 2**62, shape: 2, dtype: int64}}, expected: [2**62, 2**62 + 1], {EXACT}", "passed"),
            ("actual: {ramp: 0, shape: 300, dtype: uint8}, bounds: {}", "error", "256 does not fit in uint8"),
            ("actual: {ramp: 0, shape: [10**13], reduce: median}, bounds: {}", "error", "held whole"),
            ("actual: {random: normal, shape: [10**13]}, bounds: {}", "error", "held whole"),
            ("actual: {random: uniform, shape: 9999, dtype: bfloat16}, bounds: {min: 0, max: 0.999}", "passed"),
            ("actual: {random: integers, low: 3, high: 5, shape: 99, reduce: max}, expected: 4", "passed"),
            (
                "actual: {random: normal, mean: 5, std: 0.1, shape: 9999, reduce: mean}, bounds: {min: 4.99, max: 5.01}",
                "passed",
            ),
            ("actual: [[1, 2], [3]], bounds: {}", "error", "ragged"),
            ("actual: [1, nan], bounds: {}", "failed", "NaN"),
            ("actual: [2.345], expected: [2.35], tolerance: printed", "passed"),
            ("actual: [2.344], expected: [2.350], tolerance: printed", "failed"),
            ("actual: {numpy: np.ones(3).sum(dtype='float32') + 1e-6}, expected: {numpy: np.float64(3)}", "passed"),
            ("actual: {numpy: 1 // 0}, bounds: {}", "error", "spec.yaml:15", "ZeroDivisionError"),
            ("matrix: {rank: [4]}, actual: {ramp: 0, shape: rank, reduce: count}, expected: 4", "passed"),
            ('inputs: {x: [1.0, 2.0]}, actual: {numpy: "np.add(x, 1, out=x)"}, expected: {numpy: x + 1}', "passed"),
        ]
    )


def test_the_shared_keys(project):
    project.write("t.log", "step 1 loss 4\nstep 2 loss 3\nstep 2 loss 1\nstep 3 loss 0.5\n")
    np.savez("w.npz", **{"blk.0.w": [1.0], "blk.1.w": [2.0], "extra": [np.nan]})
    log = "log: t.log, metric: loss"
    project.outcomes(
        [
            (f"actual: {{{log}}}, bounds: {{}}", "error", "line 2", "line 3", "`duplicates`"),
            (f"actual: {{{log}, duplicates: mean}}, expected: [4, 2, 0.5]", "passed"),
            (
                f"actual: {{{log}, duplicates: last, step_range: [2, null]}}, expected: {{values: {{2: 1, 3: 0.5}}}}",
                "passed",
            ),
            (f"actual: {{{log}, duplicates: first, step_range: [1, 9]}}, bounds: {{}}", "error", "ends at step 3"),
            (
                f"actual: {{{log}, duplicates: first}}, expected: {{values: {{1: 4, 7: 0}}}}",
                "failed",
                "lacks 1 expected step: 7",
            ),
            (
                f"actual: {{{log}, duplicates: first, transform: value - value.mean(), reduce: median}}, expected: 0.5",
                "passed",
            ),
            ("actual: {values: [4000000000], transform: value**2}, expected: [1.6e19]", "passed"),
            ("actual: {values: [1, nan, 3], reduce: first}, bounds: {}", "failed"),
            ("actual: {values: [], reduce: count}, bounds: {}", "error", "no values"),
            (
                "actual: {file: w.npz, rename: {'blk.*.w': 'l*'}, keys: ['!extra']}, expected: {numpy: {l0: '[1]', l1: '[2]'}}",
                "passed",
            ),
            ("actual: {file: w.npz, rename: {'blk.*': w}}, bounds: {}", "error", "two entries"),
            ("actual: {file: w.npz, key: extr}, bounds: {}", "error", "Did you mean `extra`"),
            ("actual: w.npz, expected: [1]", "error", "`key`"),
            ("actual: [1], expected: gone.npy", "error", "gone.npy: no such file", "verifier record"),
        ]
    )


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
