"""What every expression can use, besides the spec's own names."""

import builtins
import glob
import math
import os
from dataclasses import dataclass
from typing import Any

from verifier.expr import limits
from verifier.model.errors import VerifierError
from verifier.system.machine import Platform


class Environment:
    """`env.HOME`, `env['HOME']`, `env.get('HOME', '')` and `'HOME' in env`."""

    def __getitem__(self, name: str) -> str:
        if name not in os.environ:
            raise VerifierError(f"the environment variable {name} is not set. Set it, or use env.get('{name}', ...).")
        return os.environ[name]

    __getattr__ = __getitem__

    def __contains__(self, name: str) -> bool:
        return name in os.environ

    def get(self, name: str, default: Any = None) -> Any:
        return os.environ.get(name, default)


@dataclass(frozen=True)
class Glob:
    """`glob("cases/*")`: sorted paths, relative to the spec."""

    folder: str

    def __call__(self, pattern: str) -> list[str]:
        if not (paths := sorted(glob.glob(pattern, root_dir=self.folder, recursive=True))):
            raise VerifierError(f"`{pattern}` matches nothing.", hint="Paths are relative to the spec.")
        return paths


_FUNCTIONS = "min max abs len sum round int float bool str complex all any slice"
BUILTINS: dict[str, object] = {name: getattr(builtins, name) for name in _FUNCTIONS.split()} | {
    **{make.__name__: limits.collecting(make) for make in (list, tuple, dict, sorted)},
    "zip": limits.bounded_zip,
    "range": limits.bounded_range,
    "cdiv": lambda a, b: -(-a // b),
    "env": Environment(),
    "platform": Platform(),
    "true": True,
    "false": False,
    "nan": math.nan,
    "inf": math.inf,
}
# NumPy's methods import through the calling frame's builtins. An expression itself cannot name any of these.
INTERNALS = {
    "__builtins__": {"__import__": __import__},
    "_power": limits.power,
    "_shift": limits.shift,
    "_times": limits.times,
    "_items": limits.items,
}
