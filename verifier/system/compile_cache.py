"""Compiled files, kept for as long as a fresh build would give the same.

A recipe's manifest lists each file that the compiler and the linker read, and each file that they might have read in
its place. The build is reused while those are as they were, and while it is itself whole.
"""

import contextlib
import json
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path, PurePath

from verifier.model.errors import VerifierError
from verifier.system import compiler
from verifier.system.cache import cache_folder, digest, remembered, renew, temporary_folder, trim
from verifier.system.files import replacing, write_atomically

ATTEMPTS = 3
LARGEST_HASHED = 32 << 20  # bytes; a larger file, such as cuBLAS, is known by its size and times alone
_HAS_INCLUDE = re.compile(rb'__has_include\w*\s*\(\s*[<"]([^>"\n]+)')
_CLIMBS = re.compile(rb'include\w*[ \t(]*[<"]((?:\.\./)+)')  # the `../` of `#include "../v.h"`
Stamp = list[int]


@dataclass(frozen=True)
class Recipe:
    command: tuple[str, ...]
    flags: tuple[str, ...]
    folder: str  # where the compiler runs
    text: str  # what it is given
    source: str = ""  # the user's file, which the text includes

    def words(self) -> list[str]:
        return list(compiler.words_of([*self.command[1:], *self.flags], self.folder))

    def key(self) -> str:
        variables = (*compiler.SEARCH_VARIABLES, *compiler.FLAG_VARIABLES, *compiler.OTHER_VARIABLES)
        tools = [_identity(name, self.folder) for name in (*self.command, "gcc") if not name.startswith("-")]
        # A home folder may be shared by machines with other processors.
        processor = platform.node() if any(word.endswith("=native") for word in self.words()) else platform.machine()
        return digest(json.dumps([asdict(self), tools, processor, [os.environ.get(name) for name in variables]]))


@dataclass(frozen=True)
class Manifest:
    product: str  # its file name, which is the digest of its bytes
    read: dict[str, tuple[Stamp, str]]  # each file's stamp and digest
    folders: list[str]  # that are searched
    names: list[str]  # the parts of the paths that are searched for
    candidates: list[str]  # the files by those names in those folders

    def holds(self) -> bool:
        product = cache_folder() / self.product
        return (
            digest(product.read_bytes()) == product.stem
            and all(_stamp(path) == stamp or _content(path) == known for path, (stamp, known) in self.read.items())
            and _candidates(self.folders, set(self.names)) == self.candidates
        )


def _stamp(path: str | Path) -> Stamp:
    """The time of change comes first: unlike that of modification, no program can set it back."""
    status = os.stat(path)
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]


def _content(path: str | Path) -> str:
    return digest(Path(path).read_bytes() if os.path.getsize(path) <= LARGEST_HASHED else str(_stamp(path)))


def _identity(tool: str, folder: str) -> str:
    """Its version, and its bytes too, since it may be a script that adds flags."""
    path = shutil.which(os.path.join(folder, tool) if os.sep in tool else tool)
    return _described(path, tuple(_stamp(path))) if path else ""


@cache
def _described(path: str, stamp: tuple[int, ...]) -> str:
    try:
        return compiler.run_compiler([path, "--version"], ".") + _content(path)
    except VerifierError:
        return _content(path)


def _candidates(folders: Iterable[str], names: set[str]) -> list[str]:
    """With the names `sys` and `time.h`, these are any `time.h`, `sys/time.h` and so on in each folder."""
    found: list[str] = []
    seen, pending = set(), sorted(folders)
    while pending:
        if (folder := os.path.realpath(pending.pop())) in seen:
            continue
        seen.add(folder)
        with contextlib.suppress(OSError):  # a folder that does not exist yet
            for name in names.intersection(os.listdir(folder)):
                path = os.path.join(folder, name)
                (pending if os.path.isdir(path) else found).append(path)
    return sorted(found)


def _manifest(recipe: Recipe, product: Path, used: Iterable[str]) -> Manifest:
    words = recipe.words()
    paths = {os.path.join(recipe.folder, name) for name in (*used, *words)}
    files = sorted(path for path in paths if os.path.isfile(path) and not path.startswith(str(product.parent)))
    folders = {os.path.join(recipe.folder, name) for name in compiler.search_folders(words)}
    folders |= {os.path.dirname(path) for path in files}
    sought = set(files)
    climbs: set[str] = set()
    for path in files:
        if path.endswith((".a", ".so")):  # `-lg` takes either
            sought |= {os.path.splitext(path)[0] + suffix for suffix in (".a", ".so")}
        elif os.path.getsize(path) <= LARGEST_HASHED:
            text = Path(path).read_bytes()
            sought.update(map(os.fsdecode, _HAS_INCLUDE.findall(text)))
            climbs.update(map(os.fsdecode, _CLIMBS.findall(text)))
    folders |= {os.path.join(folder, climb) for folder in folders for climb in climbs}
    names = {part for path in sought for part in PurePath(path).parts}
    names |= {f"{name}.gch" for name in names if name.endswith((".h", ".hpp"))}
    read = {path: (_stamp(path), _content(path)) for path in files}
    name = digest(product.read_bytes()) + product.suffix
    return Manifest(name, read, sorted(folders), sorted(names), _candidates(folders, names))


def _stamps(paths: Iterable[str]) -> dict[str, Stamp]:
    return {os.path.realpath(path): _stamp(path) for path in paths if os.path.isfile(path)}


def _keep(product: Path, manifest: Manifest, index: Path) -> Path:
    kept = index.with_name(manifest.product)
    try:
        with replacing(kept) as temporary:
            shutil.copy(product, temporary)
        write_atomically(index, json.dumps(asdict(manifest)))
    except OSError:  # the cache is full, or over its quota
        return Path(shutil.copy(product, temporary_folder() / manifest.product))
    trim()
    return kept


def cached_build(recipe: Recipe, suffix: str, build: Callable[[Path], list[str]]) -> Path:
    """`build` writes the file that it is given, may put others beside it, and returns the names of those it read."""
    index = cache_folder() / f"{recipe.key()}.json"
    with contextlib.suppress(OSError, ValueError, TypeError):  # never built, damaged, or a file has gone
        if (manifest := Manifest(**json.loads(index.read_text()))).holds():
            renew(index)
            renew(index.with_name(manifest.product))
            return index.with_name(manifest.product)
    before = _stamps([recipe.source])
    for _ in range(ATTEMPTS):
        with tempfile.TemporaryDirectory(prefix="verifier-build-") as work:
            product, started = Path(work, f"product{suffix}"), _stamp(work)[0]
            manifest = _manifest(recipe, product, build(product))
            # Of a file that was saved during the build, nobody knows which version the compiler read.
            after = _stamps([*manifest.read, *manifest.candidates])
            changed = [
                path
                for path, stamp in after.items()
                if (stamp != before[path] if path in before else stamp[0] >= started)
            ]
            if not changed:
                return _keep(product, manifest, index)
            before = after
    raise VerifierError(f"{changed[0]} kept changing while it was compiled.", hint="Run again once it is saved.")


def derived(path: Path, what: str, compute: Callable[[], str]) -> str:
    """Text that is slow to work out from a file, and depends on nothing else."""
    return remembered(digest(what, _content(path)), lambda: compute().encode()).decode()
