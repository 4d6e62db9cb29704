"""Running a compiler, and reading what it says that it used."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from verifier.model.errors import VerifierError

SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")
OTHER_VARIABLES = ("NVCC_CCBIN", "COMPILER_PATH", "GCC_EXEC_PREFIX", "LD_RUN_PATH")
DEFAULT_FOLDERS = ("/usr/local/include", "/usr/local/lib")  # searched early, even where a build uses nothing in them
_FOLDER_FLAG = re.compile(
    r"(?:-[ILB]|-isystem|-iquote|-idirafter|--(?:system-include|include-path|library-path))=?(.*)"
)


def compiler(cpp: bool) -> list[str]:
    return shlex.split(os.environ.get("CXX" if cpp else "CC") or ("c++" if cpp else "cc"))


def run_compiler(command: list[str], folder: str) -> str:
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    except OSError as error:
        problem = f"cannot run the compiler `{command[0]}`: {error.strerror}."
        raise VerifierError(problem, hint="Install it, or set CC or CXX.") from None
    if done.returncode:
        raise VerifierError(f"{Path(command[0]).name} failed:\n{(done.stderr or done.stdout).strip()}")
    return done.stdout


def files_in_rule(rule: str) -> list[str]:
    """The words of a make rule, such as `-MD` writes."""
    return [
        re.sub(r"\\(.)", r"\1", word).replace("$$", "$")
        for word in re.findall(r"(?:\\.|\S)+", rule.replace("\\\n", " "))
    ]


def files_linked(trace: str) -> list[str]:
    """From a linker's `-t`, whose lines are `libg.a`, `libg.a(g.o)`, `(libg.a)g.o` or `-lg (./libg.a)`."""
    return [part.strip() for line in trace.splitlines() for part in (line, *re.split(r"[()]", line)) if part.strip()]


def words_of(flags: Sequence[str], folder: str) -> Iterator[str]:
    """The flags, with those that come from the environment, from `@file`, and from inside `-Wl,-L,lib`."""
    from_environment = (word for name in FLAG_VARIABLES for word in os.environ.get(name, "").split())
    pending, opened = [*flags, *from_environment][::-1], set()
    while pending:
        word = pending.pop()
        yield word
        if "," in word or word.startswith(("-Xcompiler=", "-Xlinker=")):
            pending += reversed(word.split("=", 1)[1:] if word.startswith("-X") and "=" in word else word.split(","))
        elif word.startswith("@") and word not in opened and Path(folder, word[1:]).is_file():
            opened.add(word)
            pending += [*reversed(shlex.split(Path(folder, word[1:]).read_text(errors="replace"))), word[1:]]


def search_folders(words: Sequence[str]) -> list[str]:
    """Where a header or a library may be looked for, besides beside the files that were used."""
    folders = [part for name in SEARCH_VARIABLES for part in os.environ.get(name, "").split(os.pathsep) if part]
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if found := _FOLDER_FLAG.fullmatch(word):
            folders.append(found[1] or following)
    return [*folders, *DEFAULT_FOLDERS]
