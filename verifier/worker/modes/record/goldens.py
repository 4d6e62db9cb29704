"""Recording actual as a golden, and saying later what has changed since."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from verifier import formats
from verifier.arrays.values import Bundle, Series, Value, entries_of, stored_values
from verifier.formats import detect, provenance
from verifier.formats.text import Text
from verifier.formats.writers import LONE_NAME, WRITERS
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Level
from verifier.model.sources import FileSource
from verifier.model.wording import listing, shown
from verifier.numerics.align import entry_of
from verifier.sources.stored import environment_of
from verifier.system.files import replacing
from verifier.worker.modes.record import golden_copies
from verifier.worker.modes.record.golden_megatron import MegatronGolden

HARMLESS_KEYS = {"file", "format", "dtype", "key"}
CHOOSING_KEYS = {"keys", "step_range"}  # harmless too where only the chosen part of a file is updated


@contextlib.contextmanager
def turn_to_write(path: Path) -> Iterator[None]:
    """Parallel cases may each change their own part of one file. Whatever goes wrong is put down to that file."""
    try:
        descriptor = os.open(next(folder for folder in path.parents if folder.is_dir()), os.O_RDONLY)
        try:
            with contextlib.suppress(OSError):  # not every file system has locks
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
    except OSError as error:
        raise VerifierError(f"{shown(path)} was not recorded: {error}") from None
    except VerifierError as error:
        raise error.within(f"{shown(path)} was not recorded") from None


def refuse_bad_values(value: Value, findings: list[Finding], ignore: tuple[str, ...] = ()) -> None:
    for finding in findings:
        if finding.level is Level.FAILURE:
            raise VerifierError(finding.text)
    size = 0
    for key, entry in entries_of(value):
        size += 1 if isinstance(entry, Text) else stored_values(entry).size
        if golden_copies.holds_nan(stored_values(entry), ignore):
            raise VerifierError(f"actual holds NaN{f' in `{key}`' if key else ''}. Mend it first.")
    if not size:
        raise VerifierError("actual is empty.")


def _reads_back(value: Value, request: formats.ReadRequest) -> None:
    """What was written must be what a later run reads."""
    again = formats.read(request)
    for key, entry in entries_of(value):
        if isinstance(again, Bundle) and key and key not in again.loaders:
            raise VerifierError(f"this format would not give `{key}` back. Use .npz or .safetensors.")
        found = entry_of(again, key or None)
        if isinstance(found, Series) != isinstance(entry, Series) or getattr(found, "shape", 0) != getattr(
            entry, "shape", 0
        ):
            raise VerifierError("this format would not give the same value back. Use .npz or .safetensors.")


def _refuse_reshaping(source: FileSource, harmless: set[str]) -> None:
    if reshaping := set(source.stated) - harmless:
        raise VerifierError(
            f"`expected` has {listing(sorted(reshaping))}, which would change the values when they are read."
        )


def _note_origin(case: Case, path: Path, dtypes: dict[str, str]) -> None:
    origin = {"recorded": datetime.now(UTC).isoformat(timespec="seconds"), "case": case.name}
    provenance.write(path, origin | {"environment": environment_of(case), "dtypes": dtypes})


def write(case: Case, path: Path, source: FileSource, actual: Value) -> None:
    """A whole new file."""
    _refuse_reshaping(source, HARMLESS_KEYS)
    name = source.format or detect.by_name(path)
    if name not in WRITERS or path.suffix == ".gz":
        raise VerifierError("a golden is an .npy, .npz, .safetensors or .json file. Rename it.")
    if source.key is not None:
        if isinstance(actual, Bundle):
            raise VerifierError("`expected` takes one `key`, and actual is a bundle.")
        actual = Bundle.of({source.key: actual})
        old = formats.read(formats.ReadRequest(path, name)) if path.exists() else None
        if isinstance(old, Bundle) and len(old.loaders) > 1:
            raise VerifierError("the file holds other entries too, which would be lost. Give this check its own file.")
    lone = "" if name == "npy" else LONE_NAME
    types = {key or lone: stored_values(entry).dtype for key, entry in entries_of(actual)}
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        WRITERS[name](temporary, actual)
        _reads_back(actual, formats.ReadRequest(temporary, name, source.dtype, recorded_dtypes=types))
        _note_origin(case, path, types)


def copy(case: Case, path: Path, actual: Value) -> None:
    golden_copies.write(path, actual)
    if path.exists():  # a glob has no place beside it
        _note_origin(case, path, {})


def update_megatron(
    case: Case, path: Path, source: FileSource, golden: MegatronGolden, expected: Value, actual: Value
) -> None:
    _refuse_reshaping(source, HARMLESS_KEYS | CHOOSING_KEYS)
    golden.refresh(expected, actual, source.key)
    with replacing(path.resolve()) as temporary:
        temporary.write_bytes(golden.as_bytes())
        shutil.copymode(path, temporary)
        _note_origin(case, path, {})
