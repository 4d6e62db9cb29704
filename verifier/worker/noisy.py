"""A case with `runs`: every run of each side, and the comparison of their means."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from verifier import expr
from verifier.judging.judge import judge
from verifier.judging.judgement import Judgement
from verifier.judging.means import Run, mean
from verifier.judging.noisy import NoisyJudge
from verifier.live.arguments import names_in
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, with_accepted
from verifier.model.settings import Settings
from verifier.model.sources import Source
from verifier.model.wording import counted, shown
from verifier.numerics import keys
from verifier.numerics.comparison import Comparison
from verifier.sources import inputs, loading, review
from verifier.sources.request import Assignment, Loaded, Request
from verifier.system import folder_paths
from verifier.worker.sides import distinct
from verifier.worker.verifying import with_findings


class LoadedRun(NamedTuple):
    run: Run  # named by its file, or its seed
    loaded: Loaded
    request: Request  # with this run's seed and inputs


@dataclass(frozen=True)
class NoisySides:
    request: Request
    runs: dict[str, list[LoadedRun]]  # by role. A side without `runs` has one
    comparison: Comparison  # of the means


def run_all(assignment: Assignment) -> NoisySides:
    case = assignment.case
    if case.tolerance.uses_preset("rounding"):
        advice = "Give the difference of the means that you would accept, as `atol` or `percent`."
        raise VerifierError("`rounding` allows nothing for the scatter of `runs`.", hint=advice)
    _refuse_repeated_files(case)
    request = inputs.load_inputs(assignment)
    runs = {role: list(_load_runs(request.for_role(role))) for role in case.sides}
    means = {}
    for role, own in runs.items():
        try:
            means[role] = mean([one.run for one in own])
        except VerifierError as error:
            raise error.within(role) from None
    scope = request.number_scope
    tolerance, bounds = keys.resolved(case.tolerance, scope), expr.resolve(case.bounds, scope)
    comparison = Comparison(means["actual"], means.get("expected"), tolerance, None, bounds, scope, case.axes)
    return NoisySides(request, runs, comparison)


def verify(sides: NoisySides, settings: Settings) -> Judgement:
    case = sides.request.case
    findings = with_accepted([*distinct(sides.request.inputs.findings), *_findings_of_runs(sides)], case.accept)
    actual, expected = ([one.run for one in sides.runs.get(role, ())] for role in ("actual", "expected"))
    entry_judge = NoisyJudge(actual, expected)
    judgement = judge(sides.comparison, case.axes, settings.show_all_errors, entry_judge)
    if judgement.compared and not entry_judge.has_seen_scatter:
        judgement.notes.append("the runs are all alike, so the interval has no width. Do they depend on `seed`?")
    return with_findings(judgement, findings)


def _findings_of_runs(sides: NoisySides) -> list[Finding]:
    """A fault in any one run counts. Each kind is told from the first run that has it, accepted or not."""
    found: dict[tuple[Kind, str], list[Finding]] = {}
    for runs in sides.runs.values():
        for run, loaded, request in runs:
            own = list(loaded.findings)
            if request.is_actual:
                own[:0] = review.of_actual(loaded, request, replace(sides.comparison, actual=run.value))
            else:
                review.refuse_unwritten(loaded, request, sides.comparison)
            place = f"in {run.name}, " if len(runs) > 1 else ""
            told: dict[tuple[Kind, str], list[Finding]] = {}
            for finding in with_accepted(distinct(own), request.case.accept):
                told.setdefault((finding.kind, finding.level), []).append(replace(finding, text=place + finding.text))
            found |= {key: findings for key, findings in told.items() if key not in found}
    return [finding for findings in found.values() for finding in findings]


def _load_runs(shared: Request) -> Iterator[LoadedRun]:
    case, role = shared.case, shared.role
    # What is evaluated only once must see the same inputs as every run.
    once = [source.expressions for source in case.sides.values() if not source.runs]
    fixed = inputs.with_ancestors(names_in([*once, case.bounds, case.tolerance.written()]), case)
    for name, source, own_case in _runs_of(case, role):
        request = replace(shared, assignment=replace(shared.assignment, case=own_case))
        request.between_sides.references.pop(role, None)  # so that a module is made under each run's seed
        try:
            if own_case.seed != case.seed:
                request = inputs.load_again(request, inputs.drawn_among(case.inputs.keys() - fixed, case))
            loaded = loading.load(source, request)
        except VerifierError as error:
            raise error.within(name) if case.sides[role].runs else error from None
        if loaded.value is None:
            raise VerifierError(f"{name} gave None.")
        yield LoadedRun(Run(name, loaded.value), loaded, request)


def _runs_of(case: Case, role: str) -> Iterator[tuple[str, Source, Case]]:
    source = case.sides[role]
    if source.run_count is None:
        yield role, source, case
    elif not source.runs:
        files = [_files_of(reading) for reading in (source, *source.repeats)]
        if len(set(map(len, files))) > 1:
            raise VerifierError("the command wrote another number of files when it ran again.")
        for path, *again in zip(*files, strict=True):
            repeats = tuple(repeat.at(str(own)) for repeat, own in zip(source.repeats, again, strict=True))
            yield shown(path), replace(source.at(str(path)), repeats=repeats), case
    for seed, run in enumerate(source.runs, case.seed):
        # The runs are the repeats.
        yield f"the run with seed {seed}", run, replace(case, seed=seed, scope=case.scope | {"seed": seed}, repeat=1)


def _files_of(source: Source) -> list[Path]:
    """For a source whose glob names its runs."""
    pattern, wanted = Path(str(source.path)), source.run_count or 0
    paths = folder_paths.expand(pattern)
    if len(paths) < wanted:
        found = f"{shown(pattern)} matches {counted(len(paths), 'file')}"
        hint = "Did a run fail before it wrote one?"
        if source.command:
            hint = "With a glob, the command runs once. To run it for each seed, put ${{ seed }} in place of the `*`."
        raise VerifierError(f"`runs` is {wanted}, and {found}.", hint=hint)
    return paths


def _refuse_repeated_files(case: Case) -> None:
    """One file counted twice narrows the interval, and one on both sides draws the means together."""
    seen: dict[tuple[Path, str], str] = {}
    for role, source in case.sides.items():
        if source.run_count is None or source.runs:
            continue
        # Two metrics of the same logs may be compared.
        reading = repr(
            sorted((key, str(item)) for key, item in source.written().items() if key not in (source.kind, "runs"))
        )
        for path in _files_of(source):
            name = f"{role}'s {shown(path)}"
            if (earlier := seen.setdefault((path.resolve(), reading), name)) != name:
                raise VerifierError(
                    f"{earlier} and {name} are the same file, and runs must be independent.", hint="Narrow the glob."
                )
