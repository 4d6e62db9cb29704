"""From a source of any kind to its shaped value."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

from verifier.live import bits, watch
from verifier.model.errors import VerifierError
from verifier.model.sources import Source
from verifier.sources import shaping
from verifier.sources.request import Loaded, Request

imported: Callable[[str], Callable[..., Any]] = cache(pkgutil.resolve_name)  # a record names its code as `module:name`


def load(source: Source, request: Request) -> Loaded:
    source = request.computed(source)
    try:
        loaded = shaped(imported(source.loader)(source, request), request)
    except VerifierError as error:
        error.within(f"{request.role} ({source.where})" if source.where and not error.position else request.role)
        raise
    return _with_repeats(loaded, request) if source.repeats else loaded


def shaped(loaded: Loaded, request: Request) -> Loaded:
    source, scope = loaded.source, request.number_scope
    values = [None if value is None else shaping.apply(value, source, scope, request.notes) for value in loaded.values]
    return replace(loaded, values=values, findings=[*loaded.findings, *shaping.findings_on(source)])


def _with_repeats(first: Loaded, request: Request) -> Loaded:
    """With what the command gave each time that it ran again, where that differs in the part that is compared."""
    values, findings = list(first.values), list(first.findings)
    for repeat in first.source.repeats:
        later = load(repeat, request).value
        if difference := bits.difference(first.value, later):
            if not values[1:]:
                why = "Seed what the command draws, or look for atomics."
                findings.append(watch.nondeterministic(difference, why, request.case.deterministic))
            values.append(later)
    return replace(first, values=values, findings=findings)
