"""The devices under their former interface, until the guard uses `verifier.devices`."""

from collections.abc import Callable
from typing import Any

from verifier.devices import host
from verifier.devices.device import ALIGNMENT, Visit

__all__ = ["ALIGNMENT", "Host", "device_for"]


class Host(host.Host):
    def calling(self, fill: Callable[[], None], follows_stream: bool) -> Any:  # type: ignore[override]
        return super().calling(Visit(fill=fill))


def device_for(name: str) -> Host:
    return Host()
