"""Runs faulty kernels, logs and files, and their correct twins, through NumPy's and torch's checks and through ours.

The other two get what their docs offer: the same inputs and tolerances, no broadcasting, NaN unequal to NaN,
a reference computed beforehand from a copy, and zeroed outputs. Exits 1 if we miss a fault or raise a false alarm.
"""

import ctypes
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import yaml

import verifier

PLANTED = Path(__file__).parent / "planted"
LIMITS = {"rtol": 1e-4, "atol": 1e-4}
PADDING = 4096  # elements around the other tools' arrays, so that a stray store does not end the benchmark


@dataclass
class Kernel:
    name: str
    cause: str  # the finding, or the words of the message, that would name it
    expected: str = "2 * x"
    shape: tuple[int, int] = (19, 75)
    layout: str = "contiguous"

    def values(self):
        return np.random.default_rng(0).standard_normal(self.shape, np.float32)

    def reference(self):
        wide = np.asarray(eval(self.expected, {"np": np, "x": self.values().astype(np.float64)}))
        return wide.astype(np.float32) if wide.dtype.kind == "f" else wide

    def check(self, bug, work):
        np.save(work / f"{self.name}.npy", self.values())
        inputs = {"x": {"file": f"{self.name}.npy", "layout": self.layout}}
        return {"inputs": inputs, "actual": self.call(bug), "expected": {"numpy": self.expected, "upcast": "float64"}}


class C(Kernel):
    def call(self, bug):
        scalars = [{"int32": item} for item in (*self.shape, "x.stride(0)", "x.stride(1)", bug)]
        outputs = {"y": {"shape": list(self.reference().shape), "dtype": "float32"}}
        return {
            "c": str(PLANTED / "kernels.c"),
            "function": self.name,
            "outputs": outputs,
            "args": ["y", "x", *scalars],
        }

    def by_hand(self, bug, work):
        expected, (rows, cols) = self.reference(), self.shape
        strides = {"contiguous": (cols, 1), "transposed": (1, rows), "strided": (2 * cols, 2)}[self.layout]
        x, y = (np.zeros(2 * rows * cols + 2 * PADDING, np.float32)[PADDING:] for _ in range(2))
        np.lib.stride_tricks.as_strided(x, self.shape, [4 * stride for stride in strides])[...] = self.values()
        pointers = (ctypes.c_void_p(array.ctypes.data) for array in (y, x))
        ctypes.CDLL(work / "kernels.so")[self.name](*pointers, rows, cols, *strides, bug)
        return y[: expected.size].reshape(expected.shape), expected


class Torch(Kernel):
    def call(self, bug):
        return {"python": f"{PLANTED / 'ops.py'}:{self.name}", "args": ["x", bug]}

    def by_hand(self, bug, work):
        function = runpy.run_path(str(PLANTED / "ops.py"))[self.name]
        return function(torch.from_numpy(self.values()), bug).numpy(), self.reference()


@dataclass
class Program:
    name: str
    cause: str
    file: str = "train.log"

    def command(self, bug, work):
        """Its folder starts with the files of an earlier, correct run."""
        folder = work / f"{self.name}-{bug}"
        shutil.copytree(work / "golden", folder, dirs_exist_ok=True)
        return [sys.executable, str(PLANTED / "train.py"), self.name if bug else "none", str(folder)]

    def check(self, bug, work):
        def source(folder):
            path = str(Path(folder, self.file))
            return {"log": path, "metric": "loss"} if self.file == "train.log" else {"file": path}

        command = self.command(bug, work)
        return {"actual": source(command[-1]) | {"run": command}, "expected": source("golden")}

    def by_hand(self, bug, work):
        def load(path):
            if path.suffix == ".log":
                return np.array(re.findall(r"loss (\S+)", path.read_text()), float)
            return dict(np.load(path)) if path.suffix == ".npz" else np.load(path)

        subprocess.run(command := self.command(bug, work), check=True)
        return load(Path(command[-1], self.file)), load(work / "golden" / self.file)


