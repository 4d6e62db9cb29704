"""The keys of a live source that the guard acts on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from verifier.arrays.values import Shape
from verifier.live.arguments import codes_in, names_used
from verifier.model.wording import as_list


@dataclass(frozen=True)
class Output:
    """A buffer for the call to write. What is not stated comes from the array that it is `like`."""

    like: str | None = None
    shape: Shape | None = None
    dtype: str | None = None
    fill: complex | None = None  # in place of poison

    @classmethod
    def read(cls, keys: Mapping[str, Any]) -> "Output":
        shape = tuple(as_list(keys["shape"])) if "shape" in keys else None
        return cls(keys.get("like"), shape, keys.get("dtype"), keys.get("fill"))


@dataclass(frozen=True)
class GuardOptions:
    named: frozenset[str]  # every name that the arguments use
    computes_arguments: bool  # some are more than a name, and so may read values
    outputs: Mapping[str, Output]
    inplace: tuple[str, ...]
    clobbers: tuple[str, ...]
    returns: tuple[str, ...]
    layers: tuple[str, ...]
    upcast: str | None
    keep_strides: bool  # of the result, which is an input with `layout: keep`

    @classmethod
    def read(cls, keys: dict[str, Any]) -> "GuardOptions":
        return cls(
            named=frozenset(names_used(keys)),
            computes_arguments=any(code.text and not code.text.isidentifier() for code in codes_in(keys)),
            outputs={name: Output.read(declared) for name, declared in keys.get("outputs", {}).items()},
            inplace=tuple(as_list(keys.get("inplace"))),
            clobbers=tuple(as_list(keys.get("clobbers"))),
            returns=tuple(as_list(keys.get("returns"))),
            layers=tuple(as_list(keys.get("layers"))),
            upcast=keys.get("upcast"),
            keep_strides=keys.get("layout") == "keep",
        )

    @property
    def result_buffers(self) -> list[str]:
        """Where there are none, the result is what the call returns."""
        return [*self.outputs, *self.inplace]
