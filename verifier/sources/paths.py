"""The files that a source names, as far as can be told before its case runs."""

import contextlib
from dataclasses import replace

from verifier import expr
from verifier.model.case import Case, SourceSpec
from verifier.model.errors import VerifierError


def paths_of(source: SourceSpec, case: Case) -> list[str]:
    """The source's file on each rank. None where its name depends on the inputs' values."""
    if not source.is_stored:
        return []
    found = []
    for rank in range(case.ranks or 1):
        with contextlib.suppress(VerifierError):
            name = expr.resolve(source.options[source.kind], case.scope_of(rank))
            found.append(replace(source, options={source.kind: str(name)}).path)
    return [path for path in found if path]
