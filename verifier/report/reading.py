"""`results.json`, read back into its typed record."""

import json
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from verifier.model.errors import UsageError
from verifier.model.plots import PLOTS, Plot
from verifier.report.placeholder import VERSION
from verifier.report.record import Record

T = TypeVar("T")
IDENTITY = frozenset({"spec", "name", "status", "position"})  # a case without these must not take the defaults


def _plot(_: type, stored: Any) -> Plot:
    return convert(stored, PLOTS[stored["kind"]])


def convert(stored: object, kind: type[T]) -> T:
    # Not strict, so that "nan" and "inf" are floats again.
    return msgspec.convert(stored, kind, strict=False, dec_hook=_plot)


def read(folder: Path) -> Record:
    """From a report folder, or from the file itself."""
    path = folder if folder.is_file() else folder / "results.json"
    damaged = f"{path} is damaged, or is not verifier's results"
    try:
        stored = json.loads(path.read_bytes())
        version = stored["version"]
        if version <= VERSION and all(case.keys() >= IDENTITY for case in stored["cases"]):
            return convert(stored, Record)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Name the --out folder of an earlier run.") from None
    except msgspec.ValidationError as error:
        raise UsageError(f"{damaged}: {error}.", hint="If a newer verifier wrote it, upgrade this one.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise UsageError(f"{damaged}.") from None
    if version > VERSION:
        raise UsageError(f"{path} was written by a newer verifier (format {version}). Upgrade this one.")
    raise UsageError(f"{damaged}.")


def read_finished(folder: Path) -> Record:
    record = read(folder)
    if not record.complete or record.interrupted:
        raise UsageError(f"{folder} holds a run that did not finish.", hint="Run it again.")
    return record
