"""From two models' layers to a comparison in which each layer of expected was given actual's inputs."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace

from verifier.arrays import tensors
from verifier.arrays.values import Bundle, Dense, Entry, Value, constant
from verifier.isolation.layer import Layer
from verifier.isolation.matching import Matching, Original, match, with_results_named
from verifier.isolation.passes import Substituted, Untouched
from verifier.isolation.vectors import are_alike
from verifier.live.modules import Model
from verifier.model.errors import VerifierError
from verifier.model.tolerance import Tolerance
from verifier.numerics.comparison import Comparison
from verifier.numerics.rules.rounding import LayerSensitivity

# One draw of noise can be small by chance. So a layer that fails by less than a near miss gets more draws, and the
# largest counts. With few vectors to even chance out, a miss is near from further away.
NEAR_MISS, FEW_VECTORS, NEAR_MISS_OF_FEW, MOST_DRAWS = 3, 8, 50, 6


@dataclass
class Isolated(Comparison):
    """It holds only the layers that both sides have, and the call's own results."""

    matching: Matching = field(default_factory=Matching)
    layers: dict[str, Layer] = field(default_factory=dict)  # those that were measured
    order: list[str] = field(default_factory=list)  # of expected's entries

    def tolerance_for(self, key: str | None) -> Tolerance:
        tolerance = self._chosen_for(key)
        if not (tolerance.preset or tolerance.limits):
            tolerance = replace(tolerance, preset="rounding" if key in self.layers else "auto")
        if not (layer := self.layers.get(key or "")):
            return replace(tolerance, preset="auto", eps=None) if tolerance.preset == "rounding" else tolerance
        if any(other.makes_non_finite for other in self.layers.values()):
            tolerance = replace(tolerance, nan="equal")  # that layer fails, and the later ones only pass it on
        # A stated `eps` also says that this dtype is meant. Only a result must be as wide as the inputs.
        if layer.rule and (not layer.is_result or layer.dtype != tensors.dtype_name(layer.actual)):
            return replace(tolerance, eps=layer.rule.roundoff)
        return tolerance


def _untouched(model: Model, evaluate: Callable[[], Value]) -> tuple[dict[str, Original], Bundle]:
    """Expected's entries by their names after `rename` and `keys`, and the bundle that tells what is left out."""
    record = Untouched()
    with model.recorded_by(record):
        numbers = evaluate()
    if not isinstance(numbers, Bundle):
        raise VerifierError("`isolate` needs expected's layers, and it gave a single value.")
    own_names = {
        name: record.names[int(number.whole())] for name, number in numbers.items() if isinstance(number, Dense)
    }
    originals = {
        name: Original(own, record.tensors[own], is_result=own not in record.outputs, is_idle=own in record.idle)
        for name, own in own_names.items()
    }
    return originals, numbers


def _measure_totals(layers: Iterable[Layer], originals: dict[str, Original]) -> None:
    """It takes each out of `originals`, which frees it."""
    last, last_untouched = None, None
    for layer in layers:
        untouched = originals.pop(layer.name).tensor
        if last and untouched is last_untouched and layer.dtype == last.dtype and are_alike(layer.actual, last.actual):
            layer.total_error = last.total_error
        else:
            layer.measure_total(untouched)
        last, last_untouched = layer, untouched


def _may_be_chance(layer: Layer) -> bool:
    return 1 < layer.used < (NEAR_MISS_OF_FEW if len(layer.sensitivity) < FEW_VECTORS else NEAR_MISS)


def _substitute(partners: dict[str, Layer], model: Model, evaluate: Callable[[], Value]) -> None:
    for draw in range(MOST_DRAWS):
        record = Substituted(partners, model, seed=draw)
        try:
            with model.recorded_by(record):
                evaluate()
        except VerifierError as error:
            raise error.within("with its layers' outputs replaced by actual's, for `isolate`") from None
        for layer in record.waiting.values():
            layer.problem = "no longer ran in expected, once that was given actual's earlier layers"
        if not any(map(_may_be_chance, partners.values())):
            return


def _with_entries(bundle: Bundle, entries: Mapping[str, Entry]) -> Bundle:
    return replace(bundle, loaders={name: constant(entry) for name, entry in entries.items()})


def _sensitivity(layer: Layer) -> LayerSensitivity:
    return LayerSensitivity(tuple(layer.actual.shape), layer.sensitivity)


def compare(plain: Comparison, model: Model, evaluate: Callable[[], Value]) -> Isolated:
    """`plain` has all but expected. `evaluate` calls `model` in float64, and shapes its result as the spec says."""
    if not isinstance(plain.actual, Bundle):
        raise VerifierError("`isolate` needs actual's layers, and it gave a single value.")
    originals, numbers = _untouched(model, evaluate)
    loaders = plain.actual.loaders
    actual = replace(
        plain.actual, loaders={new: loaders[old] for new, old in with_results_named(plain.actual, originals).items()}
    )
    matching = match(actual, originals)
    isolated = Isolated(**{item.name: getattr(plain, item.name) for item in fields(Comparison)})
    isolated.matching, isolated.order = matching, list(originals)
    for layer in matching.partners.values():
        stated = isolated._chosen_for(layer.name)
        layer.is_by_rounding = stated.preset == "rounding" or not (stated.preset or stated.limits)
        layer.eps = stated.eps if layer.is_by_rounding else None
    _measure_totals(matching.partners.values(), originals)
    odd_results = {name: tensors.from_torch(item.tensor) for name, item in originals.items() if item.is_result}
    del originals  # so that expected's activations are held only once
    _substitute(matching.partners, model, evaluate)
    matching.problems |= {layer.name: layer.problem for layer in matching.partners.values() if layer.problem}
    isolated.layers = {layer.name: layer for layer in matching.partners.values() if layer.expected is not None}
    layers = isolated.layers.values()
    isolated.actual = _with_entries(
        actual,
        {layer.name: tensors.from_torch(layer.actual) for layer in layers}
        | {name: actual[name] for name in odd_results if name in actual.loaders},
    )
    isolated.expected = _with_entries(
        numbers, {layer.name: tensors.from_torch(layer.expected) for layer in layers} | odd_results
    )
    isolated.sensitivity = Bundle.of({layer.name: _sensitivity(layer) for layer in layers})
    return isolated
