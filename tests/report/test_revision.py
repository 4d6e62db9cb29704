import subprocess

import pytest

from verifier.system.revision import Revision, revision_of


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()


@pytest.fixture
def commit(project):
    project.write("repository/specs/a.yaml", "checks: []")
    project.write("repository/kernel.c", "")
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "First"]):
        git("repository", *words)
    return git("repository", "rev-parse", "HEAD")


@pytest.mark.parametrize("path", ["repository/specs", "repository/specs/a.yaml"])
def test_the_commit_is_that_of_the_specs_and_not_of_the_working_folder(project, commit, path):
    project.write("repository/verifier-report/results.json", "")
    assert revision_of([path]) == Revision(commit, dirty=False)


def test_a_changed_file_outside_the_specs_is_a_change(project, commit):
    project.write("repository/kernel.c", "int x;")
    assert revision_of(["repository/specs"]) == Revision(commit, dirty=True)


def test_a_spec_that_git_does_not_track_is_a_change(project, commit):
    assert revision_of([project.write("repository/specs/b.yaml", "")]) == Revision(commit, dirty=True)


def test_there_is_none_before_the_first_commit(project):
    git(".", "init", "-q")
    assert revision_of(["."]) is None


def test_there_is_none_without_git(commit, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert revision_of(["repository/specs"]) is None
