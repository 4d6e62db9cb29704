"""Which cases a command runs: the specs' cases, filtered and sharded."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from verifier.model.case import Case
from verifier.model.errors import UsageError
from verifier.model.given import GivenKeys
from verifier.model.settings import Settings
from verifier.model.space import Params
from verifier.model.wording import ESCAPES, spelled_out
from verifier.runner.units import split
from verifier.system.secrets import Secrets


class CaseName(NamedTuple):
    spec: str
    name: str


class ShardOfPlan(NamedTuple):
    """One shard of a plan."""

    number: int  # from 1
    of: int
    cases: int  # in the whole plan
    digest: str  # of the whole case list


@dataclass
class Selection:
    keywords: Sequence[str] = ()
    tags: Sequence[str] = ()
    variables: Params = field(default_factory=dict)
    seed: int | None = None
    shard: tuple[int, int] | None = None
    previous: list[CaseName] | None = None  # --last-failed: the cases to run again
    keys: GivenKeys = field(default_factory=GivenKeys)
    names: Sequence[str] = ()  # --case: whole names


@dataclass
class Plan:
    cases: list[Case]
    everything: list[Case]  # before any filter
    shard: ShardOfPlan | None = None


def _holds(name: str, keyword: str) -> bool:
    """In the name as it is, or as it is shown: without its colours."""
    return keyword in name or (not name.isprintable() and keyword in ESCAPES.sub("", name))


def _is_called(name: str, given: str) -> bool:
    return given in (name, spelled_out(name))


def _chosen(cases: list[Case], selection: Selection) -> Iterable[Case]:
    again = set(selection.previous or ())
    for case in cases:
        is_named = any(_is_called(case.name, given) for given in selection.names)
        is_named = is_named or any(_holds(case.name, keyword) for keyword in selection.keywords)
        wanted = (
            (is_named or not (selection.keywords or selection.names))
            and (not selection.tags or any(tag in case.tags for tag in selection.tags))
            # A spec that was invalid is named after itself, and all of its cases are due.
            and (selection.previous is None or not again.isdisjoint({(case.spec, case.name), (case.spec, case.spec)}))
        )
        if wanted or case.is_invalid_spec:
            yield case


def for_mode(plan: Plan, settings: Settings) -> None:
    """Keep the cases that the command works on."""
    from verifier.worker import modes

    plan.cases = modes.of(settings).select(plan.cases, plan.everything)


def _refuse_idle_filters(everything: list[Case], selection: Selection) -> None:
    """A mistyped filter beside a good one would leave its cases out in silence. Alone, it gives exit code 5."""
    if any(case.is_invalid_spec for case in everything):
        return
    names, tags = [case.name for case in everything], {tag for case in everything for tag in case.tags}
    idle = [f"-k {word}" for word in selection.keywords if not any(_holds(name, word) for name in names)]
    idle += [f"--case {given}" for given in selection.names if not any(_is_called(name, given) for name in names)]
    idle += [f"--tag {tag}" for tag in selection.tags if tag not in tags]
    if idle:
        raise UsageError(f"{idle[0]} matches no case. Correct or remove it; `verifier list` shows the names.")


def make_plan(paths: Iterable[str | os.PathLike[str]], selection: Selection) -> Plan:
    from verifier.spec.load import load

    everything = load(paths, selection.variables, selection.seed, selection.keys)
    plan = Plan(list(_chosen(everything, selection)), everything)
    if plan.cases:
        _refuse_idle_filters(everything, selection)
    for position, case in enumerate(plan.cases):
        case.position = position
    if selection.shard:
        index, count = selection.shard
        shown = Secrets(selection.variables).masked_values(selection.variables)
        identity = sorted(shown.items()), [(case.spec, case.name, case.seed) for case in plan.cases]
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()
        plan.shard = ShardOfPlan(index, count, len(plan.cases), digest[:16])
        plan.cases = split(plan.cases, count)[index - 1]
    return plan
