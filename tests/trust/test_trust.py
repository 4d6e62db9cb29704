import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file

X = "inputs: {x: {random: normal, shape: [40, 40]}}"
SAME = f"{X}, actual: {{numpy: x}}, expected: {{numpy: x}}"


TINY_ENTRY = "{numpy: {a: x, b: x / 1e9}}"
AUDITS = {
    "a tight tolerance": (f"{SAME}, tolerance: {{rtol: 0.015}}", []),
    "cosine is blind to scale": (f"{SAME}, tolerance: {{cosine: 0.9999}}", ["doubled"]),
    "an accepted fault": (f"{SAME}, tolerance: {{cosine: 0.9999}}, accept_faults: doubled", []),
    "allow excuses one element": (f"{SAME}, tolerance: {{atol: 0, allow: 1}}", ["one_element"]),
    "faults are planted inside where": (f"{SAME}, tolerance: {{atol: 0, where: x > 1}}", []),
    "each entry on its own": (
        f"{X}, actual: {TINY_ENTRY}, expected: {TINY_ENTRY}, tolerance: {{atol: 1e-5}}",
        ["zeros", "doubled", "negated", "shifted", "last_row", "one_element"],
    ),
    "unsigned integers": ("actual: {numpy: 'np.uint8([200, 3, 255])'}, expected: [200, 3, 255]", []),
    "a series with extra steps": ("actual: {values: {1: 5, 2: 4, 3: 3}}, expected: {values: {1: 5, 2: 4}}", []),
    "a constant": ("actual: [5, 5], expected: 5", []),
}


def audited(project, name):
    check, survivors = AUDITS[name]
    assert project.cli("audit", project.spec(check))[0] == (1 if survivors else 0)
    return project.results()["cases"][0]["audit"]


@pytest.mark.parametrize("name", AUDITS)
def test_audit(project, name):
    assert audited(project, name)["survived"] == AUDITS[name][1]


def test_an_audit_finds_the_smallest_scale_error(project):
    assert audited(project, "a tight tolerance")["smallest_scale_error"] == 0.02


def test_a_fault_that_changes_nothing_is_not_counted_as_caught(project):
    assert "shifted" not in audited(project, "a constant")["caught"]


@pytest.mark.parametrize("report", ["junit.xml", "report.html"])
def test_a_survivor_is_reported(project, report):
    audited(project, "cosine is blind to scale")
    assert "`doubled` survives" in (project.root / "verifier-report" / report).read_text()


def test_a_calibrated_tolerance_is_ready_to_paste_and_tight(project):
    both = "numpy: {'w*': x @ x, wb: np.exp(x)}"
    check = f"{X}, actual: {{{both}}}, expected: {{{both}, upcast: float64}}"
    code, text = project.cli("calibrate", project.spec(check), "--seeds", 3)
    assert code == 0 and "survives an audit" in text
    project.spec(f"{check}, tolerance: {json.dumps(yaml.safe_load(text)[0]['tolerance'])}, matrix: {{seed: [0, 1, 2]}}")
    assert project.cli("audit", "spec.yaml")[0] == 0
    assert 0.4 < max(case["tolerance_used"] for case in project.results()["cases"]) <= 0.501


@pytest.mark.parametrize(
    "actual, words", [("-x", "no tolerance can both"), ("x * nan", "NaN"), ("x[0]", "shapes differ")]
)
def test_calibrate_suggests_nothing_for_wrong_results(project, actual, words):
    code, text = project.cli(
        "calibrate", project.spec(f"{X}, actual: {{numpy: '{actual}'}}, expected: {{numpy: x}}"), "--seeds", 1
    )
    assert code == 1 and words in text and yaml.safe_load(text) is None


def test_goldens_come_back_exactly(project):
    goldens = {
        "a.npy": "{random: normal, shape: [3, 4], dtype: bfloat16}",
        "b.npz": "{numpy: {z: 'np.arange(3)', a: 'np.float16([inf, 1])'}}",
        "c.safetensors": "{numpy: {w: 'np.eye(2) / 3', on: 'np.ones(2) > 0'}}",
        "d.json": "{values: {5: 0.1234567890123456789, 10: 1e-300}}",
        "e.json": "{random: normal, shape: [2, 2]}",
        "f.safetensors": "{random: normal, shape: 3, dtype: float8_e5m2}",
    }
    checks = [f"actual: {actual}, expected: g/{name}, tolerance: exact" for name, actual in goldens.items()]
    project.spec(*checks, "actual: {numpy: 'np.ones((2, 3)).T'}, expected: g/t.npy, tolerance: {same: layout}")
    assert project.cli("record", "spec.yaml")[0] == 0 and project.cli("run", "spec.yaml")[0] == 0
    assert load_file("g/c.safetensors")["w"][0, 0] == 1 / 3 and list(np.load("g/b.npz")) == ["z", "a"]
    assert json.loads(Path("g/d.json").read_text()) == {"5": 0.1234567890123456789, "10": 1e-300}


@pytest.mark.parametrize(
    "check, words",
    [
        ("actual: [1, nan], expected: y.npy", "NaN"),
        ("actual: [], expected: y.npy", "empty"),
        ("matrix: {n: [1, 2]}, actual: [n], expected: y.npy", "several cases"),
        ("actual: {values: {1: 2}}, expected: y.npy", "steps"),
        ("actual: [1], expected: {file: y.npy, transform: 2 * value}", "transform"),
        (
            "actual: {python: 'numpy:isfinite', as: numpy, outputs: {y: {shape: 3}}, args: [y]}, expected: y.npy",
            "never written",
        ),
    ],
)
def test_record_refuses(project, check, words):
    code, text = project.cli("record", project.spec(check))
    assert code == 1 and words in text and [path.name for path in project.root.iterdir()] == ["spec.yaml"]


def test_a_golden_of_format_1_tells_what_changed_and_update_shows_the_difference(project):
    shutil.copytree(Path(__file__).with_name("format_1"), project.root, dirs_exist_ok=True)
    assert project.cli("run", project.spec("actual: [1, 2], expected: y.json"))[0] == 0
    project.spec("actual: [1, 2.5], expected: y.json")
    assert "torch was 2.11.0, is 2.1" in project.cli("run", "spec.yaml")[1]
    code, text = project.cli("record", "spec.yaml", "--update")
    assert code == 0 and "updated y.json" in text and "the largest change is 0.5" in text


@pytest.mark.parametrize("rules, kept", [("top_k: 2", "top_k"), ("cosine: 0.9, along: 0", "cosine")])
def test_calibrate_adds_a_band_to_rules_that_see_no_scale(project, rules, kept):
    sides = "actual: {numpy: 1.0001 * x}, expected: {numpy: x}"
    code, text = project.cli("calibrate", project.spec(f"{X}, {sides}, tolerance: {{{rules}}}"), "--seeds", 1)
    assert code == 0 and yaml.safe_load(text)[0]["tolerance"].keys() >= {kept, "rtol"}
