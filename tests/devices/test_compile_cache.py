"""The cache never gives a build that a fresh one would not."""

import errno
import os
import subprocess

import numpy as np
import pytest

from verifier.devices.compilers import host
from verifier.devices.cpu import function_in
from verifier.model.errors import VerifierError
from verifier.system import cache, compile_cache


@pytest.fixture
def compilations(project, monkeypatch):
    """A cache of this test's own, and a list that gains an item for each build."""
    monkeypatch.setenv("VERIFIER_CACHE", str(project.root / "cache"))
    made, run = [], host.run_compiler
    monkeypatch.setattr(host, "run_compiler", lambda *arguments: made.append(arguments) or run(*arguments))
    return made


def built(project, *flags):
    return host.library(host.CodeFile(project.root / "k.c", flags, str(project.root)), "f", 1)


def value(project, *flags):
    library, y = built(project, *flags), np.zeros(1, np.int32)
    function_in(library.open(), library).call([y.ctypes._as_parameter_])
    return y[0]


def returning(project, expression, top=""):
    project.write("k.c", f"{top}\nvoid f(int *y) {{ *y = {expression}; }}\n")


def archive(project, path, number):
    project.write("g.c", f"int g(void) {{ return {number}; }}")
    (project.root / path).parent.mkdir(exist_ok=True)
    subprocess.run(f"cc -fPIC -c g.c && rm -f {path} && ar rcs {path} g.o", shell=True, check=True)


def test_an_unchanged_source_is_built_once(project, compilations):
    returning(project, "V", '#include "v.h"\n#include <math.h>')
    project.write("v.h", "#define V 1")
    first = built(project).path
    count = len(compilations)
    os.utime("v.h")
    project.write("notes.txt", "an unrelated file")
    assert (built(project).path, len(compilations)) == (first, count)


def test_a_header_that_changed_and_kept_its_size_and_time(project, compilations):
    returning(project, "V", '#include "v.h"')
    before = project.write("v.h", "#define V 1").stat()
    assert value(project) == 1
    os.utime(project.write("v.h", "#define V 2"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert value(project) == 2


@pytest.mark.parametrize(
    "name, newer, flags",
    [
        pytest.param("v.h", "v.h", ["-Ilate"], id="beside the source"),
        pytest.param("v.h", "early/v.h", ["-Iearly", "-Ilate"], id="in a folder that did not exist"),
        pytest.param("sub/v.h", "early/sub/v.h", ["-I", "early", "-I", "late"], id="in a subfolder"),
        pytest.param("v.h", "early/v.h", ["-isystem", "early", "-isystem", "late"], id="a system header"),
        pytest.param("v.h", "early/v.h", ["@flags.txt"], id="flags from a file"),
    ],
)
def test_a_new_header_earlier_on_the_path(project, compilations, name, newer, flags):
    returning(project, "V", f'#include "{name}"')
    project.write("flags.txt", "-Iearly -Ilate")
    project.write(f"late/{name}", "#define V 1")
    assert value(project, *flags) == 1
    project.write(newer, "#define V 2")
    assert value(project, *flags) == 2


def test_a_new_header_in_a_parent_folder(project, compilations):
    returning(project, "V", '#include "a/b/outer.h"')
    project.write("a/b/outer.h", '#include "../v.h"')
    project.write("late/inc/other.h", ""), project.write("late/v.h", "#define V 1")
    assert value(project, "-Ilate/inc") == 1
    project.write("a/v.h", "#define V 2")
    assert value(project, "-Ilate/inc") == 2


def test_a_header_that_was_asked_about_appears(project, compilations):
    returning(project, "V", '#if __has_include("tuned.h")\n#include "tuned.h"\n#else\n#define V 1\n#endif')
    assert value(project) == 1
    project.write("tuned.h", "#define V 2")
    assert value(project) == 2


@pytest.mark.parametrize("flags", ["lib/libg.a", "-Llib -lg", "-L lib -l:libg.a", "-Llib -Wl,-lg"])
def test_a_changed_static_library(project, compilations, flags):
    returning(project, "g()", "int g(void);")
    archive(project, "lib/libg.a", 1)
    assert value(project, *flags.split()) == 1
    archive(project, "lib/libg.a", 2)
    assert value(project, *flags.split()) == 2


def test_a_new_library_earlier_on_the_path(project, compilations):
    returning(project, "g()", "int g(void);")
    archive(project, "late/libg.a", 1)
    assert value(project, "-Learly", "-Llate", "-lg") == 1
    archive(project, "early/libg.a", 2)
    assert value(project, "-Learly", "-Llate", "-lg") == 2


def test_a_compiler_script_that_changed(project, compilations, monkeypatch):
    returning(project, "V")
    monkeypatch.setenv("CC", "./compile")
    project.write("compile", '#!/bin/sh\nexec cc -DV=1 "$@"').chmod(0o755)
    assert value(project) == 1
    project.write("compile", '#!/bin/sh\nexec cc -DV=2 "$@"')
    assert value(project) == 2


def saving_after_each_build(project, monkeypatch, name, texts):
    run, texts = host.run_compiler, iter(texts)

    def compile_then_save(*arguments):
        output = run(*arguments)
        if text := next(texts, None):
            project.write(name, text)
        return output

    monkeypatch.setattr(host, "run_compiler", compile_then_save)


@pytest.mark.parametrize("name, text", [("k.c", "void f(int *y) { *y = 2; }"), ("v.h", "#define V 2")])
def test_a_file_saved_during_the_build(project, compilations, monkeypatch, name, text):
    returning(project, "V", '#include "v.h"')
    project.write("v.h", "#define V 1")
    saving_after_each_build(project, monkeypatch, name, [text])
    assert [value(project), value(project)] == [2, 2]


def test_a_file_that_never_settles_is_an_error(project, compilations, monkeypatch):
    returning(project, 1)
    saving_after_each_build(project, monkeypatch, "k.c", (f"void f(int *y) {{ *y = {10**n}; }}" for n in range(9)))
    with pytest.raises(VerifierError, match=r"k\.c kept changing"):
        built(project)


@pytest.mark.parametrize("pattern", ["*.so", "*.json", "*.bin"])
def test_a_truncated_file_in_the_cache_is_made_again(project, compilations, pattern):
    returning(project, 7)
    assert built(project).signature
    (path,) = project.root.glob(f"cache/{pattern}")
    os.truncate(path, path.stat().st_size - 5)
    assert (value(project), str(built(project).signature)) == (7, "f(int32*)")


def test_a_cache_that_fills_up_costs_only_the_caching(project, compilations, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(compile_cache, "write_atomically", full)
    returning(project, 8)
    assert value(project) == 8 and built(project).signature


def test_a_full_disk_is_not_used_as_the_cache(project, compilations, monkeypatch):
    monkeypatch.setattr(cache, "LEAST_FREE_BYTES", 1 << 70)
    returning(project, 9)
    assert value(project) == 9 and not os.listdir("cache")
