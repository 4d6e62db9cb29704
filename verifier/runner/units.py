"""Cases that must stay together, and the split of a plan into shards."""

import heapq
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from verifier.model.case import Case
from verifier.model.command import SCRATCH


@dataclass
class CaseGroup:
    cases: list[Case] = field(default_factory=list)
    ordered: bool = False  # its cases must also run one after another


def _ties(case: Case, written: dict[str, set[Hashable]]) -> Iterator[tuple[Hashable, bool]]:
    """What ties a case to others, and whether that tie also orders them."""
    if case.stop_on_failure:
        yield (case.spec, case.check), True
    for source in case.sources():
        if source.command:
            yield source.command, False
        if source.path in written:
            yield source.path, source.command is None or len(written[source.path]) > 1


def units_of(cases: list[Case]) -> list[CaseGroup]:
    """In the order of their first cases."""
    written: dict[str, set[Hashable]] = {}
    for source in (source for case in cases for source in case.sources()):
        if source.command and source.path and not source.path.startswith(SCRATCH):
            written.setdefault(source.path, set()).add(source.command)
    leaders, first_with, ordered = list(range(len(cases))), {}, set()  # type: ignore[var-annotated]

    def leader(i: int) -> int:
        while leaders[i] != i:
            leaders[i] = leaders[leaders[i]]
            i = leaders[i]
        return i

    for i, case in enumerate(cases):
        for tie, orders in _ties(case, written):
            low, high = sorted((leader(i), leader(first_with.setdefault(tie, i))))
            leaders[high] = low
            if orders:
                ordered.add(i)
    units: dict[int, CaseGroup] = {}
    for i, case in enumerate(cases):
        unit = units.setdefault(leader(i), CaseGroup())
        unit.cases.append(case)
        unit.ordered |= i in ordered
    return list(units.values())


def split(cases: list[Case], count: int) -> list[list[Case]]:
    """Parts of nearly equal size that break no unit. The same cases always give the same parts."""
    parts: list[list[Case]] = [[] for _ in range(count)]
    sizes = [(0, number) for number in range(count)]
    for unit in sorted(units_of(cases), key=lambda unit: -len(unit.cases)):
        size, number = sizes[0]
        parts[number] += unit.cases
        heapq.heapreplace(sizes, (size + len(unit.cases), number))
    return [sorted(part, key=lambda case: case.position) for part in parts]
