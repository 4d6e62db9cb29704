"""One check, expanded into its cases."""

import os
from dataclasses import dataclass, field
from typing import Any

from verifier import expr
from verifier.model import tolerance as tolerances
from verifier.model.case import LIVE_KINDS, SCRATCH, Case, Command, SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.tolerance import as_list
from verifier.spec import matrix, names, sense
from verifier.spec.coerce import Mapping
from verifier.spec.document import Document
from verifier.spec.fields import fields_in
from verifier.spec.names import SIDES, WHILE_RUNNING
from verifier.spec.problems import Position, Problems

LISTS = ("tags", "axes", "requires", "gradients", "accept_faults")
SCALARS = (
    *("description", "stop_on_failure", "must_fail", "xfail", "allow_empty"),
    *("timeout", "device", "repeat", "deterministic", "ranks", "benchmark"),
)


@dataclass
class Overrides:
    """What the command line says."""

    variables: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    used: set[str] = field(default_factory=set)  # the names that some spec declares or uses


class Expansion:
    def __init__(
        self, document: Document, own: Mapping, scope: dict[str, Any], overrides: Overrides, problems: Problems
    ) -> None:
        self.document, self.own, self.scope, self.overrides, self.problems = document, own, scope, overrides, problems
        replaced = {"expected": ("bounds",), "bounds": ("expected", "tolerance", "baseline")}
        dropped = {key for present, keys in replaced.items() if present in own for key in keys}
        self.check = {key: item for key, item in document.sections["defaults"].items() if key not in dropped} | own

        self.kinds: dict[int, str] = {}
        self.fixed_tolerance: tolerances.Tolerance | None = None

    def position(self, key: str | None) -> Position:
        return self.own.positions.get(key) or self.document.positions.get(("defaults", key or "")) or self.own.position

    def _sources(self) -> list[tuple[Mapping, list[str], bool]]:
        """Each source, with the inputs that it sees, and whether it is one."""
        inputs = self.check.get("inputs", {})
        sides = [(self.check[side], list(inputs), False) for side in SIDES if side in self.check]
        return [(source, list(inputs)[:i], True) for i, source in enumerate(inputs.values())] + sides

    def _policies(self) -> list[Any]:
        """The check's tolerance, and the named ones that it may reach."""
        named, found = self.document.sections["tolerances"], [self.check.get("tolerance", {})]
        for policy in found:
            reached = [policy.get("preset"), *policy.get("per_key", {}).values()] if isinstance(policy, dict) else []
            reached += [named.get(policy)] if isinstance(policy, str) else []
            found += [item for item in reached if item is not None and not any(item is seen for seen in found)]
        return found

    def _is_sound(self, static: set[str]) -> bool:
        local = Problems()
        for key, why in sense.about_check(self.check, self.own):
            local.add(self.position(key), why)
        for source, inputs, is_input in self._sources():
            with local.at(source.position):
                self.kinds[id(source)] = sense.kind_of(source)
                for key, why in sense.about_source(source, inputs, is_input):
                    local.add(source.positions.get(key, source.position), why)
        self.overrides.used |= names.check_names(self.check, self._policies(), static, local)
        self.problems.found |= local.found
        return not local

    def cases(self) -> list[Case]:
        axes, declared = None, self.check.get("matrix", {})
        with self.problems.at(self.position("matrix")):
            axes = matrix.axes_of(declared, self.scope, self.overrides.variables)
            self.overrides.used |= declared.keys() | names.check_tree(declared, set(self.scope), self.problems)
        if axes is None or not self._is_sound(
            {*self.scope, "seed", *(name for axis in axes for item in axis for name in item)}
        ):
            return []
        cases: list[Case] = []
        with self.problems.at(self.own.position):
            for params in matrix.combinations(axes):
                seed = self._seed(params)
                scope = self.scope | {"seed": seed} | params
                if expr.resolve(self.check.get("when", True), scope):
                    cases.append(self._case(params, scope, seed))
            if not cases:
                name, when = self._check_name(), getattr(self.check["when"], "text", "false")
                skipped = Case(
                    self.document.name,
                    self.own.position.line,
                    name,
                    name,
                    decided=("skipped", f"`when: {when}` leaves no case"),
                )
                skipped.tags = [tag for tag in as_list(self.check.get("tags")) if isinstance(tag, str)]
                cases.append(skipped)
        return cases

    def _check_name(self) -> str:
        name = self.check["name"]
        if isinstance(name, str):
            return name
        return name.value(self.scope) if name.names <= {*self.scope, *expr.BUILTINS} else name.text

    def _seed(self, params: dict[str, Any]) -> int:
        """A `seed` in the matrix is part of the case's name, so --seed does not replace it."""
        if self.overrides.seed is not None and "seed" not in params:
            return self.overrides.seed
        scope = {"seed": 0} | self.scope | params
        return expr.Wanted(("integer",), 0).convert(expr.resolve(self.check.get("seed", scope["seed"]), scope))

    def _case(self, params: dict[str, Any], scope: dict[str, Any], seed: int) -> Case:
        check = self.check
        settings = {key: expr.resolve(check[key], scope) for key in SCALARS if key in check}
        settings |= {key: as_list(expr.resolve(check[key], scope)) for key in LISTS if key in check}
        name = matrix.case_name(expr.resolve(check["name"], scope), params)
        case = Case(
            self.document.name,
            self.own.position.line,
            self._check_name(),
            name,
            params=params,
            scope=scope,
            seed=seed,
            **settings,
        )
        case.folder = self.document.folder
        case.xfail = None if str(case.xfail).lower() in ("false", "none", "") else case.xfail
        if case.ranks and ("rank" in scope or scope.get("ranks", case.ranks) != case.ranks):
            raise VerifierError("with `ranks`, the names `rank` and `ranks` are the group's. Rename the variable.")
        for name in case.requires:
            if not all(part.isidentifier() for part in name.split(".")):
                raise VerifierError(f"{self.position('requires')}: `{name}` is not a name to import, such as `torch`.")
        running = WHILE_RUNNING - scope.keys()
        later = running | frozenset(check.get("inputs", ()))
        for input_name, source in check.get("inputs", {}).items():
            case.inputs[input_name] = self._source(source, scope, running | frozenset(case.inputs))
        case.sides = {side: self._source(check[side], scope, later) for side in SIDES if side in check}
        if "bounds" in check:
            case.bounds = expr.resolve(check["bounds"], scope, later)
            case.sides.pop("baseline", None)
        else:
            case.tolerance = self.fixed_tolerance or self._tolerance(scope, later)
            if _is_same(case.sides["actual"], case.sides["expected"]):
                raise VerifierError(
                    "`actual` and `expected` are the same source, so the check could never fail. Change one."
                )
        kinds = {source.kind for source in case.sources()}
        if "cuda" in kinds and settings.get("device") == "cpu":
            raise VerifierError(
                f"{self.position('device')}: a `cuda` source cannot run with `device: cpu`. Remove `device`."
            )
        case.device = "cuda" if "cuda" in kinds else settings.get("device", "auto" if "triton" in kinds else "cpu")
        case.requires += ["cuda"] * (case.device == "cuda" and "cuda" not in case.requires)
        case.benchmark = case.benchmark and case.sides["actual"].kind in LIVE_KINDS
        return case

    def _tolerance(self, scope: dict[str, Any], later: frozenset[str]) -> tolerances.Tolerance:
        named = expr.LazyScope(self.document.sections["tolerances"], lambda policy: expr.resolve(policy, scope, later))
        own = self.check.get("tolerance", {})
        try:
            policy = tolerances.flatten(expr.resolve(own, scope, later), named)
            tolerances.check_values(_known_now(policy))
            tolerances.check_effects(policy, "baseline" in self.check)
        except VerifierError as error:
            message, position = str(error), self.position("tolerance")
            position = getattr(own, "positions", {}).get(message.partition("`")[2].partition("`")[0], position)
            raise VerifierError(
                message if message.startswith(f"{position.file}:") else f"{position}: {message}"
            ) from None
        if not any(fields_in(self._policies())):
            self.fixed_tolerance = policy
        return policy

    def _source(self, source: Mapping, scope: dict[str, Any], later: frozenset[str]) -> SourceSpec:
        options = expr.resolve(source, scope | {"tmp": SCRATCH} if "run" in source else scope, later)
        kind = self.kinds[id(source)]
        if kind == "file" and not isinstance(options["file"], str | expr.Field):
            kind, options = "values", {"values": options["file"]}
        for key, why in sense.about_options(options):
            raise VerifierError(f"{source.positions[key]}: {why}")
        command = None
        if "run" in options:
            run = options.pop("run")
            argv = ("bash", "-eo", "pipefail", "-c", run) if isinstance(run, str) else tuple(run)
            command = Command(argv, tuple(sorted(options.pop("env", {}).items())), source.folder)
        return SourceSpec(kind, options, source.folder, f"{source.position.file}:{source.position.line}", command)


def _known_now(policy: tolerances.Tolerance) -> tolerances.Tolerance:
    known = {key: value for key, value in policy.items() if not isinstance(value, expr.Field)}
    if isinstance(known.get("per_key"), dict):
        known["per_key"] = {glob: _known_now(entry) for glob, entry in known["per_key"].items()}
    return known


def _comparable(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _comparable(item) for key, item in tree.items()}
    return [_comparable(item) for item in tree] if isinstance(tree, list) else getattr(tree, "text", tree)


def _is_same(actual: SourceSpec, expected: SourceSpec) -> bool:
    if (
        actual.kind != expected.kind
        or actual.kind not in ("file", "log", *LIVE_KINDS)
        or actual.command != expected.command
    ):
        return False
    sides = []
    for source in (actual, expected):
        options = _comparable(source.options)
        sides.append(options | {source.kind: os.path.realpath(os.path.join(source.folder, options[source.kind]))})
    return sides[0] == sides[1]
