"""Finding each check a tolerance: measure it under several seeds, then audit the suggestion."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from verifier.model.result import CaseResult
from verifier.model.tolerance import Written
from verifier.runner.execution import RunRequest
from verifier.trust import calibration

Key = tuple[str, str]  # spec and check
Runner = Callable[[RunRequest], list[CaseResult]]


@dataclass
class Calibrated:
    results: list[CaseResult] = field(default_factory=list)
    tolerance: Written | None = None
    margin: float = 1.0
    survivors: list[str] = field(default_factory=list)
    obstacle: str | None = None

    @property
    def measurements(self) -> list[list[calibration.Measurement]]:
        return [result.calibration for result in self.results if result.calibration]

    @property
    def judges_only_vectors(self) -> bool:
        return any(not entry.wants_band for case in self.measurements for entry in case)

    @property
    def is_measured(self) -> bool:
        return bool(self.measurements) and not self.obstacle


def _measure(run: Runner, request: RunRequest, seeds: range) -> dict[Key, Calibrated]:
    checks: dict[Key, Calibrated] = {}
    for seed in seeds:
        for result in run(replace(request, selection=replace(request.selection, seed=seed))):
            check = checks.setdefault((result.spec, result.check), Calibrated())
            check.results.append(result)
            if result.status in ("failed", "error") and not check.obstacle:
                place = "" if result.invalid_spec else f"{result.name}, seed {seed}: "
                check.obstacle = place + result.message
    return checks


def _try(run: Runner, request: RunRequest, checks: dict[Key, Calibrated], margin: float, with_band: bool) -> None:
    if not checks:
        return
    suggestions = {key: calibration.suggest(check.measurements, margin, with_band) for key, check in checks.items()}
    for key, check in checks.items():
        check.margin, check.tolerance, check.survivors = margin, suggestions[key], []
    settings = replace(request.settings, mode="try_suggestions", suggestions=suggestions)
    for result in run(replace(request, settings=settings)):
        check = checks[result.spec, result.check]
        if result.audit:
            check.survivors = list(dict.fromkeys(check.survivors + result.audit.survived))
        elif result.status in ("failed", "error"):
            problem = "did not pass under the suggestion (does it vary between runs?)"
            check.obstacle = f"{result.name} {problem}: {result.message}"


def calibrate(run: Runner, request: RunRequest, seeds: range, margin: float) -> dict[Key, Calibrated]:
    request = replace(request, selection=replace(request.selection, seed=seeds[0]))
    checks = _measure(run, request, seeds)
    measured = {key: check for key, check in checks.items() if check.is_measured}
    _try(run, request, measured, margin, with_band=False)
    # `top_k` and `cosine` cannot see a scale, whatever their limits are.
    lax = {key: check for key, check in measured.items() if check.survivors and check.judges_only_vectors}
    _try(run, request, lax, margin, with_band=True)
    # Only where no margin at all will do is it true that no tolerance will.
    _try(run, request, {key: check for key, check in measured.items() if check.survivors}, 1.0, with_band=True)
    return checks
