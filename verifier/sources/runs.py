"""`runs`: a noisy source's value in each of its runs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from verifier.arrays.values import Value
from verifier.model.case import Case, SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.wording import counted, shown
from verifier.sources import inputs, loading
from verifier.sources.context import Context
from verifier.system import folder_paths


class Loaded(NamedTuple):
    name: str  # its file, or its seed
    value: Value
    context: Context  # with what the guard saw in this run alone


def _files_of(source: SourceSpec) -> list[Path]:
    """For a source whose glob names its runs."""
    pattern, wanted = Path(str(source.path)), source.options["runs"]
    paths = folder_paths.expand(pattern)
    if len(paths) < wanted:
        found = f"{shown(pattern)} matches {counted(len(paths), 'file')}"
        hint = "Did a run fail before it wrote one?"
        if source.command:
            hint = "With a glob, the command runs once. To run it for each seed, put ${{ seed }} in place of the `*`."
        raise VerifierError(f"`runs` is {wanted}, and {found}.", hint=hint)
    return paths


def refuse_repeated_files(case: Case) -> None:
    """One file counted twice narrows the interval, and one on both sides draws the means together."""
    seen: dict[tuple[Path, str], str] = {}
    for role, source in case.sides.items():
        if "runs" not in source.options or source.runs:
            continue
        # Two metrics of the same logs may be compared.
        reading = repr(
            sorted((key, str(item)) for key, item in source.options.items() if key not in (source.kind, "runs"))
        )
        for path in _files_of(source):
            name = f"{role}'s {shown(path)}"
            if (earlier := seen.setdefault((path.resolve(), reading), name)) != name:
                raise VerifierError(
                    f"{earlier} and {name} are the same file, and runs must be independent.", hint="Narrow the glob."
                )


def _runs_of(context: Context, role: str) -> Iterator[tuple[str, SourceSpec, Case]]:
    case, source = context.case, context.case.sides[role]
    if "runs" not in source.options:
        yield role, source, case
    elif not source.runs:
        for path in _files_of(source):
            yield shown(path), replace(source, options=source.options | {source.kind: str(path)}), case
    for seed, run in enumerate(source.runs, case.seed):
        # The runs are the repeats.
        yield f"the run with seed {seed}", run, replace(case, seed=seed, scope=case.scope | {"seed": seed}, repeat=1)


def _fixed_inputs(context: Context) -> set[str]:
    """Those that every run must share, since something that is evaluated only once depends on them."""
    case = context.case
    once = [source.options for source in case.sides.values() if not source.runs]
    return inputs.with_ancestors(inputs.names_in([*once, case.bounds, case.tolerance.written()]), context)


def load_runs(context: Context, role: str) -> Iterator[Loaded]:
    """A side without `runs` has one."""
    varying = context.case.inputs.keys() - _fixed_inputs(context)
    for name, source, case in _runs_of(context, role):
        own = replace(context, case=case, inputs=dict(context.inputs), findings=[], reviewed=[], computed={})
        own.prepared.pop(role, None)  # so that a module is made under each run's seed
        try:
            if case.seed != context.case.seed:
                inputs.load_again(own, inputs.drawn_among(varying, own))
            value = loading.load(source, own, role)
        except VerifierError as error:
            raise error.within(name) if context.case.sides[role].runs else error from None
        if value is None:
            raise VerifierError(f"{name} gave None.")
        yield Loaded(name, value, own)
