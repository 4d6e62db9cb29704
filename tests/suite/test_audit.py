import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from project import Project

from verifier.numerics.engines import binding
from verifier.report import handover, reading, text
from verifier.spec.schema import schema_text
from verifier.suite import calls, usual
from verifier.suite.cases import tighter
from verifier.suite.measuring import _read, readings_of
from verifier.suite.operands import Operands
from verifier.suite.tally import LineTally, Usage
from verifier.suite.watching import watching

SUITE = Path(__file__).with_name("audited.py").read_text()
MARKED = {
    f"test_ops.py:{number}": found.groups("")
    for number, line in enumerate(SUITE.splitlines(), 1)
    if (found := re.search(r"# (passed|failed|skipped)(?:: (.*))?$", line))
}
LIBRARY = """
    import numpy as np
    def assert_near(a, b):
        assert np.allclose(a, b)
    def symmetrised(a):
        return a if np.allclose(a, a.T) else (a + a.T) / 2
"""
SMALL = """
    import os, sys
    import numpy as np, pytest
    @pytest.mark.parametrize("size", [0, 1, 2, 3])
    def test_sizes(size):
        np.testing.assert_allclose(np.ones(size) + size / 100, np.ones(size), rtol=0.1)
        np.testing.assert_allclose(np.ones(size), np.ones(size), atol=2)
        os.chdir("/")
        assert "torch" not in sys.modules
"""


def run(project, *words, **options):
    command = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", *words]
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True, **options)
    return done.returncode, done.stdout + done.stderr


def cases_in(folder):
    return {case.name: case for case in reading.read(folder).cases}


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("suite"))
    project.write("test_ops.py", SUITE)
    project.write("library.py", LIBRARY)
    project.write(
        "conftest.py",
        "from torch import allclose as early_allclose\nfrom torch.testing import assert_close as early_assert_close",
    )
    project.code, project.text = run(project, "--verifier-audit")
    project.cases = cases_in(project.root / "verifier-report")
    return project


@pytest.mark.parametrize("name", MARKED)
def test_each_line_gets_its_case(audited, name):
    case, (status, wanted) = audited.cases[name], MARKED[name]
    told = text.explanation(case)
    assert case.status == status, told
    for words in wanted.split("; "):
        if words.startswith("used "):
            assert case.tolerance_used == pytest.approx(float(words[5:]), rel=0.01)
        else:
            assert words in told


def test_no_other_line_has_a_case(audited):
    assert audited.cases.keys() == MARKED.keys()
    jsonschema.validate(audited.results(), json.loads(schema_text("results")))


def test_each_test_keeps_its_verdict(audited):
    failed = re.findall(r"^FAILED \S+::(\w+)", audited.text, re.MULTILINE)
    assert failed == re.findall(r"def (test_fails\w+)", SUITE), audited.text
    assert audited.code == 1 and "1 xfailed" in audited.text and " error" not in audited.text.splitlines()[-1]


def test_only_a_comparison_that_failed_its_test_is_explained(audited):
    assert len(re.findall(r"^-+ verifier -+$", audited.text, re.MULTILINE)) == 3


def test_workers_add_up_to_one_process_and_a_rerun_leaves_the_report(project):
    pytest.importorskip("xdist")
    project.write("test_small.py", SMALL)
    code, printed = run(project, "--verifier-audit", "-n", "2")
    sound, loose = (before := cases_in(project.root / "verifier-report")).values()
    assert code == 1 and "4 passed" in printed and "1 could never catch a fault, 1 passed" in printed
    assert (sound.passed, sound.compared, sound.tolerance_used) == (True, 6, pytest.approx(0.3))
    assert run(project, *shlex.split(loose.rerun)[1:])[0] == 1
    assert cases_in(project.root / "verifier-report") == before
    assert not cases_in(project.root / "verifier-report/rerun")[loose.name].passed


def test_a_worker_that_dies_is_an_error(project):
    pytest.importorskip("xdist")
    project.write("test_dies.py", "import os\ndef test_dies(): os._exit(9)")
    assert "its tallies are lost" in run(project, "--verifier-audit", "-n", "1")[1]


def test_cases_are_handed_to_an_outer_verifier(project):
    project.write("test_small.py", SMALL)
    assert run(project, "--verifier-audit", env=os.environ | {handover.VARIABLE: str(project.root)})[0] == 1
    cases = handover.received(project.root, 1, "outer --")
    assert [(case.position, case.rerun[:15]) for case in cases] == [(1, ""), (2, "outer -- pytest")]
    assert not (project.root / "verifier-report").exists()


