"""The random state that user code draws from."""

import random
import sys

import numpy as np


def reset(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
        if torch.backends.cuda.is_built():
            torch.cuda.manual_seed_all(seed)  # it starts no CUDA, and takes effect when something does
