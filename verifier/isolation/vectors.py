"""Arithmetic over a layer's tensors, on their own device and a few vectors at a time, so that it stays in the cache.

Elements that are not finite in every tensor count as zero.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from verifier.arrays.values import Shape, ranges
from verifier.live.noise import is_inexact

SHORTEST_VECTOR = 32  # one draw of noise says little about fewer elements
HOST_BLOCK, DEVICE_BLOCK = 1 << 15, 1 << 24  # elements


def vector_length(shape: Shape) -> int:
    """A token's channels, or with four axes a channel's image or a head's scores. Short ones are joined."""
    start = max(len(shape) - (2 if len(shape) > 3 else 1), 0)
    while start and math.prod(shape[start:]) < SHORTEST_VECTOR:
        start -= 1
    return max(math.prod(shape[start:]), 1)


def are_alike(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Floating tensors with the same values. It stops at the first that differs."""
    is_comparable = is_inexact(first) and is_inexact(second) and first.device == second.device
    return is_comparable and first.dtype == second.dtype and first.itemsize > 1 and torch.equal(first, second)


class _Block(NamedTuple):
    rows: slice
    expected: torch.Tensor
    difference: torch.Tensor  # the caller may overwrite it
    distance: float  # its norm


def _norm(block: torch.Tensor) -> float:
    flat = block.reshape(-1)
    return math.sqrt(torch.vdot(flat, flat).real.item())


def _rows_at_once(tensor: torch.Tensor, length: int) -> int:
    return max((HOST_BLOCK if tensor.is_cpu else DEVICE_BLOCK) // length, 1)


def _blocks(other: torch.Tensor, expected: torch.Tensor) -> Iterator[_Block]:
    length, wide = vector_length(expected.shape), torch.complex128 if expected.is_complex() else torch.float64
    other, expected = other.reshape(-1, length), expected.reshape(-1, length)
    for rows in ranges(0, len(expected), _rows_at_once(expected, length)):
        block = expected[rows].to(wide)
        difference = other[rows].to(wide, copy=True).sub_(block)
        if not math.isfinite(distance := _norm(difference)):
            finite = difference.isfinite()
            block, difference = block.where(finite, 0), difference.where(finite, 0)
            distance = _norm(difference)
        yield _Block(rows, block, difference, distance)


def _joined(parts: list[torch.Tensor]) -> np.ndarray:
    return torch.cat(parts).cpu().numpy()


def _ratio(distances: list[float], norms: list[float]) -> float:
    distance, norm = math.hypot(*distances), math.hypot(*norms)
    return distance / norm if norm else math.inf if distance else 0.0


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """By norm."""
    distances, norms = zip(
        *((block.distance, _norm(block.expected)) for block in _blocks(actual, expected)), strict=True
    )
    return _ratio(list(distances), list(norms))


class FirstLook(NamedTuple):
    relative_error: float
    sizes: np.ndarray  # each vector's mean magnitude, times `weight`
    sensitivity: np.ndarray  # that, and the least that noise would add
    used: float  # the largest share of `share * (|expected| + sensitivity) + floor` that an error takes


def first_look(actual: torch.Tensor, expected: torch.Tensor, weight: float, share: float, floor: float) -> FirstLook:
    """`weight` is how many roundoffs the last operation's sum may be off by.

    Noise would move a vector's largest element by up to that. Counting half of it spares most products a second run.
    """
    distances, norms, sizes, sensitivities, used = [], [], [], [], 0.0
    for block in _blocks(actual, expected):
        magnitudes = block.expected.abs()
        distances.append(block.distance)
        norms.append(_norm(magnitudes))
        sizes.append(magnitudes.mean(1) * weight)
        sensitivities.append(sizes[-1].add(magnitudes.amax(1), alpha=(weight - 1) / 2) if weight > 1 else sizes[-1])
        if block.distance:
            used = max(used, _largest_share(block, magnitudes, sensitivities[-1], share, floor))
    return FirstLook(_ratio(distances, norms), _joined(sizes), _joined(sensitivities), used)


def _largest_share(block: _Block, magnitudes: torch.Tensor, added: torch.Tensor, share: float, floor: float) -> float:
    shares = block.difference.div_(magnitudes.add_((added + floor / share)[:, None]))
    return float((shares.abs() if shares.is_complex() else shares.abs_()).max() / share)


def largest_share(actual: torch.Tensor, expected: torch.Tensor, added: np.ndarray, share: float, floor: float) -> float:
    """Of `share * (|expected| + added) + floor`, where each vector has its own `added`."""
    vectors = torch.from_numpy(added).to(expected.device)
    blocks = _blocks(actual, expected)
    return max(_largest_share(block, block.expected.abs(), vectors[block.rows], share, floor) for block in blocks)


def largest_moves(twin: torch.Tensor, expected: torch.Tensor, roundoff: float) -> np.ndarray:
    """In each vector, the most that an element is moved beyond one rounding of its own, in roundoffs."""
    blocks = _blocks(twin, expected)
    moves = [block.difference.abs().sub_(block.expected.abs(), alpha=roundoff).amax(1) for block in blocks]
    return np.maximum(_joined(moves), 0) / roundoff


def mean_sizes(tensor: torch.Tensor) -> np.ndarray:
    """Each vector's mean magnitude, where all are finite."""
    length, dtype = vector_length(tensor.shape), torch.promote_types(tensor.dtype, torch.float32)
    parts = tensor.reshape(-1, length).split(_rows_at_once(tensor, length))
    return _joined([part.abs().mean(1, dtype=dtype).double() for part in parts])


def peaks(expected: torch.Tensor) -> np.ndarray:
    """Each vector's largest magnitude."""
    return _joined([block.expected.abs().amax(1) for block in _blocks(expected, expected)])
