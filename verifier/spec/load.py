"""From paths to cases. An invalid spec becomes one case that is already an error."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from verifier import expr
from verifier.model.case import Case, Decision
from verifier.model.errors import Position, UsageError, describe_bug
from verifier.model.given import GivenKeys
from verifier.model.space import Params
from verifier.model.wording import did_you_mean, shown, suggestion
from verifier.spec import document, expressions
from verifier.spec.check import Check, Overrides
from verifier.spec.expand import Expansion
from verifier.spec.expressions import fields_in
from verifier.spec.problems import Problems
from verifier.system import secrets
from verifier.system.secrets import MASK, Secrets


def is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def _specs_below(top: Path, seen: set[Path]) -> Iterator[Path]:
    """A linked folder is followed once. It goes by its real name, so that a `..` in its specs means one thing."""
    seen.add(top.resolve())
    for folder, subfolders, files in os.walk(top, onerror=_refuse_unreadable):
        subfolders[:] = sorted(name for name in subfolders if not is_hidden(name))
        specs = [name for name in files if name.lower().endswith((".yaml", ".yml"))]
        yield from (Path(folder, name) for name in specs if not is_hidden(name))
        for link in filter(Path.is_symlink, (Path(folder, name) for name in subfolders)):
            # Nor up to a folder that holds this one, whose other YAML files are no specs of ours.
            if (real := link.resolve()) not in seen and not Path(folder).resolve().is_relative_to(real):
                yield from _specs_below(Path(shown(real)), seen)


def discover(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    found: dict[Path, Path] = {}
    for path in map(Path, paths):
        if not path.exists():
            hint = suggestion(path.name, os.listdir(path.parent) if path.parent.is_dir() else [])
            raise UsageError(f"{path}: no such file or folder.{hint}")
        files = _specs_below(path, set()) if path.is_dir() else [path]
        for file in sorted(files, key=lambda file: (not file.is_relative_to(path), file)):
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _refuse_unreadable(error: OSError) -> None:
    raise UsageError(f"{error.filename}: {error.strerror}. Its specs would be left out.")


def _variables(loaded: document.Document, overrides: Overrides, problems: Problems) -> Params:
    """Each variable sees the others, in any order, as long as there is no cycle."""
    scope, waiting = dict(overrides.variables), dict(loaded.sections["vars"])
    if "glob" not in waiting and any("glob" in field.text for field in fields_in([loaded.sections, loaded.checks])):
        scope.setdefault("glob", expr.Glob(loaded.folder))
    overrides.used |= waiting.keys()
    needs = {name: expressions.check_tree(item, {*waiting, *scope}, problems) for name, item in waiting.items()}
    overrides.used.update(*needs.values())
    while waiting := {name: item for name, item in waiting.items() if name not in scope}:
        name = next((name for name in waiting if not needs[name] & waiting.keys()), next(iter(waiting)))
        value = None
        with problems.at(loaded.positions["vars", name]):
            if name in needs[name]:
                raise UsageError(f"`{name}` is defined by itself. It replaces an included `{name}`; use another name.")
            if circular := needs[name] & waiting.keys():
                raise UsageError(f"`{name}` and `{min(circular)}` need each other. Break the cycle.")
            value = expr.resolve(waiting[name], scope)
        scope[name] = value
    return scope


def secrets_of(cases: list[Case]) -> Secrets:
    """Those of the environment and --set, and those in the cases' variables, matrices and commands' `env`."""
    found = _secrets_of_matrices(cases)
    given: Params = {}
    for case in cases:
        given |= {name: case.scope.get(name) for name in case.overridden}
        found.update(secrets.values_in(item for item in case.scope.items() if item[0] not in case.params))
        found.update(secrets.values_in(pair for one in case.sources() if one.command for pair in one.command.env))
    return Secrets(given, found)


def _secrets_of_matrices(cases: list[Case]) -> set[str]:
    swept = (item for case in cases for item in case.params.items() if not secrets.may_name_an_entry(item[0]))
    return set(secrets.values_in(swept))


def _mask_names(cases: list[Case], scope: Params, given: Params) -> None:
    """Now, so that `list`, `-k`, shards and reports all know a case by one name.

    A variable that the spec spells out is left: `key: train_loss` must not rename the check `train_loss`.
    """
    from_environment = set(secrets.values_in(scope.items())) & set(os.environ.values())
    known = Secrets(given, from_environment | _secrets_of_matrices(cases))
    taken: Counter[str] = Counter()
    for case in cases:
        if (name := known.masked_in(case.name)) != case.name:
            taken[name] += 1
            case.name, case.check = name if taken[name] == 1 else f"{name}#{taken[name]}", known.masked(case.check)


def load_file(path: Path, overrides: Overrides) -> list[Case]:
    problems, cases, loaded = Problems(), [], None
    with problems.at(Position(shown(path), 1, 1)):
        loaded = document.load(path, problems, overrides.variables)
    found_before = len(problems.found)
    scope = _variables(loaded, overrides, problems) if loaded else {}
    if loaded and len(problems.found) == found_before:
        taken: set[str] = set()
        for check in loaded.checks:
            own = Expansion(Check(loaded, check), scope, overrides, problems).cases()
            counts = Counter(
                [*{case.check for case in own} - {case.name for case in own}, *(case.name for case in own)]
            )
            for name in [name for name, count in counts.items() if count > 1 or name in taken][:1]:
                problems.add(check.positions["name"], f"`{name}` occurs twice in this file. Names must be unique.")
            taken |= counts.keys()
            cases += own
        for case in cases:
            case.spec_digest = loaded.digest
    if not problems:
        _mask_names(cases, scope, overrides.variables)
        return cases
    lines = problems.lines()
    message = Secrets(overrides.variables, secrets.values_in(scope.items())).masked("\n".join(lines))
    first = problems.found[lines[0]]
    name = shown(path)
    return [Case(name, first.line if first.file == name else 1, name, name, decided=Decision("error", message))]


def include_problems(path: Path) -> list[str] | None:
    """What is wrong with a file that has no checks and is there to be included. None for any other file.

    Its expressions may use names from the spec that includes it, so only their syntax is checked.
    """
    problems, loaded = Problems(), None
    with problems.at(Position(shown(path), 1, 1)):
        loaded = document.load(path, problems, {}, may_lack_checks=True)
    if loaded is None or loaded.has_checks or not any(loaded.sections.values()):
        return None
    for field in fields_in(loaded.sections):
        with problems.at(field.position or Position(shown(path), 1, 1)):
            expressions.check_syntax(field)
    return problems.lines()


def load(
    paths: Iterable[str | os.PathLike[str]],
    variables: Params | None = None,
    seed: int | None = None,
    keys: GivenKeys | None = None,
) -> list[Case]:
    variables, cases, used = variables or {}, [], set()
    for name, value in variables.items():
        if isinstance(value, str) and value == MASK:
            raise UsageError(f"reports hide the value of `{name}`, which is a secret. Give it again: --set {name}=...")
    for path in discover(paths):
        overrides = Overrides(variables, seed, keys or GivenKeys())
        try:
            own = load_file(path, overrides)
        except Exception as error:  # the other specs must still run
            name = shown(path)
            message = Secrets(variables).masked(f"while reading {name}: {describe_bug(error)}")
            own = [Case(name, 1, name, name, decided=Decision("error", message))]
        for case in own:
            case.overridden = frozenset(variables.keys() & overrides.used)
        cases += own
        used |= overrides.used
    if not any(case.is_invalid_spec for case in cases):
        for name in variables.keys() - used:
            raise UsageError(f"--set {name}: no spec has or uses that name.{did_you_mean(name, sorted(used))}")
    return cases
