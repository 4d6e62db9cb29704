"""The GitHub action's and the pre-commit hook's own commands, run as those tools would run them."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from project import ROOT

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def run_step(name, **given):
    inputs = {key: entry["default"] for key, entry in ACTION["inputs"].items()} | given
    step = next(step for step in ACTION["runs"]["steps"] if step["name"] == name)
    env = {variable: inputs[text.strip("${} ").removeprefix("inputs.")] for variable, text in step["env"].items()}
    env = os.environ | env | {"PATH": PATH, "GITHUB_STEP_SUMMARY": "job.md"}
    return subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=env, capture_output=True).returncode


def test_the_action_runs_the_specs_and_shows_the_summary(project):
    project.spec("actual: [1], expected: [2]", name="specs/s.yaml")
    assert (run_step("Run the specs"), run_step("Show the summary")) == (1, 0)
    assert "1 failed" in (project.root / "job.md").read_text()


def test_the_actions_inputs_stay_text(project):
    project.spec("actual: [len(word)], expected: [10]", top="vars: {word: a}", name="my specs/s.yaml")
    assert run_step("Run the specs", specs="my specs\n", options="--set 'word=$(touch x)' --strict") == 0
    assert not (project.root / "x").exists()


@pytest.mark.parametrize(
    "given", [{"options": "--set 'word=a --strict"}, {"options": "--strict \\"}, {"command": "list"}]
)
def test_inputs_that_do_not_parse_fail_the_step(project, given):
    project.spec("actual: [1], expected: [1]", top="vars: {word: a}", name="specs/s.yaml")
    assert run_step("Run the specs", **given) == 1 and not (project.root / "verifier-report").exists()


@pytest.mark.parametrize("check, code", [("actual: [1], expected: [n]", 0), ("actual: [1], expectd: [n]", 2)])
def test_the_hook_validates_specs_and_includes(project, check, code):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    files = (
        project.write("specs/_common.yaml", "vars: {n: 1}"),
        project.spec(check, top="include: _common.yaml", name="specs/s.yaml"),
    )
    assert project.cli(*shlex.split(hook["entry"])[1:], *files)[0] == code