def test_an_inherited_test_is_audited_and_may_run_verifier_itself(project):
    project.spec("actual: 1, expected: 1")
    project.write(
        "shared.py",
        """\
        import numpy as np, verifier
        class Base:
            def test_it(self):
                assert np.allclose(np.ones(2), np.ones(2), atol=9) and verifier.run("spec.yaml")
    """,
    )
    project.write("test_child.py", "import shared\nclass TestChild(shared.Base): pass")
    assert "1 passed in" in run(project, "--verifier-audit")[1]
    assert not cases_in(project.root / "verifier-report")["shared.py:4"].passed


def test_without_the_flag_nothing_is_imported_or_written(project):
    project.write(
        "test_plain.py", "import sys\ndef test_plain(): assert not {'verifier.suite', 'numpy'} & {*sys.modules}"
    )
    assert run(project)[0] == 0 and not (project.root / "verifier-report").exists()


def test_the_functions_are_put_back():
    heard, code = [], np.testing.assert_allclose.__code__
    with watching(lambda call, held, _: heard.append(held), []):
        np.testing.assert_allclose(1, 1)
    np.testing.assert_allclose(1, 1)
    assert heard == [True] and np.testing.assert_allclose.__code__ is code


def test_a_tally_does_not_grow_with_its_calls():
    tally = LineTally("test.py", 1, "numpy.allclose")
    for n in range(1, 500):
        tally.count(readings_of(calls.numpy_allclose(1.5, 1.5, atol=n)), f"test[{n}]")
    assert len(repr(tally)) < 2000


@given(
    arrays("f8", 6, elements=st.floats(-1e6, 1e6)),
    arrays("f8", 6, elements=st.floats(-0.99, 0.99)),
    st.sampled_from([1, 1e-2, 1e-7, 0]),
    st.sampled_from([(1e-3, 0), (0, 1e-3), (1e-2, 1e-5)]),
)
def test_the_share_is_exact_and_a_tighter_tolerance_passes(expected, shares, scale, limits):
    actual = expected + scale * shares * (limits[1] + limits[0] * abs(expected))
    if np.allclose(actual, expected, *limits):
        (one,) = readings_of(calls.numpy_allclose(actual, expected, *limits))
        assert np.allclose(actual, expected, *(limit * one.used * 1.001 for limit in limits))
        if tight := tighter(Usage(one.limits, one.used, one.largest)):
            assert np.allclose(actual, expected, tight.rtol / 3.9, tight.atol / 3.9)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32", "complex64"])
def test_tensors_that_stay_on_their_device_read_as_arrays_do(dtype):
    torch = pytest.importorskip("torch")
    expected = torch.arange(24).reshape(4, 6).to(getattr(torch, dtype)).T
    actual = expected + 1
    if expected.is_floating_point():
        actual[0, 0] = expected[0, 0] = torch.inf
    (on_the_host,) = readings_of(calls.torch_allclose(actual, expected, 0.125, 2.0))
    assert _read(Operands(actual, expected, on_the_host.limits)) == on_the_host and on_the_host.error == 1


@pytest.mark.skipif(not binding.library(), reason="the C engine was not built")
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_the_engine_reads_a_usual_call_as_numpy_does(dtype):
    torch = pytest.importorskip("torch")
    expected = torch.arange(1, 301).reshape(3, 100).to(getattr(torch, dtype))
    actual = expected * 1.0625
    made = [calls.torch_allclose(actual, expected, 0.125, 2), calls.torch_allclose(actual[1, 2], expected[1, 2], 0.125)]
    if dtype != "bfloat16":
        made += [calls.numpy_allclose(actual.numpy().T, expected.double().numpy().T, 0.125, 2)]
    for call in made:
        quick, slow = LineTally("", 1, ""), LineTally("", 1, "")
        slow.count(readings_of(call), "test")
        slow.used = slow.usages[0].used = pytest.approx(slow.used)
        assert usual.counted(call, quick, "test") and quick == slow


@pytest.mark.parametrize(
    "actual, expected",
    [
        pytest.param(np.eye(3, k=1), np.asfortranarray(np.eye(3, k=1)), id="two orders"),
        pytest.param(np.ones(6)[::2], np.ones(3), id="gaps"),
        pytest.param(np.ones((3, 1)), np.ones((1, 3)), id="two shapes"),
        pytest.param(np.ones(3, ">f8"), np.ones(3), id="another byte order"),
        pytest.param(np.ones(3, int), np.ones(3), id="whole numbers"),
        pytest.param(np.ones(3, "M8[s]"), np.ones(3), id="no buffer"),
        pytest.param(np.full(3, np.inf), np.full(3, np.inf), id="infinities"),
        pytest.param(np.ones((1,) * 9), np.ones((1,) * 9), id="many axes"),
    ],
)
def test_the_engine_leaves_other_calls_alone(actual, expected):
    assert not usual.counted(calls.numpy_allclose(actual, expected), LineTally("", 1, ""), "test")
