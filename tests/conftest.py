import importlib
import os
import pkgutil

import pytest
from hypothesis import is_hypothesis_test, settings
from project import ROOT, Project

from verifier.system import machine

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, print_blob=True)
settings.load_profile("seeded")

# `make test-quick` runs all of these, which go from a spec to its report.
QUICK = ("spec/", "sources/test_sources.py", "judging/test_status.py", "live/test_compared.py", "test_structure.py")
# Of these it runs the tests that start no process and are no property tests.
QUICK_IN_PROCESS = (
    *("arrays/", "diagnose/", "expr/", "formats/", "fuzz/test_search.py", "report/test_plots.py"),
    *("numerics/test_modifiers.py", "numerics/test_registry.py", "numerics/test_rules.py", "numerics/test_vectors.py"),
    *("devices/test_placement.py", "simulator/test_parser.py"),
)
# What the property tests exercise, and the one module there that needs Triton to be imported.
PROPERTY_TESTED = ("arrays", "diagnose", "expr", "formats", "fuzz", "judging", "numerics", "report", "spec")
NEEDS_TRITON = "verifier.numerics.engines.gpu"


def _is_property_test(item):
    return is_hypothesis_test(getattr(item, "function", None))


def _is_quick(item):
    name = item.nodeid.removeprefix("tests/")
    is_light = "project" not in getattr(item, "fixturenames", ()) and name.startswith(QUICK_IN_PROCESS)
    return (is_light or name.startswith(QUICK)) and not _is_property_test(item)


def _import_what_properties_test():
    for name in PROPERTY_TESTED:
        for module in pkgutil.walk_packages([ROOT / "verifier" / name], f"verifier.{name}."):
            if not module.name.startswith(NEEDS_TRITON):
                importlib.import_module(module.name)


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: run by `make test-quick`")


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    for item in filter(_is_quick, items):
        item.add_marker("quick")
    # Hypothesis also draws the constants that it finds in the modules imported so far. With those imported now, and
    # the property tests first, their examples do not depend on which other tests a process ran.
    if any(map(_is_property_test, items)):
        _import_what_properties_test()
        items.sort(key=lambda item: not _is_property_test(item))


@pytest.fixture(scope="session", autouse=True)
def own_compile_cache(tmp_path_factory):
    """Unless one is named already, one for this run of the tests, which xdist's workers share."""
    own = tmp_path_factory.getbasetemp()
    os.environ.setdefault("VERIFIER_CACHE", str((own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "cache"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not machine.gpus():
        if os.environ.get("VERIFIER_REQUIRE_GPU"):
            pytest.fail("no NVIDIA GPU is visible")
        pytest.skip("needs an NVIDIA GPU")
