"""A folder or a glob, as a bundle by relative path: `u.npy`, and `probes/p.csv/u` for a file's own entries."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from verifier import formats
from verifier.arrays.traits import NOTHING, Remainder
from verifier.arrays.values import Bundle, Entry, Value
from verifier.formats import provenance
from verifier.formats.folder_entries import value_of
from verifier.formats.registry import Format
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError
from verifier.model.wording import listing, natural_order, shown
from verifier.system import folder_paths

SETTINGS = (".json", ".yaml", ".yml", ".toml", ".md", ".txt", ".model", ".jinja", ".py")  # and a tokenizer's files


@dataclass
class Folder(Bundle):
    files: Mapping[str, Path] = field(default_factory=dict)  # by relative path
    is_folder = True

    def files_in_use(self) -> dict[str, Path]:
        """Those of which `keys` has left an entry."""
        prefixes = {name.rsplit("/", cut)[0] for name in self.loaders for cut in range(name.count("/") + 1)}
        return {name: path for name, path in self.files.items() if name in prefixes}


def _walk(path: Path, hidden: list[str], above: frozenset[str] = frozenset()) -> Iterator[Path]:
    """Links are followed, but not in circles."""
    if not path.is_dir():
        yield path
    elif (real := os.path.realpath(path)) not in above:
        for child in path.iterdir():
            if child.name.startswith("."):
                hidden.append(child.name)
            else:
                yield from _walk(child, hidden, above | {real})


def files_of(path: Path, notes: list[str]) -> dict[str, Path]:
    """By relative path, in natural order."""
    hidden: list[str] = []
    root, tops = folder_paths.base_of(path), [path] if path.is_dir() else folder_paths.matches(path)
    found = {file.relative_to(root).as_posix(): file for top in tops for file in _walk(top, hidden)}
    if hidden:
        notes.append(f"{shown(path)}: passed over the hidden {listing(sorted(set(hidden)), 5)}")
    sidecars = {provenance.path_for(file) for file in found.values()}
    names = [name for name, file in found.items() if file not in sidecars]
    if not names:
        raise formats.MissingFile(
            "the folder holds no files." if path.is_dir() else "no file matches.",
            hint="Paths are relative to the spec that holds them.",
        )
    return {name: found[name] for name in sorted(names, key=natural_order)}


def beside(request: ReadRequest, format: Format) -> Remainder:
    """The files of a checkpoint's or a TensorBoard run's folder that are no part of it, and no mere settings."""
    own = {*request.path.glob(format.folder_mark or "")}
    files = files_of(request.path, [])
    others = [name for name, file in files.items() if file not in own and file.suffix not in SETTINGS]
    if not others:
        return NOTHING
    why = (
        f"{shown(request.path)} was read as {format.name}, without its {listing(others, 5)}. "
        f"Set `format: {format.name}` if that is meant, or compare every file with `{request.path.name}/**`."
    )
    return Remainder({"(other files)": why})


def _raise(error: VerifierError) -> Entry:
    raise error


def read(request: ReadRequest) -> Folder:
    files = files_of(request.path, request.notes)
    # A folder may hold more than memory does. Each file is opened now for its names, and again when it is compared.
    opened = lru_cache(1)(lambda name: value_of(files[name], request))

    def load(name: str, entry: str = "") -> Entry:
        value = opened(name)
        return value[entry] if isinstance(value, Bundle) else value

    loaders: dict[str, Callable[[], Entry]] = {}
    left_out: dict[str, str] = {}
    texts: dict[str, Sequence[str]] = {}
    for name in files:
        try:
            value: Value = opened(name)
        except VerifierError as error:  # only if `keys` keeps the file
            loaders[name], left_out[name] = partial(_raise, error), str(error)
            continue
        if isinstance(value, Bundle):
            loaders |= {f"{name}/{entry}": partial(load, name, entry) for entry in value.loaders}
            inner = value.remainder.renamed(f"{name}/".__add__)
            left_out |= inner.left_out
            texts |= inner.texts or {}
        else:
            loaders[name] = partial(load, name)
    return Folder(loaders, ordered=False, remainder=Remainder(left_out, texts), files=files)
