import json
import pkgutil

import jsonschema
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from project import ROOT

from verifier import expr
from verifier.model.errors import DEBUG_VARIABLE, UsageError
from verifier.model.findings import Acceptance, Kind
from verifier.model.given import GivenKeys
from verifier.model.sources import KINDS
from verifier.spec import sweeps
from verifier.spec.load import load
from verifier.spec.schema import schema_text, source_kinds, spec_schema
from verifier.worker.modes.audit.planting import DESCRIPTIONS

OK = "actual: [1], expected: [1]"


@pytest.mark.parametrize(
    "check, words",
    [
        (f"{OK}, tolerence: exact", "2:42: unknown key `tolerence`. Did you mean `tolerance`?"),
        (f"{OK}, actual: [2]", "`actual` is repeated"),
        (f"{OK}, tolerance: {{rtol: -1}}", "at least 0"),
        (f"{OK}, tolerance: {{atol: 1, relative_to: actual}}", "2:63: `relative_to` has no effect"),
        (f"{OK}, tolerance: 0.01", "absolute or relative"),
        (f"{OK}, tolerance: gtset", "Did you mean `gtest`"),
        (f'{OK}, tolerance: "${{{{ [3] }}}}"', "unknown tolerance"),
        (f"{OK}, accept: [rase]", "Did you mean `race`?"),
        (f"{OK}, accept: [{{kind: race, att: a.cu}}]", "Did you mean `at`?"),
        (f"{OK}, accept: [{{at: a.cu}}]", "needs `kind`"),
        (f"{OK}, repeat: 3", "`repeat` has no effect here"),
        ("actual: {file: a.npy}, bounds: {}, deterministic: true", "`deterministic` has no effect here"),
        ("actual: {numpy: seed, runs: 3}, bounds: {}, repeat: 3", "which are the repeats"),
        (f"{OK}, isolate: true", "needs `layers` on both sides"),
        ("actual: {cuda: k.ptx, function: f, outputs: {y: {shape: 1}}}, bounds: {}", "holds no host code"),
        (f"{OK}, gpu: h10", "Did you mean `h100`?"),
        (f"{OK}, bounds: {{}}", "exactly one of"),
        (f"{OK}, timeout: .nan", ".nan"),
        (f"{OK}, matrix: {{n: [1, 1]}}", "occurs twice"),
        (f"{OK}, matrix: {{n: range(10**12)}}", "more than"),
        (f"{OK}, matrix: {{a: range(400), b: range(400)}}", "160,000 combinations"),
        (f"{OK}, matrix: {{rank: [1]}}, ranks: 2", "Rename"),
        (f"{OK}, when: size > 1", "unknown name `size`"),
        (f"{OK}, requires: ['torch>=2']", "not a name to import"),
        ("actual: {numpy: np._core}, bounds: {}", "begins with `_`"),
        ("actual: {numpy: \"open('x')\"}, bounds: {}", "unknown name `open`"),
        ("actual: {ramp: 0, shape: 3, dtype: flaot32}, bounds: {}", "Did you mean `float32`"),
        ("actual: {ramp: 0, shape: [7 / 2]}, bounds: {}", "whole number"),
        ("actual: {ramp: 0, shape: [cdiv(8, 4), 2]}, bounds: {}", "quote"),
        ("actual: {log: ${{ d }}/x, metric: a}, bounds: {}", "quote"),
        ("actual: {file: a.npz, keys: [*.grad]}, bounds: {}", "Quote"),
        ("actual: {file: a.npz, metric: loss}, bounds: {}", "no effect on a `file` source"),
        ("actual: {log: a, pattern: 'loss .*'}, bounds: {}", "needs a group"),
        ("actual: {c: k.c, function: f}, bounds: {}", "`outputs`"),
        ("actual: a.npy, expected: ./a.npy", "same source"),
        ("actual: [1], expected: {1: 5.2}", "inside `values`"),
    ],
)
def test_an_invalid_check_says_where_and_why(project, check, words):
    (case,) = load([project.spec(check)])
    assert case.is_invalid_spec and case.decided[1].startswith("spec.yaml:2:") and words in case.decided[1]


def test_errors_of_different_kinds_are_reported_together(project):
    (case,) = load([project.spec(f"{OK}, tags: {{}}", f"{OK}, when: nope", f"{OK}, tolerance: {{eps: 1}}")])
    assert [line.split(":")[1] for line in case.decided[1].splitlines()] == ["2", "3", "4"]


