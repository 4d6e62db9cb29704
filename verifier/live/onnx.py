"""The `onnx` launcher: a model that ONNX Runtime runs on the host."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from verifier import expr
from verifier.live import onnx_layers
from verifier.live.arguments import evaluated
from verifier.live.call import Call, Launcher
from verifier.model.errors import VerifierError, import_extra
from verifier.model.sources import OnnxSource
from verifier.model.wording import clipped, did_you_mean, listing, shown

PURPOSE = "An `onnx` source"
ERRORS_ONLY = 3  # ONNX Runtime's log level
NUMPY_NAMES = {"float": "float32", "double": "float64"}  # its other types are spelled as NumPy's


class OpenedGraph(NamedTuple):
    session: Any
    values: dict[str, str]  # for each entry of the result, the session's output that holds it


def _with_layers(path: Path, patterns: Sequence[str], purpose: onnx_layers.Purpose) -> tuple[bytes, dict[str, str]]:
    """The model with its layers among its outputs, and the entries: those layers, and then its own outputs."""
    onnx, model = import_extra("onnx", "`layers` on an `onnx` source"), onnx_layers.load(path)
    own = {output.name: output.name for output in model.graph.output}
    layers = onnx_layers.chosen(model.graph, patterns, purpose)
    for layer in layers:
        if own.get(layer.name, layer.value) != layer.value:
            raise VerifierError(
                f"a module and an output of the model are both called `{layer.name}`.",
                hint="Export it with other `output_names`.",
            )
    values = {layer.name: layer.value for layer in layers if layer.name not in own}
    for value in dict.fromkeys(values.values()):
        if value not in own:
            model.graph.output.append(onnx.ValueInfoProto(name=value))
    return bytes(model.SerializeToString()), values | own


@lru_cache(maxsize=2)  # both sides', from case to case
def _loaded(path: Path, layers: tuple[str, ...], purpose: onnx_layers.Purpose, version: tuple[int, int]) -> OpenedGraph:
    runtime = import_extra("onnxruntime", PURPOSE)
    runtime.disable_telemetry_events()
    settings = runtime.SessionOptions()
    settings.log_severity_level = ERRORS_ONLY
    if layers:
        settings.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
    model, values = _with_layers(path, layers, purpose) if layers else (os.fspath(path), {})
    try:
        session = runtime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        raise VerifierError(f"{shown(path)} cannot be loaded as an ONNX model: {str(error).strip()}") from None
    return OpenedGraph(session, values or {output.name: output.name for output in session.get_outputs()})


def _feed(declared: Any, value: Any) -> Any:
    """A plain number or list takes the model's type. An array must have it: a cast would change what is checked."""
    if not declared.type.startswith("tensor("):
        return value
    element = declared.type.removeprefix("tensor(").removesuffix(")")
    dtype = NUMPY_NAMES.get(element, element)
    if dtype.startswith(("bfloat", "float8", "float4")):
        raise VerifierError(
            f"the model takes `{declared.name}` as {dtype}, which ONNX Runtime does not read from NumPy.",
            hint="Export it with a float32 input and a Cast.",
        )
    if not isinstance(value, np.ndarray | np.generic):
        given = np.asarray(value)
        typed = given if dtype == "string" else given.astype(dtype)
        if typed.dtype.kind in "biu" and not np.array_equal(typed, given):
            raise VerifierError(
                f"the model takes `{declared.name}` as {dtype}, which cannot hold {clipped(str(value))}."
            )
        return typed
    if value.dtype.name != dtype:
        raise VerifierError(
            f"the model takes `{declared.name}` as {dtype}, and it is {value.dtype.name}.",
            hint=f"Give the input `dtype: {dtype}`.",
        )
    return np.asarray(value)


def prepare(call: Call[OnnxSource]) -> Launcher:
    path, kwargs = call.file(call.source.target), call.source.kwargs
    status = path.stat()
    layers = tuple(call.source.layers)
    purpose = onnx_layers.Purpose(call.isolates, tuple(call.source.rename))
    session, values = _loaded(path, layers, purpose, (status.st_mtime_ns, status.st_size))
    declared = {item.name: item for item in (*session.get_inputs(), *session.get_overridable_initializers())}
    for name in kwargs:
        if name not in declared:
            raise VerifierError(f"the model has no input `{name}`.{did_you_mean(name, declared)}")
    needed = [item.name for item in session.get_inputs() if not item.type.startswith("optional(")]
    if missing := [name for name in needed if name not in kwargs]:
        raise VerifierError(f"the model's inputs need values in `kwargs`, and these have none: {listing(missing)}.")
    outputs = list(dict.fromkeys(values.values()))

    def run(feeds: dict[str, object]) -> dict[str, object]:
        computed = dict(zip(outputs, session.run(outputs, feeds), strict=True))
        return {name: computed[value] for name, value in values.items()}

    def bind(scope: expr.Scope) -> Callable[[], Any]:
        feeds = {name: _feed(declared[name], evaluated(item, scope)) for name, item in kwargs.items()}
        return partial(run, feeds)

    return Launcher(bind, takes_torch=False)
