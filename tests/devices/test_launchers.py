"""Host launchers in the simulator, through specs."""

from pathlib import Path

import pytest
from project import Project, kinds

from verifier.system import machine

pytestmark = pytest.mark.skipif(not machine.nvcc(), reason="needs nvcc")
SOURCE = Path(__file__).with_name("launchers.cu")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """In one folder, so that the file is built once."""
    return Project(tmp_path_factory.mktemp("launchers"))


def check(name, stream="null", more="device: simulator"):
    call = f"cuda: {SOURCE}, function: launch, flags: -lcublas -lcudnn, outputs: {{y: {{like: x}}}}"
    actual = f"{{{call}, args: [{{text: {name}}}, y, x, {stream}]}}"
    return f"inputs: {{x: {{random: normal, shape: 128}}}}, actual: {actual}, expected: {{numpy: 2 * x}}, {more}"


@pytest.mark.parametrize(
    "name",
    [
        *("through_a_workspace", "sized_for_the_device", "with_a_lasting_workspace", "opts_in"),
        *("catches_its_exception", "multiplies_with_cublas", "ignores_its_stream"),
    ],
)
def test_correct_launchers(project, name):
    case = project.expect(check(name), "passed")
    assert (case.device, case.findings) == ("simulator", [])


@pytest.mark.parametrize(
    "name, words",
    [
        ("does_not_opt_in", "cudaFuncSetAttribute"),
        ("ignores_a_bad_launch", "at most 1,024 threads"),
        ("aborts_at_a_bad_launch", "at least 1"),
        ("loops_until_a_result", "at most 1,024 threads"),
        ("leaves_an_error", "invalid device ordinal"),
        ("copies_too_much", "writes 1,073,741,824 bytes from `y[0]`"),
        ("frees_what_it_was_given", "not the caller's to free"),
        ("exits_without_an_algorithm", "lacks `cudnnFind`"),
        ("asserts_an_algorithm", "lacks `cudnnFind`"),
        ("throws_without_an_algorithm", "lacks `cudnnFind`"),
        ("launches_nothing", "launched no kernel"),
    ],
)
def test_an_error_gives_its_cause(project, name, words):
    project.expect(check(name), "error", words)


@pytest.mark.parametrize(
    "name, stream, kind",
    [
        ("uses_freed_memory", "null", "use_after_free"),
        ("passes_host_memory", "null", "out_of_bounds"),
        ("reads_its_argument", "null", "host_access"),
        ("passes_on_what_nothing_wrote", "null", "uninitialised"),
        ("ignores_its_stream", "stream", "stream"),
    ],
)
def test_faults(project, name, stream, kind):
    assert kind in kinds(project.expect(check(name, stream), "failed", "launchers.cu:"))


def test_a_leak_is_a_warning(project):
    assert kinds(project.expect(check("leaks"), "passed", "keeps 512 more bytes", "launchers.cu:")) == {"leak"}


@pytest.mark.skipif(bool(machine.gpus()), reason="is about machines with no GPU")
def test_a_library_that_it_lacks_is_a_skip_unless_the_simulator_is_named(project):
    project.expect(check("exits_without_an_algorithm", more=""), "skipped", "cudnnFind")
