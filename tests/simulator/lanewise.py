"""Running many arithmetic instructions in one kernel, each on every combination of edge values and on random ones."""

import itertools
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
from simulator.rig import ptx_kernel

COUNT = 1024
FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


def dtype_of(type_):
    if type_ == "pred":
        return np.dtype(bool)
    element = type_.removesuffix("x2")
    return np.dtype(FLOATS.get(element) or f"{'i' if element[0] == 's' else 'u'}{int(element[1:]) // 8}")


def _edges(dtype):
    if dtype.kind == "b":
        return [False, True]
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return [
            0,
            1,
            2,
            info.bits - 1,
            info.bits,
            info.max,
            info.max - 1,
            info.min,
            -1 if info.min else info.max // 2 + 1,
        ]
    info = ml_dtypes.finfo(dtype)
    return [0.0, -0.0, 1, -2.5, np.inf, -np.inf, np.nan, info.max, info.smallest_subnormal, -info.smallest_normal]


def _random(random, dtype, count):
    """Half are any bits at all, and half are of the sizes that programs use."""
    if dtype.kind == "b":
        return random.random(count) < 0.5
    wild = np.frombuffer(random.bytes(count * dtype.itemsize), dtype)
    if dtype.kind in "iu":
        tame = wild >> random.integers(0, 8 * dtype.itemsize, count).astype(dtype)
    else:
        tame = (
            np.round(random.normal(size=count) * 2.0 ** random.integers(0, 24, count))
            / 2.0 ** random.integers(0, 16, count)
        ).astype(dtype)
    return np.where(random.random(count) < 0.5, wild, tame)


@dataclass(eq=False)
class Case:
    """`instruction` gets its operands added, unless it names them itself as d, a, b, c and e."""

    instruction: str
    signature: str  # the result's type, then the inputs'
    reference: Callable  # integers reach it as arrays of Python's, so that they never overflow
    where: Callable | None = None  # the inputs for which PTX defines the result
    close: dict = field(default_factory=dict)  # the tolerance of an approximate instruction

    def __post_init__(self):
        self.result, *self.types = self.signature.split()
        random, count = (
            np.random.default_rng(zlib.crc32(self.instruction.encode())),
            COUNT * (1 + self.types[0].endswith("x2")),
        )
        corners = list(itertools.product(*(_edges(dtype_of(type_)) for type_ in self.types)))
        corners = [corners[i] for i in random.permutation(len(corners))[: count // 2]]
        with np.errstate(all="ignore"):
            self.inputs = [_random(random, dtype_of(type_), count) for type_ in self.types]
        for values, edges in zip(self.inputs, zip(*corners, strict=True), strict=True):
            values[: len(edges)] = np.array(edges, values.dtype)

    def check(self, raw):
        dtype, pair = dtype_of(self.result), self.result.endswith("x2")
        actual = raw.view(dtype).reshape(COUNT, -1)[:, : 1 + pair].ravel()
        inputs = [values.astype(object) if values.dtype.kind in "iu" else values for values in self.inputs]
        with np.errstate(all="ignore"):
            expected = np.asarray(self.reference(*inputs))
            if dtype.kind in "iu":
                expected = np.array([int(value) % 2**64 for value in expected], np.uint64)
            kept = self.where(*inputs).astype(bool) if self.where else slice(None)
            actual, expected = actual[kept], expected.astype(dtype)[kept]
            assert len(actual) > 50
            if dtype.kind not in "iub":
                actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        if self.close:
            return np.testing.assert_allclose(actual, expected, **self.close)
        np.testing.assert_array_equal(actual, expected)
        if dtype.kind not in "iub":
            np.testing.assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]))


def _bits(type_):
    return 16 if type_ == "pred" else max(8 * dtype_of(type_).itemsize * (1 + type_.endswith("x2")), 16)


def _ptx(case, row):
    """Every value has 8 bytes of the table: a row for the result, then one for each input."""
    names, lines = "dabce"[: 1 + len(case.types)], []
    for index, (name, type_) in enumerate(zip(names, case.signature.split(), strict=True)):
        lines.append(f".reg .pred {name};" if type_ == "pred" else f".reg .b{_bits(type_)} {name};")
        if index:
            load = (
                f"ld.global.b{_bits(type_)} {'h0' if type_ == 'pred' else name}, [table+{(row + index) * COUNT * 8}];"
            )
            lines.append(load + (f" setp.ne.u16 {name}, h0, 0;" if type_ == "pred" else ""))
    lines.append(f"{case.instruction};" if " " in case.instruction else f"{case.instruction} {', '.join(names)};")
    lines.append("selp.u16 h0, 1, 0, d;" if case.result == "pred" else "")
    lines.append(
        f"st.global.b{_bits(case.result)} [table+{row * COUNT * 8}], {'h0' if case.result == 'pred' else 'd'};"
    )
    return "{ " + "\n".join(lines) + " }\n"


def run_all(device, cases, target=None):
    """Each case's result, as bytes."""
    rows = dict(zip(cases, itertools.accumulate((1 + len(case.types) for case in cases), initial=0), strict=False))
    table = np.zeros((sum(1 + len(case.types) for case in cases), COUNT, 8), np.uint8)
    for case, row in rows.items():
        for index, values in enumerate(case.inputs, row + 1):
            each = values.view(np.uint8).reshape(COUNT, -1)
            table[index, :, : each.shape[1]] = each
    body = "mad.wide.u32 table, t, 8, table;\n" + "".join(_ptx(case, row) for case, row in rows.items())
    device.launch(ptx_kernel(body, "table", target=target), grid=COUNT // 128, block=128, table=table)
    return {case: table[row] for case, row in rows.items()}
