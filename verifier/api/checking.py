"""`verifier.check`: the guarded call in this process, on the caller's own tensors or arrays."""

import contextlib
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Required, TypedDict, cast

import numpy as np

from verifier import expr
from verifier.api import nested
from verifier.api.comparing import Accept, acceptances, warn_of
from verifier.arrays import convert, dtypes
from verifier.arrays.values import Dense, Value
from verifier.judging.status import Demands, conclude
from verifier.live import bits
from verifier.live.arguments import Built
from verifier.live.gradients import PARAMETERS
from verifier.live.layouts import NAMES as LAYOUTS
from verifier.live.layouts import own_layout
from verifier.live.modules import Model
from verifier.live.patches import Patches
from verifier.live.watch import Watch
from verifier.model.case import Case, Upstream
from verifier.model.errors import Unavailable, UsageError, VerifierError
from verifier.model.findings import Finding
from verifier.model.result import CaseResult, Status
from verifier.model.settings import Settings
from verifier.model.sources import PythonSource
from verifier.model.wording import as_list, did_you_mean
from verifier.numerics.keys import read as read_tolerance
from verifier.sources.request import Assignment, Inputs
from verifier.worker.case import examine

if TYPE_CHECKING:
    from torch import Tensor

Name = int | str  # an argument, by position or by keyword


class Gradients(TypedDict, total=False):
    """The long form of `gradients`."""

    inputs: Required[Sequence[Name]]
    outputs: Sequence[Name]
    layout: str | list[int]


_PATCHES = Patches()  # one for the process, which then looks at each module only once


def _is_plain_tensor(item: Any) -> bool:
    torch = sys.modules["torch"]
    is_dense = type(item) in (torch.Tensor, torch.nn.Parameter) and item.layout == torch.strided and not item.is_nested
    return is_dense and not item.is_meta and str(item.dtype).removeprefix("torch.") in dtypes.NAMES


class Arguments:
    """The caller's arguments. Their arrays become the inputs, and each call gets its own."""

    def __init__(self, args: Sequence[Any], kwargs: Mapping[str, object]) -> None:
        self.positional = {str(position): item for position, item in enumerate(args)}
        self.keywords = dict(kwargs)
        self.leaves: dict[str, object] = {}  # the caller's own objects
        self.unguarded: dict[str, object] = {}  # actual's latest copy of each array that fits no guarded buffer
        for name, item in (self.positional | self.keywords).items():
            nested.rebuilt(item, name, self.leaves.setdefault)
        tensors = {name: cast("Tensor", item) for name, item in self.leaves.items() if convert.is_tensor(item)}
        self.takes_torch = bool(tensors)
        self.gpu = self._one_gpu(tensors)
        self.arrays: Mapping[str, object]
        if tensors:
            # Beside a GPU's tensors, one on the host holds sizes or a scalar, and is passed as it is.
            self.arrays = {n: t for n, t in tensors.items() if _is_plain_tensor(t) and t.is_cuda == bool(self.gpu)}
        else:
            plain = {name: item for name, item in self.leaves.items() if type(item) is np.ndarray}
            self.arrays = {name: item for name, item in plain.items() if item.dtype.name in dtypes.NAMES}

    @staticmethod
    def _one_gpu(tensors: Mapping[str, "Tensor"]) -> Any | None:
        devices = {tensor.device for tensor in tensors.values() if tensor.device.type not in ("cpu", "meta")}
        if len(devices) > 1 or any(device.type != "cuda" for device in devices):
            found = ", ".join(sorted(map(str, devices)))
            raise UsageError(f"`check` guards tensors on the host or on one CUDA device, and these are on {found}.")
        return next(iter(devices), None)

    def inputs(self) -> dict[str, Value]:
        return {name: convert.to_entry(array) for name, array in self.arrays.items()}

    def named(self, key: str, names: Name | Sequence[Name]) -> list[str]:
        """The arrays that `key` means. An argument that is a list or a dict stands for all that it holds."""
        found = []
        known = (
            [name for name, leaf in self.leaves.items() if convert.is_array(leaf)] if key == "clobbers" else self.arrays
        )
        for name in as_list(names):
            text = str(name + len(self.positional) if isinstance(name, int) and name < 0 else name)
            matches = [other for other in known if other == text or other.startswith(f"{text}.")]
            if not matches and not (key == "gradients" and name == PARAMETERS):
                hint = did_you_mean(text, self.arrays) or "There is none."
                raise UsageError(f"`{key}` names {name!r}, which is not a dense array among the arguments.", hint=hint)
            found += matches or [PARAMETERS]
        return list(dict.fromkeys(found))

    def _built(self, name: str, item: Any, is_actual: bool) -> Built:
        def build(scope: expr.Scope) -> Any:
            def fresh(path: str, leaf: Any) -> Any:
                if path in self.arrays:
                    return scope[path]
                copied = nested.own(leaf)
                if is_actual and convert.is_array(leaf):
                    self.unguarded[path] = copied
                return copied

            return nested.rebuilt(item, name, fresh)

        return Built(frozenset(self.arrays), build)

    def source(self, function: Callable[..., Any], is_actual: bool, **stated: Any) -> PythonSource:
        options = {
            "python": function,
            "args": [self._built(name, item, is_actual) for name, item in self.positional.items()],
            "kwargs": {name: self._built(name, item, is_actual) for name, item in self.keywords.items()},
            "as": "torch" if self.takes_torch else "numpy",
        }
        return PythonSource.read(options | {key: item for key, item in stated.items() if item})

    def changes_to_unguarded(self, clobbers: Sequence[str]) -> list[Finding]:
        """Sparse matrices, and NumPy's arrays beside tensors, are only compared with what they were."""
        watch = Watch()
        for name, given in self.unguarded.items():
            with contextlib.suppress(VerifierError):  # it holds no numbers that can be read, as an array of text
                if name not in clobbers and bits.difference(*map(convert.to_value, (self.leaves[name], given))):
                    watch.changed_input(name)
        return list(watch.failures.values())


