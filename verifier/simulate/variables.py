"""The environment variables by which a simulated command's processes find their run."""

import os

SOCKET = "VERIFIER_SIMULATE_SOCKET"  # of the server, in the run's private folder
GPU = "VERIFIER_SIMULATE_GPU"  # the card's name
AUTOTUNE = "VERIFIER_SIMULATE_AUTOTUNE"
ACCEPT = "VERIFIER_SIMULATE_ACCEPT"  # a JSON list, such as ["race@nms.cu:32"]
LIBRARIES = "VERIFIER_SIMULATE_LIBRARIES"  # the folder of the stand-ins
DESCRIPTION = "VERIFIER_SIMULATE_DESCRIPTION"  # of the stand-ins and what they were built from, as JSON
CACHE = "VERIFIER_SIMULATE_CACHE"  # a lasting folder for what frameworks compile, apart from a real GPU's
# The scripts in tools/ and the C++ in native/ spell these out for themselves.
CARD = "VERIFIER_SIMULATE_CARD"  # the card's fields, as JSON
NVCC = "VERIFIER_SIMULATE_NVCC"  # where an nvcc that is called by its full path sends its arguments


def is_simulated() -> bool:
    """Whether this process runs under `verifier simulate`, so that any GPU it sees is the simulator."""
    return SOCKET in os.environ


def inherited_card() -> str:
    """That of the run that this process is part of. Empty where there is none."""
    return os.environ.get(GPU, "") if is_simulated() else ""
