import json

import pytest
import yaml
from jsonschema import Draft7Validator
from project import ROOT

from verifier.spec.editor_schema import editor_schema
from verifier.spec.load import load

EDITOR = Draft7Validator(json.loads(editor_schema()))
OK = "actual: [1], expected: [1]"


def objections(path):
    return [error.message for error in EDITOR.iter_errors(yaml.safe_load(path.read_text()))]


def test_the_shipped_file_is_up_to_date():
    assert (ROOT / "schemas/spec.schema.json").read_text() == editor_schema(), "run `make schema`"


@pytest.mark.parametrize("path", sorted(ROOT.glob("specs/**/*.yaml")), ids=lambda path: path.name)
def test_the_examples_fit(path):
    assert objections(path) == []


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(f"{OK}, tags: [1, no], description: 3.5", id="numbers as text"),
        pytest.param(f"{OK}, strict: '${{{{ 1 > 0 }}}}'", id="a computed flag"),
        pytest.param(f"{OK}, allow_empty: yes", id="an old word for true"),
        pytest.param(f"{OK}, device: \"${{{{ 'cpu' }}}}\"", id="a computed choice"),
        pytest.param(f"{OK}, xfail: false", id="xfail turned off"),
        pytest.param("actual: {log: a, chars: '${{ [1, 2] }}'}, bounds: {}", id="a computed list"),
        pytest.param("actual: {file: a, run: [sleep, 1], env: {N: 3}, key: 0}, bounds: {}", id="numbers in a command"),
    ],
)
def test_what_validate_accepts_fits(project, check):
    path = project.spec(check)
    assert not load([path])[0].is_invalid_spec and objections(path) == []


@pytest.mark.parametrize(
    "check",
    [
        pytest.param(f"{OK}, tolerence: exact", id="a misspelt key"),
        pytest.param("actual: {log: a, metrik: b}, bounds: {}", id="a misspelt key of a source"),
        pytest.param(f"{OK}, device: gpu", id="an unknown choice"),
        pytest.param(f"{OK}, tolerance: {{atol: -1}}", id="a negative limit"),
    ],
)
def test_an_editor_still_sees_mistakes(project, check):
    assert objections(project.spec(check))
