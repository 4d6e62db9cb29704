"""Triton's autotuner, where nothing can be timed. Triton must have been imported."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

Describe = Callable[[str], AbstractContextManager[None]]


def _name(tuner: Any, config: Any) -> str:
    settings = {**config.kwargs, "num_warps": config.num_warps, "num_stages": config.num_stages}
    return f"`{tuner.base_fn.__name__}` with {', '.join(f'{name}={value}' for name, value in settings.items())}"


def _once(launch: Callable[[], object], quantiles: Any = (), **_: Any) -> list[float]:
    """All times are equal, so the first configuration that fits wins."""
    launch()
    return [1.0] * len(quantiles)


@dataclass
class Tuning:
    """How every autotuned kernel is launched.

    With a `position`, each takes that one of its configurations and runs once. With None it runs each of them once
    and then the first again, with the hooks and in the order of a real tuner, so that a missing `restore_value` shows.
    """

    describe: Describe  # gives a sentence to what the simulator finds
    position: int | None = None
    applies: Callable[..., bool] = lambda *args, **kwargs: True  # to a launch with these arguments
    most: int = 0  # configurations, of the kernel that has the most
    chosen: dict[str, None] = field(default_factory=dict)  # the names of those that ran at `position`

    def _describing(self, tuner: Any, config: Any) -> AbstractContextManager[None]:
        return self.describe(f"The autotuner ran {_name(tuner, config)}.")

    def _bench(self, original: Any, tuner: Any, *args: Any, config: Any, **kwargs: Any) -> Any:
        if not self.applies(*args, **kwargs):
            return original(tuner, *args, config=config, **kwargs)
        with patch.dict(vars(tuner), do_bench=_once), self._describing(tuner, config):
            return original(tuner, *args, config=config, **kwargs)

    def _run(self, original: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
        from triton.compiler.errors import CompileTimeAssertionFailure
        from triton.runtime.errors import OutOfResources, PTXASError

        if len(tuner.configs) == 1 or not self.applies(*args, **kwargs):
            return original(tuner, *args, **kwargs)
        if self.position is None:
            with patch.object(tuner, "cache_results", False, create=True):  # its times must not reach a GPU's run
                return original(tuner, *args, **kwargs)
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        configs = list(tuner.prune_configs(kwargs))
        self.most = max(self.most, len(configs))
        # In place of one that it lacks, or that a tuner would drop, a kernel takes its first that fits.
        wanted = configs[self.position : self.position + 1]
        candidates = [*wanted, *(config for config in configs if not wanted or config is not wanted[0])]
        for config in candidates:
            try:
                with patch.object(tuner, "configs", [config]), self._describing(tuner, config):
                    result = original(tuner, *args, **kwargs)
            except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
                if config is candidates[-1]:
                    raise
            else:
                if not self.position or (wanted and config is wanted[0]):
                    self.chosen[_name(tuner, config)] = None
                return result
        raise ValueError(f"pruning left {tuner.base_fn.__name__} with no configuration")

    def methods(self) -> dict[str, Callable[..., object]]:
        """What replaces those of Triton's `Autotuner`."""
        from triton.runtime.autotuner import Autotuner

        run, bench = Autotuner.run, Autotuner._bench
        return {
            "run": lambda *args, **kwargs: self._run(run, *args, **kwargs),
            "_bench": lambda *args, **kwargs: self._bench(bench, *args, **kwargs),
        }

    @contextlib.contextmanager
    def applied(self) -> Iterator[None]:
        from triton.runtime.autotuner import Autotuner

        with contextlib.ExitStack() as stack:
            for name, method in self.methods().items():
                stack.enter_context(patch.object(Autotuner, name, method))
            yield
