"""Building a `Sparse` from SciPy's or torch's index arrays."""

import math
from typing import Any

import numpy as np

from verifier.arrays.rounding import widen
from verifier.arrays.values import InMemory, Shape, Sparse
from verifier.model.errors import VerifierError


def _flat_positions(shape: Shape, coordinates: Any) -> np.ndarray:
    """As `np.ravel_multi_index`, which takes several times as long and needs 64-bit copies of the indices."""
    if math.prod(shape) >= 2**63:
        raise VerifierError(f"a sparse array of shape {list(shape)} has more positions than 64 bits can count.")
    axes = [np.asarray(axis) for axis in coordinates]
    is_sound = len(axes) == len(shape) > 0 and all(axis.shape == (axes[0].size,) for axis in axes)
    if not is_sound or any(a.size and not 0 <= a.min() <= a.max() < n for a, n in zip(axes, shape, strict=True)):
        raise VerifierError(f"the sparse array has indices outside its shape {list(shape)}.")
    flat = axes[0].astype(np.int64)
    for axis, length in zip(axes[1:], shape[1:], strict=True):
        flat *= length
        np.add(flat, axis, out=flat, dtype=np.int64, casting="unsafe")
    return flat


def from_coordinates(
    shape: Shape, format: str, coordinates: Any, data: np.ndarray, structure: tuple[np.ndarray, ...] = ()
) -> Sparse:
    """Entries that share a position add up, as they do in SciPy and torch."""
    flat = _flat_positions(shape, coordinates)
    if len(flat) != len(data):
        raise VerifierError(f"the sparse array is damaged: it has {len(flat):,} positions and {len(data):,} values.")
    values = data.copy()  # the caller may write to its matrix later
    if not (flat[1:] > flat[:-1]).all():  # a CSR matrix is usually in order already
        order = np.argsort(flat, kind="stable")
        flat, values = flat[order], data[order]
        starts = np.flatnonzero(np.diff(flat, prepend=-1))
        if len(starts) < len(flat):
            summands = values if values.dtype.kind in "iub" else widen(values)
            flat, values = flat[starts], np.add.reduceat(summands, starts).astype(data.dtype)
    # A coordinate list has no meaningful order, so its structure is its set of positions.
    return Sparse(tuple(shape), format, flat, InMemory(values), structure or (flat,))


def from_compressed(shape: Shape, format: str, pointers: np.ndarray, indices: np.ndarray, data: np.ndarray) -> Sparse:
    lengths = np.diff(pointers)
    lines = shape[0 if format == "csr" else 1]
    if len(lengths) != lines or (lengths < 0).any() or pointers[0] != 0 or pointers[-1] > min(len(indices), len(data)):
        raise VerifierError(f"the {format} matrix is damaged: its index pointers do not fit its shape and entries.")
    major, minor = np.repeat(np.arange(lines, dtype=np.min_scalar_type(lines)), lengths), indices[: pointers[-1]]
    coordinates = (major, minor) if format == "csr" else (minor, major)
    return from_coordinates(shape, format, coordinates, data[: pointers[-1]], (pointers, minor))


def from_scipy(matrix: Any) -> Sparse:
    if matrix.format in ("csr", "csc") and matrix.ndim == 2:
        return from_compressed(matrix.shape, matrix.format, matrix.indptr, matrix.indices, matrix.data)
    listed = matrix.tocoo()
    return from_coordinates(matrix.shape, matrix.format, listed.coords, listed.data)
