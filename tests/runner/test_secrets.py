"""No token, key or password is printed or stored."""

from pathlib import Path

import pytest

import verifier
from verifier import cli
from verifier.system.secrets import Secrets

LONG = "made-up-0123456789-abcdefghijklmnop"


def everything_shown(project, *words):
    code, text = project.cli(*words)
    return code, text + "".join(path.read_text() for path in Path("verifier-report").glob("*.*"))


def test_no_report_shows_a_secret(project, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", LONG)
    monkeypatch.setenv("PLAIN", "made-up-plain")
    project.write("g.txt", "sent nothing\n")
    project.write("ops.py", "import os\ndef f(): raise ValueError(os.environ['HF_TOKEN'])")
    project.spec(
        "actual: {run: 'set -x; : $HF_TOKEN ${{ password }} ${{ apiKey }}; exit 3', log: output, metric: a}, bounds: {}",
        "actual: {run: 'test ${{ env.PLAIN }} = b', log: output, metric: a}, bounds: {}",
        "actual: {run: 'echo sent $DB_SECRET', env: {DB_SECRET: made-up-3}, log: output, format: text}, "
        "expected: {file: g.txt, format: text}",
        "actual: {python: 'ops.py:f', as: numpy}, bounds: {}",
        "matrix: {with: ['${{ env.HF_TOKEN }}', '${{ password }}']}, actual: [1], expected: [2]",
        top="vars: {password: none, apiKey: made-up-4}",
    )
    project.spec("actual: {ramp: 1, shape: '${{ password }}'}, bounds: {}", name="invalid.yaml")
    given = ("spec.yaml", "invalid.yaml", "--set", "password=made-up-it's")
    for command in ("run", "list", "validate"):
        code, shown = everything_shown(project, command, *given)
        assert code == 2 and "made-up" not in shown and "0123456789" not in shown
    assert "test ${{ env.PLAIN }} = b" in shown
    assert [case["name"] for case in project.results()["cases"][4:6]] == ["c4[with=***]", "c4[with=***]#2"]


def test_last_failed_asks_for_a_secret_again(project):
    project.spec("actual: [len(password)], expected: [4]", top="vars: {password: none}")
    assert project.cli("run", "spec.yaml", "--set", "password=made-up")[0] == 1
    code, text = project.cli("run", "spec.yaml", "--last-failed")
    assert code == 2 and "--set password=" in text
    assert project.cli("run", "spec.yaml", "--last-failed", "--set", "password=made-up")[0] == 1


def test_everyday_uses_of_those_names_are_no_secrets(project, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "encoder.weight")
    top = "vars: {key: loss, tokens: 12345678, token_count: 12345678, pad_token: 0, pass: missing.json, key_file: missing.json}"
    check = "matrix: {weight_key: [encoder.weight]}, actual: '${{ key }}-${{ tokens }}-${{ key_file }}', bounds: {}"
    (case,) = verifier.run(project.spec(check, top=top), out=None).cases
    assert case.name == "c0[weight_key=encoder.weight]" and "loss-12345678-missing.json" in case.message


@pytest.mark.parametrize(
    "given, text, shown",
    [
        ({"token": LONG}, f"a {LONG[:14]}... b", "a ***... b"),
        ({"token": LONG}, f"{LONG[-12:]} b", "*** b"),
        ({"secret": "p@ss/word"}, "https://u:p%40ss%2Fword@host", "https://u:***@host"),
        ({"ssh_key": "first-line\nsecond-line"}, "> second-line", "> ***"),
        ({"password": "pass"}, "it passed with pass", "it passed with ***"),
        ({"PGPASSWORD": 4321}, "pin 4321 of 54321", "pin *** of 54321"),
        ({"api_key": "abcd"}, "abcd", "***"),
        ({"login": {"token": "abc123"}}, "abc123", "***"),
    ],
)
def test_a_secret_is_masked_however_it_is_spelled(given, text, shown):
    assert Secrets(given).masked(text) == shown


def test_the_reports_of_a_comparison_show_no_secret(project, monkeypatch):
    monkeypatch.setenv("API_TOKEN", LONG)
    files = project.write("a.txt", f"sent {LONG} 1\n"), project.write("e.txt", "sent nothing 1\n")
    assert project.cli("compare", *files, "--format", "text", "--out", "out")[0] == 1
    assert not any("0123456789" in path.read_text() for path in Path("out").iterdir())


@pytest.mark.parametrize(
    "words", ["compare a.log b.log --format text", "inspect a.log", "init --log a.log --metric loss"]
)
def test_commands_without_a_spec_mask_secrets(project, monkeypatch, capsys, words):
    monkeypatch.setenv("HF_TOKEN", "made-up-Zq81")
    project.write("a.log", "step 1 loss 1\nstep 2 loss N/A as made-up-Zq81\n")
    project.write("b.log", "step 1 loss 1\nstep 2 loss N/A as nobody\n")
    cli.main(words.split())
    shown = "".join(capsys.readouterr())
    assert "***" in shown and "made-up" not in shown
