"""A source that another package adds."""

from typing import Any

from verifier.arrays import convert
from verifier.arrays.values import Value
from verifier.model.case import SourceSpec
from verifier.sources.context import Context
from verifier.system import plugins


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> Value:
    arguments = options[source.kind], options.get("options", {}), source.folder
    return convert.to_value(plugins.call(plugins.SOURCES, source.kind, *arguments))
