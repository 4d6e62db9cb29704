"""Memory that no wrapper sees starts as NaN too, so a missing initialisation cannot pass for zeros."""

import platform

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc's mallopt")


@pytest.mark.parametrize(
    "made, status",
    [
        ("torch.Tensor(1 << 20)", "failed"),
        ("np.ndarray(1 << 20, 'f')", "failed"),
        ("torch.Tensor(1 << 20).zero_()", "passed"),
        ("np.zeros(1 << 20, 'f')", "passed"),
    ],
)
def test_a_constructor_that_does_not_initialise(here, made, status):
    here.write("ops.py", f"import numpy as np, torch\nf = lambda: {made}")
    here.expect("actual: {python: 'ops.py:f'}, bounds: {}", status)
