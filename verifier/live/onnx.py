"""The `onnx` launcher: a model that ONNX Runtime runs on the host."""

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from verifier import expr
from verifier.arrays import globs
from verifier.live.arguments import evaluated
from verifier.live.call import Call, Launcher
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import as_list, clipped, did_you_mean, listing, shown

PURPOSE = "An `onnx` source"
ERRORS_ONLY = 3  # ONNX Runtime's log level
NUMPY_NAMES = {"float": "float32", "double": "float64"}  # its other types are spelled as NumPy's


def _with_layers(path: Path, patterns: Sequence[str]) -> bytes:
    """The model, with the node outputs that match put before its own outputs. A graph lists nodes as they run."""
    onnx = import_extra("onnx", "`layers` on an `onnx` source")
    model = onnx.load(path, format="protobuf", load_external_data=False)
    names = [name for node in model.graph.node for name in node.output if name]
    for glob in patterns:
        if not any(globs.matches(name, glob) for name in names):
            raise VerifierError(f"the `layers` glob `{glob}` matches no node's output.{did_you_mean(glob, names)}")
    own = {output.name for output in model.graph.output}
    wanted = [name for name in names if name not in own and any(globs.matches(name, glob) for glob in patterns)]
    for position, name in enumerate(wanted):
        model.graph.output.insert(position, onnx.ValueInfoProto(name=name))
    return bytes(model.SerializeToString())


@lru_cache(maxsize=2)  # both sides', from case to case
def _session(path: Path, layers: tuple[str, ...], version: tuple[int, int]) -> Any:
    runtime = import_extra("onnxruntime", PURPOSE)
    runtime.disable_telemetry_events()
    settings = runtime.SessionOptions()
    settings.log_severity_level = ERRORS_ONLY
    if layers:
        settings.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
    try:
        model = _with_layers(path, layers) if layers else os.fspath(path)
        return runtime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    except VerifierError:
        raise
    except Exception as error:  # the two libraries' errors share no other base
        raise VerifierError(f"{shown(path)} cannot be loaded as an ONNX model: {str(error).strip()}") from None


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


def prepare(call: Call) -> Launcher:
    path, kwargs = call.file(call.options["onnx"]), call.options.get("kwargs", {})
    status = path.stat()
    session = _session(path, tuple(as_list(call.options.get("layers"))), (status.st_mtime_ns, status.st_size))
    declared = {item.name: item for item in (*session.get_inputs(), *session.get_overridable_initializers())}
    for name in kwargs:
        if name not in declared:
            raise VerifierError(f"the model has no input `{name}`.{did_you_mean(name, declared)}")
    needed = [item.name for item in session.get_inputs() if not item.type.startswith("optional(")]
    if missing := [name for name in needed if name not in kwargs]:
        raise VerifierError(f"the model's inputs need values in `kwargs`, and these have none: {listing(missing)}.")
    names = [output.name for output in session.get_outputs()]

    def bind(scope: expr.Scope) -> Callable[[], Any]:
        feeds = {name: _feed(declared[name], evaluated(item, scope)) for name, item in kwargs.items()}
        return lambda: dict(zip(names, session.run(names, feeds), strict=True))

    return Launcher(bind, takes_torch=False)
