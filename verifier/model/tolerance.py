"""A tolerance that has been checked. `numerics/keys.py` makes one from what the user wrote."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from verifier.model.errors import VerifierError
from verifier.model.wording import as_list

Written = dict[str, Any]  # a tolerance's keys and values, as in a spec
Direction = Literal["at_most", "at_least"]
Expression = Any  # code, a number or an array: anything that `expr.computed` takes


@dataclass(frozen=True)
class Tolerance:
    """Each field is a key of docs/reference/tolerances.md, and is None or empty where the key was not given."""

    preset: str | None = None  # a built-in one
    limits: Mapping[str, float] = field(default_factory=dict)  # the keys of the rules, such as `atol` and `cosine`
    eps: float | None = None
    beta: Expression | None = None
    combine: Literal["sum", "max"] | None = None
    relative_to: Expression | None = None
    along: int | str | None = None
    direction: Direction | None = None
    allow: int | str | None = None
    where: Expression | None = None
    nan: Literal["fail", "equal"] | None = None
    inf: Literal["equal", "saturate", "fail"] | None = None
    same: tuple[str, ...] = ()
    align: Literal["interpolate"] | None = None
    ignore: tuple[str, ...] = ()
    confidence: float | None = None
    per_key: Mapping[str, "Tolerance"] = field(default_factory=dict)
    pending: Mapping[str, Any] = field(default_factory=dict)  # keys whose values only the running case can compute

    @classmethod
    def of(cls, written: Mapping[str, Any]) -> "Tolerance":
        """From keys that are known to be sound."""
        given = {key: value for key, value in written.items() if key in _FIELDS}
        given |= {key: tuple(as_list(given[key])) for key in ("same", "ignore") if key in given}
        given["per_key"] = {glob: cls.of(entry) for glob, entry in given.get("per_key", {}).items()}
        return cls(limits={key: value for key, value in written.items() if key not in _FIELDS}, **given)

    def written(self) -> Written:
        """The keys that were given: the preset, the rules, and then the modifiers."""
        keys: Written = {"preset": self.preset, **self.limits} | {name: getattr(self, name) for name in _FIELDS}
        keys |= {"same": list(self.same) or None, "ignore": list(self.ignore) or None}
        keys["per_key"] = {glob: entry.written() for glob, entry in self.per_key.items()} or None
        return {key: value for key, value in keys.items() if value is not None} | dict(self.pending)

    def uses_preset(self, name: str) -> bool:
        return self.preset == name or any(entry.uses_preset(name) for entry in self.per_key.values())

    @property
    def stored_only(self) -> bool:
        return isinstance(self.where, str) and self.where == "stored"


_FIELDS = [item.name for item in fields(Tolerance) if item.name not in ("limits", "pending")]


def allowance(allow: object, population: int) -> int:
    """How many of `population` elements `allow` excuses."""
    if re.fullmatch(r"[0-9]+", str(allow)):
        return int(str(allow))
    share = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e-?\d+)?) ?%", str(allow))
    if not share or float(share[1]) >= 100:
        raise VerifierError(f"`allow` is a count such as 3 or a share below 100% such as 0.1%, not {allow!r}.")
    from fractions import Fraction

    return math.floor(Fraction(share[1]) * population / 100)
