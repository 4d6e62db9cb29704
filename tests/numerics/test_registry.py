"""The registry of rules: the schema follows it, and a new rule needs nothing but its file and its schema entry."""

import json
import os
import shutil
import subprocess
import sys
import typing
from dataclasses import FrozenInstanceError, dataclass

import numpy as np
import pytest
from numerics.arrays import prepared
from project import ROOT

from verifier import expr
from verifier.model.errors import Position, VerifierError
from verifier.model.tolerance import Tolerance
from verifier.numerics import keys
from verifier.numerics.rules import REGISTRY
from verifier.numerics.rules.band import Band
from verifier.numerics.verdict import decide

TRIAL_RULE = """
from dataclasses import dataclass

from verifier.model.wording import rounded_up
from verifier.numerics.rules.base import ElementRule, register


@register("root")
@dataclass(frozen=True, eq=False)
class Root(ElementRule):
    limit: float

    @classmethod
    def build(cls, setting):
        return cls(setting.tolerance.limits["root"])

    def allowance(self, block):
        return self.limit * abs(block.e) ** 0.5

    def formula(self, error):
        return f"{error} <= {self.limit:g}*sqrt(|expected|)"

    def loosened(self, peak):
        return {"root": rounded_up(self.limit * peak.used)}
"""
TRIAL_ENTRY = {"description": "A trial.", "type": ["number", "string"], "x-role": "expression", "minimum": 0}


def test_the_schema_lists_each_rule_with_its_modifiers():
    assert {key: list(kind.modifiers) for key, kind in REGISTRY.items()} == keys.rule_keys()


def test_every_other_key_of_the_schema_is_a_field_with_the_same_choices():
    fields = typing.get_type_hints(Tolerance)
    modifiers = {key: entry for key, entry in keys.described().items() if key not in REGISTRY and "x-rule" not in entry}
    assert modifiers.keys() == fields.keys() - {"limits", "pending"}
    for key, entry in modifiers.items():
        if "enum" in entry:
            assert list(typing.get_args(typing.get_args(fields[key])[0])) == entry["enum"]


def test_the_schema_lists_the_presets():
    assert keys.described()["preset"]["examples"] == list(keys.PRESETS)


@pytest.fixture(scope="module")
def with_trial_rule(tmp_path_factory):
    """Runs the command from a copy of the package that has one more file and one more entry in its schema."""
    root = tmp_path_factory.mktemp("trial")
    shutil.copytree(ROOT / "verifier", root / "verifier")
    for folder in ("schemas", "templates"):
        shutil.copytree(ROOT / folder, root / "verifier" / folder)
    (root / "verifier/numerics/rules/root.py").write_text(TRIAL_RULE)
    schema = json.loads((path := root / "verifier/schemas/keys.json").read_text())
    schema["definitions"]["tolerance"]["properties"]["root"] = TRIAL_ENTRY | {"x-rule": ["direction", "allow"]}
    path.write_text(json.dumps(schema))
    np.save(root / "a.npy", np.float32([4.5, 9]))
    np.save(root / "e.npy", np.float32([4, 9]))
    (root / "s.yaml").write_text("checks: [{name: c, actual: a.npy, expected: e.npy, tolerance: {atol: 1, root: 0.1}}]")

    def run(*words):
        command, env = [sys.executable, "-m", "verifier", *words], os.environ | {"PYTHONPATH": str(root)}
        done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


def test_a_trial_rule_fails_a_spec_that_the_fast_engine_would_pass(with_trial_rule):
    code, text = with_trial_rule("run", "s.yaml")
    assert code == 1 and "0.1*sqrt(|expected|)" in text and "{atol: 1, root: 0.26}" in text


def test_a_trial_rule_has_a_flag(with_trial_rule):
    assert with_trial_rule("compare", "a.npy", "e.npy", "--root", "0.26")[0] == 0


def test_a_trial_rule_has_its_value_checked(with_trial_rule):
    code, text = with_trial_rule("compare", "a.npy", "e.npy", "--root=-1")
    assert code == 2 and "`root` must be a number" in text


def test_a_fast_engine_does_not_take_a_subclass_for_the_rule_that_it_declares():
    @dataclass(frozen=True, eq=False)
    class Halved(Band):
        def allowance(self, block):
            return self.atol / 2

    pair, criteria = prepared(np.float32([1.75]), np.float32([1]), {"atol": 1})
    verdict = decide(pair, criteria.with_rules(Halved(1)))
    assert (verdict.passed, verdict.scan.engine) == (False, "numpy")


def test_reading_a_tolerance_does_not_import_numpy():
    code = "import sys; from verifier.numerics import keys; keys.read({'l2': 1}); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_tolerance_is_frozen():
    with pytest.raises(FrozenInstanceError):
        keys.read("exact").preset = "auto"


def later(text):
    return expr.Field(text, Position("s.yaml", 1, 1), bare=True)


def test_a_pending_value_is_computed_in_the_worker():
    tolerance = keys.read({"per_key": {"w": {"atol": later("2 * n"), "allow": 1}}})
    assert keys.resolved(tolerance, {"n": 3}).per_key["w"] == Tolerance(limits={"atol": 6}, allow=1)


def test_a_pending_value_is_checked_once_it_is_known():
    with pytest.raises(VerifierError, match="`atol` must be a number"):
        keys.resolved(keys.read({"atol": later("-n")}), {"n": 3})


def test_a_specs_own_rounding_wins_over_the_preset():
    assert keys.read("rounding", {"rounding": {"atol": 1}}) == Tolerance(limits={"atol": 1})
    assert keys.read("rounding") == Tolerance(preset="rounding")


@pytest.mark.parametrize(
    "written, key, words",
    [
        pytest.param({"top_k": 1.5}, "top_k", "whole number from 1", id="fractional k"),
        pytest.param({"confidence": 1}, "confidence", "but not 1", id="certainty"),
        pytest.param({"ignore": ["a", "("]}, "ignore", "regular expressions", id="broken pattern"),
        pytest.param({"atol": 1, "along": 0}, "along", "no effect", id="along with only element rules"),
        pytest.param({"kl": 1, "direction": "at_most"}, "direction", "no effect", id="one-sided kl"),
        pytest.param({"l2": 1, "along": 0.5}, "along", "is an axis", id="fractional axis"),
    ],
)
def test_an_error_names_the_key_at_fault(written, key, words):
    with pytest.raises(VerifierError, match=words) as caught:
        keys.read(written)
    assert caught.value.key == key
