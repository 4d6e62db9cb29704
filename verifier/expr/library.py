"""What every expression can use, besides the spec's own names."""

import builtins
import glob
import math
import os
from dataclasses import dataclass
from typing import Any

from verifier.model.errors import VerifierError
from verifier.system.machine import Platform

# A spec's variables are computed before any `timeout` applies, so a slip such as 9**9**9 must not be tried.
LARGEST_BITS = 10_000
LONGEST_RANGE = 100_000_000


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


def _refuse_size(bits: float) -> None:
    if bits > LARGEST_BITS:
        raise VerifierError(f"this whole number would have more than {LARGEST_BITS:,} bits. Look for a stray `**`.")


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, int) and isinstance(exponent, int) and abs(base) > 1:
        _refuse_size(min(exponent, 2 * LARGEST_BITS) * math.log2(abs(base)) if exponent > 0 else 0)
    return base**exponent


def _shift(value: Any, places: Any) -> Any:
    if isinstance(value, int) and isinstance(places, int) and value:
        _refuse_size(value.bit_length() + places)
    return value << places


def _range(*limits: int) -> range:
    if (numbers := range(*limits))[LONGEST_RANGE:]:
        raise VerifierError(f"the range has more than {LONGEST_RANGE:,} items. Shorten it.")
    return numbers


_FUNCTIONS = "min max abs len sum round int float bool str complex list tuple dict zip all any sorted slice"
BUILTINS: dict[str, Any] = {name: getattr(builtins, name) for name in _FUNCTIONS.split()} | {
    "range": _range,
    "cdiv": lambda a, b: -(-a // b),
    "env": Environment(),
    "platform": Platform(),
    "true": True,
    "false": False,
    "nan": math.nan,
    "inf": math.inf,
}
# NumPy's methods import through the calling frame's builtins. An expression itself cannot name any of these.
INTERNALS = {"__builtins__": {"__import__": __import__}, "_power": _power, "_shift": _shift}
