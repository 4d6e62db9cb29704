"""The Python interface: `run`, `compare` and `assert_close`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from verifier.model.errors import UsageError, VerifierError
from verifier.model.given import GivenKeys
from verifier.model.result import CaseResult
from verifier.model.settings import Settings
from verifier.runner.execution import PathLike, Results, RunRequest, carry_out
from verifier.runner.plan import Selection

__all__ = ["CaseResult", "Results", "VerifierError", "assert_close", "compare", "run"]


def run(
    paths: PathLike | Iterable[PathLike],
    *,
    out: PathLike | None = "verifier-report",
    keyword: str | None = None,
    tags: Sequence[str] = (),
    variables: dict[str, Any] | None = None,
    seed: int | None = None,
    jobs: int | str = 1,
    fail_fast: bool = False,
    show_all_errors: bool = False,
    require: Sequence[str] = (),
    strict: bool = False,
    device: str | None = None,
) -> Results:
    """Run specs as `verifier run` does, without printing. With `out=None` no reports are written."""
    if jobs != "auto" and not (isinstance(jobs, int) and jobs >= 1):
        raise UsageError(f"`jobs` is a number from 1, or 'auto', not {jobs!r}.")
    tags, require = ([value] if isinstance(value, str) else value for value in (tags, require))
    results = carry_out(
        RunRequest(
            [paths] if isinstance(paths, str | os.PathLike) else list(paths),
            Selection([keyword] if keyword else [], tags, variables or {}, seed, keys=GivenKeys(device)),
            Settings(show_all_errors=show_all_errors, fail_fast=fail_fast, strict=strict, require=tuple(require)),
            jobs=jobs,
            out=None if out is None else Path(out),
        )
    )
    if results.typed.interrupted:
        raise KeyboardInterrupt
    return results


def compare(
    actual: Any,
    expected: Any,
    *,
    baseline: Any = None,
    axes: Sequence[str] = (),
    allow_empty: bool = False,
    strict: bool = False,
    **tolerance: Any,
) -> CaseResult:
    """Compare arrays, tensors, sparse matrices or mappings of them, under a spec's tolerance keys.

    The result has `passed`, `mismatches`, `max_abs_error`, `findings` and the rest of a case's record.
    `VerifierError` is raised for a bad tolerance, and where there is nothing to compare.
    """
    from verifier.arrays.convert import to_expected, to_value
    from verifier.judging.judge import judge
    from verifier.judging.status import Demands, conclude
    from verifier.numerics import keys
    from verifier.numerics.comparison import Comparison

    given = {key: value for key, value in tolerance.items() if value is not None}
    policy = keys.read(given, has_baseline=baseline is not None)
    trusted = None if baseline is None else to_value(baseline)
    comparison = Comparison(to_value(actual), to_expected(expected), policy, trusted, axes=axes)
    result = conclude(judge(comparison, axes), Demands(allow_empty, strict=strict))
    if result.status == "error":
        raise VerifierError(result.message)
    result.axes = list(axes)
    return result


def assert_close(actual: Any, expected: Any, **options: Any) -> None:
    """`compare`, raising an AssertionError that explains the failure."""
    __tracebackhide__ = True
    result = compare(actual, expected, **options)
    if not result.passed:
        from verifier.report.text import explanation

        raise AssertionError(explanation(result))
