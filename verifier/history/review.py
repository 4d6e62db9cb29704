"""A whole history, judged: what the terminal and the page both show."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from verifier.history.labels import Label, LabelKind, labels_of
from verifier.history.runs import Archive, PastRun
from verifier.history.series import CaseHistory, by_case
from verifier.model.result import Status
from verifier.model.wording import counted, listing
from verifier.report.terminal import Spans
from verifier.report.text import LineRole

MOST_OF_A_KIND, MOST_LEFT_OUT = 50, 50  # on a terminal


@dataclass
class Reviewed:
    series: CaseHistory
    labels: list[Label]

    @property
    def is_trouble(self) -> bool:
        return any(label.is_trouble for label in self.labels)

    @property
    def never_passed(self) -> bool:
        return bool(self.series.rows["is_bad"].all())

    @property
    def urgency(self) -> tuple[bool, int, bool]:
        kind = min((list(LabelKind).index(label.kind) for label in self.labels), default=len(LabelKind))
        return not self.is_trouble, kind, not self.never_passed


@dataclass
class Review:
    runs: list[PastRun]
    cases: list[Reviewed]  # the most urgent first
    left_out: list[str]

    @classmethod
    def of(cls, archive: Archive) -> "Review":
        cases = [Reviewed(series, labels_of(series, archive.runs)) for series in by_case(archive)]
        return cls(archive.runs, sorted(cases, key=lambda case: case.urgency), archive.left_out)

    @property
    def has_trouble(self) -> bool:
        return any(case.is_trouble for case in self.cases)

    @cached_property
    def has_several_commands(self) -> bool:
        return len({run.command for run in self.runs}) > 1

    def place_of(self, series: CaseHistory) -> str:
        return f"{series.spec} ({series.command})" if self.has_several_commands else series.spec

    @property
    def headline(self) -> str:
        counts = Counter(label.kind for case in self.cases for label in case.labels)
        return ", ".join(f"{counts[kind]:,} {kind}" for kind in LabelKind if counts[kind]) or "nothing stands out"

    @property
    def extent(self) -> str:
        first, last = (f"{run.started:%Y-%m-%d}" for run in (self.runs[0], self.runs[-1]))
        dates = f"on {first}" if first == last else f"from {first} to {last}"
        return f"{counted(len(self.cases), 'case')} over {counted(len(self.runs), 'run')} {dates}"


def told(review: Review, page: str) -> Iterator[Spans]:
    yield from ([(LineRole.WARNING, f"left out: {why}.")] for why in review.left_out[:MOST_LEFT_OUT])
    if more := review.left_out[MOST_LEFT_OUT:]:
        yield [(LineRole.WARNING, f"left out: {len(more):,} more, which the page names.")]
    for kind in LabelKind:
        found = [(case.series, label) for case in review.cases for label in case.labels if label.kind is kind]
        for series, label in found[:MOST_OF_A_KIND]:
            style = Status.FAILED if label.is_trouble else LineRole.WARNING
            yield [
                (style, f"{kind:<9}"),
                (LineRole.TITLE, series.name),
                (LineRole.NOTE, f"  {review.place_of(series)}"),
            ]
            yield [("", f"{'':<9}{label.text}")]
        if rest := found[MOST_OF_A_KIND:]:
            yield [(LineRole.NOTE, f"{'':<9}and {len(rest):,} more: see the page.")]
    if failing := [case.series.name for case in review.cases if case.never_passed]:
        yield [(LineRole.WARNING, f"never passed in these runs: {listing(failing, 5)}")]
    style = Status.FAILED if review.has_trouble else Status.PASSED
    yield [(style, f"{review.headline}, in {review.extent}"), (LineRole.NOTE, f" (page: {page})")]
