"""Compiling a `triton` source without running it. Triton specialises on the arguments, so it is given hollow ones."""

from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import tensors
from verifier.devices import open_device
from verifier.devices.device import Allowance
from verifier.live import triton
from verifier.live.arguments import names_in
from verifier.live.c_declared import declared_arrays
from verifier.live.call import Call
from verifier.model.case import Case
from verifier.model.errors import VerifierError, describe_exception
from verifier.model.sources import Declared, TritonSource

# For an array that only a run can describe. A failure with it may be the guess's, so it proves nothing.
GUESS = Declared("float32", (64, 64))


def _hollow(array: Declared) -> Any:
    torch = tensors.import_torch()
    shape = GUESS.shape if array.shape is None else array.shape
    return torch.empty(shape, dtype=getattr(torch, str(array.dtype or GUESS.dtype)), device="meta")


def compile_kernel(call: Call[TritonSource], case: Case, scope: expr.Scope) -> list[str]:
    """Returns notes on what could not be done."""
    source = call.source
    arrays = dict.fromkeys(case.inputs, Declared(None, None)) | declared_arrays(case, source, scope)
    used = names_in([source.args, source.kwargs])
    unknown = [name for name, array in arrays.items() if name in used and None in (array.dtype, array.shape)]
    with open_device("simulated_python", Allowance(gpu=case.gpu, autotune=case.autotune)).preparing():
        kernel = triton.load_kernel(call)
        hollow = {name: _hollow(array) for name, array in arrays.items()}
        library = {"np": np, "torch": tensors.import_torch(), "stream": 0}
        try:
            args, kwargs = triton.arguments(source, expr.layered(hollow, scope, library))
        except VerifierError as error:
            if not used.intersection(arrays):
                raise
            return [f"{source.target} was not compiled: its arguments need values ({error})"]
        try:
            kernel.run(*args, grid=(1,), warmup=True, **kwargs)
        except Exception as error:
            if unknown:
                return [f"{source.target} was not compiled: only a run tells the type and shape of `{unknown[0]}`"]
            raise VerifierError(f"compiling {source.target} raised {describe_exception(error)}") from None
    return []