def _giving_inputs(expected: Callable[..., Any], names: Sequence[str]) -> Callable[..., Any]:
    """With `inplace`, a reference may return those inputs' new values in order, or work in place too."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if (result := expected(*args, **kwargs)) is None:
            given = Arguments(args, kwargs).leaves
            result = [given[name] for name in names] if names[1:] else given[names[0]]
        is_in_order = names[1:] and isinstance(result, list | tuple) and len(result) == len(names)
        return dict(zip(names, result, strict=True)) if is_in_order else result

    return call


def _dtype_name(key: str, dtype: Any, choices: Sequence[str]) -> str | None:
    """From "float64", `torch.float64` or `np.float64`."""
    if dtype is None:
        return None
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    if name not in choices:
        raise UsageError(f"`{key}` cannot be {dtype!r}.", hint=did_you_mean(name, choices))
    return name


def _backward(gradients: Name | Sequence[Name] | Gradients, arguments: Arguments) -> tuple[list[str], Upstream]:
    stated: Gradients = gradients if isinstance(gradients, Mapping) else {"inputs": as_list(gradients)}
    if "inputs" not in stated or not stated.keys() <= Gradients.__annotations__.keys():
        raise UsageError("the long form of `gradients` has `inputs`, and may have `outputs` and `layout`.")
    layout = stated.get("layout", "contiguous")
    if isinstance(layout, str) and layout not in LAYOUTS:
        raise UsageError(f"`layout` cannot be {layout!r}.", hint=did_you_mean(layout, LAYOUTS))
    inputs = arguments.named("gradients", stated["inputs"])
    if inputs and not arguments.takes_torch:
        raise UsageError("`gradients` needs autograd, so the arguments must be torch tensors.")
    return inputs, Upstream([str(name) for name in as_list(stated.get("outputs"))] or None, layout)


@contextlib.contextmanager
def _leaving_no_trace(arguments: Arguments, tracks_gradients: bool) -> Iterator[None]:
    """The guard seeds every generator, and the caller's next draw must not notice."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()
            stack.enter_context(torch.random.fork_rng(gpus))
            if arguments.gpu:
                stack.enter_context(torch.cuda.device(arguments.gpu))
            if tracks_gradients:
                stack.enter_context(torch.inference_mode(False))
                stack.enter_context(torch.enable_grad())
        stack.callback(_PATCHES.keep)
        yield


