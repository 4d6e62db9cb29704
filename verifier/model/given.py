"""The check keys that a run's options give to all of its checks."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from verifier.model.findings import Acceptance


@dataclass(frozen=True)
class GivenKeys:
    """`accept` adds to a check's own. The others replace it."""

    device: str | None = None
    gpu: str | None = None
    autotune: str | None = None
    accept: tuple[Acceptance, ...] = ()

    def flags(self) -> list[str]:
        """As they are typed."""
        chosen = [("--device", self.device), ("--gpu", self.gpu), ("--autotune", self.autotune)]
        accepted = [("--accept", str(item)) for item in self.accept]
        return [word for flag, value in chosen + accepted if value for word in (flag, value)]

    def options(self) -> dict[str, str | None]:
        """As results.json keeps them."""
        accepted = shlex.join(map(str, self.accept))
        return {"device": self.device, "gpu": self.gpu, "autotune": self.autotune, "accept": accepted}

    def or_as_in(self, options: Mapping[str, str]) -> "GivenKeys":
        """With an earlier run's `options` for what is not given now."""
        return GivenKeys(
            self.device or options.get("device"),
            self.gpu or options.get("gpu"),
            self.autotune or options.get("autotune"),
            self.accept or tuple(map(Acceptance.parse, shlex.split(options.get("accept", "")))),
        )
