"""pandas' frames and series, as arrays that keep their labels."""

import numbers
import sys
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from verifier.arrays import dtypes, exact
from verifier.arrays.traits import Container, Remainder
from verifier.arrays.values import Dense, InMemory, Shape
from verifier.model.errors import VerifierError


def is_pandas(item: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(item, pandas.DataFrame | pandas.Series)


class Numbers(NamedTuple):
    values: np.ndarray
    excess: np.ndarray | None = None  # of whole numbers and decimals that are held as floats


def _numbers(column: Any) -> Numbers | None:
    """A column's numbers, with NaN for `pd.NA`. None for a column of text or dates."""
    column = column.infer_objects()
    kind = column.dtype.kind
    if kind in "biufc":
        if isinstance(column.dtype, np.dtype) or not column.hasnans:
            return Numbers(column.to_numpy())
        excess = None if kind in "fc" else exact.whole_excess(column.fillna(False if kind == "b" else 0).to_numpy())
        return Numbers(column.to_numpy(float, na_value=np.nan), excess)
    if kind == "m":
        return Numbers(column.dt.total_seconds().to_numpy())
    if (array := np.asarray(column)).dtype.kind in "biufc":  # categories that are numbers
        return Numbers(array)
    present = column.dropna().tolist()
    if present and all(isinstance(item, Decimal | int) for item in present):
        return Numbers(*exact.split(item if isinstance(item, Decimal | int) else None for item in column.tolist()))
    if any(isinstance(item, numbers.Number | np.ndarray | list) for item in present):
        raise VerifierError(
            f"the column `{column.name}` mixes numbers with other objects.",
            hint="Convert it with `pd.to_numeric`, or drop it.",
        )
    return None


def _side_by_side(columns: list[Numbers], shape: Shape) -> Dense:
    matrix = InMemory(np.stack([column.values for column in columns], axis=1).reshape(shape))
    excesses = [exact.whole_excess(values) if values.dtype.kind in "biu" else excess for values, excess in columns]
    if dtypes.is_whole(matrix.dtype) or all(excess is None for excess in excesses):
        return matrix
    filled = [np.full(shape[0], np.nan) if excess is None else excess for excess in excesses]
    return matrix.with_traits(excess=InMemory(np.stack(filled, axis=1).reshape(shape)))


def _labels(index: Any) -> np.ndarray:
    return index.to_flat_index().to_numpy()


def from_pandas(item: Any) -> Dense:
    frame = item.to_frame() if item.ndim == 1 else item
    columns = [_numbers(frame.iloc[:, c]) for c in range(frame.shape[1])]
    kept = [c for c, column in enumerate(columns) if column is not None]
    if not kept:
        raise VerifierError(f"the {type(item).__name__} holds no numbers.")
    matrix = _side_by_side(list(filter(None, columns)), (len(frame), len(kept))[: item.ndim])
    if item.ndim == 1:
        return matrix.with_traits(labels=(_labels(frame.index),))
    text = frame.iloc[:, [c for c, column in enumerate(columns) if column is None]]
    if text.size:  # in an order that does not depend on the rows'
        text = text.iloc[np.argsort([str(label) for label in frame.index], kind="stable")]
    texts = {str(name): [str(cell) for cell in column] for name, column in text.items()}
    labels = _labels(frame.index), _labels(frame.columns)[kept]
    return matrix.with_traits(labels=labels, remainder=Remainder(texts=texts, container=Container.TABLE))
