"""One module for each kind of source, with `load(source, options, context)`, imported when used."""

from importlib import import_module
from typing import Any

from verifier import expr
from verifier.arrays import convert
from verifier.arrays.values import Value
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.sources import shaping
from verifier.sources.context import Context
from verifier.system import plugins

MODULES = {
    "values": "values",
    "file": "file",
    "log": "log",
    "random": "random",
    "ramp": "ramp",
    "numpy": "expression",
    "torch": "expression",
    **dict.fromkeys(("python", "c", "cuda", "triton"), "call"),
}


def load_all(source: SourceSpec, context: Context, role: str) -> list[Value | None]:
    """The source's value; for a live call, one for each call that gave other bits. None is nothing to compare.

    `role` is `actual`, `expected`, `baseline` or `inputs.<name>`.
    """
    options = expr.resolve(source.options, context.number_scope)
    try:
        if source.kind in MODULES:
            loaded = import_module(f"verifier.sources.{MODULES[source.kind]}").load(source, options, context, role)
        else:
            loaded = _from_plugin(source, options, context)
        values = loaded if isinstance(loaded, list) else [loaded]
        return [None if value is None else shaping.apply(value, options, context) for value in values]
    except VerifierError as error:
        message = str(error)
        is_placed = not source.where or message.startswith(source.where.rpartition(":")[0] + ":")
        where = "" if is_placed else f" ({source.where})"
        raise VerifierError(f"{role}{where}: {message}") from None


def load(source: SourceSpec, context: Context, role: str) -> Value | None:
    return load_all(source, context, role)[0]


def _from_plugin(source: SourceSpec, options: dict[str, Any], context: Context) -> Value:
    arguments = options[source.kind], options.get("options", {}), source.folder
    return convert.to_value(plugins.call(plugins.SOURCES, source.kind, *arguments))
