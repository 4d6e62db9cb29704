"""`log`: values found in a program's output."""

import re
from collections.abc import Iterator

from verifier.model.case import FINDERS
from verifier.sources.kinds import Objection, Options, SourceKind, deferred


def _objections(source: Options, inputs: list[str]) -> Iterator[Objection]:
    if sum(key in source for key in (*FINDERS, "format")) != 1:
        choices = "`metric`, `pattern`, `field` and `chars`, or `format: text`"
        yield Objection("log", f"a log needs exactly one of {choices}. `verifier inspect` suggests one.")
    for key in ("count", "step", "unit"):
        if key in source and "format" in source:
            yield Objection(key, f"`{key}` has no effect on a whole text. Remove it, or use a finder such as `metric`.")


def _about_expressions(options: Options) -> Iterator[Objection]:
    for key in ("pattern", "lines"):
        if not isinstance(options.get(key), str):
            continue
        try:
            compiled = re.compile(options[key])
        except (re.error, OverflowError, RecursionError) as error:
            yield Objection(key, f"`{key}` is not a regular expression: {error}.")
            continue
        value_groups = compiled.groups - (1 if "step" in compiled.groupindex else 0)
        if key == "pattern" and not value_groups:
            yield Objection(key, r"`pattern` needs a group around the value, as in 'loss (\S+)'.")


KIND = SourceKind(
    load=deferred("verifier.sources.log:load"),
    names_a_file=True,
    objections=_objections,
    objections_when_computed=_about_expressions,
)
