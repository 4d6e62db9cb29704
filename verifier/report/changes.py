"""The record of what changed between two runs. `diff.py` works it out, and each report shows it."""

from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

from verifier.model.wording import counted


class Topic(StrEnum):
    """In the order that they are shown."""

    FAILING = auto()
    SKIPPED = auto()
    GONE = auto()
    VALUE = auto()
    TOLERANCE = auto()
    ERROR = auto()
    TIMING = auto()
    WARNING = auto()
    ACCEPTED = auto()
    DEVICE = auto()
    PASSING = auto()
    ADDED = auto()
    OTHER = auto()  # only counted, unless all are asked for

    @property
    def heading(self) -> str:
        return _HEADINGS[self]

    @property
    def is_regression(self) -> bool:
        return self in (Topic.FAILING, Topic.SKIPPED, Topic.GONE)


_HEADINGS = {
    Topic.FAILING: "Newly failing",
    Topic.SKIPPED: "Newly skipped",
    Topic.GONE: "Gone",
    Topic.VALUE: "Values that moved",
    Topic.TOLERANCE: "Tolerance newly used",
    Topic.ERROR: "Errors that doubled",
    Topic.TIMING: "Timings that moved",
    Topic.WARNING: "New warnings",
    Topic.ACCEPTED: "Newly accepted findings",
    Topic.DEVICE: "On another device",
    Topic.PASSING: "Newly passing",
    Topic.ADDED: "New cases",
    Topic.OTHER: "Other numbers that moved",
}


@dataclass
class Change:
    topic: Topic
    spec: str
    name: str
    old: str
    new: str


@dataclass
class RunDifference:
    changes: list[Change]
    context: list[str]  # both runs' counts, and the commit, versions and options that differ

    @cached_property
    def sections(self) -> dict[Topic, list[Change]]:
        """Only those that hold something."""
        found = {topic: [change for change in self.changes if change.topic is topic] for topic in Topic}
        return {topic: changes for topic, changes in found.items() if changes}

    def listed(self, show_all: bool = False) -> dict[Topic, list[Change]]:
        return {topic: changes for topic, changes in self.sections.items() if show_all or topic is not Topic.OTHER}

    @property
    def is_regression(self) -> bool:
        return any(topic.is_regression for topic in self.sections)

    @property
    def others(self) -> str:
        """A few words for the changes that are not listed, or nothing."""
        count = len(self.sections.get(Topic.OTHER, ()))
        return f"numbers moved in {counted(count, 'other case' if self.listed() else 'case')}" if count else ""

    @property
    def headline(self) -> str:
        sections = self.sections.items()
        worse = [f"{len(changes):,} {topic.heading.lower()}" for topic, changes in sections if topic.is_regression]
        return ", ".join(worse) or ("nothing newly fails, is skipped or is gone" if self.changes else "no change")
