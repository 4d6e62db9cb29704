import pytest
from simulator.rig import Gpu, Simulator

from verifier.simulator import Toolchain


@pytest.fixture(scope="session")
def toolchain():
    """With no ptxas, which the tests that are about it add."""
    return Toolchain()


@pytest.fixture(scope="session")
def simulator(toolchain):
    return Simulator(toolchain)


@pytest.fixture(scope="session", params=["simulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    """A test that takes this holds the simulator and a real GPU to the same answer."""
    return Gpu() if request.param == "gpu" else request.getfixturevalue("simulator")
