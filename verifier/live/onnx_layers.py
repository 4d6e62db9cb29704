"""The names that `layers` can take in an ONNX graph: its nodes' outputs, and the torch modules that it came from."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from verifier.arrays import globs
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import did_you_mean, shown

SCOPES = "pkg.torch.onnx.name_scopes"  # a node's metadata, such as `['', 'blocks.0', 'blocks.0.act', 'gelu']`
FOLDED_WEIGHT = "onnx::Conv_"  # how the TorchScript exporter names a weight that has absorbed a batch norm


@dataclass(frozen=True)
class GraphLayer:
    name: str  # a module's later runs are `act#2` and so on
    value: str  # the node output that holds it
    operator: str
    is_module: bool = False

    def matches(self, glob: str) -> bool:
        return globs.matches(self.name, glob) or (self.is_module and globs.matches(self.name.partition("#")[0], glob))


class Purpose(NamedTuple):
    """What decides between node outputs and modules, where a glob matches both."""

    isolates: bool
    renamed: tuple[str, ...]  # the globs that `rename` changes


def load(path: Path) -> Any:
    """The model, without the weights that lie in other files."""
    onnx = import_extra("onnx", "Reading the layers of an ONNX model")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except Exception as error:  # protobuf's errors share no other base with the system's
        raise VerifierError(f"{shown(path)} cannot be loaded as an ONNX model: {str(error).strip()}") from None
    if not model.HasField("graph"):
        raise VerifierError(f"{shown(path)} cannot be loaded as an ONNX model: it holds no graph.")
    return model


def _modules_in_path(node: Any) -> list[str]:
    """From a name of the TorchScript exporter's, such as `/layer1/layer1.0/relu/Relu`."""
    modules, parent, previous = [], "", ""
    for part in node.name.split("/")[1:-1]:
        # A numbered child repeats its container's name.
        own = part.removeprefix(f"{previous}.") if previous and part.startswith(f"{previous}.") else part
        modules.append(parent := f"{parent}.{own}" if parent else own)
        previous = part
    is_folded = node.op_type == "Conv" and any(name.startswith(FOLDED_WEIGHT) for name in node.input[1:2])
    return modules[:-1] if is_folded else modules


def _modules_around(node: Any) -> list[str] | None:
    """Outermost first. None where the exporter did not say, as for a node that its optimiser made."""
    for item in node.metadata_props:
        if item.key == SCOPES:
            try:
                return [str(name) for name in ast.literal_eval(item.value)[:-1] if name]
            except (ValueError, SyntaxError, TypeError):
                return None
    return _modules_in_path(node) if node.name.startswith("/") else None


def _first_run(module: str, earlier: Collection[str], owners: Collection[str]) -> str:
    """The TorchScript exporter calls a second run `relu_1`. A real `ln_1` has weights, or no `ln` before it."""
    base = re.sub(r"_\d+$", "", module)
    return base if base in earlier and module not in owners else module


def _modules(graph: Any) -> list[GraphLayer]:
    """A run of a module is a stretch of nodes inside it, and the last of them gives its output."""
    owners = {weight.name.rpartition(".")[0] for weight in graph.initializer}
    placed = [(node, _modules_around(node)) for node in graph.node if node.op_type != "Constant" and node.output]
    known = [(node, modules) for node, modules in placed if modules is not None]
    layers: list[GraphLayer] = []
    runs: Counter[str] = Counter()
    for number, (node, modules) in enumerate(known, 1):
        following = known[number][1] if number < len(known) else []
        for module in reversed(modules):
            if module not in following:
                name = _first_run(module, runs, owners) if node.name.startswith("/") else module
                runs[name] += 1
                run = name if runs[name] == 1 else f"{name}#{runs[name]}"
                layers.append(GraphLayer(run, node.output[0], node.op_type, is_module=True))
    return layers


def _in_graph(graph: Any) -> list[GraphLayer]:
    outputs = [GraphLayer(name, name, node.op_type) for node in graph.node for name in node.output if name]
    return outputs + _modules(graph)


def layers_of(path: Path) -> list[GraphLayer]:
    """Every node's output and then every module, each in the order that they run."""
    return _in_graph(load(path).graph)


def _prefers_modules(graph: Any, layers: list[GraphLayer], purpose: Purpose) -> bool:
    """Node outputs would never match expected's layers, unless they are what is renamed."""
    usable = [layer.name for layer in layers if layer.is_module] + [output.name for output in graph.output]
    return purpose.isolates and all(any(globs.matches(name, glob) for name in usable) for glob in purpose.renamed)


def chosen(graph: Any, patterns: Sequence[str], purpose: Purpose) -> list[GraphLayer]:
    """Those that the globs name, in the order that they run. A glob takes node outputs or modules, never both."""
    layers, wanted = _in_graph(graph), set()
    prefers_modules = _prefers_modules(graph, layers, purpose)
    for glob in patterns:
        matching = [layer for layer in layers if layer.matches(glob)]
        if not matching:
            hint = did_you_mean(glob, (layer.name for layer in layers))
            raise VerifierError(
                f"the `layers` glob `{glob}` matches no node's output and no module.{hint}",
                hint="`verifier inspect` lists them.",
            )
        wanted.update([layer for layer in matching if layer.is_module == prefers_modules] or matching)
    place = {layer.value: number for number, layer in enumerate(layers) if not layer.is_module}
    return sorted((layer for layer in layers if layer in wanted), key=lambda layer: place[layer.value])
