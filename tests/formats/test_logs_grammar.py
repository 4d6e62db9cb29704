"""The grammar of numbers, and the units, that logs share with tables and text."""

import numpy as np
import pytest

from verifier.arrays import units
from verifier.arrays.grammar import Number, number_in
from verifier.arrays.text_numbers import from_tokens
from verifier.model.errors import VerifierError

NUMBERS = {
    "-2.50": Number("-2.50"),
    "2.5D-03": Number("2.5e-03"),
    "1.0000-120": Number("1.0000e-120"),
    "-.7000+150": Number("-.7000e+150"),
    "-nan(ind)": Number("nan"),
    "NaNQ": Number("nan"),
    "-Infinity": Number("-inf"),
    "∞": Number("inf"),
    "80.5 us": Number("80.5", "us"),
    "nanms": Number("nan", "ms"),
    "nans": Number("nan", "s"),
    "2.0s/it": Number("2.0", "s/it"),
    "95%": Number("95", "%"),
    "tensor(nan)": Number("nan"),
    "tensor([[2.5]], device='cuda:0', grad_fn=<AddBackward0>)": Number("2.5"),
    "np.float32(2.5)": Number("2.5"),
    "tf.Tensor(2.5, shape=(), dtype=float32)": Number("2.5"),
    "(1+7j)": Number("1", imaginary="+7"),
    "9j": Number("0", imaginary="9"),
    "1.5 - 2e-3i": Number("1.5", imaginary="-2e-3"),
    "(nan+nanj)": Number("nan", imaginary="nan"),
    "( 1.0D0, -2.5 )": Number("1.0e0", imaginary="-2.5"),
    "tensor(1.+2.j)": Number("1.", imaginary="+2."),
}
TEXTS = ["", "3 layers", "7b", "1.2.3", "Info", "nano", "0.5-100", "2.43-300.0", "(128, 64)", "tensor([1, 2])", "1e"]


@pytest.mark.parametrize("text", NUMBERS)
def test_a_number_as_it_is_printed(text):
    assert number_in(text) == NUMBERS[text]


@pytest.mark.parametrize("text", TEXTS)
def test_text_is_no_number(text):
    assert number_in(text) is None


@pytest.mark.parametrize(
    "token, printed, wanted, value",
    [
        ("1.1", "s", "ms", 1100),
        ("2", "GiB", "MiB", 2048),
        ("8", "Gbps", "MB/s", 1000),
        ("2.0", "s/it", "it/s", 0.5),
        ("250", "ms/token", "tok/s", 4),
        ("1500", "GFLOP/s", "TFLOPS", 1.5),
        ("2", "hours/ns", "ns/day", 12),
        ("3", "", "ms", 3),
    ],
)
def test_conversion(token, printed, wanted, value):
    assert units.converted(from_tokens([token]), printed, wanted).whole().tolist() == [value]


def test_conversion_keeps_each_values_printed_precision():
    values = units.converted(from_tokens(["900", "1.5"]), np.array(["ms", "s"]), "ms")
    assert values.whole().tolist() == [900, 1500]
    assert values.traits.half_units.whole().tolist() == [0.5, 50]


@pytest.mark.parametrize("printed, wanted", [("MB", "ms"), ("it/s", "tok/s"), ("Ry", "s"), ("s", "fortnights")])
def test_units_of_other_kinds_are_refused(printed, wanted):
    with pytest.raises(VerifierError, match="transform"):
        units.converted(from_tokens(["1"]), printed, wanted)


def test_spellings_of_one_unit_are_the_same():
    assert units.same("µs", "usec") and units.same("Ry", "Ry")
    assert not units.same("MB", "MiB") and not units.same("Ry", "eV")
