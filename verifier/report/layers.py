"""With `isolate`: each layer's own error beside its total."""

from collections.abc import Iterator

from verifier.model.result import CaseResult, Entry
from verifier.model.wording import number

MOST_LISTED = 12


def measured(case: CaseResult) -> list[Entry]:
    return [entry for entry in case.entries if entry.own_error is not None]


def epsilons(error: float | None) -> str:
    if error is None:
        return ""
    return f"{error:,.0f}" if 100 <= error < 1e9 else number(error, 3)


def summary(case: CaseResult) -> Iterator[str]:
    """For a case that passed, the layer nearest to failing."""
    if layers := measured(case):
        worst = max(layers, key=lambda entry: entry.own_error or 0)
        total = "" if layers[-1].total_error is None else f", total error {epsilons(layers[-1].total_error)} eps"
        yield f"largest own error {epsilons(worst.own_error)} eps, in {worst.key}{total}"


def table(case: CaseResult) -> Iterator[str]:
    """The layers that failed, and the last, which shows what they add up to."""
    layers = measured(case)
    failed = [entry for entry in layers if entry.status.is_bad]
    if not failed:
        return
    shown = failed[:MOST_LISTED] + ([] if layers[-1] in failed[:MOST_LISTED] else [layers[-1]])
    width = max(len("layer"), *(len(entry.key) for entry in shown))
    yield f"{'layer':<{width}}  {'own error':>11}  {'total error':>11}  (in eps of its dtype)"
    for entry in shown:
        own, total = epsilons(entry.own_error), epsilons(entry.total_error)
        yield f"{entry.key:<{width}}  {own:>11}  {total:>11}  {entry.status}"
    if rest := failed[MOST_LISTED:]:
        yield f"and {len(rest):,} more that failed: see report.html"
