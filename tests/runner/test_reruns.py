"""Running again what failed, and joining what ran apart."""

import json
import shlex
from pathlib import Path

OK, BAD = "actual: [1], expected: [1]", "actual: [1], expected: [2]"
BY_OPTIONS = "actual: {numpy: k + seed}, bounds: {max: 5}"


def names(project, folder="verifier-report"):
    return [case["name"] for case in project.results(folder)["cases"]]


def rerun(project, position=0):
    words = shlex.split(project.results()["cases"][position]["rerun"])
    return project.cli(*words[1:], "--out", "again")[0]


def test_last_failed_reuses_the_seed_and_variables(project):
    project.spec(BY_OPTIONS, top="vars: {k: 1, words: a}")
    project.cli("run", "spec.yaml", "--set", "k=3", "--set", "words=it's --set a, b", "--seed", 3)
    options = project.results()["options"]
    for _ in range(2):
        code, text = project.cli("run", "spec.yaml", "--last-failed")
        assert code == 1 and "using --seed 3 --set k=3" in text and project.results()["options"] == options


def test_options_given_with_last_failed_win(project):
    project.cli("run", project.spec(BY_OPTIONS, top="vars: {k: 1}"), "--set", "k=3", "--seed", 3)
    assert project.cli("run", "spec.yaml", "--last-failed", "--seed", 2)[0] == 0
    assert project.results()["cases"][0]["value"] == 5


def test_a_strict_failure_is_run_again_strictly(project):
    assert project.cli("run", project.spec("actual: [0.0], expected: [1.0e-21]"), "--strict")[0] == 1
    assert rerun(project) == project.cli("run", "spec.yaml", "--last-failed")[0] == 1


def test_last_failed_runs_everything_when_a_failed_case_is_gone(project):
    project.cli("run", project.spec(BAD, OK, BAD))
    project.spec(OK, BAD)
    code, text = project.cli("run", "spec.yaml", "--last-failed")
    assert code == 1 and "c2 failed last time and no longer exists" in text and names(project) == ["c0", "c1"]


def test_a_spec_that_is_not_asked_for_is_not_gone(project):
    project.cli("run", project.spec(OK, BAD), project.spec(BAD, name="other.yaml"))
    project.cli("run", "spec.yaml", "--last-failed")
    assert names(project) == ["c1"]


def test_a_rerun_line_picks_no_case_with_a_longer_name(project):
    project.write("spec.yaml", f"checks: [{{name: loss, {BAD}}}, {{name: loss-two, {BAD}}}]")
    project.cli("run", "spec.yaml")
    assert rerun(project) == 1 and names(project, "again") == ["loss"]


def test_a_rerun_line_pins_the_counterexample(project):
    project.cli("run", project.spec("fuzz: {n: {min: 1, max: 99}}, actual: [n], bounds: {max: 20}"))
    assert "--set n=21" in project.results()["cases"][0]["rerun"] and rerun(project) == 1


def run_shard(project, index):
    return project.cli("run", "spec.yaml", "--shard", f"{index}/2", "--out", index)[0]


def test_shards_that_only_skip_exit_0_and_their_merge_does_not(project):
    project.spec(*[f"requires: absent_package, {OK}"] * 2)
    assert [run_shard(project, 1), run_shard(project, 2), project.cli("merge", 1, 2)[0]] == [0, 0, 5]


def test_merge_refuses_shards_whose_include_differed(project):
    project.spec("actual: [k], bounds: {}", OK, top="include: _common.yaml")
    for index in (1, 2):
        project.write("_common.yaml", f"vars: {{k: {index}}}")
        run_shard(project, index)
    code, text = project.cli("merge", 1, 2)
    assert code == 2 and "different text of spec.yaml" in text


def test_a_shard_from_before_digests_still_merges(project):
    project.spec(OK, OK)
    assert [run_shard(project, 1), run_shard(project, 2)] == [0, 0]
    older = project.results("1")
    del older["shard"]["specs"]
    Path("1/results.json").write_text(json.dumps(older))
    assert project.cli("merge", 1, 2)[0] == 0


def test_a_rerun_is_plain_text_where_a_parameter_or_variable_has_colours(project):
    colours = r'matrix: {p: ["\e[31mred", "\e[32mred", red, "two\nlines"]}'
    project.spec(f"{colours}, actual: {{numpy: len(v)}}, expected: 1", top="vars: {v: a}")
    project.cli("run", "spec.yaml", "--set", r'v="\e[1m\"\\"')
    for position, case in enumerate(project.results()["cases"]):
        assert case["rerun"].isprintable() and rerun(project, position) == 1
        assert [(again["name"], again["value"]) for again in project.results("again")["cases"]] == [(case["name"], 6)]


def test_a_name_with_colours_is_found_as_it_is_shown(project):
    spec = project.spec(rf'matrix: {{p: ["\e[31mred\e[0m", blue]}}, {OK}')
    assert project.cli("list", spec, "-k", "c0[p=red]")[1].split() == ["c0[p=red]"]
