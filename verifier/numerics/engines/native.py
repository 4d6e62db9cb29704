"""The C engine, where the package's build could compile it."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from verifier.arrays.dtypes import from_numpy
from verifier.numerics.engines import TYPES, Limits
from verifier.numerics.summary import Summary


@dataclass(frozen=True)
class Engine:
    module: Any
    vectorised: bool

    @property
    def name(self) -> str:
        return "c-avx2" if self.vectorised else "c-portable"

    def summarise(self, actual: np.ndarray, expected: np.ndarray, limits: Limits) -> Summary:
        return Summary(*self.module.scan(*_operand(actual), *_operand(expected), limits, self.vectorised))


def _operand(block: np.ndarray) -> tuple[np.ndarray, int]:
    return np.ascontiguousarray(block).view(np.uint8), TYPES.index(from_numpy(block.dtype))


@cache
def engine(portable: bool = False) -> Engine | None:
    try:
        module = import_module("verifier.numerics.engines._scan")
    except ImportError:
        return None
    return Engine(module, module.has_avx2() and not portable)
