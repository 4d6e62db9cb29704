"""Triton kernels that are launched on the host's memory, which Triton's own driver would refuse.

With simulated CUDA tensors, Triton's own driver runs instead. This route needs no bridge to torch, works beside a real
GPU, and can fall back on the interpreter. Importing this package does not import Triton.
"""

import contextlib
from collections.abc import Iterator
from types import ModuleType

from verifier.devices.triton_on_host.launches import Runner
from verifier.model.errors import Unavailable, VerifierError
from verifier.simulate.frameworks.hooks.triton_driver import is_supported
from verifier.system.after_import import after_import


@contextlib.contextmanager
def sending_to(runner: Runner) -> Iterator[None]:
    """Inside the block, and only there. Triton may be imported before it, or inside it."""
    stops: list[Unavailable | VerifierError] = []
    with contextlib.ExitStack() as stack:

        def install(triton: ModuleType) -> None:
            if is_supported(triton):
                from verifier.devices.triton_on_host.hooks import installed

                stack.enter_context(installed(runner, stops.append))

        try:
            with after_import("triton", install):
                yield
        finally:
            # The user's code may have caught it and gone another way, or autograd may have wrapped it.
            if stops:
                raise stops[0] from None
