"""Where a case's values come from: one record for each kind of source.

A record holds the keys that the spec gave, and answers what planning and the worker need to know of it. Until
`computed` has been applied in a worker, any key may still hold an expression that needs the inputs or the rank.

The parent process reads these records and must not import NumPy, so each only names the code that loads it.
"""

import operator
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, NotRequired, Self, TypedDict, TypeVar

from verifier.model.command import Command
from verifier.model.wording import as_list, did_you_mean

FINDERS = ("metric", "pattern", "field", "chars")  # the keys that find a log's values
# These take a list or its only item, and a record holds the list.
LIST_KEYS = frozenset({"keys", "shape", "sprinkle", "inplace", "clobbers", "returns", "layers", "sources"})

Resolve = Callable[[Any], Any]  # computes the expressions in one key's value


@dataclass(frozen=True)
class Typed:
    """Numbers as they were typed in `values`. The wrapper keeps tree walks out of a long list."""

    data: Any


class Objection(NamedTuple):
    """What the schema cannot say: keys that need each other, exclude each other, or name something."""

    key: str | None
    why: str


class Declared(NamedTuple):
    """What a spec alone says of an array. None is what only a run can tell."""

    dtype: str | None
    shape: Sequence[int] | None


def unknown_inputs(key: str, names: object, known: list[str]) -> Iterator[Objection]:
    for name in as_list(names):
        if isinstance(name, str) and name not in known:
            yield Objection(key, f"`{key}` names `{name}`, which is not an input.{did_you_mean(name, known)}")


