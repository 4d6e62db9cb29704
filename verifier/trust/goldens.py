"""Recording actual as a golden, and saying later what has changed since."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from verifier import formats
from verifier.arrays.values import Bundle, Series, Value, entries_of, stored_values
from verifier.formats import detect, provenance
from verifier.formats.writers import LONE_NAME, WRITERS
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.findings import Finding, Kind, Level
from verifier.model.wording import listing, shown
from verifier.numerics.align import entry_of
from verifier.system import environment
from verifier.system.files import replacing

HARMLESS_KEYS = {"file", "format", "dtype", "key"}


def _refuse_bad_values(value: Value, findings: list[Finding]) -> None:
    if findings:
        raise VerifierError(findings[0].text)
    size = 0
    for key, entry in entries_of(value):
        size += stored_values(entry).size
        if stored_values(entry).has_nan():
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


def record(case: Case, path: Path, options: dict[str, Any], actual: Value, findings: list[Finding]) -> None:
    try:
        if reshaping := options.keys() - HARMLESS_KEYS:
            raise VerifierError(
                f"`expected` has {listing(sorted(reshaping))}, which would change the values when they are read."
            )
        name = options.get("format") or detect.by_name(path)
        if name not in WRITERS or path.suffix == ".gz":
            raise VerifierError("a golden is an .npy, .npz, .safetensors or .json file. Rename it.")
        _refuse_bad_values(actual, findings)
        if "key" in options:
            if isinstance(actual, Bundle):
                raise VerifierError("`expected` takes one `key`, and actual is a bundle.")
            actual = Bundle.of({options["key"]: actual})
            old = formats.read(formats.ReadRequest(path, name)) if path.exists() else None
            if isinstance(old, Bundle) and len(old.loaders) > 1:
                raise VerifierError(
                    "the file holds other entries too, which would be lost. Give this check its own file."
                )
        lone = "" if name == "npy" else LONE_NAME
        types = {key or lone: stored_values(entry).dtype for key, entry in entries_of(actual)}
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            WRITERS[name](temporary, actual)
            _reads_back(actual, formats.ReadRequest(temporary, name, options.get("dtype"), recorded_dtypes=types))
            origin = {"recorded": datetime.now(UTC).isoformat(timespec="seconds"), "case": case.name}
            provenance.write(path, origin | {"environment": _environment(case), "dtypes": types})
    except (VerifierError, OSError) as error:
        raise VerifierError(f"{shown(path)} was not recorded: {error}") from None


def _environment(case: Case) -> dict[str, str]:
    return environment.describe() | {"device": "cuda" if case.uses_gpu else "cpu", "seed": str(case.seed)}


def changes_since_recording(case: Case, path: Path) -> list[Finding]:
    then, now = provenance.read(path, "environment"), _environment(case)
    if not then:
        return []
    changes = [
        f"{name} was {old}, is {now.get(name, 'not installed')}" for name, old in then.items() if old != now.get(name)
    ]
    return [Finding(Kind.PROVENANCE, f"since {path.name} was recorded, {'; '.join(changes)}.", Level.WARNING)] * bool(
        changes
    )
