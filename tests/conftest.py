import os

import pytest
from hypothesis import settings
from project import Project

from verifier.system import machine

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
