"""Two arrays of one shape, element against element, and where each element came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from verifier.arrays.values import Dense, Mapped, Shape, Value
from verifier.model.result import Sample


@dataclass
class Pair:
    actual: Dense
    expected: Dense
    shape: Shape  # as the user sees it; a sparse pair holds fewer elements
    key: str | None = None
    axes: Sequence[str] = ()  # the check's names for them
    inputs: Mapping[str, Value] = field(default_factory=dict)  # the check's
    steps: np.ndarray | None = None
    positions: np.ndarray | None = None  # sparse: each element's flat position in `shape`
    unstored: tuple[int, int] | None = None  # sparse: the element that stands for the unstored ones, and their count
    mask: Dense | None = None  # `where`
    scale: Dense | None = None  # `relative_to` as an expression
    beta: Dense | None = None
    sensitivity: Dense | None = None  # for `rounding`: how far each expected value moves with its inputs
    lone_missing: Dense | None = None  # missing on one side only: a mismatch even under `nan: equal`
    is_empty: bool = False  # both sides are
    has_stated_extent: bool = False  # expected says how many values there are, which one number or bounds do not
    problems: list[str] = field(default_factory=list)  # what fails whatever the values are
    strays: list[Sample] = field(default_factory=list)  # points on one side only that fail
    notes: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return self.actual.size

    @property
    def has_excess(self) -> bool:
        """Whether a side holds digits beside its floats, which only NumPy's engine reads."""
        return self.actual.traits.excess is not None or self.expected.traits.excess is not None

    @property
    def is_curve(self) -> bool:
        return self.steps is not None or (
            len(self.shape) == 1 and (self.actual.traits.curve or self.expected.traits.curve)
        )

    def narrow(self, selected: Dense) -> None:
        """Compare only where this is true as well."""
        self.mask = selected if self.mask is None else Mapped("bool", np.logical_and, self.mask, selected)

    def indices(self, elements: np.ndarray) -> list[list[int]]:
        if not self.shape:
            return [[] for _ in elements]
        flat = elements if self.positions is None else self.positions[elements]
        return np.stack(np.unravel_index(flat, self.shape), axis=1).tolist()
