"""Which cases a command runs: the specs' cases, filtered and sharded."""

import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from verifier import expr
from verifier.model.case import Case, SourceSpec
from verifier.model.errors import VerifierError
from verifier.runner.units import split


@dataclass
class Selection:
    keywords: Sequence[str] = ()
    tags: Sequence[str] = ()
    variables: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    shard: tuple[int, int] | None = None
    previous: list[dict[str, Any]] | None = None  # --last-failed: the cases to run again
    device: str | None = None
    names: Sequence[str] = ()  # --case: whole names


@dataclass
class Plan:
    cases: list[Case]
    everything: list[Case]  # before any filter
    shard: dict[str, Any] | None = None

    def shared_paths(self) -> frozenset[str]:
        """Files that more than one source names. Recording one would change another case."""
        paths = Counter(
            path for case in self.everything for source in case.sources() for path in paths_of(source, case)
        )
        return frozenset(path for path, count in paths.items() if count > 1)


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


def _chosen(cases: list[Case], selection: Selection) -> Iterable[Case]:
    again = {(case["spec"], case["name"]) for case in selection.previous or ()}
    for case in cases:
        is_named = case.name in selection.names or any(keyword in case.name for keyword in selection.keywords)
        wanted = (
            (is_named or not (selection.keywords or selection.names))
            and (not selection.tags or any(tag in case.tags for tag in selection.tags))
            # A spec that was invalid is named after itself, and all of its cases are due.
            and (selection.previous is None or not again.isdisjoint({(case.spec, case.name), (case.spec, case.spec)}))
        )
        if wanted or case.is_invalid_spec:
            yield case


def make_plan(paths: Iterable[str | os.PathLike[str]], selection: Selection) -> Plan:
    from verifier.spec.load import load

    everything = load(paths, selection.variables, selection.seed, selection.device)
    plan = Plan(list(_chosen(everything, selection)), everything)
    for position, case in enumerate(plan.cases):
        case.position = position
    if selection.shard:
        index, count = selection.shard
        identity = sorted(selection.variables.items()), [(case.spec, case.name, case.seed) for case in plan.cases]
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()
        plan.shard = {"index": index, "count": count, "cases": len(plan.cases), "plan": digest[:16]}
        plan.cases = split(plan.cases, count)[index - 1]
    return plan