def _flat_list(value: object) -> list[Any]:
    """A lone expression is a list's only item until it is computed, and then it may turn out to be the list."""
    items = as_list(value)
    return as_list(items[0]) if len(items) == 1 else items


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Source:
    """The keys that all kinds share, and the answers that hold unless a kind gives its own."""

    kind: ClassVar[str]  # the key that says what it is
    attributes: ClassVar[Mapping[str, str]] = {}  # for the keys whose attribute has another name
    loader: ClassVar[str]  # the function from a source and a `Request` to its value, as `module:name`
    is_stored: ClassVar[bool] = False
    is_computed: ClassVar[bool] = False  # it can be evaluated again, on other inputs
    is_live: ClassVar[bool] = False  # it is a call under guard
    has_kernels: ClassVar[bool] = False  # so it takes a GPU where there is one, and otherwise the simulator
    finds_own_gpu: ClassVar[bool] = False  # it can use a GPU that its case was not placed on
    refused_devices: ClassVar[tuple[str, ...]] = ()
    uses_triton: ClassVar[bool] = False

    folder: str = ""  # of the spec that holds it
    where: str = ""  # file:line
    stated: tuple[str, ...] = ()  # the keys that the spec gave, but for `run` and `env`
    command: Command | None = None
    run_count: int | None = None  # the key `runs`
    # With `runs`, the source as each seed makes it. Empty for a glob, whose files are the runs.
    runs: tuple["Source", ...] = ()
    repeats: tuple["Source", ...] = ()  # the same source, for each further time that its command runs
    dtype: str | None = None
    layout: str | Sequence[int] = "contiguous"
    # The keys that shape its value, in the order that they apply.
    rename: Mapping[str, str] = field(default_factory=dict)
    keys: Sequence[str] | None = None
    key: str | None = None
    duplicates: str | None = None
    step_range: Sequence[float | None] | None = None
    transform: object = None
    reduce: str | None = None

    # Written once, since generating them for each kind slows the start of every command.
    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.written()})"

    @classmethod
    def _attribute(cls, key: str) -> str:
        return "run_count" if key == "runs" else cls.attributes.get(key, key)

    @classmethod
    def read(cls, keys: Mapping[str, Any], folder: str = "", where: str = "", command: Command | None = None) -> Self:
        """From a spec's mapping that the schema allows."""
        stated = tuple(key for key in keys if key not in ("run", "env"))
        given = {cls._attribute(key): cls._held(key, keys[key]) for key in stated}
        return cls(folder=folder, where=where, stated=stated, command=command, **given)

    @classmethod
    def _held(cls, key: str, value: Any) -> Any:
        return _flat_list(value) if key in LIST_KEYS else value

    def _written(self, key: str) -> Any:
        return getattr(self, self._attribute(key))

    def written(self) -> dict[str, Any]:
        """Its stated keys, as YAML would give them."""
        return {key: self._written(key) for key in self.stated}

    def computed(self, resolve: Resolve) -> Self:
        changes = {}
        for key in self.stated:
            new = resolve(old := self._written(key))
            # Most sources have nothing left to compute, and a plan may have thousands.
            if new is not old and not (isinstance(old, list) and all(map(operator.is_, old, new))):
                changes[self._attribute(key)] = self._held(key, new)
        return replace(self, **changes) if changes else self

    def changed(self, change: Callable[["Source"], "Source"]) -> "Source":
        """With `change` applied to each of `every_reading`."""
        if self.runs:
            return replace(self, runs=tuple(run.changed(change) for run in self.runs))
        return replace(change(self), repeats=tuple(map(change, self.repeats))) if self.repeats else change(self)

    def every_reading(self) -> Iterator["Source"]:
        """The sources that are really loaded for this one."""
        for run in self.runs or (self,):
            yield run
            yield from run.repeats

    def objections(self, inputs: list[str]) -> Iterator[Objection]:
        """To the source as it was written. `inputs` are those that it can see."""
        yield from ()

    def objections_when_computed(self) -> Iterator[Objection]:
        """To what its expressions gave while planning."""
        yield from _about_range("step_range", self.step_range, least_width=0)
        for old, new in self.rename.items():
            if isinstance(new, str) and new.count("*") > old.count("*"):
                yield Objection("rename", f"`{new}` has more `*` than `{old}` can fill.")

    @property
    def expressions(self) -> list[object]:
        """Everything that may hold one."""
        return list(vars(self).values())

    @property
    def path(self) -> str | None:
        """The data file, where it is known before the case runs."""
        return None

    def at(self, path: str) -> Self:
        """The same source, read from there."""
        return self

    @property
    def named_file(self) -> str | None:
        """Its file or function. Two sides that agree in that and in all their keys could never disagree."""
        return None

    @property
    def wanted_unit(self) -> str | None:
        return None

    @property
    def states_its_end(self) -> bool:
        """Whether a series that stopped early would be noticed."""
        return self.step_range is not None and self.step_range[1] is not None

    @property
    def declared(self) -> Declared | None:
        """None unless it is certainly an array."""
        return None

    def _declared_as(self, dtype: str | None, shape: Sequence[int] | None) -> Declared:
        is_reshaped = any(item is not None for item in (self.transform, self.reduce, self.key, self.keys))
        return Declared(None, None) if is_reshaped else Declared(dtype, shape)

    @property
    def may_draw(self) -> bool:
        """Whether another seed may give other values."""
        return False

    @property
    def needs_torch(self) -> bool:
        return False

    @property
    def gives_gradients(self) -> bool:
        return False

    @property
    def stays_on_host(self) -> bool:
        """Whatever the check's `device` is."""
        return True

    @property
    def takes_simulator(self) -> bool:
        """Whether it can launch kernels that the spec does not name, which `device: simulator` would then watch."""
        return self.command is not None


SourceT = TypeVar("SourceT", bound=Source)


def _about_range(key: str, ends: object, least_width: int) -> Iterator[Objection]:
    if not isinstance(ends, list):
        return
    are_numbers = all(isinstance(end, int | float) for end in ends)
    if len(ends) != 2 or (are_numbers and ends[1] - ends[0] < least_width):
        yield Objection(key, f"`{key}` is {ends}, which holds nothing. Give [start, end].")


