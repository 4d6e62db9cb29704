"""A folder or a glob, as a bundle by relative path: `u.npy`, and `probes/p.csv/u` for a file's own entries."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from verifier.arrays.traits import Container, LazyText, Remainder
from verifier.arrays.values import Bundle, Entry, Value, entries_of, stored_values
from verifier.formats import detect, one_file, provenance, stream
from verifier.formats.registry import FORMAT_KEYS, FORMATS
from verifier.formats.request import MissingFile, ReadRequest, naming
from verifier.formats.stored import Stored
from verifier.formats.text import Text
from verifier.model.errors import VerifierError
from verifier.model.wording import listing, natural_order, shown
from verifier.system import folder_paths, plugins
from verifier.system.files import is_binary

SETTINGS = (".json", ".yaml", ".yml", ".toml", ".md", ".txt", ".jinja", ".py")  # beside a checkpoint or a run's events
ANY_TEXT = (".txt", ".dat")  # tables have these names, and so has everything else
# What git, a desktop or a file server leaves in any folder. Other hidden files are results, as Zarr's `.zarray` is.
LITTER = (
    *(".git", ".gitignore", ".gitattributes", ".gitkeep", ".gitmodules", ".keep"),
    *(".DS_Store", "._*", ".localized", ".Spotlight-V100", ".fseventsd", ".Trash*", ".directory", ".nfs[0-9a-f]*"),
)


class Opaque(Stored):
    """A binary file of no known format."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, 0, (path.stat().st_size,), np.dtype(np.uint8))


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
            if child.name.startswith(".") and any(fnmatchcase(child.name, glob) for glob in LITTER):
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
        raise MissingFile(
            "the folder holds no files." if path.is_dir() else "no file matches.",
            hint="Paths are relative to the spec that holds them.",
        )
    return {name: found[name] for name in sorted(names, key=natural_order)}


def _lines(path: Path) -> np.ndarray:
    with naming(path):
        return np.array([line for chunk in stream.chunks(path) for line in chunk.lines()], object)


def read_as_one(request: ReadRequest) -> Value:
    """A checkpoint or a TensorBoard run. Unless `format` says that only this is meant, its other files count too."""
    value = one_file.read(request)
    if request.format or not isinstance(value, Bundle):
        return value
    format = FORMATS[detect.format_of(request)]
    own = {*request.path.glob(format.folder_mark or "")}
    files = {name: file for name, file in files_of(request.path, []).items() if file not in own}
    texts = {name: LazyText(partial(_lines, file)) for name, file in files.items() if file.suffix in SETTINGS}
    # A tokenizer and the records of a download are no results.
    others = [name for name in files if name not in texts and not name.endswith(".model")]
    others = [name for name in others if not name.startswith(".cache/huggingface/")]
    why = (
        f"{shown(request.path)} was read as {format.name}, without its {listing(others, 5)}. "
        f"Set `format: {format.name}` if that is meant, or compare every file with `{request.path.name}/**`."
    )
    beside = Remainder({"(other files)": why} if others else {}, texts, Container.CHECKPOINT)
    return replace(value, remainder=value.remainder | beside)


def _format_of(path: Path, request: ReadRequest) -> str | None:
    """None for a file of no known format."""
    if request.format:
        return request.format
    if path.is_file() and not path.stat().st_size:
        named = detect.by_name(path)  # an empty `stderr.txt` is as it should be, and an empty `u.npy` is not
        return None if named is None or FORMATS[named].is_text or named == "raw" else named
    magic, named = detect.by_magic(detect.first_bytes(path)), detect.by_name(path)
    if named is None and path.suffix.lower()[1:] in plugins.installed(plugins.FORMATS):
        return path.suffix.lower()[1:]
    if named == "raw" and not magic:
        return "raw" if request.dtype or request.fields else None
    if named and FORMATS[named].is_text:
        return None if is_binary(path) else named
    # Any zip file starts as an npz file does.
    return named or (detect.format_of(ReadRequest(path)) if magic and magic != "npz" else None)


def _request_for(path: Path, name: str, request: ReadRequest) -> ReadRequest:
    """Each key goes to the files whose format takes it. `dtype` and `shape` go to those that do not state their own."""
    unused = [key for key in FORMAT_KEYS if name not in FORMATS or key not in FORMATS[name].keys]
    if name != "raw" and not request.format and request.path.is_dir():
        unused += ["dtype", "shape"]
    own = replace(request, path=path, recorded_dtypes=provenance.read(path, "dtypes"))
    for key in unused:
        setattr(own, key, None)
    return own


def _is_all_numbers(table: Value) -> bool:
    remainders = [stored_values(entry).traits.remainder for _, entry in entries_of(table)]
    remainders += [table.remainder] if isinstance(table, Bundle) else []
    return not any(one.left_out or any(map(any, (one.texts or {}).values())) for one in remainders)


def _value_of(path: Path, request: ReadRequest) -> Value:
    """`request` is the folder's."""
    with naming(path):
        name = _format_of(path, request)
        if name is None:
            return Opaque(path) if path.stat().st_size and is_binary(path) else Text(path)
    own = _request_for(path, name, request)
    if request.format or name not in FORMATS or not FORMATS[name].is_text:
        return one_file.read(own)
    # Read as text, a file has every word and number compared, so nothing is lost by that.
    may_be_prose = path.name.lower().removesuffix(".gz").endswith(ANY_TEXT)
    try:
        table = one_file.read(replace(own, notes=[]) if may_be_prose else own)
        return Text(path) if may_be_prose and not _is_all_numbers(table) else table
    except VerifierError as error:
        if error.key and getattr(request, error.key, None) is not None and not may_be_prose:
            raise
        if not may_be_prose:
            request.notes.append(f"compared as text, because {error}")
        return Text(path)


def _raise(error: VerifierError) -> Entry:
    raise error


def read(request: ReadRequest) -> Folder:
    files = files_of(request.path, request.notes)
    # A folder may hold more than memory does. Each file is opened now for its names, and again when it is compared.
    opened = lru_cache(1)(lambda name: _value_of(files[name], request))

    def load(name: str, entry: str = "") -> Entry:
        value = opened(name)
        return value[entry] if isinstance(value, Bundle) else value

    loaders: dict[str, Callable[[], Entry]] = {}
    left_out: dict[str, str] = {}
    texts: dict[str, Sequence[str]] = {}
    attributes: dict[str, np.ndarray | str] = {}
    comments: dict[str, Sequence[str]] = {}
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
            attributes |= inner.attributes or {}
            comments |= inner.comments
        else:
            loaders[name] = partial(load, name)
    remainder = Remainder(left_out, texts, Container.TABLE, attributes, comments)
    return Folder(loaders, ordered=False, remainder=remainder, files=files)
