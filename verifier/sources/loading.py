"""From a source of any kind to its shaped value."""

import operator
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from verifier.arrays.values import Bundle, Series, Value, entries_of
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
    if all(map(operator.is_, values, loaded.values)) and source.transform is None:
        return loaded
    return replace(loaded, values=values, findings=[*loaded.findings, *shaping.findings_on(source)])


def _compared_parts(value: Value | None, ignore: Sequence[str]) -> tuple[Bundle, list[object]]:
    """Its numbers, and the words and steps around them."""
    from verifier.formats.text import Text

    entries = {name: entry.ignoring(ignore) if isinstance(entry, Text) else entry for name, entry in entries_of(value)}
    words = [entry.scan.digest for entry in entries.values() if isinstance(entry, Text)]
    steps = [entry.steps.tolist() for entry in entries.values() if isinstance(entry, Series)]
    return Bundle.of(entries), [*words, *steps]


def _with_repeats(first: Loaded, request: Request) -> Loaded:
    """With what the command gave each time that it ran again."""
    later, ignore = [load(repeat, request).value for repeat in first.source.repeats], request.case.tolerance.ignore
    numbers, rest = _compared_parts(first.value, ignore)
    findings = list(first.findings)
    for own_numbers, own_rest in (_compared_parts(value, ignore) for value in later):
        if difference := bits.difference(numbers, own_numbers) or (rest != own_rest and "different words or steps"):
            why = "Seed what the command draws, or look for atomics."
            findings.append(watch.nondeterministic(difference, why, request.case.deterministic))
            break
    return replace(first, values=[*first.values, *later], findings=findings)
