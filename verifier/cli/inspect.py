"""`verifier inspect`."""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from verifier import formats
from verifier.arrays import dtypes, selection
from verifier.arrays.rounding import widen
from verifier.arrays.values import READ_BLOCK, Bundle, Entry, InMemory, Series, Sparse, ranges, stored_values
from verifier.cli import file_options
from verifier.cli.log_survey import Surveyed, readings
from verifier.formats import detect
from verifier.model.errors import VerifierError
from verifier.model.sources import FileSource
from verifier.model.wording import counted, flow_yaml
from verifier.report.text import for_terminal
from verifier.sources.stored import request_for
from verifier.system.files import is_binary
from verifier.system.secrets import Secrets

Row = tuple[Mapping[str, object], str]  # a source, and what it gives


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a log, a data file, a folder, or an ONNX model")
    file_options.add(parser)


def describe(entry: Entry) -> str:
    values = stored_values(entry)
    kind = "" if values.traits.text else f"{values.dtype} "
    if isinstance(entry, Series):
        parts = [f"{counted(values.size, f'{kind}value')}, steps {entry.steps[0]} to {entry.steps[-1]}"]
    elif isinstance(entry, Sparse):
        parts = [f"{kind}{entry.format} {list(entry.shape)}, {values.size:,} stored"]
    else:
        parts = [counted(values.size, "value") if values.traits.curve else f"{kind}{list(entry.shape)}"]
    low, high, non_finite, absent, missing = np.inf, -np.inf, 0, 0, values.traits.missing
    for at in ranges(0, values.size, READ_BLOCK):
        block = values[at] if missing is None else values[at][~missing[at]]
        absent += at.stop - at.start - block.size
        wide = np.abs(widen(block)) if values.dtype in dtypes.COMPLEX_PARTS else widen(block)
        finite = wide[np.isfinite(wide)]
        low, high = finite.min(initial=low), finite.max(initial=high)
        non_finite += wide.size - finite.size
    if low <= high:
        parts.append(f"{low:.6g}" if low == high else f"min {low:.6g}, max {high:.6g}")
    if values.traits.unit:
        parts.append(f"in {values.traits.unit}")
    if non_finite:
        parts.append(f"{non_finite:,} NaN or infinite")
    if absent:
        parts.append(f"{absent:,} missing")
    parts += [f"unchecked: {why}" for why in list(values.traits.remainder.left_out.values())[:1]]
    if end := values.traits.remainder.early_end:
        parts.append(end.sign)
    return "; ".join(parts)


def _log_rows(name: str, found: list[Surveyed]) -> Iterator[Row]:
    for reading in found:
        problem = reading.problem.removeprefix(f"{name}: ")
        yield {"log": name, **reading.keys}, describe(reading.entry) if reading.entry else f"needs more keys: {problem}"


def _file_rows(file: FileSource) -> Iterator[Row]:
    source, value = file.written(), formats.read(request_for(file, []))
    if not isinstance(value, Bundle):
        yield source, describe(value)
        return
    if file.key is not None:
        yield source | {"key": value.resolve(file.key) or file.key}, describe(selection.taken(value, file.key))
        return
    for key in value.loaders:
        try:
            yield source | {"key": key}, describe(value[key])
        except VerifierError as error:
            if len(value.loaders) == 1:
                raise
            yield source | {"key": key}, f"cannot be read: {error}"
    for key, attribute in (value.remainder.attributes or {}).items():
        if isinstance(attribute, np.ndarray):
            yield source | {"key": key}, f"an attribute; {describe(InMemory(attribute))}"
    for key, why in value.remainder.left_out.items():
        yield source | {"keys": [f"!{key}"]}, why


def _rows(arguments: argparse.Namespace) -> list[Row]:
    name, path = arguments.file, Path(arguments.file)
    source = file_options.source_for(name, arguments)
    if not isinstance(source, FileSource):
        return list(_log_rows(name, readings(path, arguments.metric)))
    # Logs come under any name. Where the name could be a table's too, a metric with steps settles it.
    says_little = detect.by_name(path) is None or path.suffix in (".txt", ".dat")
    found = []
    if path.is_file() and len(source.written()) == 1 and says_little:
        with formats.naming(path):
            is_known = detect.by_magic(detect.first_bytes(path))
            if not is_known and is_binary(path):
                raise VerifierError(
                    "this is a binary file of no known format.",
                    hint="Give `--dtype` with `--format raw` for bare numbers, or `--format fortran` for records.",
                )
        found = [] if is_known else readings(path)
    if any("metric" in reading.keys and isinstance(reading.entry, Series) for reading in found):
        return list(_log_rows(name, found))
    try:
        return list(_file_rows(source))
    except VerifierError:
        if found:
            return list(_log_rows(name, found))
        raise


def _layer_lines(path: Path) -> Iterator[str]:
    from verifier.live.onnx_layers import layers_of

    layers = layers_of(path)
    width = min(max((len(flow_yaml(layer.name)) for layer in layers), default=0), 80)
    for heading, is_module in (("the nodes' outputs", False), ("the torch modules that it was exported from", True)):
        if chosen := [layer for layer in layers if layer.is_module == is_module]:
            yield f"# For `layers`, {heading}:"
            yield from (f"- {flow_yaml(layer.name):<{width}}  # {layer.operator}" for layer in chosen)


def _source_lines(arguments: argparse.Namespace) -> list[str]:
    rows = [(flow_yaml(source), summary) for source, summary in _rows(arguments)]
    width = min(max(len(source) for source, _ in rows), 80)
    return [f"- {source:<{width}}  # {summary}" for source, summary in rows]


def main(arguments: argparse.Namespace) -> int:
    is_onnx, secrets = arguments.file.lower().endswith(".onnx") and not arguments.format, Secrets()
    for line in _layer_lines(Path(arguments.file)) if is_onnx else _source_lines(arguments):
        print(for_terminal(secrets.masked(line)))
    return 0
