"""`runs`: a noisy source's value in each of its runs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from verifier.arrays.values import Value
from verifier.model.case import Case, SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.wording import counted, shown
from verifier.sources import loading
from verifier.sources.context import Context
from verifier.system import folder_paths


def _files(source: SourceSpec, case: Case) -> Iterator[tuple[str, SourceSpec, Case]]:
    pattern, wanted = Path(str(source.path)), source.options["runs"]
    paths = folder_paths.expand(pattern)
    if len(paths) < wanted:
        found = f"{shown(pattern)} matches {counted(len(paths), 'file')}"
        raise VerifierError(f"`runs` is {wanted}, and {found}.", hint="Did a run fail before it wrote one?")
    for path in paths:
        yield shown(path), replace(source, options=source.options | {source.kind: str(path)}), case


def _seeds(source: SourceSpec, case: Case) -> Iterator[tuple[str, SourceSpec, Case]]:
    for seed, run in enumerate(source.runs, case.seed):
        # The runs are the repeats. The inputs stay those of the case, so that both sides see the same.
        yield f"the run with seed {seed}", run, replace(case, seed=seed, scope=case.scope | {"seed": seed}, repeat=1)


def load_runs(context: Context, role: str) -> list[tuple[str, Value]]:
    """Each run's name and value. A side without `runs` has one."""
    case, source = context.case, context.case.sides[role]
    runs = (_seeds if source.runs else _files)(source, case) if "runs" in source.options else [(role, source, case)]
    found = []
    try:
        for name, run, context.case in runs:
            context.prepared.pop(role, None)  # so that a module is made under each run's seed
            try:
                value = loading.load(run, context, role)
            except VerifierError as error:
                raise error.within(name) if source.runs else error from None
            if value is None:
                raise VerifierError(f"{name} gave None.")
            found.append((name, value))
    finally:
        context.case = case
    return found
