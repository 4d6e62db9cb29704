"""Arrays that are computed from others, a block at a time."""

from collections.abc import Callable

import numpy as np

from verifier.arrays.values import Dense


class Mapped(Dense):
    """An element-wise function of arrays of one shape."""

    def __init__(self, dtype: str, function: Callable[..., np.ndarray], *sources: Dense) -> None:
        super().__init__(sources[0].shape, dtype)
        self.function, self.sources = function, sources

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.function(*(source.read(start, stop) for source in self.sources))

    def take(self, positions: np.ndarray) -> np.ndarray:
        return self.function(*(source.take(positions) for source in self.sources))
