"""GROMACS' `.xvg`: columns of numbers among comments and Grace's `@` commands."""

import re
from dataclasses import replace

from verifier.arrays.values import Value
from verifier.formats.request import ReadRequest
from verifier.formats.tables import table
from verifier.model.errors import VerifierError
from verifier.system.files import read_text


def read(request: ReadRequest) -> Value:
    text = read_text(request.path, "a table", table.BYTES_PER_CHARACTER)
    # The lines stay, for their numbers. `&` ends a set of points.
    text = re.sub(r"(?m)^[ \t]*[@#].*", "", text).rstrip().removesuffix("&")
    if found := re.search(r"(?m)^[ \t]*&", text):
        line = text.count("\n", 0, found.start()) + 1
        raise VerifierError(
            f"line {line}: `&` starts a second set of points.",
            hint="Write each to its own file, or use `format: text`.",
        )
    return table.parse(text, replace(request, separator="space", header="none"))
