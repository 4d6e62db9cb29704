"""Finding each check a tolerance: measure it under several seeds, then audit the suggestion."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from verifier.diagnose.would_pass import printable
from verifier.model.result import CaseResult
from verifier.model.tolerance import Tolerance, Written
from verifier.model.wording import counted, flow_yaml
from verifier.worker.modes.calibrate import measuring

Key = tuple[str, str]  # spec and check
# Runs the checks in this mode, under a seed and with `Settings.suggestions`.
Runner = Callable[[int, dict[Key, Tolerance]], list[CaseResult]]


@dataclass
class Calibrated:
    results: list[CaseResult] = field(default_factory=list)
    tolerance: Written | None = None
    margin: float = 1.0
    survivors: list[str] = field(default_factory=list)
    obstacle: str | None = None

    @property
    def measurements(self) -> list[list[measuring.Measurement]]:
        return [result.calibration for result in self.results if result.calibration]

    @property
    def judges_only_vectors(self) -> bool:
        return any(not entry.wants_band for case in self.measurements for entry in case)

    @property
    def is_measured(self) -> bool:
        return bool(self.measurements) and not self.obstacle


def _measure(run: Runner, seeds: range) -> dict[Key, Calibrated]:
    checks: dict[Key, Calibrated] = {}
    for seed in seeds:
        for result in run(seed, {}):
            check = checks.setdefault((result.spec, result.check), Calibrated())
            check.results.append(result)
            if result.status in ("failed", "error") and not check.obstacle:
                place = "" if result.invalid_spec else f"{result.name}, seed {seed}: "
                check.obstacle = place + result.message
    return checks


def _try(run: Runner, seed: int, checks: dict[Key, Calibrated], margin: float, with_band: bool) -> None:
    if not checks:
        return
    suggestions = {key: measuring.suggest(check.measurements, margin, with_band) for key, check in checks.items()}
    for key, check in checks.items():
        check.margin, check.tolerance, check.survivors = margin, suggestions[key], []
    for result in run(seed, {key: Tolerance.of(written) for key, written in suggestions.items()}):
        check = checks[result.spec, result.check]
        if result.audit:
            check.survivors = list(dict.fromkeys(check.survivors + result.audit.survived))
        elif result.status in ("failed", "error"):
            problem = "did not pass under the suggestion (does it vary between runs?)"
            check.obstacle = f"{result.name} {problem}: {result.message}"


def calibrate(run: Runner, seeds: range, margin: float) -> dict[Key, Calibrated]:
    checks = _measure(run, seeds)
    measured = {key: check for key, check in checks.items() if check.is_measured}
    _try(run, seeds[0], measured, margin, with_band=False)
    # `top_k` and `cosine` cannot see a scale, whatever their limits are.
    lax = {key: check for key, check in measured.items() if check.survivors and check.judges_only_vectors}
    _try(run, seeds[0], lax, margin, with_band=True)
    # Only where no margin at all will do is it true that no tolerance will.
    _try(run, seeds[0], {key: check for key, check in measured.items() if check.survivors}, 1.0, with_band=True)
    return checks


def _tolerance_lines(tolerance: Written) -> list[str]:
    if "per_key" not in tolerance:
        return [f"  tolerance: {flow_yaml(printable(tolerance))}"]
    entries = (f"      {flow_yaml(key)}: {flow_yaml(printable(own))}" for key, own in tolerance["per_key"].items())
    return ["  tolerance:", "    per_key:", *entries]


def snippet(key: Key, check: Calibrated, seeds: int) -> Iterator[str]:
    """The lines to paste into the spec, or comments on why there are none."""
    yield f"# {key[0]}:{check.results[0].line}"
    if check.obstacle or not check.tolerance:
        why = check.obstacle or check.results[0].message or "nothing was compared"
        yield from (f"# {line}" for line in f"{key[1]}: no suggestion. {why}".split("\n"))
        return
    if check.survivors:
        yield f"# {key[1]}: no tolerance can both pass these results and catch the planted faults."
        tightest = flow_yaml(printable(check.tolerance))
        yield f"# The tightest, {tightest}, lets these survive an audit: {', '.join(check.survivors)}."
        yield "# The results may be wrong (`verifier run` explains them). If these do not matter, use `accept_faults`."
        return
    yield f"- name: {flow_yaml(key[1])}"
    yield from _tolerance_lines(check.tolerance)
    cases = counted(len({result.name for result in check.results if result.calibration}), "case")
    yield f"  # Passes {cases} under {counted(seeds, 'seed')} with a margin of {check.margin:g}, and survives an audit."
    dtypes = dict.fromkeys(case[0].dtype for case in check.measurements)
    for dtype in dtypes if len(dtypes) > 1 else ():
        alone = measuring.suggest([case for case in check.measurements if case[0].dtype == dtype], check.margin)
        yield f"  # {dtype} alone needs only {flow_yaml(printable(alone))}."
