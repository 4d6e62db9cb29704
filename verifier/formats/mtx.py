"""Matrix Market, through SciPy."""

import io
import re
from typing import Any

from verifier.arrays import convert
from verifier.arrays.values import Value, with_traits
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import clipped, counted
from verifier.system.files import read_text

BYTES_PER_CHARACTER = 5  # of memory, for the copies that checking makes
INDEX = r"\+?[0-9]+"
COUNT = r"\+?[0-9]{1,18}"
INTEGER = r"[-+]?[0-9]+(?:\.0*)?"
REAL = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[ed][-+]?[0-9]+)?|nan|inf(?:inity)?)"
FIELDS = {
    **dict.fromkeys(("real", "double"), ([REAL], "one number")),
    **dict.fromkeys(("integer", "unsigned-integer"), ([INTEGER], "one whole number")),
    "complex": ([REAL, REAL], "two numbers"),
    "pattern": ([], "no value"),
}
SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")


def _check_lines(text: str, start: int, stop: int, cells: list[str], wanted: str) -> None:
    """SciPy reads as much of a line as it can, so `1,5`, a cut `1e-` or `1 7` would silently become 1."""
    line = r"[ \t]+".join(cells)
    if odd := re.compile(rf"(?im)^(?![ \t]*{line}[ \t]*$).+").search(text, start, stop):
        number = text.count("\n", 0, odd.start()) + 2
        raise VerifierError(
            f"line {number}: `{clipped(odd[0].strip(), 60)}` should be {wanted}. "
            "Correct it or the banner; Matrix Market has decimal points, and spaces between."
        )


def _entries_declared(sizes: list[int], symmetry: str) -> int:
    rows, columns, *listed = sizes
    if symmetry != "general" and rows != columns:
        raise VerifierError(f"a {symmetry} matrix must be square, not {rows} by {columns}. Correct the banner.")
    if listed:
        return listed[0]
    if not rows * columns:
        raise VerifierError(f"the matrix is {rows} by {columns}, so it holds no numbers.")
    if symmetry == "general":
        return rows * columns
    return rows * (rows - 1) // 2 + (0 if symmetry == "skew-symmetric" else rows)


def _checked_body(text: str, layout: str, field: str, symmetry: str) -> str:
    """What follows the banner, in the one form that SciPy reads correctly."""
    text = re.sub(r"(?m)^[ \t]*(?:%.*)?$", "", text)  # the lines stay, for their numbers
    if not (size_line := re.search(".+", text)):
        raise VerifierError("the file is cut short: no line gives the matrix's size. Write it again.")
    sparse, (cells, wanted) = layout == "coordinate", FIELDS[field]
    if sparse:
        _check_lines(text, *size_line.span(), [COUNT] * 3, "the counts of the rows, columns and entries")
        cells, wanted = [INDEX, INDEX, *cells], f"two indices and {wanted}"
    else:
        _check_lines(text, *size_line.span(), [COUNT] * 2, "the counts of the rows and columns")
    _check_lines(text, size_line.end(), len(text), cells, wanted)
    body = re.sub(r"\n\n+", "\n", text.strip()).replace("+", "").translate(str.maketrans("dD", "ee"))
    declared, found = _entries_declared(list(map(int, size_line[0].split())), symmetry), body.count("\n")
    if declared != found:
        cause = "the file is cut short" if found < declared else "the size line is wrong"
        raise VerifierError(f"{cause}: it declares {counted(declared, 'entry', 'entries')}, and has {found:,}.")
    return body + "\n"


def _parse(kind: str, body: str) -> Any:
    scipy_io = import_extra("scipy.io", "A Matrix Market file")
    try:
        return scipy_io.mmread(io.BytesIO(f"%%MatrixMarket matrix {kind}\n{body}".encode()))
    except (ValueError, OverflowError, IndexError, RuntimeError) as error:
        # SciPy's line numbers do not count the comments.
        reason = re.sub(r"^Line \d+: ", "", str(error))
        raise VerifierError(f"the matrix is damaged: {reason}") from None


def read(request: ReadRequest) -> Value:
    banner, _, text = read_text(request.path, "a Matrix Market file", BYTES_PER_CHARACTER).partition("\n")
    mark, what, layout, field, symmetry, *_ = banner.lower().split() + [""] * 5
    known = layout in ("array", "coordinate") and field in FIELDS and symmetry in SYMMETRIES
    if (mark, what) != ("%%matrixmarket", "matrix") or not known or (layout, field) == ("array", "pattern"):
        raise VerifierError(
            "the first line is not a Matrix Market banner such as `%%MatrixMarket matrix array real general`."
        )
    body = _checked_body(text, layout, field, symmetry)
    if layout == "coordinate" and symmetry != "general":
        listed = _parse(f"{layout} {field} general", body)
        if (listed.row < listed.col).any() and (listed.row > listed.col).any():
            raise VerifierError(
                f"the banner says {symmetry}, but both triangles have entries, and mirroring would add them up. "
                "Keep one triangle, or write `general`."
            )
    entry = convert.to_entry(_parse(f"{layout} {field} {symmetry}", body))
    return with_traits(entry, text=True)
