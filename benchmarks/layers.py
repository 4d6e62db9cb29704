"""`isolate` on distilgpt2 and ResNet-50: which planted faults it names, and what it costs.

Usage: layers.py [faults] [smallest] [onnx] [cost] [rounding]    (all by default)
It needs transformers and onnxscript, and downloads both models. Exits 1 if a correct port fails, a healthy layer is
blamed, a fault that is not called subtle is missed, or a case costs more than its limits.
"""

import bisect
import math
import statistics
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import layers_models as models
import psutil
import torch
import yaml

from verifier.judging.status import Demands, conclude
from verifier.model.settings import Settings
from verifier.sources.request import Assignment
from verifier.spec.load import load
from verifier.worker.case import run_case

DTYPES = ("float32", "float16", "bfloat16")
TOKENS, COSTED_TOKENS, PIXELS = 16, 128, 64
TWO_AT_ONCE = ("epsilon", "transposed")
GAINS = [2**power for power in range(7)]  # in epsilons
MOST_PASSES, ROUNDS = 3, 3


def inputs_of(name, dtype, tokens):
    if name == "distilgpt2":
        return {"random": "integers", "high": 50257, "shape": [1, tokens]}
    return {"random": "normal", "shape": [1, 3, PIXELS, PIXELS], "dtype": dtype}


def side(factory, *init, **more):
    quoted = [{"text": item} if isinstance(item, str) else item for item in init]
    return {"python": f"layers_models:{factory}", "init": quoted, "args": ["x"], "layers": ["*"], **more}


def run(name, dtype, actual, tokens=TOKENS, keys=("*",), **more):
    """In this process, so that each model is loaded once."""
    check = {"name": name, "inputs": {"x": inputs_of(name, dtype, tokens)}, "actual": actual, "isolate": True}
    check |= {"expected": side("original", name, keys=list(keys)), **more}
    with tempfile.TemporaryDirectory() as folder:
        (spec := Path(folder, "spec.yaml")).write_text(yaml.safe_dump({"checks": [check]}))
        (case,) = load([spec])
        assert not case.decided, case.decided
        return conclude(run_case(Assignment(case), Settings()), Demands.of(case, Settings()))


def run_port(name, dtype, faults=(), gain=1, **more):
    # Unfused attention also gives its weights.
    lined_up = {"rename": {"*.attn.0": "*.attn"}, "keys": ["*", "!*.attn.1"]} if name == "distilgpt2" else {}
    actual = side("port", name, dtype, [{"text": fault} for fault in faults], gain, **lined_up)
    return run(name, dtype, actual, **more)


def run_graph(name, faults=()):
    example = torch.arange(TOKENS)[None] if name == "distilgpt2" else torch.zeros(1, 3, PIXELS, PIXELS)
    # The exporter folds each convolution into its batch norm, and a graph has one value for `resnet`, which gives two.
    keys = ["*", "!*.convolution", "!resnet", "!resnet.last_hidden_state", "!resnet.pooler_output"]
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/port.onnx"
        torch.onnx.export(models.port(name, "float32", faults), (example,), path, input_names=["x"], verbose=False)
        return run(name, "float32", {"onnx": path, "kwargs": {"x": "x"}, "layers": ["*"], "keys": keys}, keys=keys)


def failed_in(result):
    return {entry.key for entry in result.entries if entry.status.is_bad}


def to_blame(name, faults, form):
    planted = [models.FAULTS[name][fault] for fault in faults]
    layers = {blamed[0] if blamed else layer for layer, _, *blamed in planted}
    return {layer.replace(".convolution", ".normalization") for layer in layers} if form == "ONNX" else layers


def count_faults(name, form, check):
    """Prints one row, and says whether it is as it must be."""
    correct = check(())
    largest = max((entry.own_error or 0 for entry in correct.entries), default=0)
    print(f"{name}, {form}: a correct port is {correct.status}, with {len(correct.entries)} layers;", end=" ")
    print(f"at most {largest:.2g} eps of own error and {correct.tolerance_used or 0:.0%} of the allowance", flush=True)
    holds = correct.passed
    if not holds:
        print(f"  {correct.message}", *(finding.text for finding in correct.findings), sep="\n  ")
    singles = [(fault,) for fault in models.FAULTS[name] if form != "ONNX" or not fault.startswith("subtle")]
    for faults in [*singles, TWO_AT_ONCE]:
        result, wanted = check(faults), to_blame(name, faults, form)
        blamed = failed_in(result)
        errors = ", ".join(f"{entry.own_error:,.3g}" for entry in result.entries if entry.key in wanted)
        told = "named alone" if blamed == wanted else f"WRONG: {blamed}" if blamed else f"missed ({result.status})"
        print(f"  {' and '.join(faults):<24} {told}, at {errors} eps", flush=True)
        holds &= blamed == wanted or (result.passed and faults[0].startswith("subtle"))
    return holds


