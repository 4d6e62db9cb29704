import os

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from project import Project

from verifier.system import machine

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis also draws constants from the modules imported so far, so examples would depend on the order of tests.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session", autouse=True)
def own_compile_cache(tmp_path_factory):
    os.environ["VERIFIER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not machine.gpus():
        if os.environ.get("VERIFIER_REQUIRE_GPU"):
            pytest.fail("no NVIDIA GPU is visible")
        pytest.skip("needs an NVIDIA GPU")
