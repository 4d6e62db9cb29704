"""The preset `rounding` beside `auto` and the customary atol = rtol = 1e-2: false alarms, and faults caught.

Every operation runs in three dtypes, as six correct kernels and with its planted faults. Usage: rounding.py [SEED]
Tune on seeds 0 to 2 only. The default seed, which CI runs, is kept for measuring.
Exits 1 at 1% false alarms, if a float32 fault is missed, or unless more half-precision faults are caught than by 1e-2.
"""

import sys
from dataclasses import dataclass
from functools import partial

import torch
from rounding_operations import OPERATIONS, Arithmetic

from verifier.arrays.convert import to_value
from verifier.model.tolerance import Tolerance
from verifier.numerics.comparison import Comparison
from verifier.numerics.verdict import decide
from verifier.worker import sensitivity

HELD_OUT_SEED = 3
TOLERANCES = {
    "auto": Tolerance.of({"preset": "auto"}),
    "1e-2": Tolerance.of({"atol": 1e-2, "rtol": 1e-2}),
    "rounding": Tolerance.of({"preset": "rounding"}),
}
DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}


@dataclass(frozen=True)
class Outcome:
    kernel: str
    dtype: str
    is_faulty: bool
    failed: dict[str, bool]  # by tolerance


def correct_results(operation, inputs, dtype):
    wide = [x.float() for x in inputs]
    for order in ("pairwise", "serial", "lanes", "tiles"):
        yield order, operation.kernel(Arithmetic(order), None, *wide)
    yield "unfused", operation.kernel(Arithmetic(stores=dtype), None, *wide)
    yield "torch's own", operation.reference(*inputs)


def faulty_results(operation, inputs, dtype):
    wide, is_half = [x.float() for x in inputs], dtype != torch.float32
    arithmetic = Arithmetic(too_narrow=torch.float8_e4m3fn if is_half else torch.float16)
    for fault in operation.faults:
        yield fault, operation.kernel(arithmetic, fault, *wide)
    if operation.long_sum:
        narrow = Arithmetic("tiles", accumulates=dtype if is_half else torch.float16)
        yield "narrow accumulator", operation.kernel(narrow, None, *wide)


def in_float64(operation, inputs, change=None):
    arrays = [x.double().numpy() for x in inputs]
    return to_value(operation.reference(*(torch.from_numpy(change(x) if change else x) for x in arrays)))


def outcomes(operation, name, seed):
    """As `verifier.check` would judge each kernel, but with one measurement of the sensitivity for them all."""
    generator, dtype = torch.Generator().manual_seed(seed), DTYPES[name]
    inputs = [torch.normal(mean, std, shape, generator=generator).to(dtype) for shape, std, mean in operation.inputs]
    expected, measured = in_float64(operation, inputs), sensitivity.measure(partial(in_float64, operation, inputs))

    def fails(result, tolerance):
        comparison = Comparison(to_value(result.to(dtype)), expected, tolerance, sensitivity=measured.sensitivity)
        return not decide(*comparison.prepare(None)).passed

    for is_faulty, results in ((False, correct_results), (True, faulty_results)):
        for kernel, result in results(operation, inputs, dtype):
            failed = {title: fails(result, tolerance) for title, tolerance in TOLERANCES.items()}
            yield Outcome(f"{operation.name}, {kernel}", name, is_faulty, failed)


def count(some, tolerance):
    return sum(outcome.failed[tolerance] for outcome in some)


def main(seed):
    torch.set_num_threads(1)
    found = [outcome for operation in OPERATIONS for name in DTYPES for outcome in outcomes(operation, name, seed)]
    correct = [outcome for outcome in found if not outcome.is_faulty]
    faults = {name: [outcome for outcome in found if outcome.is_faulty and outcome.dtype == name] for name in DTYPES}
    columns = {"false alarms": correct} | {f"{name} faults": some for name, some in faults.items()}
    print(f"{len(OPERATIONS)} operations\n{'':<10}" + "".join(f"{title:>18}" for title in columns))
    for tolerance in TOLERANCES:
        print(f"{tolerance:<10}" + "".join(f"{f'{count(x, tolerance)} of {len(x)}':>18}" for x in columns.values()))
    print("\nWhere `rounding` is wrong:")
    for outcome in found:
        if outcome.failed["rounding"] != outcome.is_faulty:
            rival = " (1e-2 catches it)" if outcome.is_faulty and outcome.failed["1e-2"] else ""
            print(f"  {'missed' if outcome.is_faulty else 'false alarm'}: {outcome.kernel}, in {outcome.dtype}{rival}")
    half = faults["float16"] + faults["bfloat16"]
    targets = (
        count(correct, "rounding") < 0.01 * len(correct),
        count(faults["float32"], "rounding") == len(faults["float32"]),
        count(half, "rounding") > count(half, "1e-2"),
    )
    return int(not all(targets))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else HELD_OUT_SEED))
