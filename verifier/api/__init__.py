"""The Python interface: `run`, `compare` and `assert_close`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from verifier.api.comparing import Accept, VerifierWarning, acceptances, assert_close, compare
from verifier.model.errors import UsageError, VerifierError
from verifier.model.given import GivenKeys
from verifier.model.result import CaseResult
from verifier.model.settings import Settings
from verifier.model.space import Params
from verifier.model.wording import did_you_mean
from verifier.runner.execution import PathLike, Results, RunRequest, carry_out
from verifier.runner.plan import Selection
from verifier.spec.schema import choices_of

__all__ = ["CaseResult", "Results", "VerifierError", "VerifierWarning", "assert_close", "compare", "run"]


def run(
    paths: PathLike | Iterable[PathLike],
    *,
    out: PathLike | None = "verifier-report",
    keyword: str | None = None,
    tags: Sequence[str] = (),
    variables: Params | None = None,
    seed: int | None = None,
    jobs: int | str = 1,
    fail_fast: bool = False,
    show_all_errors: bool = False,
    require: Sequence[str] = (),
    strict: bool = False,
    device: str | None = None,
    gpu: str | None = None,
    autotune: str | None = None,
    accept: Accept = (),
) -> Results:
    """Run specs as `verifier run` does, without printing. With `out=None` no reports are written."""
    if jobs != "auto" and not (isinstance(jobs, int) and jobs >= 1):
        raise UsageError(f"`jobs` is a number from 1, or 'auto', not {jobs!r}.")
    for key, value in (("device", device), ("gpu", gpu), ("autotune", autotune)):
        if value is not None and value not in choices_of(key):
            raise UsageError(f"`{key}` cannot be {value!r}.", hint=did_you_mean(str(value), choices_of(key)))
    given = GivenKeys(device, gpu, autotune, acceptances(accept))
    tags, require = ([value] if isinstance(value, str) else value for value in (tags, require))
    results = carry_out(
        RunRequest(
            [paths] if isinstance(paths, str | os.PathLike) else list(paths),
            Selection([keyword] if keyword else [], tags, dict(variables or {}), seed, keys=given),
            Settings(show_all_errors=show_all_errors, fail_fast=fail_fast, strict=strict, require=tuple(require)),
            jobs=jobs,
            out=None if out is None else Path(out),
        )
    )
    if results.typed.interrupted:
        raise KeyboardInterrupt
    return results
