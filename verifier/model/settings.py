"""What every case of a run shares."""

from dataclasses import dataclass, field

from verifier.model.sources import Query
from verifier.model.tolerance import Tolerance


@dataclass
class Settings:
    mode: str = "run"  # the name of a module in worker/modes
    show_all_errors: bool = False
    fail_fast: bool = False
    strict: bool = False
    require: tuple[str, ...] = ()
    update: bool = False  # record: rewrite failing goldens too
    shared_paths: frozenset[str] = frozenset()  # record: files that several sources name
    own_entries: frozenset[tuple[str, str]] = frozenset()  # record: each file and `key` that only one source reads
    suggestions: dict[tuple[str, str], Tolerance] = field(default_factory=dict)  # calibrate: by spec and check
    log_queries: dict[str, list[Query]] = field(default_factory=dict)  # all that the run asks of each log