# Values that the spec itself gives.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ValuesSource(Source):
    """Numbers typed in the spec."""

    kind = "values"
    loader = "verifier.sources.generated:load_values"

    values: Any  # `Typed`, or what expressions gave


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RampSource(Source):
    """Element j is `start + j*increment`."""

    kind = "ramp"
    attributes: ClassVar = {"ramp": "start"}
    loader = "verifier.sources.generated:load_ramp"

    start: float
    increment: float = 1
    shape: Sequence[int]

    @property
    def stored_dtype(self) -> str:
        return self.dtype or "float32"

    @property
    def declared(self) -> Declared:
        return self._declared_as(self.stored_dtype, self.shape)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RandomSource(Source):
    """Seeded draws."""

    kind = "random"
    attributes: ClassVar = {"random": "distribution"}
    loader = "verifier.sources.generated:load_random"

    distribution: str
    shape: Sequence[int]
    mean: float = 0
    std: float = 1
    low: float = 0
    high: float = 1
    sprinkle: Sequence[float] = ()

    def objections(self, inputs: list[str]) -> Iterator[Objection]:
        if not isinstance(self.distribution, str):
            return
        for key in ("low", "high") if self.distribution == "normal" else ("mean", "std"):
            if key in self.stated:
                yield Objection(key, f"`{key}` has no effect on `random: {self.distribution}`.")
        if self.distribution == "integers" and "high" not in self.stated:
            yield Objection("random", "`random: integers` needs `high`, the exclusive upper end.")

    @property
    def stored_dtype(self) -> str:
        return self.dtype or ("int64" if self.distribution == "integers" else "float32")

    @property
    def declared(self) -> Declared:
        return self._declared_as(self.stored_dtype, self.shape)

    @property
    def may_draw(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PluginSource(Source):
    """A source that another package adds. Its own key is the name of its entry point."""

    kind = "plugin"
    attributes: ClassVar = {"options": "plugin_options"}
    loader = "verifier.sources.generated:load_plugin"
    shared_keys: ClassVar = (
        *("options", "dtype", "runs", "layout"),
        *("rename", "keys", "key", "duplicates", "step_range", "transform", "reduce"),
    )

    name: str
    value: object
    plugin_options: Mapping[str, object] = field(default_factory=dict)
    idle_keys: tuple[str, ...] = ()  # those of other kinds. The schema cannot refuse them, as it knows no plugin

    @classmethod
    def named(cls, name: str, keys: Mapping[str, Any], folder: str, where: str) -> Self:
        own = {key: item for key, item in keys.items() if key in cls.shared_keys}
        idle = tuple(key for key in keys if key != name and key not in own)
        return cls.read({"name": name, "value": keys[name], "idle_keys": idle} | own, folder, where)

    def objections(self, inputs: list[str]) -> Iterator[Objection]:
        for key in self.idle_keys:
            yield Objection(key, f"`{key}` has no effect on a `{self.name}` source. Its own keys go in `options`.")


# Values in files.


class RawArray(TypedDict):
    """One entry of `fields`."""

    dtype: Any
    shape: NotRequired[int | Sequence[int] | None]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StoredSource(Source):
    """`file` may also be a folder or a glob."""

    is_stored = True

    file: str
    format: str | None = None
    step: str | int | None = None
    unit: str | None = None

    @property
    def path(self) -> str | None:
        if not isinstance(self.file, str):
            return None
        return os.path.normpath(os.path.join(self.folder, os.path.expanduser(self.file)))

    def at(self, path: str) -> Self:
        return replace(self, file=path)

    @property
    def named_file(self) -> str:
        return self.file

    @property
    def wanted_unit(self) -> str | None:
        return self.unit


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FileSource(StoredSource):
    """An array, series or bundle on disk."""

    kind = "file"
    loader = "verifier.sources.stored:load_file"

    shape: Sequence[int] | None = None
    offset: int | None = None
    fields: Mapping[str, RawArray] | None = None
    byte_order: str | None = None
    blanks: str | None = None
    labels: str | int | None = None
    separator: str | None = None
    header: str | int | None = None

    @property
    def declared(self) -> Declared:
        return self._declared_as(self.dtype, self.shape)

    @property
    def needs_torch(self) -> bool:
        return str(self.file).endswith((".pt", ".pth", ".ckpt"))


class Query(NamedTuple):
    """What to look for in a log."""

    finder: str
    target: Any
    start: str | None = None  # the key `from`
    lines: str | None = None
    step: str | int | None = None
    until: str | None = None

    @property
    def step_label(self) -> str | None:
        """The label that `step` gives, where it gives one."""
        return self.step if isinstance(self.step, str) and self.step != "none" else None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LogSource(StoredSource):
    """Values found in a program's output."""

    kind = "log"
    attributes: ClassVar = {"log": "file", "from": "start", "field": "field_number"}
    loader = "verifier.sources.stored:load_log"

    metric: str | list[str] | None = None  # a list gives a bundle, even of one
    pattern: str | None = None
    field_number: int | None = None
    chars: Sequence[int] | None = None
    start: str | None = None
    until: str | None = None
    lines: str | None = None
    count: int | None = None

    def objections(self, inputs: list[str]) -> Iterator[Objection]:
        if sum(key in self.stated for key in (*FINDERS, "format")) != 1:
            choices = "`metric`, `pattern`, `field` and `chars`, or `format: text`"
            yield Objection("log", f"a log needs exactly one of {choices}. `verifier inspect` suggests one.")
        for key in ("count", "step", "unit") if self.format else ():
            if key in self.stated:
                advice = "Remove it, or use a finder such as `metric`."
                yield Objection(key, f"`{key}` has no effect on a whole text. {advice}")

    def objections_when_computed(self) -> Iterator[Objection]:
        for key, text in (("pattern", self.pattern), ("lines", self.lines)):
            if not isinstance(text, str):
                continue
            try:
                compiled = re.compile(text)
            except (re.error, OverflowError, RecursionError) as error:
                yield Objection(key, f"`{key}` is not a regular expression: {error}.")
                continue
            value_groups = compiled.groups - (1 if "step" in compiled.groupindex else 0)
            if key == "pattern" and not value_groups:
                yield Objection(key, r"`pattern` needs a group around the value, as in 'loss (\S+)'.")
        yield from _about_range("chars", self.chars, least_width=1)  # its end is left out
        yield from super().objections_when_computed()

    @property
    def path(self) -> str | None:
        return None if self.command and self.file == "output" else super().path

    @property
    def states_its_end(self) -> bool:
        return self.count is not None or super().states_its_end

    @property
    def queries(self) -> list[Query]:
        """One for each metric, one for any other finder, and none for a whole text."""
        chars = None if self.chars is None else [tuple(as_list(self.chars))]
        finders = zip(FINDERS, (self.metric, self.pattern, self.field_number, chars), strict=True)
        return [
            Query(finder, target, self.start, self.lines, self.step, self.until)
            for finder, targets in finders
            for target in as_list(targets)
        ]


# Values that code computes from the inputs.


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ComputedSource(Source):
    """An expression or a call."""

    is_computed = True
    follows_upcast: ClassVar[bool] = True  # compiled code has its types built in

    upcast: str | None = None

    @property
    def arguments(self) -> list[object]:
        """The expressions through which the inputs reach its code, each time that it runs."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExpressionSource(ComputedSource):
    """An expression over copies of the inputs."""

    loader = "verifier.sources.expression:load"

    code: object  # one expression, or a mapping of them

    @property
    def arguments(self) -> list[object]:
        return [self.code]

    @property
    def may_draw(self) -> bool:
        codes = self.code.values() if isinstance(self.code, dict) else [self.code]
        return any("rand" in str(code) for code in codes)


class NumpySource(ExpressionSource):
    kind = "numpy"
    attributes: ClassVar = {"numpy": "code"}


class TorchSource(ExpressionSource):
    kind = "torch"
    attributes: ClassVar = {"torch": "code"}
    needs_torch = gives_gradients = takes_simulator = True
    stays_on_host = False


class Output(NamedTuple):
    """A buffer for a call to write. What is not stated comes from the array that it is `like`."""

    like: str | None = None
    shape: Sequence[int] | None = None
    dtype: str | None = None
    fill: complex | None = None  # in place of poison


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LiveSource(ComputedSource):
    """A call under guard. These are the keys that the guard acts on, and the schema says which kinds take each."""

    loader = "verifier.sources.call:load"
    launcher: ClassVar[str]  # the function from a `Call` to its `Launcher`
    compiler: ClassVar[str | None] = None  # the function that `validate --compile` calls
    is_live = True
    follows_upcast = False
    runs_users_python: ClassVar[bool] = False
    is_reusable: ClassVar[bool] = False  # as a reference it is made once, however often it is evaluated

    target: Any  # its file, or `file.py:name`. From `verifier.check`, the function itself
    args: Sequence[object] = ()
    kwargs: Mapping[str, object] = field(default_factory=dict)
    outputs: Mapping[str, Output] = field(default_factory=dict)
    inplace: Sequence[str] = ()
    clobbers: Sequence[str] = ()
    returns: Sequence[str] = ()
    layers: Sequence[str] = ()
    init: list[object] | Mapping[str, object] | None = None
    weights: str | None = None

    @classmethod
    def _held(cls, key: str, value: Any) -> Any:
        if key != "outputs":
            return super()._held(key, value)
        held = super()._held
        return {name: Output(**{own: held(own, item) for own, item in keys.items()}) for name, keys in value.items()}

    def _written(self, key: str) -> Any:
        if key != "outputs":
            return super()._written(key)
        return {
            name: {own: item for own, item in output._asdict().items() if item is not None}
            for name, output in self.outputs.items()
        }

    def objections(self, inputs: list[str]) -> Iterator[Objection]:
        yield from unknown_inputs("inplace", self.inplace, inputs)
        yield from unknown_inputs("clobbers", self.clobbers, inputs)
        for name in self.clobbers:
            if name in self.inplace:
                why = f"`{name}` is in `inplace` too, which makes it part of the result. Keep one."
                yield Objection("clobbers", why)
        models = list(inputs)
        for name, output in self.outputs.items():
            if name in inputs:
                why = f"`{name}` is an input too. Rename the output, or list the input in `inplace`."
                yield Objection("outputs", why)
            if output.like is None and output.shape is None:
                yield Objection("outputs", f"the output `{name}` needs `like`, or `shape` and `dtype`.")
            for objection in unknown_inputs("like", output.like, models):
                yield Objection("outputs", objection.why)
            models.append(name)

    def _about_python_target(self) -> Iterator[Objection]:
        if isinstance(self.target, str) and not re.fullmatch(r".+:[\w.]+", self.target):
            why = f"`{self.kind}` names a function in a file or module, as in `kernels.py:softmax`."
            yield Objection(self.kind, why)

    def _about_returning_nothing(self) -> Iterator[Objection]:
        if not self.result_buffers:
            why = f"a `{self.kind}` call returns nothing. Declare its `outputs`, or list inputs in `inplace`."
            yield Objection(self.kind, why)

    @property
    def expressions(self) -> list[object]:
        return [*super().expressions, *map(list, self.outputs.values())]

    @property
    def arguments(self) -> list[object]:
        return [self.args, self.kwargs]

    @property
    def result_buffers(self) -> list[str]:
        """Where there are none, the result is what the call returns."""
        return [*self.outputs, *self.inplace]

    @property
    def title(self) -> str:
        return str(self.target)

    @property
    def named_file(self) -> str:
        return self.target

    @property
    def may_draw(self) -> bool:
        return "rand" in str(self.target)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PythonSource(LiveSource):
    """A function, or what a class or a factory makes of `init`."""

    kind = "python"
    attributes: ClassVar = {"python": "target", "as": "arrays_as"}
    launcher = "verifier.live.python:prepare"
    follows_upcast = runs_users_python = is_reusable = True

    arrays_as: str = "torch"

    def objections(self, inputs: list[str]) -> Iterator[Objection]:
        yield from self._about_python_target()
        yield from super().objections(inputs)
        if "returns" in self.stated and self.result_buffers:
            why = "`returns` has no effect: with `outputs` or `inplace`, those buffers are the result."
            yield Objection("returns", why)
        for key in ("weights", "layers"):
            if key in self.stated and self.init is None:
                yield Objection(key, f"`{key}` needs a module. Add `init`, with `[]` if it is made with no arguments.")

    @property
    def may_draw(self) -> bool:
        return True

    @property
    def needs_torch(self) -> bool:
        return self.arrays_as != "numpy"

    @property
    def gives_gradients(self) -> bool:
        return self.needs_torch and not self.result_buffers

    @property
    def stays_on_host(self) -> bool:
        return not self.needs_torch

    @property
    def takes_simulator(self) -> bool:
        return True


class OnnxSource(LiveSource):
    """A model that ONNX Runtime runs. `kwargs` are its feeds."""

    kind = "onnx"
    attributes: ClassVar = {"onnx": "target"}
    launcher = "verifier.live.onnx:prepare"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TritonSource(LiveSource):
    """A Triton kernel, launched on `grid`."""

    kind = "triton"
    attributes: ClassVar = {"triton": "target"}
    launcher = "verifier.live.triton:prepare"
    compiler = "verifier.worker.modes.compile.building:triton_kernel"
    has_kernels = uses_triton = runs_users_python = True
    needs_torch = True
    stays_on_host = False

    grid: object = None

    def objections(self, inputs: list[str]) -> Iterator[Objection]:
        yield from self._about_python_target()
        yield from self._about_returning_nothing()
        yield from super().objections(inputs)

    @property
    def arguments(self) -> list[object]:
        return [*super().arguments, self.grid]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CompiledSource(LiveSource):
    """C, C++ or CUDA. `target` is its file."""

    function: str = ""
    flags: str | Sequence[str] = ()
    sources: Sequence[str] = ()  # more files to build and link

    def objections(self, inputs: list[str]) -> Iterator[Objection]:
        yield from self._about_returning_nothing()
        yield from super().objections(inputs)

    @property
    def flag_words(self) -> tuple[str, ...]:
        return tuple(shlex.split(self.flags) if isinstance(self.flags, str) else map(str, self.flags))

    @property
    def title(self) -> str:
        return self.function


class CSource(CompiledSource):
    """A function in a C, C++ or CUDA file, or in a shared library."""

    kind = "c"
    attributes: ClassVar = {"c": "target"}
    launcher = "verifier.live.c:prepare"
    compiler = "verifier.worker.modes.compile.building:c_function"
    finds_own_gpu = True  # from its .cu file


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CudaSource(CompiledSource):
    """A `kernel`, or a host `function` that launches its own."""

    kind = "cuda"
    attributes: ClassVar = {"cuda": "target"}
    launcher = "verifier.live.cuda.launcher:prepare"
    compiler = "verifier.worker.modes.compile.building:cuda_code"
    has_kernels = True
    refused_devices = ("cpu", "interpreter")
    stays_on_host = False

    kernel: str = ""
    grid: object = None
    block: object = None
    shared_memory: object = 0

    def objections(self, inputs: list[str]) -> Iterator[Objection]:
        yield from super().objections(inputs)
        if bool(self.kernel) == bool(self.function):
            choices = "`kernel` (a __global__ function) and `function` (a host launcher)"
            yield Objection("cuda", f"a `cuda` source needs one of {choices}.")
        elif self.kernel and (self.grid is None or self.block is None):
            yield Objection("kernel", "a `kernel` needs `grid` and `block`.")
        elif self.function:
            for key in ("grid", "block", "shared_memory"):
                if key in self.stated:
                    yield Objection(key, f"`{key}` has no effect with `function`, which makes its own launch.")

    def objections_when_computed(self) -> Iterator[Objection]:
        yield from super().objections_when_computed()
        if str(self.target).endswith(".ptx") and self.function:
            yield Objection("function", "a .ptx file holds no host code. Give `kernel`, `grid` and `block`.")

    @property
    def arguments(self) -> list[object]:
        return [*super().arguments, self.grid, self.block, self.shared_memory]

    @property
    def title(self) -> str:
        return self.kernel or self.function


KINDS: Mapping[str, type[Source]] = {
    record.kind: record
    for record in (
        *(ValuesSource, FileSource, LogSource, RandomSource, RampSource, NumpySource, TorchSource),
        *(PythonSource, CSource, CudaSource, TritonSource, OnnxSource),
    )
}
