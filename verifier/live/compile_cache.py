"""Compiled files, kept by everything that went into them: source, included headers, flags and compiler."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

from verifier.model.errors import VerifierError
from verifier.system.files import write_atomically

COMPILER_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")


@cache
def _root() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    preferred = Path(os.environ.get("VERIFIER_CACHE") or Path(home, "verifier"))
    with contextlib.suppress(OSError):
        preferred.mkdir(parents=True, exist_ok=True)
    # With no writable home, as in some containers, builds last for this run only.
    return preferred.resolve() if os.access(preferred, os.W_OK) else Path(tempfile.mkdtemp(prefix="verifier-"))


def run_compiler(command: list[str], folder: str) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise VerifierError(
            f"cannot run the compiler `{command[0]}`: {error.strerror}. Install it, or set CC or CXX."
        ) from None
    if done.returncode:
        raise VerifierError(f"{Path(command[0]).name} failed:\n{(done.stdout + done.stderr).strip()}")
    return done.stdout


@cache
def _version(compiler: str) -> str:
    return run_compiler([compiler, "--version"], ".")


def _digest(parts: list[str], files: list[str]) -> str:
    digest = hashlib.sha256(json.dumps(parts).encode())
    for file in files:
        digest.update(hashlib.sha256(Path(file).read_bytes()).digest())
    return digest.hexdigest()[:32]


def _dependencies(rules: str, work: Path, folder: str) -> list[str]:
    """The files that the compiler's make rules name."""
    names = (re.sub(r"\\(.)", r"\1", name) for name in re.findall(r"(?:\\.|\S)+", rules.replace("\\\n", " ")))
    paths = {os.path.join(folder, name) for name in names}
    return sorted(path for path in paths if not path.startswith(str(work)) and os.path.isfile(path))


def _named_files(recipe: list[str], folder: str) -> list[str]:
    """The objects, sources and static libraries that the flags name."""
    flags = " ".join(word for word in recipe if "\n" not in word)
    homes, libraries = (re.findall(rf"(?<!\S)-{letter} ?(\S+)", flags) for letter in "Ll")
    names = [*recipe, *(f"{home}/lib{library}.a" for home in homes for library in libraries)]
    return [path for name in names if "\n" not in name and os.path.isfile(path := os.path.join(folder, name))]


def cached_build(compiler: str, recipe: list[str], folder: str, build: Callable[[Path], str]) -> Path:
    """The folder that `build` filled. It returns the compiler's make rules, which list the headers."""
    parts = [_version(compiler), folder, *recipe, *(os.environ.get(name, "") for name in COMPILER_VARIABLES)]
    index = _root() / f"{_digest(parts, _named_files(recipe, folder))}.json"
    try:
        built = _root() / _digest([index.name], json.loads(index.read_text()))
        if built.is_dir():
            return built
    except (OSError, ValueError):
        pass  # never built, or a header has gone
    work = Path(tempfile.mkdtemp(dir=_root(), prefix="building-"))
    try:
        files = _dependencies(build(work), work, folder)
        built = _root() / _digest([index.name], files)
        try:
            work.rename(built)
        except OSError:
            if not built.is_dir():  # else another worker was first
                raise
        write_atomically(index, json.dumps(files))
    finally:
        shutil.rmtree(work, ignore_errors=True)
    return built
