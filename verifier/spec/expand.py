"""One check, expanded into its cases."""

from collections.abc import Iterator
from dataclasses import replace

from verifier import expr
from verifier.fuzz import examples
from verifier.model.case import Case, Decision, Search
from verifier.model.space import Params, Point, Space, params_at
from verifier.model.wording import as_list
from verifier.spec import expressions, sense, sweeps
from verifier.spec.check import Check, Overrides
from verifier.spec.coerce import Mapping
from verifier.spec.expressions import SIDES
from verifier.spec.maker import Maker
from verifier.spec.problems import Problems

EXAMPLES = 30


class Expansion:
    def __init__(self, check: Check, scope: Params, overrides: Overrides, problems: Problems) -> None:
        self.check, self.scope, self.overrides, self.problems = check, scope, overrides, problems
        self.maker = Maker(check, scope, overrides.keys)

    def _sources(self) -> Iterator[tuple[Mapping, list[str], str]]:
        """Each source, with the inputs that it sees, and its role."""
        inputs = self.check.keys.get("inputs", {})
        for number, source in enumerate(inputs.values()):
            yield source, list(inputs)[:number], "input"
        for side in SIDES:
            if side in self.check.keys:
                yield self.check.keys[side], list(inputs), side

    def _is_sound(self, bound: set[str], fuzzed: set[str]) -> bool:
        check, local = self.check, Problems()
        for key, why in sense.about_check(check.keys, check.own):
            local.add(check.position(key), why)
        for source, inputs, role in self._sources():
            with local.at(source.position):
                for key, why in sense.about_source(source, inputs, role):
                    local.add(source.positions.get(key, source.position), why)
        static = {*self.scope, "seed", *bound}
        self.overrides.used |= expressions.check_names(check.keys, check.policies(), static, fuzzed, local)
        self.problems.found |= local.found
        return not local

    def cases(self) -> list[Case]:
        axes, declared = None, self.check.keys.get("matrix", {})
        with self.problems.at(self.check.position("matrix")):
            axes = sweeps.axes_of(declared, self.scope, self.overrides.variables)
            self.overrides.used |= declared.keys() | expressions.check_tree(declared, set(self.scope), self.problems)
        if axes is None:
            return []
        bound, fuzzed = {name for axis in axes for item in axis for name in item}, None
        with self.problems.at(self.check.position("fuzz")):
            fuzzed = sweeps.fuzzed_names(self._space(next(sweeps.combinations(axes))), bound)
            self.overrides.used |= fuzzed | self.check.keys.get("fuzz", {}).keys()
        if fuzzed is None or not self._is_sound(bound, fuzzed):
            return []
        cases: list[Case] = []
        with self.problems.at(self.check.own.position):
            make = self._fuzzed if fuzzed else self.maker.make
            cases = [case for params in sweeps.combinations(axes) if (case := make(params, self._seed(params)))]
            if not cases:
                cases = [self._with_no_example() if fuzzed else self._skipped()]
        return cases

    def _bare_case(self) -> Case:
        check, name = self.check, self.maker.check_name
        tags = [tag for tag in as_list(check.keys.get("tags")) if isinstance(tag, str)]
        return Case(check.document.name, check.own.position.line, name, name, tags=tags)

    def _skipped(self) -> Case:
        when = getattr(self.check.keys["when"], "text", "false")
        return replace(self._bare_case(), decided=Decision("skipped", f"`when: {when}` leaves no case"))

    def _with_no_example(self) -> Case:
        """The spec is valid, and its other checks still run: this one becomes an error when its turn comes."""
        return replace(self._bare_case(), search=Search({}, [], self.maker))

    def _seed(self, params: Params) -> int:
        """A `seed` in the matrix is part of the case's name, so --seed does not replace it."""
        if self.overrides.seed is not None and "seed" not in params:
            return self.overrides.seed
        scope = {"seed": 0, **self.scope, **params}
        return expr.Wanted(("integer",), 0).convert(expr.resolve(self.check.keys.get("seed", scope["seed"]), scope))

    def _space(self, params: Params) -> Space:
        scope = {"seed": 0, **self.scope, **params}
        return sweeps.space_of(self.check.keys.get("fuzz", {}), scope, self.overrides.variables)

    def _fuzzed(self, params: Params, seed: int) -> Case | None:
        """One case for the whole search. Every example is made now, so that `validate` sees their errors."""
        space, made = self._space(params), []

        def allowed(point: Point) -> bool:
            if case := self.maker.make(params | params_at(space, point), seed):
                made.append(case)
            return case is not None

        count = expr.resolve(self.check.keys.get("examples", EXAMPLES), self.scope | {"seed": seed} | params)
        if not (points := examples.draw(space, count, seed, allowed)):
            return None
        name = sweeps.case_name(expr.resolve(self.check.keys["name"], self.scope | {"seed": seed} | params), params)
        return replace(made[0], name=name, params=params, search=Search(space, points, self.maker))
