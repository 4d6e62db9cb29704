"""Making a check's case from parameters and a seed, while planning or while a search runs."""

import glob
import os
from dataclasses import replace
from functools import partial
from typing import Any, cast

from verifier import expr
from verifier.model.case import Case, Upstream
from verifier.model.command import SCRATCH
from verifier.model.errors import VerifierError
from verifier.model.findings import FAILING_KINDS, Acceptance, Kind
from verifier.model.given import GivenKeys
from verifier.model.sources import Source, StoredSource
from verifier.model.space import Params
from verifier.model.tolerance import Tolerance
from verifier.model.wording import as_list, did_you_mean
from verifier.numerics import keys as tolerances
from verifier.spec import sense, sweeps
from verifier.spec.check import Check
from verifier.spec.coerce import OLD_TRUTH, Mapping
from verifier.spec.command import command_of
from verifier.spec.expressions import SIDES, WHILE_RUNNING, fields_in
from verifier.spec.schema import choices_of

LISTS = ("tags", "axes", "requires", "accept_faults")
SCALARS = (
    *("description", "stop_on_failure", "xfail", "allow_empty", "strict"),
    *("timeout", "device", "repeat", "deterministic", "ranks", "benchmark"),
    *("gpu", "autotune", "isolate"),
)
MOST_RUNS = 10_000
Names = frozenset[str]


class Maker:
    def __init__(self, check: Check, variables: Params, given: GivenKeys) -> None:
        self.check, self.variables, self.given = check, variables, given
        self.fixed_tolerance: Tolerance | None = None  # where all of the check's cases share one

    @property
    def check_name(self) -> str:
        name = self.check.keys["name"]
        if isinstance(name, str):
            return name
        return name.value(self.variables) if name.names <= {*self.variables, *expr.BUILTINS} else name.text

    def make(self, params: Params, seed: int) -> Case | None:
        """None where `when` is false."""
        keys, scope = self.check.keys, self.variables | {"seed": seed} | params
        if not expr.resolve(keys.get("when", True), scope):
            return None
        case = self._with_settings(params, scope, seed)
        running = WHILE_RUNNING - scope.keys()
        for name, source in keys.get("inputs", {}).items():
            case.inputs[name] = _source(source, scope, running | frozenset(case.inputs))
        later = running | frozenset(case.inputs)
        case.sides = {side: _side(keys[side], scope, later) for side in SIDES if side in keys}
        if "bounds" in keys:
            case.bounds = expr.resolve(keys["bounds"], scope, later)
            case.sides.pop("baseline", None)
            if "tolerance" in self.check.own:  # it holds only `confidence`
                case.tolerance = Tolerance(confidence=self._tolerance(scope, later).confidence)
        else:
            case.tolerance = self.fixed_tolerance or self._tolerance(scope, later)
            stated = [case.tolerance, *case.tolerance.per_key.values()]
            if not case.is_noisy and any(one.confidence for one in stated):
                raise self._refusal("tolerance", "`confidence` has no effect without `runs`. Add that, or remove it.")
            # With `isolate`, expected runs in float64, so a model may be checked against itself.
            if not case.isolate and _is_same(case.sides["actual"], case.sides["expected"]):
                raise VerifierError(
                    "`actual` and `expected` are the same source, so the check could never fail. Change one."
                )
        for key, why in sense.about_isolate(case) if case.isolate else ():
            raise self._refusal(key or "isolate", why)
        case.benchmark = case.benchmark and case.sides["actual"].is_live
        asked = case.repeat if "repeat" in keys and not case.is_noisy else 1
        case.evaluations = max(asked, 2 if case.deterministic else 1)
        if case.evaluations > 1:
            case.sides["actual"] = case.sides["actual"].changed(partial(_repeated, times=case.evaluations))
        self._apply_device_flag(case)
        return case

    def _refusal(self, key: str, problem: str) -> VerifierError:
        return VerifierError(problem, key=key, position=self.check.position(key))

    def _with_settings(self, params: Params, scope: Params, seed: int) -> Case:
        check, keys = self.check, self.check.keys
        settings = {key: expr.resolve(keys[key], scope) for key in SCALARS if key in keys}
        settings |= {key: as_list(expr.resolve(keys[key], scope)) for key in LISTS if key in keys}
        name = sweeps.case_name(expr.resolve(keys["name"], scope), params)
        case = Case(check.document.name, check.own.position.line, self.check_name, name, **settings)
        case.params, case.scope, case.seed, case.folder = params, scope, seed, check.document.folder
        if str(case.xfail).lower() in ("false", "none", ""):
            case.xfail = None
        if "must_fail" in keys:
            case.must_fail = self._must_fail(expr.resolve(keys["must_fail"], scope))
        if "accept" in keys:
            case.accept = list(map(self._acceptance, as_list(expr.resolve(keys["accept"], scope))))
        case.accept += self.given.accept
        case.gpu, case.autotune = self._gpu(case), self.given.autotune or case.autotune
        if "gradients" in keys:
            case.gradients, case.upstream = self._gradients(expr.resolve(keys["gradients"], scope))
        if case.ranks and ("rank" in scope or scope.get("ranks", case.ranks) != case.ranks):
            raise VerifierError("with `ranks`, the names `rank` and `ranks` are the group's. Rename the variable.")
        for name in case.requires:
            if not all(part.isidentifier() for part in name.split(".")):
                raise self._refusal("requires", f"`{name}` is not a name to import, such as `torch`.")
        return case

    def _must_fail(self, given: object) -> bool | Kind:
        word = str(given).lower()
        if word in OLD_TRUTH:
            return OLD_TRUTH[word]
        if word not in FAILING_KINDS:
            hint = did_you_mean(word, FAILING_KINDS)
            raise self._refusal("must_fail", f"`must_fail` is true, false or a finding's kind, not `{given}`.{hint}")
        return Kind(word)

    def _acceptance(self, given: object) -> Acceptance:
        if isinstance(given, dict) and ("kind" not in given or given.keys() - {"kind", "at", "why"}):
            raise self._refusal("accept", "an item of `accept` is a finding's kind, or {kind, at, why}.")
        try:
            if isinstance(given, dict):
                return Acceptance.of(**{key: str(text) for key, text in given.items()})
            return Acceptance.parse(str(given))
        except VerifierError as error:
            raise error.at(self.check.position("accept")) from None

    def _gpu(self, case: Case) -> str | None:
        """A card that the matrix sweeps is part of the case's name, so --gpu does not replace it."""
        written = self.check.keys.get("gpu")
        if isinstance(written, expr.Field) and written.names & case.params.keys():
            return case.gpu
        if written is None and "gpu" in case.params and case.params["gpu"] in choices_of("gpu"):
            return str(case.params["gpu"])
        return self.given.gpu or case.gpu

    def _gradients(self, given: Any) -> tuple[list[str], Upstream]:
        if not isinstance(given, dict):
            return as_list(given), Upstream()
        if "inputs" not in given or given.keys() - {"inputs", "outputs", "layout"}:
            raise self._refusal("gradients", "`gradients` is a list of inputs, or {inputs, outputs, layout}.")
        for _, why in sense.about_layout(given.get("layout")):
            raise self._refusal("gradients", why)
        outputs = as_list(given["outputs"]) if "outputs" in given else None
        return as_list(given["inputs"]), Upstream(outputs, given.get("layout", "contiguous"))

    def _apply_device_flag(self, case: Case) -> None:
        if not ((flag := self.given.device) or case.device):
            return
        sources = list(case.sources())
        for source in sources:
            if case.device in source.refused_devices and not flag:
                problem = f"a `{source.kind}` source cannot run with `device: {case.device}`. Remove `device`."
                raise self._refusal("device", problem)
        case.must_launch = case.device == "simulator"
        if flag and any(source.has_kernels for source in sources):
            case.device, case.must_launch = flag, case.must_launch and flag == "simulator"
        elif flag == "simulator" and case.device in ("cuda", "auto"):
            case.device = flag if any(source.takes_simulator for source in sources) else case.device

    def _tolerance(self, scope: Params, later: Names) -> Tolerance:
        check = self.check
        named = expr.LazyScope(check.document.sections["tolerances"], lambda one: expr.resolve(one, scope, later))
        own = check.keys.get("tolerance", {})
        try:
            policy = tolerances.read(expr.resolve(own, scope, later), named, "baseline" in check.keys)
        except VerifierError as error:
            error.at(getattr(own, "positions", {}).get(error.key) or check.position("tolerance"))
            raise
        if not any(fields_in(check.policies())):
            self.fixed_tolerance = policy
        return policy


