"""Host launchers, against the stand-in runtime."""

import ctypes
import subprocess

import numpy as np
import pytest
from simulator.rig import HERE, needs_nvcc, normal

from verifier.simulator import Buffer, CannotRun, HostLibrary, InvalidLaunch, Run, host_flags
from verifier.simulator.build import address_of

pytestmark = needs_nvcc
X = normal(128)


@pytest.fixture(scope="module")
def library(toolchain, tmp_path_factory):
    path = tmp_path_factory.mktemp("host") / "launchers.so"
    subprocess.run(
        ["nvcc", "-shared", "-Xcompiler", "-fPIC", *host_flags(["-lcublas"]), HERE / "launchers.cu", "-o", path],
        check=True,
    )
    return HostLibrary(path, toolchain)


@pytest.fixture
def call(library, toolchain):
    def call(name):
        run, y = Run(toolchain), np.zeros_like(X)
        run.add(Buffer("y", y.ctypes.data, y.nbytes))
        run.add(Buffer("x", X.ctypes.data, X.nbytes))
        with library.attached(run):
            library.call(address_of(library.handle, name), [ctypes.c_void_p(array.ctypes.data) for array in (y, X)])
        return y, run.findings

    library.reset()
    return call


def test_allocations_copies_streams_and_events(call):
    y, findings = call("through_a_workspace")
    np.testing.assert_array_equal(y, np.r_[0, 2 * X[1:]])
    assert findings == []


def test_symbols_last_until_the_library_is_reset(call, library):
    np.testing.assert_array_equal(call("with_symbols")[0], np.r_[1, 6, 3 * X[2:]])
    assert list(call("with_symbols")[0][:2]) == [2, 7]
    library.reset()
    assert list(call("with_symbols")[0][:2]) == [1, 6]


def test_properties_attributes_and_occupancy(call):
    np.testing.assert_array_equal(call("sized_for_the_device")[0], np.r_[8, 32, 80, 216, 1024, 2 * X[5:]])


def test_an_allocation_outlives_the_call_that_made_it(call):
    call("with_a_lasting_workspace")
    y, findings = call("with_a_lasting_workspace")
    np.testing.assert_array_equal(y, 4 * X)
    assert findings == []


def test_much_shared_memory_after_opting_in(call):
    np.testing.assert_array_equal(call("opts_in")[0], np.arange(128)[::-1])


@pytest.mark.parametrize(
    "name, error, words",
    [
        ("does_not_opt_in", InvalidLaunch, "cudaFuncSetAttribute"),
        ("ignores_a_bad_launch", InvalidLaunch, "`scale` .* at most 1,024 threads"),
        ("aborts_at_a_bad_launch", InvalidLaunch, "at least 1"),
        ("loops_until_a_result", InvalidLaunch, "at most 1,024 threads"),
        ("leaves_an_error", InvalidLaunch, "invalid device ordinal"),
        ("copies_too_much", InvalidLaunch, "`cudaMemcpy` writes 1,073,741,824 bytes from byte 0 of `y`, which has 512"),
        ("frees_what_it_was_given", InvalidLaunch, "not a live allocation"),
        ("calls_cublas", CannotRun, "cublasSscal_v2"),
        ("exits_without_an_algorithm", CannotRun, "cublasLtFind"),
        ("asserts_an_algorithm", CannotRun, "cublasLtFind"),
        ("throws_without_an_algorithm", CannotRun, "cublasLtFind"),
        ("makes_a_graph", CannotRun, "cudaGraphCreate"),
    ],
)
def test_an_error_surfaces_and_leaves_the_library_usable(call, name, error, words):
    with pytest.raises(error, match=words):
        call(name)
    assert call("through_a_workspace")[0][1] == 2 * X[1]


@pytest.mark.parametrize("name", ["uses_freed_memory", "passes_host_memory"])
def test_memory_that_a_kernel_may_not_use(call, name):
    assert [finding.kind for finding in call(name)[1]] == ["out_of_bounds"]


def test_host_code_may_catch_its_own_exception(call):
    np.testing.assert_array_equal(call("catches_its_exception")[0], 2 * X)


def test_only_cudas_own_libraries_are_dropped_from_the_flags():
    assert host_flags(["-lcublasLt", "-lcurl", "-lcudart_static", "-lcustom", "-O3"])[:3] == [
        "-lcurl",
        "-lcustom",
        "-O3",
    ]


def test_a_file_that_is_no_library(toolchain):
    with pytest.raises(CannotRun, match="cannot read the library"):
        HostLibrary(HERE / "launchers.cu", toolchain)
