"""Runs nvcc so that what it builds can be simulated: with PTX for the card, line numbers and the shared runtime.

Its arguments are the toolkit of links, the real nvcc, and then the build's own. What it builds also runs on a GPU.
"""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator

AS_WRITTEN = "-DVERIFIER_AS_WRITTEN"  # verifier's own builds, which choose their flags themselves
KEEP_FRAMES = "-Xcompiler=-fno-optimize-sibling-calls"  # or a function that ends with a launch would leave no line
OLDEST_SM = 75  # that every supported toolkit compiles for
ARCHITECTURE = ("-arch", "--gpu-architecture", "-gencode", "--generate-code", "-code", "--gpu-code")
RUNTIME = ("-cudart", "--cudart")
OPTION_FILES = ("-optf", "--options-file")
# Their next word is for another tool, whatever it looks like.
PASSED_ON = re.compile(r"-X(compiler|linker|ptxas|nvlink|fatbin|cudafe|archive)|--\w+-options|-o|--output-file")
LINK_TIME_OPTIMISATION = {"-dlto", "--dlink-time-opt", "-lto", "--lto", "-gen-opt-lto", "--gen-opt-lto"}
# Debug code calls every library function, which hides the user's line and the shape of a loop from the checks.
DEVICE_DEBUGGING = {"-G", "--device-debug"}
HAS_DEVICE_LINES = {"-lineinfo", "--generate-line-info"}
ONLY_ASKS = {"-V", "--version", "-h", "--help", "-code-ls", "--list-gpu-code", "-arch-ls", "--list-gpu-arch"}
MAKES_NO_CODE = {"-dryrun", "--dryrun", "-E", "--preprocess", "-M", "-MM", "--generate-dependencies"}
STATIC_LIBRARY = re.compile(r"(?:-l|(?:.*/)?lib)(cudart|cublas|cublasLt)_static(?:\.a)?")


def _with_option_files(words: list[str]) -> Iterator[str]:
    """A file is opened only if it has something to change, since it may be too long for a command line."""
    remaining = iter(words)
    for word in remaining:
        name, has_value, value = word.partition("=")
        if name not in OPTION_FILES:
            yield word
            continue
        for path in (value if has_value else next(remaining, "")).split(","):
            inside: list[str] = []
            with contextlib.suppress(OSError, ValueError), open(path) as file:
                inside = shlex.split(file.read())
            is_ours = any(item.startswith(ARCHITECTURE + RUNTIME) or STATIC_LIBRARY.fullmatch(item) for item in inside)
            is_ours = is_ours or not DEVICE_DEBUGGING.isdisjoint(inside)
            yield from inside if is_ours else (name, path)


def split(words: list[str]) -> tuple[list[str], list[str]]:
    """The architectures that the words name, such as `90a` or `native`, and the words to keep."""
    named, kept, runtime = [], [], "shared"
    remaining = _with_option_files(words)
    for word in remaining:
        name, has_value, value = word.partition("=")
        if PASSED_ON.fullmatch(word):
            kept += [word, next(remaining, "")]
        elif name in ARCHITECTURE:
            value = value if has_value else next(remaining, "")
            named += re.findall(r"(?:sm|compute|lto)_(\d+[af]?)", value) or ["native"]
        elif name in RUNTIME:
            runtime = "none" if (value if has_value else next(remaining, "")) == "none" else "shared"
        elif static := STATIC_LIBRARY.fullmatch(word):
            kept.append(f"-l{static[1]}")
        elif word in DEVICE_DEBUGGING:
            kept.append("-D__CUDACC_DEBUG__")
        elif word not in LINK_TIME_OPTIMISATION:
            kept.append(word)
    return named, [*kept, f"--cudart={runtime}"]


def architectures_to_try(named: list[str], sm: int) -> list[str]:
    """The one whose code this card would run. If all are too new for it, the card's own, and then the oldest."""
    ranked = sorted((int(name.rstrip("af")), name) for name in named if name != "native")
    fitting = [name for number, name in ranked if OLDEST_SM <= number <= sm and (name.isdigit() or number == sm)]
    if fitting and "native" not in named:
        return fitting[-1:]
    newer = [number for number, _ in ranked if number > sm]
    return [str(sm), *[name for number, name in ranked if newer and number == newer[0]][-1:]]


def with_ptx(architecture: str) -> str:
    """With machine code too, which the device linker needs, and whose errors a real build would have."""
    return f"-gencode=arch=compute_{architecture},code=[compute_{architecture},sm_{architecture}]"


def _target(architecture: str, words: list[str]) -> list[str]:
    if {"-ptx", "--ptx", "-cubin", "--cubin"} & set(words):
        return [f"-arch=sm_{architecture}"]
    return [with_ptx(architecture)]


def _note_build() -> None:
    if socket := os.environ.get("VERIFIER_SIMULATE_SOCKET"):
        with contextlib.suppress(OSError), open(os.path.join(os.path.dirname(socket), "builds"), "ab") as builds:
            builds.write(b".")


def _called_as(home: str, nvcc: str) -> str:
    """By the toolkit's name, nvcc takes the toolkit's folders. That of another toolkit keeps its own."""
    is_its_own = os.path.dirname(os.path.realpath(os.path.join(home, "bin/cudafe++"))) == os.path.dirname(nvcc)
    return os.path.join(home, "bin/nvcc") if is_its_own else nvcc


def main(home: str, nvcc: str, *given: str) -> int:
    os.environ.pop("VERIFIER_SIMULATE_NVCC", None)  # or the real one would send its arguments here again
    name = _called_as(home, nvcc)
    if not given or AS_WRITTEN in given or ONLY_ASKS & set(given):
        os.execv(nvcc, [name, *given])
    before, after = (shlex.split(os.environ.pop(f"NVCC_{side}_FLAGS", "")) for side in ("PREPEND", "APPEND"))
    named, words = split([*before, *given, *after])
    if not HAS_DEVICE_LINES & set(words):
        words.append("-lineinfo")
    words.insert(0, KEEP_FRAMES)
    if not {"-g", "--debug"} & set(words):
        words.insert(0, "-Xcompiler=-g1")  # for the lines of the host's calls; a later -g adds to it
    if not MAKES_NO_CODE & set(words):
        _note_build()
    if not named:
        os.execv(nvcc, [name, *words])
    sm = json.loads(os.environ.get("VERIFIER_SIMULATE_CARD", "{}")).get("sm", 80)
    *hopeful, last = architectures_to_try(named, sm)
    for architecture in hopeful:
        attempt = subprocess.run([name, *_target(architecture, words), *words], executable=nvcc, capture_output=True)
        if not attempt.returncode:
            sys.stdout.buffer.write(attempt.stdout)
            sys.stderr.buffer.write(attempt.stderr)
            return 0
    os.execv(nvcc, [name, *_target(last, words), *words])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