def _source(written: Mapping, scope: Params, later: Names, run: int = 0) -> Source:
    command = command_of(written, scope, run) if "run" in written else None
    keys = {key: item for key, item in written.items() if key not in ("run", "env")}
    keys = expr.resolve(keys, scope | {"tmp": SCRATCH} if command else scope, later)
    if "file" in keys and not isinstance(keys["file"], str | expr.Field):
        keys = {"values": keys["file"]}  # a lone `${{ }}` gave numbers
    source = sense.record_of(keys, written, command)
    for key, why in (*source.objections_when_computed(), *sense.about_layout(source.layout)):
        raise VerifierError(why, key=key, position=written.positions.get(key, written.position))
    return source


def _side(written: Mapping, scope: Params, later: Names) -> Source:
    source = _source(written, scope, later)
    if (count := source.run_count) is None:
        return source
    position = written.positions["runs"]
    if not isinstance(count, int) or count > MOST_RUNS:
        raise VerifierError(f"`runs` is a number up to {MOST_RUNS:,} that uses no input.", position=position)
    name = source.file if isinstance(source, StoredSource) else ""
    if source.path and glob.has_magic(name) and not os.path.exists(source.path):
        return source
    seed = cast(int, scope["seed"])
    runs = tuple(_source(written, scope | {"seed": seed + run}, later, run) for run in range(count))
    if source.path and not source.command and len({run.path for run in runs}) < count:
        raise VerifierError(
            f"`runs` needs {count} files, and `{name}` is one.",
            hint="Give a glob, put ${{ seed }} in its name, or add a `run` command.",
            position=position,
        )
    return replace(source, runs=runs)


def _repeated(source: Source, times: int) -> Source:
    if not (command := source.command):
        return source
    return replace(
        source, repeats=tuple(replace(source, command=replace(command, repetition=n)) for n in range(1, times))
    )


def _comparable(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _comparable(item) for key, item in tree.items()}
    return [_comparable(item) for item in tree] if isinstance(tree, list) else getattr(tree, "text", tree)


def _is_same(actual: Source, expected: Source) -> bool:
    if type(actual) is not type(expected) or actual.named_file is None or actual.command != expected.command:
        return False
    first, second = (
        _comparable(source.written())
        | {source.kind: os.path.realpath(os.path.join(source.folder, _comparable(source.named_file)))}
        for source in (actual, expected)
    )
    return first == second