def check(
    actual: Callable[..., Any],
    expected: Callable[..., Any],
    *,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, object] | None = None,
    tolerance: str | Mapping[str, object] | None = None,
    upcast: Literal["float32", "float64"] | None = None,
    gradients: Name | Sequence[Name] | Gradients = (),
    clobbers: Name | Sequence[Name] = (),
    inplace: Name | Sequence[Name] = (),
    returns: Sequence[str] = (),
    dtype: str | None = None,
    repeat: int = 2,
    deterministic: bool = False,
    strict: bool = False,
    accept: Accept = (),
    allow_empty: bool = False,
    keys: str | Sequence[str] = (),
    seed: int = 0,
) -> CaseResult:
    """Call both functions, or modules, on guarded copies of the arguments, and compare what they give.

    The keywords are a spec's keys. `upcast` is for `expected`, and `inplace` and `dtype` are for `actual`.
    Inputs are named by position or by keyword, as in `gradients=[0, "weight"]`.

    Returns the result where it passed, and raises an `AssertionError` that explains it where it failed.
    `VerifierError` is raised where nothing could be compared, as when a call raises.
    """
    __tracebackhide__ = True
    for side, function in (("actual", actual), ("expected", expected)):
        if not callable(function):
            raise UsageError(f"`{side}` must be a function or a module.", hint="To compare values, use `assert_close`.")
    if not isinstance(args, list | tuple):
        raise UsageError("`args` must be a list of the arguments, as in `args=[x]`.")
    if not (isinstance(repeat, int) and repeat >= 1 and isinstance(seed, int) and seed >= 0):
        raise UsageError("`repeat` is a whole number from 1, and `seed` one from 0.")
    arguments = Arguments(args, kwargs or {})
    scratch, results = arguments.named("clobbers", clobbers), arguments.named("inplace", inplace)
    case = Case("", 0, "check", "check", seed=seed, repeat=repeat, deterministic=deterministic, strict=strict)
    case.accept = list(acceptances(accept))
    case.gradients, case.upstream = _backward(gradients, arguments)
    if results and (case.gradients or returns):
        raise UsageError("with `inplace` those inputs are the result, so `gradients` and `returns` do not apply.")
    case.tolerance = read_tolerance({} if tolerance is None else tolerance)
    case.device = "cuda" if arguments.gpu else None
    case.sides = {
        "actual": arguments.source(
            actual,
            is_actual=True,
            clobbers=scratch,
            inplace=results,
            returns=returns,
            keys=keys,
            dtype=_dtype_name("dtype", dtype, dtypes.NAMES),
        ),
        "expected": arguments.source(
            _giving_inputs(expected, results) if results and not Model.behind(expected) else expected,
            is_actual=False,
            clobbers=scratch + results,
            returns=returns,
            keys=keys,
            upcast=_dtype_name("upcast", upcast, ("float32", "float64")),
        ),
    }
    inputs = arguments.inputs()
    layouts = {name: own_layout(value) for name, value in inputs.items() if isinstance(value, Dense)}
    assignment = Assignment(case, patches=_PATCHES, given=Inputs(inputs, layouts))
    try:
        with _leaving_no_trace(arguments, bool(case.gradients)):
            judgement = examine(assignment, Settings())
    except Unavailable as missing:
        raise VerifierError(f"this machine cannot run the call: {missing}") from None
    judgement.findings[:0] = arguments.changes_to_unguarded(scratch)
    result = conclude(judgement, Demands(allow_empty, strict=strict, accept=tuple(case.accept)))
    if result.status is Status.ERROR:
        raise VerifierError(result.message)
    if not result.passed:
        from verifier.report.text import explanation

        raise AssertionError(explanation(result))
    warn_of(result)
    return result
