"""Which commit the specs are at."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

LONGEST_WAIT = 30  # seconds; a slow file system must not hold up the run for a label


class Revision(NamedTuple):
    commit: str
    dirty: bool  # a tracked file has changes, or git does not track the spec

    def __str__(self) -> str:
        return self.commit[:10] + (" with changes" if self.dirty else "")


def _git(folder: Path, *words: str) -> str | None:
    """None with no git, or outside a repository. It takes no lock, which would trip a `git bisect` around us."""
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(folder), *words]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=LONGEST_WAIT, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout)


def revision_of(paths: Sequence[str | os.PathLike[str]]) -> Revision | None:
    """Of the repository that holds the first path. Other untracked files, such as reports, are no change."""
    if not paths:
        return None
    path = Path(os.path.realpath(paths[0]))
    folder = path if os.path.isdir(path) else path.parent
    lines = (_git(folder, "status", "--porcelain=v2", "--branch", "--untracked-files=no") or "").splitlines()
    commit = next((line.split()[-1] for line in lines if line.startswith("# branch.oid ")), "(initial)")
    if commit == "(initial)":
        return None
    has_changes = any(not line.startswith("#") for line in lines)
    return Revision(commit, has_changes or not _git(folder, "ls-files", "--", str(path)))
