import numpy as np
import pytest

scipy_io = pytest.importorskip("scipy.io")
scipy_sparse = pytest.importorskip("scipy.sparse")


@pytest.mark.parametrize("layout", [np.array, scipy_sparse.coo_array])
@pytest.mark.parametrize(
    "rows", [[[1.5, 0, 2], [0, -3e20, 0]], [[1, 2], [2, 3]], [[0, 2.5], [-2.5, 0]], [[1, 2 + 1j], [2 - 1j, 3]]]
)
def test_what_scipy_writes(files, layout, rows):
    scipy_io.mmwrite(files.root / "a.mtx", layout(np.array(rows)), comment="a comment")
    assert files.read(files.root / "a.mtx") == rows


@pytest.mark.parametrize(
    "text, found",
    [
        ("coordinate real general\r\n% note\r\n\r\n 1 2 2\r\n1 1 +1.5\r\n1\t2 2D+00", [[1.5, 2]]),
        ("coordinate pattern symmetric\n2 2 1\n2 1\n", [[0, 1], [1, 0]]),
        ("coordinate integer general\n1 2 2\n1 1 3.0\n1 2 4\n", [[3, 4]]),
        ("coordinate real general\n1 2 0\n", [[0, 0]]),
    ],
)
def test_what_other_programs_write(files, text, found):
    assert files.text("a.mtx", f"%%MatrixMarket matrix {text}") == found


@pytest.mark.parametrize(
    "text, message",
    [
        ("coordinate real general\n% note\n2 2 1\n1 1 1,5\n", "line 4"),
        ("coordinate real general\n2 2 1\n1 1 1.5 7\n", "line 3"),
        ("coordinate real general\n2 2 1\n1 1.5 7\n", "line 3"),
        ("coordinate real general\n2 2\n1 1 1\n", "line 2"),
        ("coordinate integer general\n2 2 1\n1 1 1.5\n", "whole number"),
        ("coordinate pattern general\n2 2 1\n1 1 5\n", "no value"),
        ("coordinate real general\n2 2 1\n1 1 1\n2 2 2\n", "declares 1 entry, and has 2"),
        ("coordinate real general\n2 2 1\n0 0 1\n", "out of bounds"),
        ("coordinate real symmetric\n2 2 2\n1 2 5\n2 1 5\n", "both triangles"),
        ("array real symmetric\n2 2\n1\n2\n", "cut short"),
        ("array real symmetric\n2 1\n1\n2\n", "square"),
        ("array real general\n2 1\n1 2\n3 4\n", "line 3"),
        ("array real general\n999999999 999999999\n1\n", "cut short"),
        ("array real\n1 1\n1\n", "banner"),
    ],
)
def test_errors(files, text, message):
    assert message in files.refusal(files.write("a.mtx", f"%%MatrixMarket matrix {text}"))
