"""The steps that give torch its `cuda` device while it is imported."""

from functools import wraps
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import torch

from . import bridge


def prepare(_: ModuleSpec) -> None:
    """Before `torch.cuda`, which looks at what `torch._C` has."""
    if bridge.is_cpu_build():
        from . import cpu_build

        cpu_build.fill_in()
    # torch would call cuDNN for batch norms and recurrent layers. Programs turn it on again, so the switch goes too.
    torch._C._set_cudnn_enabled(False)
    torch._C._set_cudnn_enabled = lambda enabled: None


def _profile_the_host_only() -> None:
    """CUPTI cannot watch the simulator. Every profiler of torch's makes one of these, and its device times stay 0."""
    profiler = torch.autograd.profiler
    initialise = profiler.profile.__init__

    @wraps(initialise)
    def on_the_host(profile: Any, *args: Any, **kwargs: Any) -> None:
        initialise(profile, *args, **kwargs | {"use_cpu": True})
        profile.profiler_kind = profiler.ProfilerState.KINETO
        profile.kineto_activities = {profiler.ProfilerActivity.CPU}

    profiler.profile.__init__ = on_the_host


def start(_: ModuleType) -> None:
    from . import operations

    operations.register()
    _profile_the_host_only()
    if bridge.is_cpu_build():
        from . import cpu_build_tensors

        cpu_build_tensors.fill_in()
