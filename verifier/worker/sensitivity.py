"""For the preset `rounding`: how far each element of expected moves when every floating input is off by a little.

Each draw picks a direction, in which every input value has a relative change of its own, and takes a short step and
then a long one along it. A smooth function has the same slope over both. A jump, such as a tie that breaks in an
argmax, falls in one step and makes that slope enormous, so the smaller slope is the one that counts.

Terms that cancel whatever the inputs are have no slope: the gradient of attention's key bias is always zero. So some
draws end with a step of a few roundoffs of float64. What that changes is the reference's own rounding, which is as
large as those terms.

A torch reference is also evaluated with each of its intermediate values off by a little: see `intermediates.py`.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.values import Bundle, Dense, Entry, Value, entries_of, stored_values
from verifier.live.modules import Model
from verifier.model.errors import VerifierError
from verifier.model.wording import listing
from verifier.numerics.rules.rounding import CallSensitivity
from verifier.system.machine import ensure_fits

Change = Callable[[np.ndarray], np.ndarray]
# Evaluates expected in float64. Each floating input first goes through the change, always in the same order.
Evaluate = Callable[[Change | None], Value]

DRAWS = 8  # an estimate from eight is below a third of the truth once in 900 times
SHORT_STEP = 2.0**-20  # 16 roundoffs of float32, so that it shows through a reference that calls `.float()`
LONG_STEP = 2.0**-13  # too short to make two neighbouring float16 values change places
REACH = 3**0.5  # uniform draws up to this size have a mean square of 1
# A vector's typical sensitivity counts its largest tenth as no larger than the rest, so that one peak of a softmax,
# or one division by nearly zero, does not excuse its neighbours.
TYPICAL_UP_TO = 0.9
STILL = 2.0**-30  # of the usual sensitivity: terms that cancel leave 2**-53 / LONG_STEP, which is 2**-40
ROUNDOFF = 2.0**-53  # of float64
NUDGE = 4 * ROUNDOFF
NUDGED_DRAWS = 3  # their median ignores a jump that one nudge happens to cross
# Terms count in full only where they are all there is, HIDDEN times what slope and value show, since a careless
# reference must not excuse much. The least share still allows a float32 kernel 8 roundoffs of them.
HIDDEN, LEAST_SHARE = 2.0**20, 1 / 32
# Intermediates count by how far they outweigh the inputs. Where it is little, the rule's factors cover them. Where they
# are all that matters, as in a deep model, eight draws of a noise whose root mean square is 0.58 need a margin.
LEAST_WEIGHT, MOST_WEIGHT, LAST_ROUNDINGS = 1.0, 2.5, 0.4
JUMP = 1e4  # a draw whose square is this many times all the others' together has crossed a jump
SAMPLED, COMMON = 4096, 1 / 16  # an input is filled with one value if this share of a sample is nearly equal
ARRAYS_HELD = 12  # of float64, for each entry


@dataclass(frozen=True)
class Measured:
    sensitivity: Value  # with expected's names and shapes
    notes: list[str] = field(default_factory=list)


class _Slopes:
    """The slopes that the draws have found for one entry."""

    def __init__(self, entry: Entry) -> None:
        ensure_fits(stored_values(entry).size * 8 * ARRAYS_HELD, "the sensitivity that `rounding` measures")
        self.entry, self.centre = entry, _numbers(entry)
        # In units of the largest value, so that squares neither overflow nor vanish.
        self.unit = float(np.abs(self.centre).max(initial=0, where=np.isfinite(self.centre))) or 1.0
        self.squares, self.draws = np.zeros(self.centre.shape), np.zeros(self.centre.shape, np.uint8)
        self.terms: list[np.ndarray] = []  # each nudge's change in roundoffs, in the same units
        # Of the draws with noise in intermediate values: the largest square, and the sum of the others.
        self.largest, self.inner, self.inner_draws = np.zeros(self.centre.shape), np.zeros(self.centre.shape), 0

    def add(self, near: np.ndarray | None, far: np.ndarray | None) -> None:
        if near is None or far is None or not near.shape == far.shape == self.centre.shape:
            return  # as when the step changes how many values a mask selects
        slope = np.minimum(np.abs(near - self.centre) / SHORT_STEP, np.abs(far - near) / (LONG_STEP - SHORT_STEP))
        counts = np.isfinite(slope)  # not where expected is infinite, or the step has left the function's domain
        self.squares += np.where(counts, slope / self.unit, 0) ** 2
        self.draws += counts

    def add_nudge(self, before: np.ndarray | None, after: np.ndarray | None) -> None:
        if before is not None and after is not None and before.shape == after.shape == self.centre.shape:
            self.terms.append(_finite(np.abs(after - before) / self.unit / ROUNDOFF).astype(np.float32))

    def add_inner(self, moved: np.ndarray | None, step: float) -> bool:
        """Whether anything moved."""
        if moved is None or moved.shape != self.centre.shape:
            return False
        square = _finite((np.abs(moved - self.centre) / (step * self.unit)) ** 2)
        self.inner += np.minimum(square, self.largest)
        self.largest = np.maximum(square, self.largest)
        self.inner_draws += 1
        return bool(square.any())

    def _of_intermediates(self, typical: np.ndarray) -> np.ndarray:
        """`typical` is what the inputs show, for each vector."""
        squares = self.inner + np.where(self.largest > JUMP * self.inner, 0, self.largest)
        # The rule allows for the last two roundings already, by the value.
        last = LAST_ROUNDINGS * _finite(np.abs(self.centre)) / self.unit
        found = np.maximum(np.sqrt(squares / max(self.inner_draws, 1)) - last, 0)
        weight = np.fmin(np.nan_to_num(_typical(found) / typical), MOST_WEIGHT)
        return np.where(weight > LEAST_WEIGHT, found * weight, 0)

    def _cancelled(self, own: np.ndarray) -> np.ndarray | float:
        """For each vector, the size of terms that neither its slopes nor its values show."""
        if len(self.terms) < NUDGED_DRAWS:
            return 0.0
        terms = _typical(np.median(self.terms, axis=0).astype(np.float64))
        shown = _typical(own + _finite(np.abs(self.centre)) / self.unit)
        share = np.clip(terms / HIDDEN / np.maximum(shown, np.finfo(float).tiny), LEAST_SHARE, 1)
        # A vector with one rounding in it, such as that of 1 - sum(p), often shows none by chance.
        return _raised_where_terms_cancel(terms * share, is_gradient=False)

    def sensitivity(self, is_gradient: bool, equal_terms: int) -> Entry:
        own = np.sqrt(self.squares / np.maximum(self.draws, 1))
        typical = _typical(own)
        inner = self._of_intermediates(typical)
        least = np.maximum(_raised_where_terms_cancel(typical, is_gradient), self._cancelled(own))
        least = np.maximum(least, np.maximum(inner, _raised_where_terms_cancel(_typical(inner), is_gradient)))
        values = CallSensitivity(np.asarray(np.maximum(own, least) * self.unit), equal_terms)
        return values if isinstance(self.entry, Dense) else replace(self.entry, values=values)


def measure(evaluate: Evaluate, model: Model | None = None) -> Measured:
    """`model` is the module that `evaluate` calls, if there is one."""
    repeats: list[int] = []  # for each floating input

    def look_at(array: np.ndarray) -> np.ndarray:
        repeats.append(_equal_terms(array))
        return array

    expected = evaluate(look_at)
    slopes = {name: _Slopes(entry) for name, entry in entries_of(expected)}
    # Indices and counts are compared exactly. They can only jump.
    moving = {name: found for name, found in slopes.items() if not dtypes.is_whole(stored_values(found.entry).dtype)}
    with np.errstate(all="ignore"):
        _refuse_if_random(slopes, _by_name(evaluate(None)))
        if repeats:
            _change_inputs(evaluate, moving)
        notes = _change_intermediates(evaluate, moving, model) if "torch" in sys.modules else []
        most = max(repeats, default=0)
        entries = {name: found.sensitivity(name.endswith(".grad"), most) for name, found in slopes.items()}
    return Measured(Bundle.of(entries) if isinstance(expected, Bundle) else entries[""], notes + _notes(slopes))


def _change_inputs(evaluate: Evaluate, slopes: dict[str, _Slopes]) -> None:
    for draw in range(DRAWS):
        try:
            near, far = (_by_name(evaluate(_jiggle(draw, step))) for step in (SHORT_STEP, LONG_STEP))
            nudged = _by_name(evaluate(_nudge(draw))) if draw < NUDGED_DRAWS else {}
        except VerifierError as error:
            raise error.within("with its inputs changed by about 0.01%, as `rounding` needs") from None
        for name, found in slopes.items():
            found.add(near.get(name), far.get(name))
            found.add_nudge(far.get(name), nudged.get(name))


def _change_intermediates(evaluate: Evaluate, slopes: dict[str, _Slopes], model: Model | None) -> list[str]:
    from verifier.worker import intermediates

    for draw in range(DRAWS):
        try:
            with intermediates.moved(model.module.buffers() if model else (), draw):
                moved = _by_name(evaluate(None))
        except VerifierError as error:  # without these draws the rule is only stricter
            return [f"`rounding` allows nothing for expected's intermediate values, which it cannot follow: {error}"]
        has_moved = [found.add_inner(moved.get(name), intermediates.STEP) for name, found in slopes.items()]
        if not any(has_moved):  # it does not compute with torch
            break
    return []


def _equal_terms(array: np.ndarray) -> int:
    """How many of an input's values equal its commonest one to three digits, if that fills much of it.

    Zeros and infinities add nothing to a sum's error, and the ones of a mask are not its terms.
    """
    sample = np.abs(array.reshape(-1)[:: max(array.size // SAMPLED, 1)])
    is_mask = (sample == 0).any() and (sample[sample != 0] == 1).all()
    fractions, exponents = np.frexp(sample[np.isfinite(sample) & (sample != 0)])
    count = np.unique(np.ldexp(fractions.round(3), exponents), return_counts=True)[1].max(initial=0)
    return 0 if is_mask or count <= COMMON * sample.size else int(array.size * count / sample.size)


def _numbers(entry: Entry) -> np.ndarray:
    return widen(stored_values(entry).whole())


def _finite(array: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(array), array, 0)


def _by_name(value: Value) -> dict[str, np.ndarray]:
    return {name: _numbers(entry) for name, entry in entries_of(value)}


def _jiggle(draw: int, step: float) -> Change:
    generator = np.random.default_rng(draw)

    def change(array: np.ndarray) -> np.ndarray:
        parts = np.ascontiguousarray(array).view(np.float64)  # a complex number is two
        direction, size = generator.uniform(-REACH, REACH, parts.shape), np.abs(parts)
        # A mask of zeros and ones stays one, and a probability or a cosine does not pass 1.
        direction[size == 1] = 0
        just_below_one = (size < 1) & (size * (1 + REACH * LONG_STEP) > 1)
        direction[just_below_one] = -np.abs(direction[just_below_one])
        return (parts * (1 + step * direction)).view(array.dtype).reshape(array.shape)

    return change


def _nudge(draw: int) -> Change:
    """From the end of the draw's long step, where ties have broken already."""
    far, further = _jiggle(draw, LONG_STEP), _jiggle(DRAWS + draw, NUDGE)
    return lambda array: further(far(array))


