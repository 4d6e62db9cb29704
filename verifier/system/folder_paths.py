"""Globs over the disk."""

import glob
from itertools import takewhile
from pathlib import Path

from verifier.model.errors import VerifierError
from verifier.model.wording import natural_order, shown


def _has_wildcard(text: str) -> bool:
    return any(sign in text for sign in "*?[")


def is_glob(path: Path) -> bool:
    """A path that exists is never a glob, and neither is a missing file in a folder such as `run[2]`."""
    return not path.exists() and _has_wildcard(str(path.relative_to(root_of(path))))


def root_of(pattern: Path) -> Path:
    """The folder that a glob starts from: `out` for `out/*/u.npy`."""
    return next((folder for folder in pattern.parents if folder.is_dir()), Path(pattern.anchor))


def base_of(path: Path) -> Path:
    """What a bundle's names are relative to, whether or not it exists yet: `ref` for `ref` and for `ref/*/u.npy`."""
    if not is_glob(path):
        return path
    root = root_of(path)
    return root.joinpath(*takewhile(lambda part: not _has_wildcard(part), path.relative_to(root).parts))


def matches(pattern: Path) -> list[Path]:
    """In natural order, so `run2` comes before `run10`. As in a shell, a wildcard passes over hidden names."""
    root = root_of(pattern)
    found = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)
    return [root / name for name in sorted(set(found), key=natural_order)]


def expand(pattern: Path) -> list[Path]:
    """The files and folders that a glob matches, of which there must be one. A path that exists gives itself."""
    if found := [pattern] if pattern.exists() else matches(pattern):
        return found
    raise VerifierError(
        f"nothing matches {shown(pattern)}.",
        hint="Paths are relative to the spec that holds them.",
        path=shown(pattern),
    )
