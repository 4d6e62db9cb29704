"""The names that the two sides share: verifier's process sets these variables, and the hooks read them."""

import os

# The runtime's, as in simulate/variables.py, which cannot be imported from here.
LIBRARIES = "VERIFIER_SIMULATE_LIBRARIES"
CACHE = "VERIFIER_SIMULATE_CACHE"
AUTOTUNE = "VERIFIER_SIMULATE_AUTOTUNE"

BUILDER = "VERIFIER_SIMULATE_BUILDER"  # a command, as JSON, that runs frameworks/bridge.py
CUDA_VERSION = "VERIFIER_SIMULATE_CUDA_VERSION"  # such as 13000
SITE = "VERIFIER_SIMULATE_SITE"  # the folder of our sitecustomize, which native/python.cpp keeps on PYTHONPATH

# The libraries that frameworks/bridge.py builds. Only torch's CPU build needs the last two.
OPERATIONS = "libverifier_torch.so"
DEVICE, DEVICE_SECOND_NAME = "libtorch_cuda.so", "libc10_cuda.so"


def cuda_version() -> int:
    return int(os.environ[CUDA_VERSION])


def tunes_every_configuration() -> bool:
    return os.environ.get(AUTOTUNE) != "first"
