"""Which of actual's entries stands for which of expected's layers."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from operator import mul
from typing import Any

import torch

from verifier.arrays import dtypes, tensors
from verifier.arrays.tensors import OnDevice
from verifier.arrays.values import Bundle, Dense, Entry, Shape
from verifier.isolation.layer import Layer
from verifier.model.wording import counted

HALVES = ("bfloat16", "float16")


@dataclass(frozen=True)
class Original:
    """One of expected's entries, from the pass that was left alone."""

    own_name: str  # before `rename`
    tensor: Any
    is_result: bool
    is_idle: bool  # it hands its argument on


@dataclass
class Matching:
    partners: dict[str, Layer] = field(default_factory=dict)  # by expected's own names
    problems: dict[str, str] = field(default_factory=dict)  # why a layer has no partner, to follow its name
    only_in_actual: list[str] = field(default_factory=list)
    only_in_expected: list[str] = field(default_factory=list)
    likely: dict[str, str] = field(default_factory=dict)  # expected's name for some that are only in actual
    idle: list[str] = field(default_factory=list)  # only in expected, where they compute nothing


def _only_regroups(first: Shape, second: Shape) -> bool:
    """Whether one shape joins neighbouring axes of the other, as a product's [batch * token, channel] does."""
    fewer, more = sorted(({1, *accumulate(shape, mul)} for shape in (first, second)), key=len)
    return fewer <= more and max(fewer) == max(more) and (0 in first) == (0 in second)


def _kind(dtype: str) -> str:
    return "whole" if dtypes.is_whole(dtype) else "complex" if dtype in dtypes.COMPLEX_PARTS else "floating"


def _obstacle(actual: Entry, original: Original) -> str:
    """Why actual's values cannot take the place of expected's."""
    expected = original.tensor
    if not isinstance(actual, Dense) or expected.layout != torch.strided or expected.is_quantized:
        return "is not a plain dense tensor"
    shape = tuple(expected.shape)
    if actual.shape != shape and (original.is_result or not _only_regroups(actual.shape, shape)):
        return f"is {list(actual.shape)} in actual and {list(shape)} in expected"
    if _kind(actual.dtype) != _kind(dtype := tensors.dtype_name(expected)):
        return f"holds {_kind(actual.dtype)} numbers in actual and {_kind(dtype)} ones in expected"
    return ""


def _tensor(values: Dense) -> Any:
    if isinstance(values, OnDevice):
        return values.tensor
    array = values.whole()
    return tensors.to_torch(array if array.flags.writeable and min(array.strides, default=0) >= 0 else array.copy())


def _ran_in(tensor: Any, before: str | None, is_result: bool) -> str:
    """Its dtype, unless it only widens the half precision of the layer before it, as `logits.float()` does."""
    own = tensors.dtype_name(tensor)
    if before not in HALVES or own not in ("float32", "float64"):
        return own
    return before if is_result or torch.equal(tensor.to(getattr(torch, before)).to(tensor.dtype), tensor) else own


def _layer_of(name: str) -> str:
    return re.sub(r"#\d+", "", name)


def _runs(names: Collection[str]) -> Counter[str]:
    return Counter(map(_layer_of, names))


def with_results_named(actual: Bundle, expected: Mapping[str, Original]) -> dict[str, str]:
    """Actual's names, by the names that they are compared under.

    A lone result is `output` in a module, and a tuple's items have numbers. In a graph they have whatever names its
    exporter chose, and come last.
    """
    names, results = {name: name for name in actual.loaders}, [name for name in expected if expected[name].is_result]
    last = list(names)[-len(results) :]
    are_nameless = len(results) == 1 or all(name.replace(".", "").isdigit() for name in results)
    if len(last) == len(results) and are_nameless and names.keys().isdisjoint(results):
        pairs = list(zip(last, results, strict=True))
        if not any(old in expected or _obstacle(actual[old], expected[new]) for old, new in pairs):
            for old, new in pairs:
                names[new] = names.pop(old)
    return names


def _one_of_several(name: str, actual: Entry, expected: Mapping[str, Original], taken: Collection[str]) -> str | None:
    """Where actual's layer gives one tensor and expected's gives more, the first of those that fits."""
    parts = (other for other in expected if other.startswith((f"{name}.", f"{name}:")) and other not in taken)
    return next((other for other in parts if not _obstacle(actual, expected[other])), None)


def match(actual: Bundle, expected: Mapping[str, Original]) -> Matching:
    found = Matching(only_in_actual=[name for name in actual.loaders if name not in expected])
    found.likely = {
        name: other
        for name in found.only_in_actual
        if (other := _one_of_several(name, actual[name], expected, taken=actual.loaders))
    }
    runs_in_actual, runs_in_expected = _runs(actual.loaders), _runs(expected)
    before = None
    for name, original in expected.items():
        if name not in actual.loaders:
            if not original.is_result:
                (found.idle if original.is_idle else found.only_in_expected).append(name)
            continue
        values, here, there = actual[name], runs_in_actual[_layer_of(name)], runs_in_expected[_layer_of(name)]
        if here != there:  # there is no telling which run is which
            found.problems[name] = f"ran {counted(here, 'time')} in actual and {counted(there, 'time')} in expected"
        elif obstacle := _obstacle(values, original):
            if not original.is_result:  # which then fails as any result of another shape does
                found.problems[name] = obstacle
        else:
            assert isinstance(values, Dense)
            tensor = _tensor(values).reshape(original.tensor.shape).to(original.tensor.device)
            dtype = _ran_in(tensor, before, original.is_result)
            found.partners[original.own_name] = Layer(name, tensor, dtype, is_result=original.is_result)
            before = before if dtypes.is_whole(dtype) else dtype
    return found
