import subprocess
import sys

import numpy as np
import pytest
import yaml

OK = "actual: [1], expected: [1]"
LOG = "".join(f"iter {i} | lr 0.1 | train loss: {9 / i:.4f}\n" for i in range(1, 60))


@pytest.mark.parametrize(
    "words, code, text",
    [
        (["run", "spec.yaml", "--tag", "fast"], 0, "1 passed"),
        (["run", "spec.yaml", "-k", "nothing"], 5, "nothing is verified"),
        (["run", "spec.yaml", "-k", "c0", "-k", "nothing"], 2, "-k nothing matches no case"),
        (["run", "spec.yaml", "--tag", "fast", "--tag", "fats"], 2, "--tag fats matches no case"),
        (["run", "spec.yaml", "--case", "c0"], 0, "1 passed"),
        (["run", "spec.yaml", "--device", "simulater"], 2, "Did you mean `simulator`"),
        (["run", "spec.yaml", "--require", "absent_package"], 1, "--require"),
        (["run", "spec.yaml", "--require", "gpu"], 2, "no check requires"),
        (["run", "spec.yml"], 2, "Did you mean `spec.yaml`"),
        (["run", "spec.yaml", "--shard", "0/2"], 2, "from 1 to N"),
        (["run", "spec.yaml", "--out", "spec.yaml"], 2, "cannot write"),
        (["validate", "spec.yaml"], 0, "1 spec with 2 cases"),
        (["list", "spec.yaml"], 0, "c0\nc1\n"),
        (["compare", "a.npy", "b.npy"], 1, "1.001 × expected"),
        (["compare", "a.npy", "b.npy", "--percent", "1"], 0, "tolerance used 10%"),
        (["compare", "a.npy", "a.npy"], 2, "same file"),
        (["compare", "a.npy", "c.npy"], 1, "c.npy: no such file"),
        (["compare", "a.npy", "b.npy", "--eps", "1"], 2, "no effect"),
        (["inspect", "b.npy"], 0, "{file: b.npy}  # float64 [9]; min 1, max 9"),
        (["inspect", "gone.log"], 2, "no such file"),
    ],
)
def test_exit_codes_and_messages(project, words, code, text):
    project.spec(f"{OK}, tags: fast", f"{OK}, requires: absent_package")
    np.save("a.npy", np.arange(1, 10) * 1.001)
    np.save("b.npy", np.arange(1, 10.0))
    found = project.cli(*words)
    assert found[0] == code and text in found[1]


def test_inspect_prints_sources_that_work(project):
    project.write("train.txt", LOG)
    sources = yaml.safe_load(project.cli("inspect", "train.txt")[1])
    assert {"log": "train.txt", "metric": "train loss"} in sources
    cases = project.run(*(f"actual: {source}, bounds: {{}}" for source in sources))
    assert [(case.status, case.compared) for case in cases] == [("passed", 59)] * len(sources)


def test_init_gets_from_a_log_to_a_check_that_passes_and_can_fail(project):
    project.write("train.log", LOG)
    assert (
        project.cli("init", "--log", "train.log")[0] == project.cli("init")[0] == project.cli("audit", "specs")[0] == 0
    )
    project.write("train.log", LOG[: len(LOG) // 2].rpartition("\n")[0])
    assert project.cli("run", "specs")[0] == 1
    project.write("specs/example.yaml", "mine")
    assert "Kept" in project.cli("init")[1] and (project.root / "specs/example.yaml").read_text() == "mine"


def test_the_pytest_plugin_is_off_unless_asked_for(project):
    project.spec(
        "matrix: {n: [1, 2]}, actual: [n], expected: [1]", f"{OK}, requires: absent_package", name="specs/s.yaml"
    )
    project.write("specs/_parts/other.yaml", "not: a spec")

    def pytest_says(*words):
        return subprocess.run([sys.executable, "-m", "pytest", "specs", *words], capture_output=True, text=True).stdout

    assert "no tests ran" in pytest_says()
    assert all(words in pytest_says("--verifier") for words in ("1 failed, 1 passed, 1 skipped", "s.yaml::c0[n=2]"))


def test_a_log_check_imports_only_what_it_needs(project, monkeypatch):
    project.write(
        "site/sitecustomize.py",
        "import sys\nsys.modules.update(dict.fromkeys(['torch', 'ml_dtypes', 'scipy', 'rich']))",
    )
    project.write("t.log", LOG)
    monkeypatch.setenv("PYTHONPATH", str(project.root / "site"))
    project.cli(
        "run", project.spec("actual: {log: t.log, metric: lr}, expected: 0.1", "actual: {torch: '1'}, expected: 1")
    )
    log, needs_torch = project.results()["cases"]
    assert log["status"] == "passed" and "pip install torch" in needs_torch["message"]


@pytest.mark.parametrize(
    "text, code, words",
    [
        pytest.param("vars: {n: '${{ from_the_spec }}'}", 0, "1 file to include: valid.", id="sound"),
        pytest.param("vars: {n: '${{ 1 + }}'}", 2, "common.yaml:1:", id="a broken expression"),
        pytest.param("tolerances: {close: {rtoll: 1}}", 2, "Did you mean `rtol`", id="a misspelt key"),
        pytest.param("description: nothing else", 2, "no `checks`", id="nothing to include"),
    ],
)
def test_validate_takes_an_include_file_by_name(project, text, code, words):
    found = project.cli("validate", project.write("common.yaml", text).name)
    assert found[0] == code and words in found[1]


def test_the_parent_of_a_log_check_imports_no_numpy(project):
    project.write("t.log", LOG)
    project.spec("actual: {log: t.log, metric: lr}, expected: 0.1")
    program = (
        "import sys, verifier; assert verifier.run('spec.yaml'); print(sorted({'numpy', 'torch'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_compare_refuses_two_names_of_one_file(project):
    (project.root / "b.csv").hardlink_to(project.write("a.csv", "1\n"))
    assert project.cli("compare", "a.csv", "b.csv") == (
        2,
        "verifier: A and B are the same file, so the comparison could never fail.\n",
    )
