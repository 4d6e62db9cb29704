"""`reduce` and `transform` keep whole numbers exact, and code does not choose its own tolerance."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SHAPINGS = ("reduce: max", "reduce: sum", "reduce: median", "transform: value", "transform: 'value[:1]'")
COLUMNS = {
    "with a missing value": lambda off: [10**9 + off, None, 10**9 + 2 + off],
    "above 2^53": lambda off: [2**60 + off, None, 2**61 + off],
    "decimals": lambda off: [Decimal("12345678.10") + Decimal(off) / 100] * 3,
}


def test_the_last_digit_counts_after_shaping(project):
    for name, off in (("a", 0), ("b", 0), ("c", 1)):
        pq.write_table(pa.table({key: column(off) for key, column in COLUMNS.items()}), f"{name}.parquet")
        project.write(f"{name}.csv", f"n\n{10**9 + off}\n{10**9 + 2 + off}\n")
    columns = [*(("parquet", key) for key in COLUMNS), ("csv", "n")]
    readings = [f"{suffix}, key: {key}, {shaping}" for suffix, key in columns for shaping in SHAPINGS]
    checks = {
        f"actual: {{file: {name}.{reading}}}, expected: {{file: a.{reading}}}": status
        for name, status in (("b", "passed"), ("c", "failed"))
        for reading in readings
    }
    assert {check: case.status for check, case in zip(checks, project.run(*checks), strict=True)} == checks


def test_a_narrow_result_needs_no_floating_input(project):
    np.save("half.npy", np.ones(3, "float16"))
    np.save("full.npy", np.ones(3))
    half, copied = """numpy: "np.ones(3, 'float16')\"""", "run: cp half.npy out.npy, file: out.npy"
    checks = {
        f"actual: {{{half}}}, expected: {{numpy: np.ones(3)}}": "failed",
        f"actual: {{{half}, dtype: float16}}, expected: {{numpy: np.ones(3)}}": "passed",
        f"actual: {{{half}}}, expected: half.npy": "passed",
        """actual: {numpy: "np.ones(3, 'float32')"}, expected: {numpy: np.ones(3)}""": "passed",
        f"actual: {{{copied}}}, expected: full.npy": "failed",
        f"actual: {{{copied}, dtype: float16}}, expected: full.npy": "passed",
    }
    cases = project.run(*checks)
    assert {check: case.status for check, case in zip(checks, cases, strict=True)} == checks
    assert {finding.kind for case in cases for finding in case.findings} == {"narrow"}
