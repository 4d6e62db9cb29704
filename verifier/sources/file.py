"""`file`: an array, series or bundle on disk."""

import os
from pathlib import Path
from typing import Any

from verifier import formats
from verifier.arrays.values import Value
from verifier.formats import provenance
from verifier.model.case import SourceSpec
from verifier.model.errors import VerifierError
from verifier.model.tolerance import as_list
from verifier.sources.context import Context


def path_of(source: SourceSpec, name: str) -> Path:
    return Path(os.path.normpath(Path(source.folder, os.path.expanduser(name))))


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> Value:
    path = path_of(source, options["file"])
    request = formats.ReadRequest(
        path, **{key: options[key] for key in ("format", "dtype", "offset", "fields", "step") if key in options}
    )
    request.shape = tuple(as_list(options["shape"])) if "shape" in options else None
    request.notes, request.recorded_dtypes = context.notes, provenance.read(path, "dtypes")
    try:
        return formats.read(request)
    except VerifierError as error:
        if role == "expected" and source.where and not path.exists():
            raise VerifierError(
                f"{error} To create it from actual, run `verifier record {context.case.spec}`."
            ) from None
        raise
