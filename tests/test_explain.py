"""`verifier explain`, and the bad and the good example of each finding."""

import re
import shutil

import pytest
from project import Project, kinds

import verifier
from verifier import cli, manual
from verifier.model.findings import Kind

ENTRIES = [manual.entry_for(kind) for kind in Kind]


def needs_nvcc(entry):
    return any(file.language == "cuda" for file in entry.files) and "function:" in entry.files[-1].text


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The cases of every example but the audit's, from one run. Launchers share one file, and so do kernels."""
    project = Project(tmp_path_factory.mktemp("examples"))
    for entry in ENTRIES:
        if entry.kind is Kind.SURVIVOR or (needs_nvcc(entry) and not shutil.which("nvcc")):
            continue
        shared = "launchers.cu" if needs_nvcc(entry) else "kernels.cu"
        for file in entry.files:
            with open(project.root / (shared if file.language == "cuda" else file.name), "a") as written:
                written.write(re.sub(r"\w+\.cu\b", shared, file.text))
    results = verifier.run(project.root, out=None)
    return {(case.spec.rpartition("/")[2].removesuffix(".yaml"), case.name): case for case in results.cases}


def test_each_bad_example_has_its_finding_and_each_good_one_has_none(examples):
    wrong = [
        f"{kind} {name}: {case.status}, {sorted(kinds(case))}, {case.message}"
        for (kind, name), case in examples.items()
        if (kind not in kinds(case) if name == "bad" else case.status != "passed" or case.findings)
    ]
    assert not wrong, "\n".join(wrong)
    ran = [entry.kind for entry in ENTRIES if shutil.which("nvcc") or not needs_nvcc(entry)]
    assert examples.keys() == {(kind, name) for kind in ran if kind is not Kind.SURVIVOR for name in ("bad", "good")}


def test_a_fault_survives_only_the_bad_example_of_an_audit(project):
    entry = manual.entry_for(Kind.SURVIVOR)
    project.write(entry.files[0].name, entry.files[0].text)
    project.cli(*entry.example_command.split()[1:])
    bad, good = project.results()["cases"]
    assert "survivor" in {finding["kind"] for finding in bad["findings"]} and good["status"] == "passed"


@pytest.mark.parametrize("kind", Kind)
def test_explain_prints_the_entry_with_its_files(kind, capsys):
    assert cli.main(manual.command_for(kind).split()[1:]) == 0
    printed, entry = " ".join(capsys.readouterr().out.split()), manual.entry_for(kind)
    assert printed.startswith(f"{kind}: {entry.summary}") and "```" not in printed
    assert all(" ".join(file.text.split()) in printed for file in entry.files)


def test_explain_alone_lists_every_kind(capsys):
    assert cli.main(["explain"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[: len(Kind)]] == list(Kind)


@pytest.mark.parametrize(
    ("written", "kind"),
    [("Out-Of-Bounds", "out_of_bounds"), ("uninitialized", "uninitialised"), ("race@nms.cu:32", "race")],
)
def test_explain_takes_a_name_as_people_write_it(written, kind, capsys):
    assert cli.main(["explain", written]) == 0 and capsys.readouterr().out.startswith(f"{kind}: ")


def test_a_misspelt_kind_gets_the_nearest_name(capsys):
    assert cli.main(["explain", "barier"]) == 2 and "`barrier`" in capsys.readouterr().err
