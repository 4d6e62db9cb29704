"""Seeded pairs of arrays that sit on the tolerance's edge and hold every kind of float."""

import dataclasses

import numpy as np
import pytest
from hypothesis import strategies as st

from verifier.arrays import dtypes
from verifier.arrays.convert import to_value
from verifier.numerics import keys
from verifier.numerics.comparison import Comparison
from verifier.numerics.engines.limits import TYPES

tolerances = st.fixed_dictionaries(
    {"atol": st.sampled_from([0, 2**-10, 1e-5, 0.1]), "rtol": st.sampled_from([0, 2**-7, 1.3e-6, 0.1])},
    optional={
        "combine": st.just("max"),
        "relative_to": st.sampled_from(["actual", "larger"]),
        "direction": st.sampled_from(["at_most", "at_least"]),
        "nan": st.just("equal"),
        "inf": st.sampled_from(["saturate", "fail"]),
    },
)


@st.composite
def cases(draw, longest=9000):
    tolerance, size = draw(tolerances), draw(st.sampled_from([1, 3, 2047, 2048, 4099]) | st.integers(1, longest))
    first = draw(st.sampled_from(TYPES))
    a_type, e_type = map(dtypes.to_numpy, (first, draw(st.just(first) | st.sampled_from(TYPES))))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    with np.errstate(all="ignore"):
        e = (rng.standard_normal(size) * 10.0 ** rng.integers(-3, 3, size)).astype(e_type)
        wide = e.astype(float)
        edge = (tolerance["atol"] + tolerance["rtol"] * np.abs(wide)) * rng.choice([-1, 0, 0.5, 1, 1 + 2**-52], size)
        a = (wide + edge).astype(a_type)
        specials = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 5e-324, 1e-42, 6e-8, 65504, 3e38, 1.7e308, -1.7e308])
        at = rng.integers(size, size=draw(st.sampled_from([0, 0, 2, 40])))
        for array in (a, e):
            array[at] = rng.choice(specials, len(at)).astype(array.dtype)
    return a, e, tolerance


def prepared(a, e, tolerance, **more):
    return Comparison(to_value(a), to_value(e), keys.read(tolerance, has_baseline="baseline" in more), **more).prepare(
        None
    )


def assert_same_summary(found, reference):
    """Counts and maxima are equal, and the sum is up to its order."""
    assert found.sum_error == pytest.approx(reference.sum_error, rel=1e-9)
    apart = {"sum_error": 0, "tallies": {}}
    assert dataclasses.replace(found, **apart) == dataclasses.replace(reference, **apart)
