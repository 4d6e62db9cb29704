"""What every case of a run shares."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Settings:
    mode: str = "run"  # or audit, calibrate, record, compile
    show_all_errors: bool = False
    fail_fast: bool = False
    strict: bool = False
    require: tuple[str, ...] = ()
    update: bool = False  # record: rewrite failing goldens too
    shared_paths: frozenset[str] = frozenset()  # record: files that several sources name
    log_queries: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
