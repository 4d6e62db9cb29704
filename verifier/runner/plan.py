"""Which cases a command runs: the specs' cases, filtered and sharded."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from verifier.model.case import Case
from verifier.runner.units import split


@dataclass
class Selection:
    keywords: Sequence[str] = ()
    tags: Sequence[str] = ()
    variables: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    shard: tuple[int, int] | None = None
    previous: list[dict[str, Any]] | None = None  # --last-failed: the cases to run again


@dataclass
class Plan:
    cases: list[Case]
    everything: list[Case]  # before any filter
    shard: dict[str, Any] | None = None

    def shared_paths(self) -> frozenset[str]:
        """Files that more than one source names. Recording one would change another case."""
        paths = Counter(source.path for case in self.everything for source in case.sources())
        return frozenset(path for path, count in paths.items() if path and count > 1)


def _chosen(cases: list[Case], selection: Selection) -> Iterable[Case]:
    again = {(case["spec"], case["name"]) for case in selection.previous or ()}
    for case in cases:
        wanted = (
            (not selection.keywords or any(keyword in case.name for keyword in selection.keywords))
            and (not selection.tags or any(tag in case.tags for tag in selection.tags))
            # A spec that was invalid is named after itself, and all of its cases are due.
            and (selection.previous is None or not again.isdisjoint({(case.spec, case.name), (case.spec, case.spec)}))
        )
        if wanted or case.is_invalid_spec:
            yield case


def make_plan(paths: Iterable[str | os.PathLike[str]], selection: Selection) -> Plan:
    from verifier.spec.load import load

    everything = load(paths, selection.variables, selection.seed)
    plan = Plan(list(_chosen(everything, selection)), everything)
    for position, case in enumerate(plan.cases):
        case.position = position
    if selection.shard:
        index, count = selection.shard
        digest = hashlib.sha256(repr([(case.spec, case.name, case.seed) for case in plan.cases]).encode()).hexdigest()
        plan.shard = {"index": index, "count": count, "cases": len(plan.cases), "plan": digest[:16]}
        plan.cases = split(plan.cases, count)[index - 1]
    return plan
