"""The ways in which a call's autotuned Triton kernels can run. Users ship whichever one their tuner picks."""

import contextlib
from collections.abc import Iterator
from types import ModuleType

from verifier.simulate.frameworks.hooks.autotuning import Tuning
from verifier.simulate.frameworks.hooks.triton_driver import is_supported
from verifier.system.after_import import after_import

AS_TUNER = (
    "This was the call in which the autotuner tried each configuration, as it does on first use. "
    "List what a kernel changes in place in `restore_value`, and what it adds into in `reset_to_zero`."
)


class Configurations:
    """Calls take each kernel's first configuration, until `advance` moves them all on to the next."""

    def __init__(self, tuning: Tuning, tries_all: bool) -> None:
        self.tuning, self.tries_all = tuning, tries_all
        tuning.position = 0

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        """Triton may be imported before the block, or inside it."""
        self.tuning.chosen.clear()
        with contextlib.ExitStack() as stack:

            def apply(triton: ModuleType) -> None:
                if is_supported(triton):
                    stack.enter_context(self.tuning.applied())

            with after_import("triton", apply):
                yield

    def advance(self, as_tuner: bool) -> bool:
        tuning = self.tuning
        if self.tries_all and tuning.most > 1 and tuning.position is not None:
            is_last = tuning.position + 1 == tuning.most
            if as_tuner or not is_last:
                tuning.position = None if is_last else tuning.position + 1
                return True
        tuning.position = 0
        return False

    @property
    def sentence(self) -> str:
        """On the last call."""
        if self.tuning.position is None:
            return AS_TUNER
        return f"The autotuner ran {' and '.join(self.tuning.chosen)}." if self.tuning.chosen else ""

    @property
    def note(self) -> str:
        if self.tries_all or not self.tuning.chosen:
            return ""
        return f"only the first autotuned configuration that fits was run: {' and '.join(self.tuning.chosen)}"
