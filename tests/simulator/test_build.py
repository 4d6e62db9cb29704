"""The cache of compiled C. These tests build without optimisation, which is quicker."""

import os
import shutil
import subprocess
import sys

import pytest
from simulator.rig import HERE, Simulator, ptx_kernel

from verifier.simulator import NoCompiler, Toolchain

DOUBLE = """
import sys, numpy as np
from simulator.rig import Simulator, ptx_kernel
from verifier.simulator import Toolchain
y = np.full(1, 21, np.int32)
kernel = ptx_kernel("ld.u32 r2, [y]; add.u32 r2, r2, r2; st.u32 [y], r2;" * int(sys.argv[2]), "y")
Simulator(Toolchain(("sh", sys.argv[1] + "/cc"))).launch(kernel, block=1, y=y)
print(y[0])
"""


def start(folder, doublings=1):
    return subprocess.Popen(
        [sys.executable, "-c", DOUBLE, folder, str(doublings)],
        cwd=HERE.parent,
        env=os.environ | {"VERIFIER_CACHE": str(folder / "cache")},
        stdout=subprocess.PIPE,
        text=True,
    )


def builds(folder):
    return len((folder / "log").read_text().splitlines())


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Two processes fill one cache at the same time."""
    folder = tmp_path_factory.mktemp("a folder")
    (folder / "cc").write_text(f'echo >> "{folder}/log"; exec cc "$@" -O0\n')
    assert [worker.communicate()[0] for worker in [start(folder), start(folder)]] == ["42\n", "42\n"]
    return folder


def test_no_unfinished_file_is_left(filled):
    assert list(filled.rglob("*.so")) and not list(filled.rglob("building-*"))


def test_another_kernel_with_the_same_instructions_compiles_nothing(filled):
    before = builds(filled)
    assert start(filled, 3).communicate()[0] == "168\n"
    assert builds(filled) == before


def test_a_truncated_library_is_built_again(filled):
    (library,) = filled.rglob("forms-*.so")
    library.write_bytes(library.read_bytes()[:5000])
    before = builds(filled)
    assert start(filled).communicate()[0] == "42\n"
    assert builds(filled) == before + 1


@pytest.mark.parametrize(
    "compiler, words",
    [("no-such-compiler", "cannot run `no-such-compiler`"), (shutil.which("false"), "working C compiler")],
)
def test_without_a_compiler(compiler, words):
    with pytest.raises(NoCompiler, match=words):
        Simulator(Toolchain((compiler,))).run(ptx_kernel(""))


def test_a_cache_that_cannot_be_written_gives_way_to_a_temporary_one(filled, tmp_path):
    shutil.copy(filled / "cc", tmp_path)
    (tmp_path / "cache").touch()
    assert start(tmp_path).communicate()[0] == "42\n"
