"""Answers for wrappers that size their launch by asking torch about the GPU, where torch would raise an error."""

import contextlib
from collections.abc import Iterator
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from verifier.arrays import tensors
from verifier.devices.triton_on_host.driver import REGISTER_FILE, WARP
from verifier.simulator.cards import Card

NO_DEVICE = -1  # for which `with torch.cuda.device(...)` does nothing


def _properties(card: Card) -> SimpleNamespace:
    return SimpleNamespace(
        name="simulator",
        major=card.sm // 10,
        minor=card.sm % 10,
        multi_processor_count=card.multiprocessors,
        max_threads_per_multi_processor=card.threads_per_multiprocessor,
        regs_per_multiprocessor=REGISTER_FILE,
        shared_memory_per_block_optin=card.shared_per_block,
        warp_size=WARP,
        total_memory=card.memory,
    )


@contextlib.contextmanager
def describing(card: Card) -> Iterator[None]:
    """`get_device_capability` and `get_device_name` go through `get_device_properties`."""
    if not find_spec("torch"):
        yield
        return
    cuda = tensors.import_torch().cuda
    real_properties, real_index = cuda.get_device_properties, cuda._get_device_index

    def means_the_host(device: Any) -> bool:
        return str(device) == "cpu" or not cuda.is_available()

    def properties(device: Any = None) -> Any:
        return _properties(card) if means_the_host(device) else real_properties(device)

    def index(device: Any, *args: Any, **kwargs: Any) -> int:
        return NO_DEVICE if means_the_host(device) else real_index(device, *args, **kwargs)

    with patch.object(cuda, "get_device_properties", properties), patch.object(cuda, "_get_device_index", index):
        yield