SOFTMAX = "(lambda w: w / w.sum(-1, keepdims=True))(np.exp(64 * x))"
FAULTS = [
    C("unwritten_tail", "unwritten"),
    C("unwritten_last_row", "unwritten"),
    C("unwritten_zeros", "unwritten", "np.maximum(x, 0)"),
    C("output_never_cleared", "before writing it"),
    C("store_past_the_end", "out_of_bounds"),
    C("store_before_the_start", "out_of_bounds"),
    C("store_into_stride_gaps", "out_of_bounds", layout="strided"),
    C("input_used_as_scratch", "input_modified"),
    C("sum_without_mask", "reads outside", "x.sum(-1)"),
    C("total_reads_past_the_end", "reads outside", "x.sum().reshape(1)"),
    C("ignored_strides", "transposed", layout="transposed"),
    C("ignored_column_stride", "ignores strides", layout="strided"),
    C("index_overflow", "unwritten", shape=(260, 260)),
    C("off_by_one", "shifted"),
    C("one_lane_dropped", "periodic"),
    C("one_tile_skipped", "block"),
    C("one_row_not_scaled", "slice"),
    C("flipped_sign", "scaled"),
    C("bias_added_twice", "offset"),
    Torch("half_accumulator", "precision", "x.sum(-1)", (19, 1024)),
    Torch("computed_in_bfloat16", "precision"),
    Torch("missing_scale", "scaled", "x @ x.T * x.shape[1] ** -0.5"),
    Torch("softmax_overflow", "non_finite", SOFTMAX),
    Torch("biased_variance", "scaled", "x.var(-1, ddof=1)"),
    Torch("stale_buffer", "unwritten"),
    Torch("changed_input", "input_modified"),
    Torch("broadcast_shape", "shapes differ", "x.sum(-1)"),
    Torch("integer_wrap", "offset", "(x > -1).sum(-1)", (19, 300)),
    Program("nan_loss", "non_finite"),
    Program("short_log", "lacks 17 expected steps"),
    Program("loss_spike", "spike"),
    Program("broken_schedule", "drift"),
    Program("stale_log", "did not write"),
    Program("swapped_layers", "first_divergence", "weights.npz"),
    Program("missing_layer", "only in expected", "weights.npz"),
    Program("saved_transposed", "transposed", "layer.npy"),
    Program("saved_before_filled", "zeros", "layer.npy"),
]


def numpy_check(actual, expected):
    for a, e in (
        ((actual[key], expected[key]) for key in expected) if isinstance(expected, dict) else [(actual, expected)]
    ):
        np.testing.assert_allclose(a, e, **LIMITS, equal_nan=False, strict=True)


def torch_check(actual, expected):
    torch.testing.assert_close(actual, expected, **LIMITS)


def objects(check, *sides):
    try:
        check(*sides)
    except (AssertionError, KeyError):
        return True
    return False


def names_cause(case, cause):
    texts = [case.message, *(finding.text for finding in case.findings)]
    return any(finding.kind == cause for finding in case.findings) or (
        " " in cause and any(cause in text for text in texts)
    )


def main():
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "golden").mkdir()
        subprocess.run([sys.executable, PLANTED / "train.py", "none", work / "golden"], check=True)
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", PLANTED / "kernels.c", "-o", work / "kernels.so", "-lm"], check=True
        )
        runs = [(fault, bug) for fault in FAULTS for bug in (1, 0)]
        alarms = {"numpy.testing": [], "torch.testing": []}
        for fault, bug in runs:
            sides = fault.by_hand(bug, work)
            alarms["numpy.testing"].append(objects(numpy_check, *sides))
            alarms["torch.testing"].append(objects(torch_check, *sides))
        checks = [
            {"name": f"{fault.name}-{bug}", "tolerance": dict(LIMITS)} | fault.check(bug, work) for fault, bug in runs
        ]
        (work / "faults.yaml").write_text(yaml.safe_dump({"checks": checks}, sort_keys=False))
        cases = verifier.run(work / "faults.yaml", out=None).cases
    alarms["verifier"] = [not case.passed for case in cases]
    named = [names_cause(case, fault.cause) for fault, case in zip(FAULTS, cases[::2], strict=True)]
    print(f"{'fault':<28}" + "".join(f"{tool:<16}" for tool in alarms) + "cause named")
    for i, fault in enumerate(FAULTS):
        cells = "".join(f"{'caught' if raised[2 * i] else 'MISSED':<16}" for raised in alarms.values())
        print(f"{fault.name:<28}{cells}{'yes' if named[i] else 'no'}")
    print()
    for tool, raised in alarms.items():
        causes = f", {sum(named)} causes named" if tool == "verifier" else ""
        print(f"{tool}: {sum(raised[::2])} of {len(FAULTS)} faults caught{causes}, {sum(raised[1::2])} false alarms")
    return int(not all(alarms["verifier"][::2]) or any(alarms["verifier"][1::2]))


if __name__ == "__main__":
    sys.exit(main())