def faults():
    pairs = [(name, dtype) for name in models.FAULTS for dtype in DTYPES]
    return all([count_faults(*pair, lambda planted, pair=pair: run_port(*pair, planted)) for pair in pairs])  # noqa: C419


def onnx():
    return all([count_faults(n, "ONNX", lambda planted, n=n: run_graph(n, planted)) for n in models.FAULTS])  # noqa: C419


def smallest():
    for name, layer in models.SCALED.items():
        for dtype in DTYPES:
            eps = torch.finfo(getattr(torch, dtype)).eps

            def is_named(gain, name=name, dtype=dtype, layer=layer, eps=eps):
                return failed_in(run_port(name, dtype, gain=1 + gain * eps)) == {layer}

            gain = [*GAINS, math.inf][bisect.bisect_left(GAINS, True, key=is_named)]
            print(f"{name}, {dtype}: the smallest wrong gain that is named is {gain} eps, {gain * eps:.1e}", flush=True)
    return True


def rounding():
    """The whole model under the preset, without `layers`."""
    holds = True
    for name in models.FAULTS:
        for dtype in DTYPES:
            for planted in ([], [{"text": "transposed"}]):
                sides = [side("port", name, dtype, planted), side("original", name)]
                actual, expected = ({key: item for key, item in one.items() if key != "layers"} for one in sides)
                start = time.process_time()
                result = run(name, dtype, actual, expected=expected, isolate=False, tolerance="rounding")
                print(
                    f"{name}, {dtype}, {'a transposed weight' if planted else 'correct'}: {result.status} under "
                    f"`rounding`, at {result.tolerance_used:.0%}, in {time.process_time() - start:.1f} s of CPU time",
                    flush=True,
                )
                holds &= result.passed != bool(planted)
    return holds


def cpu_seconds(*works):
    """The median for each. They take turns, so that a busy spell slows them alike."""

    def once(work):
        start = time.process_time()
        work()
        return time.process_time() - start

    return map(statistics.median, zip(*([once(work) for work in works] for _ in range(ROUNDS)), strict=True))


def peak_bytes(work):
    """Above what the process held before, sampled every millisecond."""
    process, done = psutil.Process(), threading.Event()
    before = peak = process.memory_info().rss

    def sample():
        nonlocal peak
        while not done.wait(0.001):
            peak = max(peak, process.memory_info().rss)

    (sampler := threading.Thread(target=sample)).start()
    work()
    done.set()
    sampler.join()
    return peak - before


def cost_in(dtype):
    name, ids = "distilgpt2", torch.arange(COSTED_TOKENS)[None]
    passes = [
        partial(torch.no_grad()(model.forward), ids) for model in (models.original(name), models.port(name, dtype))
    ]
    case = partial(run_port, name, dtype, tokens=COSTED_TOKENS)
    if not (result := case()).passed:
        sys.exit(f"a correct port in {dtype} is {result.status}: {result.message}")
    wide, narrow, whole, called_once = cpu_seconds(*passes, case, partial(case, repeat=1))
    copies = result.compared * (8 + getattr(torch, dtype).itemsize)
    ratio, held = whole / (wide + narrow), peak_bytes(case) / copies
    print(
        f"{name}, {dtype}, {COSTED_TOKENS} tokens: {ratio:.2f} times the two forward passes ({wide:.2f} s and "
        f"{narrow:.2f} s of CPU time), or {called_once / (wide + narrow):.2f} with `repeat: 1`, "
        f"and {held:.2f} times both sides' activations ({copies >> 20} MiB)",
        flush=True,
    )
    return ratio <= MOST_PASSES and held <= 1


def cost():
    return all([cost_in(dtype) for dtype in ("float32", "bfloat16")])  # noqa: C419


if __name__ == "__main__":
    torch.set_num_threads(1)
    parts = {part.__name__: part for part in (faults, smallest, onnx, cost, rounding)}
    sys.exit(int(not all([parts[name]() for name in sys.argv[1:] or parts])))  # noqa: C419
