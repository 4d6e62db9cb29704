"""Matrix Market, through SciPy."""

import io
import math
import re

from verifier.formats.request import Request
from verifier.model import convert
from verifier.model.errors import VerifierError, import_extra
from verifier.model.files import open_text
from verifier.model.values import Value, stored_values


def read(request: Request) -> Value:
    scipy_io = import_extra("scipy.io", "A Matrix Market file")
    with open_text(request.path) as file:
        banner, body = file.readline(), file.read()
    words = banner.lower().split()
    if len(words) < 5 or words[0] != "%%matrixmarket":
        raise VerifierError(
            "the first line is not a Matrix Market banner such as `%%MatrixMarket matrix array real general`."
        )
    body = re.sub(r"(?m)^[ \t]*(?:%.*)?\n", "", body + "\n").translate(str.maketrans("dD", "ee"))
    # SciPy reads as much of a number as it can, so `1,5` or a cut `1e-` would silently become 1.
    if odd := re.search(r"(?i)(?<!\S)(?![-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)\s)\S+", body):
        raise VerifierError(f"`{odd[0][:40]}` is not a number. Matrix Market has decimal points, and spaces between.")
    sizes = [int(size) for size in body.partition("\n")[0].split() if size.isdigit()]
    declared = sizes[-1] if sizes and words[2] == "coordinate" else math.prod(sizes) // 4
    if declared > len(body):
        raise VerifierError(
            f"the file is cut short: it declares a size of {sizes}, and has {len(body):,} bytes of data."
        )
    try:
        matrix = scipy_io.mmread(io.BytesIO(f"%%MatrixMarket {' '.join(words[1:])}\n{body}".encode()))
    except (ValueError, OverflowError, IndexError, RuntimeError) as error:
        raise VerifierError(f"the matrix is cut short or damaged: {error}") from None
    entry = convert.to_entry(matrix)
    stored_values(entry).text = True
    return entry