def _typical(own: np.ndarray) -> np.ndarray:
    """For each vector along the last long axis, the root mean square of the sensitivities that are not zero.

    Rounding inside a computation reaches elements that its inputs hardly move: a ReLU's zero whose input is -0.001,
    or GELU far below zero, where 1 + erf cancels. Their neighbours show how large such errors are.
    """
    long_axes = [axis for axis, length in enumerate(own.shape) if length > 1]
    if not long_axes or not own.size:
        return own
    axis = long_axes[-1]
    moving = np.count_nonzero(own, axis=axis, keepdims=True)
    rank = own.shape[axis] - 1 - ((1 - TYPICAL_UP_TO) * moving).astype(int)
    capped = np.minimum(own, np.take_along_axis(np.sort(own, axis), rank, axis))
    return np.sqrt((capped**2).sum(axis, keepdims=True) / np.maximum(moving, 1))


def _raised_where_terms_cancel(typical: np.ndarray, is_gradient: bool) -> np.ndarray:
    """Where two terms cancel whatever the inputs are, a kernel's error has their size, which other vectors show.

    In causal attention the first query's gradient is exactly zero and does not move, yet a float32 kernel gives 1e-7.
    A backward pass nearly does the same wherever a softmax saturates, so there every vector is raised.
    """
    if not typical.any():
        return typical
    usual = np.quantile(typical[typical > 0], TYPICAL_UP_TO, method="lower")
    return np.maximum(typical, usual) if is_gradient else np.where(typical > STILL * usual, typical, usual)


def _refuse_if_random(slopes: dict[str, _Slopes], again: dict[str, np.ndarray]) -> None:
    """Noise would pass for sensitivity, and excuse anything. Another order of summation is far below this limit."""
    for name, found in slopes.items():
        second = again.get(name)
        is_alike = second is not None and second.shape == found.centre.shape
        if not is_alike or (np.abs(second - found.centre) > SHORT_STEP * found.unit).any():
            raise VerifierError(
                f"expected gives other values{f' for `{name}`' if name else ''} each time that it is evaluated, "
                "so `rounding` cannot tell how it depends on its inputs.",
                hint="Pass its random numbers or its state in as inputs.",
            )


def _notes(slopes: dict[str, _Slopes]) -> list[str]:
    def is_coarse(entry: Entry) -> bool:
        form = dtypes.FLOATS.get(stored_values(entry).dtype)
        return form is not None and form.eps > SHORT_STEP

    coarse = [name or "its result" for name, found in slopes.items() if is_coarse(found.entry)]
    if not coarse:
        return []
    return [
        f"expected narrows {listing(coarse, 5)} itself, which hides how sensitive it is, so `rounding` allows "
        "too little there. Remove that cast"
    ]