@pytest.mark.parametrize(
    "text, words",
    [
        ("", "empty"),
        ("vars: {a: 1}", "no `checks`"),
        ("include: spec.yaml\nchecks: []", "includes itself"),
        ("vars: {a: '${{ b }}', b: '${{ a }}'}\nchecks: []", "need each other"),
        ("vars: {a: " + "[" * 101 + "]" * 101 + "}", "100 levels"),
        ("vars:\n  a0: &a0 [1, 1]\n" + "".join(f"  a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(30)), "nodes"),
        ("#" * (17 << 20), "16 MiB"),
    ],
    ids=lambda value: value[:20],
)
def test_an_invalid_file(project, text, words):
    assert words in load([project.write("spec.yaml", text)])[0].decided[1]


def test_includes_bring_their_own_folder(project):
    project.write(
        "shared/_base.yaml",
        "vars: {n: 2, m: '${{ 2 * n }}'}\ntolerances: {loose: {rtol: m}}\ndefaults: {expected: e.npy}",
    )
    (case,) = load(
        [
            project.spec(
                "actual: a.npy, tolerance: {preset: loose, atol: 1}", top="include: shared/_base.yaml\nvars: {n: 5}"
            )
        ]
    )
    assert (case.sides["expected"].path, case.tolerance.written()) == (
        str(project.root / "shared/e.npy"),
        {"rtol": 10, "atol": 1},
    )


def test_yaml_is_read_by_field_type_in_any_encoding(project):
    text = (
        "vars: {a: no, b: 1e-3, c: 010}\r\nchecks:\r\n- &c {name: 1e5, actual: 1, expected: 1}\r\n- {<<: *c, name: no}"
    )
    (project.root / "spec.yaml").write_bytes(text.encode("utf-16"))
    cases = load(["spec.yaml"])
    assert [case.name for case in cases] == ["1e5", "no"] and cases[0].scope == {
        "a": "no",
        "b": 0.001,
        "c": 10,
        "seed": 0,
    }


def test_matrix_seeds_overrides_and_xfail_off(project):
    spec = project.spec(f"{OK}, matrix: {{seed: [3, 4], n: [1]}}, xfail: '${{{{ n == 1 }}}}'")
    cases = load([spec], {"n": 7}, seed=9)
    assert [(case.name, case.seed, case.xfail) for case in cases] == [
        ("c0[seed=3,n=7]", 3, None),
        ("c0[seed=4,n=7]", 4, None),
    ]
    with pytest.raises(UsageError, match="--set m"):
        load([spec], {"m": 1})


def test_a_folder_means_its_visible_specs_in_order(project):
    for name in ("s/b.yml", "s/a/z.yaml", "s/_x.yaml", "s/.git/y.yaml"):
        project.spec(OK, name=name)
    assert [case.spec for case in load(["s", "s/b.yml"])] == ["s/a/z.yaml", "s/b.yml"]


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(sorted(ROOT.glob("specs/*/*.yaml"))), st.randoms(use_true_random=False))
def test_a_damaged_spec_gives_cases_or_a_placed_message(project, path, random):
    text = path.read_text()
    at = random.randrange(len(text))
    junk = random.choice(["", "[", "{}", ": ", "null", "${{", "${{ {} }}", "-1", "\n", "*a", "'", "[[]]"])
    for case in load([project.write("spec.yaml", text[:at] + junk + text[at + random.randrange(12) :])]):
        assert not case.is_invalid_spec or case.decided[1].startswith("spec.yaml:")


COMPUTED = ["None", "-1", "1.5", "'text'", "[]", "[[1]]", "[None]", "dict(a=1)", "dict(min=None)", "nan", "env"]
SOURCES = {
    "values": "values: [1]",
    "file": "file: a.npy",
    "log": "log: a, metric: m",
    "random": "random: normal, shape: 1",
    "ramp": "ramp: 0, shape: 1",
    "python": "python: 'a.py:f'",
    "c": "c: a.c, function: f, outputs: {y: {shape: 1}}",
    "cuda": "cuda: a.cu, kernel: k, grid: 1, block: 1, outputs: {y: {shape: 1}}",
}


def computed_keys():
    definitions = spec_schema()["definitions"]
    check = {"name": "c", "actual": [1], "expected": [2]}
    for key in definitions["check"]["properties"]:
        yield lambda value, key=key: check | {key: value}
    for key in definitions["tolerance"]["properties"]:
        yield lambda value, key=key: check | {"tolerance": {key: value}}
    for kind, text in SOURCES.items():
        for key in definitions["source"]["dependencies"][kind]["propertyNames"]["enum"]:
            source = yaml.safe_load(f"{{{text}}}")
            yield lambda value, key=key, source=source: check | {"actual": source | {key: value}}


@pytest.mark.parametrize("value", COMPUTED)
def test_no_computed_value_of_any_key_trips_the_loader(project, value):
    for make in computed_keys():
        check = make(f"${{{{ {value} }}}}")
        for case in load([project.write("spec.yaml", json.dumps({"checks": [check]}))]):
            assert not case.is_invalid_spec or case.decided.message.startswith("spec.yaml:"), (check, case.decided)


def test_a_bug_of_ours_is_not_blamed_on_the_spec(project, monkeypatch):
    monkeypatch.setattr(sweeps, "case_name", lambda *_: {}["oops"])
    (case,) = load([project.spec(OK)])
    assert "bug in verifier" in case.decided.message and "Traceback" not in case.decided.message
    monkeypatch.setenv(DEBUG_VARIABLE, "1")
    assert "Traceback" in load(["spec.yaml"])[0].decided.message


def test_a_files_name_does_not_change_its_error(project):
    project.write("Didier.yaml", "")
    with pytest.raises(UsageError, match=r"no such file or folder\.$"):
        load(["other"])


@pytest.mark.parametrize("name", ["spec", "results"])
def test_a_schema_is_valid(name):
    jsonschema.Draft7Validator.check_schema(json.loads(schema_text(name)))


def test_each_kind_of_source_has_a_record():
    assert list(KINDS) == source_kinds()


@pytest.mark.parametrize("kind", KINDS)
def test_a_record_holds_every_key_of_its_kind_and_names_real_code(kind):
    keys = spec_schema()["definitions"]["source"]["dependencies"][kind]["propertyNames"]["enum"]
    source = KINDS[kind].read({key: {} for key in keys})
    assert list(source.written()) == [key for key in keys if key not in ("run", "env")]
    names = filter(None, (getattr(source, name, None) for name in ("loader", "launcher", "compiler")))
    assert all(callable(pkgutil.resolve_name(name)) for name in names)


def test_the_schema_lists_the_faults_that_audit_plants():
    check = spec_schema()["definitions"]["check"]["properties"]
    assert check["accept_faults"]["items"]["enum"] == list(DESCRIPTIONS)


@pytest.mark.parametrize("part", ["tolerance", "source", "check"])
def test_each_key_is_described(part):
    assert all(key["description"] for key in spec_schema()["definitions"][part]["properties"].values())


def test_a_long_chain_of_includes_is_refused(project):
    for level in range(1000):
        project.write(f"_{level}.yaml", f"include: _{level + 1}.yaml")
    (case,) = load([project.spec(OK, top="include: _0.yaml")])
    assert "includes are nested more than" in case.decided.message


def test_a_model_may_be_isolated_against_itself(project):
    model = "{python: 'm.py:Net', init: [], layers: '*'}"
    (case,) = load([project.spec(f"actual: {model}, expected: {model}, isolate: true")])
    assert case.isolate and not case.decided


def test_accept_takes_kinds_and_places(project):
    listed = f"{OK}, accept: [unchecked, {{kind: race, at: 'nms.cu:32', why: known}}]"
    cases = load([project.spec(listed, f"{OK}, accept: narrow", f"{OK}, accept: {{kind: race}}")])
    assert [case.accept for case in cases] == [
        [Acceptance(Kind.UNCHECKED), Acceptance(Kind.RACE, "nms.cu:32", "known")],
        [Acceptance(Kind.NARROW)],
        [Acceptance(Kind.RACE)],
    ]


def test_the_runs_flags_add_to_accept_and_replace_the_other_keys(project):
    spec = project.spec(OK, top="defaults: {gpu: t4, autotune: all, isolate: false, accept: narrow}\n")
    given = GivenKeys(gpu="l4", autotune="first", accept=(Acceptance(Kind.RACE),))
    (case,) = load([spec], {}, None, given)
    assert (case.gpu, case.autotune, [item.kind for item in case.accept]) == ("l4", "first", ["narrow", "race"])


@pytest.mark.parametrize("sweep", ["matrix: {gpu: [t4, h100]}", "matrix: {card: [t4, h100]}, gpu: '${{ card }}'"])
def test_a_swept_card_is_not_replaced_by_the_flag(project, sweep):
    cases = load([project.spec(f"{OK}, {sweep}")], {}, None, GivenKeys(gpu="l4"))
    assert [case.gpu for case in cases] == ["t4", "h100"]


@pytest.mark.parametrize(
    "actual, device, placed, must_launch",
    [
        ("{python: 'k.py:f'}", "cuda", "simulator", False),
        ("{torch: 'torch.ones(1)'}", "auto", "simulator", False),
        ("{run: ./app, log: output, metric: x}", "cuda", "simulator", False),
        ("{python: 'k.py:f'}", "cpu", "cpu", False),
        ("{numpy: 'np.ones(1)'}", "cuda", "cuda", False),
        ("{python: 'k.py:f'}", "simulator", "simulator", True),
        ("{cuda: k.cu, function: f, outputs: {y: {shape: 1}}}", "cpu", "simulator", False),
    ],
)
def test_the_simulator_flag_replaces_a_gpu(project, actual, device, placed, must_launch):
    (case,) = load(
        [project.spec(f"actual: {actual}, bounds: {{}}, device: {device}")], {}, None, GivenKeys("simulator")
    )
    assert (case.device, case.must_launch) == (placed, must_launch)


def test_a_list_that_needs_an_input_is_flat_once_it_is_computed(project):
    call = "{c: k.c, sources: more.c, function: f, outputs: {y: {shape: x}}, inplace: '${{ [] if x else 0 }}'}"
    (case,) = load([project.spec(f"inputs: {{x: [2, 3]}}, actual: {call}, bounds: {{}}")])
    source = case.sides["actual"].computed(lambda value: expr.resolve(value, {"x": [2, 3]}))
    assert (source.outputs["y"].shape, source.inplace, source.sources) == ([2, 3], [], ["more.c"])
