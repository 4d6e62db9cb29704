"""pandas' frames and series, as arrays that keep their labels."""

import numbers
import sys
from typing import Any

import numpy as np

from verifier.arrays.traits import Remainder
from verifier.arrays.values import Dense, InMemory
from verifier.model.errors import VerifierError


def is_pandas(item: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(item, pandas.DataFrame | pandas.Series)


def _numbers(column: Any) -> np.ndarray | None:
    """A column's numbers, with NaN for `pd.NA`. None for a column of text or dates."""
    column = column.infer_objects()
    if column.dtype.kind in "biufc":
        is_nullable = not isinstance(column.dtype, np.dtype)
        return column.to_numpy(float, na_value=np.nan) if is_nullable and column.hasnans else column.to_numpy()
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    if (array := np.asarray(column)).dtype.kind in "biufc":  # categories that are numbers
        return array
    if any(isinstance(item, numbers.Number | np.ndarray | list) for item in column.dropna()):
        raise VerifierError(
            f"the column `{column.name}` mixes numbers with other objects.",
            hint="Convert it with `pd.to_numeric`, or drop it.",
        )
    return None


def _labels(index: Any) -> np.ndarray:
    return index.to_flat_index().to_numpy()


def from_pandas(item: Any) -> Dense:
    frame = item.to_frame() if item.ndim == 1 else item
    columns = [_numbers(frame.iloc[:, c]) for c in range(frame.shape[1])]
    kept = [c for c, column in enumerate(columns) if column is not None]
    if not kept:
        raise VerifierError(f"the {type(item).__name__} holds no numbers.")
    matrix = np.stack([column for column in columns if column is not None], axis=1)
    if item.ndim == 1:
        return InMemory(matrix[:, 0]).with_traits(labels=(_labels(frame.index),))
    text = frame.iloc[:, [c for c, column in enumerate(columns) if column is None]]
    if text.size:  # in an order that does not depend on the rows'
        text = text.iloc[np.argsort([str(label) for label in frame.index], kind="stable")]
    texts = {str(name): [str(cell) for cell in column] for name, column in text.items()}
    labels = _labels(frame.index), _labels(frame.columns)[kept]
    return InMemory(matrix).with_traits(labels=labels, remainder=Remainder(texts=texts))
