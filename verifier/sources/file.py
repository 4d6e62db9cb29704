"""`file`: an array, series or bundle on disk."""

import os
from pathlib import Path
from typing import Any

from verifier import formats
from verifier.arrays.values import Value
from verifier.formats import provenance
from verifier.formats.registry import FORMAT_KEYS
from verifier.model.case import SourceSpec
from verifier.model.wording import as_list
from verifier.sources.context import Context


def path_of(source: SourceSpec, name: str) -> Path:
    return Path(os.path.normpath(Path(source.folder, os.path.expanduser(name))))


def request_for(path: Path, options: dict[str, Any], notes: list[str]) -> formats.ReadRequest:
    given = {key: options[key] for key in ("format", "dtype", *FORMAT_KEYS) if key in options}
    shape = tuple(as_list(options["shape"])) if "shape" in options else None
    return formats.ReadRequest(path, **given, shape=shape, notes=notes, recorded_dtypes=provenance.read(path, "dtypes"))


def load(source: SourceSpec, options: dict[str, Any], context: Context, role: str) -> Value:
    path = path_of(source, options["file"])
    try:
        return formats.read(request_for(path, options, context.notes))
    except formats.MissingFile as error:
        if role == "expected" and source.where and not path.exists():
            error.hint += f" To create it from actual, run `verifier record {context.case.spec}`."
        raise
