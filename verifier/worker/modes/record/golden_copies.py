"""Goldens that are copies: of a whole text, or of the files of a folder or a glob."""

import shutil
from pathlib import Path

import numpy as np

from verifier.arrays.values import Dense, Value
from verifier.formats import detect
from verifier.formats.folder import Folder
from verifier.formats.text import Text
from verifier.model.errors import VerifierError
from verifier.model.sources import FileSource
from verifier.system import folder_paths
from verifier.system.files import replacing


def is_wanted(path: Path, source: FileSource, actual: Value) -> bool:
    """A folder may also be recorded as one file, such as `ref.npz`."""
    if isinstance(actual, Folder):
        return folder_paths.is_glob(path) or path.is_dir() or not (path.exists() or detect.by_name(path))
    if isinstance(actual, Text) != (source.format == "text"):
        raise VerifierError("only one side is a whole text.", hint="Give both `format: text`.")
    return isinstance(actual, Text)


def holds_nan(values: Dense, ignore: tuple[str, ...]) -> bool:
    """Other than where the format has no value, or the tolerance leaves the text out."""
    values = values.ignoring(ignore) if isinstance(values, Text) else values
    if (missing := values.traits.missing) is None:
        return values.has_nan()
    return any((np.isnan(block) & ~marks).any() for block, marks in zip(values.blocks(), missing.blocks(), strict=True))


def write(path: Path, actual: Value) -> None:
    """Nothing is deleted: a file that actual no longer has stays, and fails the check until it is removed."""
    files = actual.files_in_use() if isinstance(actual, Folder) else {}
    for name, source in files.items():
        target = folder_paths.base_of(path) / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as temporary:
            shutil.copyfile(source, temporary)
    if isinstance(actual, Text):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            actual.write_to(temporary)
