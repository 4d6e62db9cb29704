"""One descriptor for each kind of source, as `KIND` in the module of its name. The schema lists their keys.

The parent process reads these, so they import nothing heavy until they are asked to load.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from verifier.model.wording import as_list, did_you_mean

Options = dict[str, Any]


class Objection(NamedTuple):
    """What the schema cannot say: keys that need each other, exclude each other, or name something."""

    key: str | None
    why: str


def deferred(target: str) -> Callable[..., Any]:
    """The function `module:name`, imported when it is first called."""
    module, name = target.split(":")
    return lambda *arguments: getattr(import_module(module), name)(*arguments)


_guarded_call = deferred("verifier.sources.call:load")


@dataclass(frozen=True)
class SourceKind:
    load: Callable[..., Any] = _guarded_call  # (source, options, context, role) to a value
    launcher: Callable[..., Any] | None = None  # a live kind's: from a `Call` to a `Launcher`
    names_a_file: bool = False  # so two sides with equal keys are one source, and could never disagree
    objections: Callable[[Options, list[str]], Iterable[Objection]] = lambda source, inputs: ()  # as it was written
    objections_when_computed: Callable[[Options], Iterable[Objection]] = lambda options: ()
    needs_torch: Callable[[Options], bool] = lambda options: False
    gives_gradients: Callable[[Options], bool] = lambda options: False
    stays_on_host: Callable[[Options], bool] = lambda options: False  # whatever the check's `device`

    @property
    def is_live(self) -> bool:
        return self.launcher is not None


PLUGIN = SourceKind(load=deferred("verifier.sources.plugin:load"))


@cache
def named(name: str) -> SourceKind:
    """A name with no module here is a plugin's."""
    module = f"{__name__}.{name}"
    return import_module(module).KIND if name.isidentifier() and find_spec(module) else PLUGIN


def unknown_inputs(key: str, names: Any, known: list[str]) -> Iterator[Objection]:
    for name in as_list(names):
        if isinstance(name, str) and name not in known:
            yield Objection(key, f"`{key}` names `{name}`, which is not an input.{did_you_mean(name, known)}")
