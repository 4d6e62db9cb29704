"""`values`: numbers typed in the spec."""

from typing import Any

import numpy as np

from verifier.arrays.rounding import store
from verifier.arrays.text_numbers import from_nested, token_of
from verifier.arrays.values import InMemory, Series, Value
from verifier.formats.tables.columns import as_steps
from verifier.model.case import SourceSpec, Typed
from verifier.model.errors import VerifierError
from verifier.sources.context import Context


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> Value:
    data = options["values"].data if isinstance(options["values"], Typed) else options["values"]
    values = from_nested(
        list(data.values()) if isinstance(data, dict) else data.tolist() if isinstance(data, np.ndarray) else data
    )
    values = values.with_traits(fills=not values.shape)
    if not isinstance(options["values"], Typed):
        values = values.with_traits(half_units=None)  # a computed 1.5 may have been typed as 1.500
    if "dtype" in options:
        values = InMemory(store(values.whole(), options["dtype"])).with_traits(fills=values.traits.fills)
    if not isinstance(data, dict):
        return values
    steps = [token for step in data if (token := token_of(step))]
    if len(steps) < len(data) or len(values.shape) > 1:
        raise VerifierError("a mapping in `values` goes from step to number, as in {1: 5.27, 2: 4.06}.")
    return Series(as_steps(steps), values)
