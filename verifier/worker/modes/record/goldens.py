"""Staging a golden file or folder, with all that the old one held besides, and its provenance."""

import filecmp
import json
import shutil
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from verifier import formats
from verifier.arrays import dtypes
from verifier.arrays.rounding import widen
from verifier.arrays.traits import NOTHING
from verifier.arrays.values import Bundle, Entry, Series, Sparse, Value, entries_of, stored_values
from verifier.formats import detect, folder, provenance
from verifier.formats.folder import Folder
from verifier.formats.provenance import Outline, Provenance
from verifier.formats.text import Text
from verifier.formats.writers import LONE_NAME, WRITERS
from verifier.model.case import Case
from verifier.model.errors import VerifierError
from verifier.model.sources import FileSource
from verifier.model.wording import listing
from verifier.sources.stored import environment_of, path_of, request_for
from verifier.system import folder_paths
from verifier.worker.modes.record.in_place import JsonGolden
from verifier.worker.modes.record.staging import StagedFiles

HARMLESS_KEYS = {"file", "format", "dtype", "key"}
CHOOSING_KEYS = {"keys", "step_range"}  # harmless too where only the chosen part of a file is updated


def _outline(entry: Entry) -> Outline:
    values = stored_values(entry)
    outline, count, mean = Outline(list(values.shape if isinstance(entry, Series) else entry.shape)), 0, 0.0
    for block in values.blocks():
        block = block if dtypes.is_whole(values.dtype) else widen(block)
        block = np.abs(block) if block.dtype.kind == "c" else block
        if (finite := block[np.isfinite(block)]).size:
            low, high = finite.min().item() + 0, finite.max().item() + 0
            outline.min = low if outline.min is None else min(low, outline.min)
            outline.max = high if outline.max is None else max(high, outline.max)
            mean += float((finite.astype(np.float64) / values.size).sum())  # a plain sum may overflow
            count += finite.size
    outline.mean = float(f"{mean * (values.size / count):.9g}") if count else None
    outline.non_finite = values.size - count
    return outline


def held_by(source: FileSource) -> Value | None:
    """The whole file or folder, before any key shapes it. None where there is none that can be read."""
    try:
        return formats.read(request_for(source, []))
    except VerifierError:
        return None


class Golden:
    """`stage` writes it aside, and returns the path at which it can then be read."""

    def __init__(self, source: FileSource, case: Case, stage: StagedFiles) -> None:
        self.source, self.case, self.aside = source, case, stage
        self.path, self.old = path_of(source), held_by(source)
        self.format = source.format or detect.by_name(self.path)

    def stage(self, actual: Value) -> Path:
        # A folder may also be recorded as one file, such as `ref.npz`.
        is_no_file = folder_paths.is_glob(self.path) or self.path.is_dir() or not (self.path.exists() or self.format)
        if isinstance(actual, Folder) and (is_no_file or not (self.path.exists() or detect.by_name(self.path))):
            return self._copy_folder(actual)
        if isinstance(actual, Text) != (self.format == "text" and self.source.format == "text"):
            raise VerifierError("only one side is a whole text.", hint="Give both `format: text`.")
        staged = self.aside.file(self.path.name, self.path)
        if isinstance(actual, Text):
            actual.write_to(staged)
            self._note_origin(staged, {})
        else:
            self._write(staged, actual)
        return staged

    def _copy_folder(self, actual: Folder) -> Path:
        """The old files are there as links. One that actual no longer has is never deleted, and so fails the check."""
        base, is_glob = folder_paths.base_of(self.path), folder_paths.is_glob(self.path)
        staged_base = self.aside.folder / base.name
        old = self.old.files if isinstance(self.old, Folder) else self._old_files()
        for name, file in old.items():
            (staged_base / name).parent.mkdir(parents=True, exist_ok=True)
            (staged_base / name).symlink_to(file)
        for name, file in actual.files_in_use().items():
            if not (name in old and old[name].is_file() and filecmp.cmp(file, old[name], shallow=False)):
                shutil.copyfile(file, self.aside.file(Path(base.name, name), base / name))
        if not is_glob:  # which has no place beside it
            self._note_origin(staged_base, {})
        return staged_base / self.path.relative_to(base)

    def _old_files(self) -> Mapping[str, Path]:
        try:
            return folder.files_of(self.path, [])
        except formats.MissingFile:
            return {}

    def _entries(self, actual: Value) -> dict[str, Entry]:
        """By their names in the golden. A file that is one array has it under no name."""
        old = self.old if isinstance(self.old, Bundle) else Bundle()
        if isinstance(actual, Bundle):
            if self.source.key:
                raise VerifierError("`expected` takes one `key`, and actual is a bundle.")
            return {old.resolve(name) or name: entry for name, entry in actual.items()}
        if key := self.source.key:
            return {old.resolve(key) or key: actual}
        if len(old.loaders) > 1:
            raise VerifierError("it holds several entries, and actual is one.", hint="Choose it with `key`.")
        return {"" if isinstance(actual, Sparse) else next(iter(old.loaders), ""): actual}

    def _others(self, written: Collection[str]) -> list[str]:
        """The names of all that the old file holds besides, numbers or not."""
        if not isinstance(old := self.old, Bundle):
            return []
        return [
            name
            for name in (*old.loaders, *old.remainder.left_out, *(old.remainder.texts or ()))
            if name not in written
        ]

    def _write(self, staged: Path, actual: Value) -> None:
        if self.format not in WRITERS or self.path.suffix == ".gz":
            raise VerifierError("a golden is an .npy, .npz, .safetensors or .json file. Rename it.")
        harmless = HARMLESS_KEYS | CHOOSING_KEYS if self.old is not None else HARMLESS_KEYS
        if reshaping := set(self.source.stated) - harmless:
            names = listing(sorted(reshaping))
            raise VerifierError(f"`expected` has {names}, which would change the values when they are read.")
        if self.old is None and self.source.key and self.path.exists():
            raise VerifierError("it cannot be read, so its other entries would be lost.", hint="Mend or remove it.")
        entries = self._entries(actual)
        beside = actual.remainder if isinstance(actual, Bundle) else NOTHING
        WRITERS[self.format](staged, entries[""] if "" in entries else Bundle.of(entries, remainder=beside))
        if self.old is not None:
            self._add_the_rest(staged, entries)
        kept = {
            name: dtype for name, dtype in provenance.read(self.path, "dtypes").items() if name in self._others(entries)
        }
        lone = "" if self.format == "npy" else LONE_NAME
        self._note_origin(staged, kept | {name or lone: stored_values(one).dtype for name, one in entries.items()})

    def _add_the_rest(self, staged: Path, entries: Mapping[str, Entry]) -> None:
        assert self.old is not None
        if self.format == "json":
            self._update_json(staged, entries)
        elif self.format == "npz" and isinstance(self.old, Bundle) and "" not in entries:
            _merge_npz(staged, self.path)
        elif self.format == "safetensors" and isinstance(self.old, Bundle):
            WRITERS[self.format](staged, replace(self.old, loaders={**self.old.loaders, **Bundle.of(entries).loaders}))
            _copy_safetensors_metadata(staged, self.path)

    def _update_json(self, staged: Path, entries: Mapping[str, Entry]) -> None:
        new = json.loads(staged.read_bytes())
        new = {"": new} if "" in entries else new
        old_names = {*self.old.loaders, *(self.old.remainder.texts or ())} if isinstance(self.old, Bundle) else set()
        try:
            golden = JsonGolden(self.path.read_bytes().decode())
        except (ValueError, RecursionError):
            golden = None
        fits = golden and ("" in entries or (isinstance(self.old, Bundle) and isinstance(golden.root.value, dict)))
        if golden and fits and golden.holds(old_names.intersection(new)):
            staged.write_bytes(golden.updated(entries, new, self.source.step_range).encode())
        elif others := self._others(new):
            raise VerifierError(
                f"it is laid out so that rewriting it would lose {listing(others, 5)}.",
                hint="Give this check a file of its own.",
            )

    def _note_origin(self, staged: Path, types: dict[str, str]) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        origin = Provenance(now, self.case.name, environment_of(self.case), types)
        sidecar = self.aside.file(provenance.path_for(staged).name, provenance.path_for(self.path))
        if types and self.format != "json":
            request = replace(request_for(self.source.at(str(staged)), []), recorded_dtypes=types)
            written = entries_of(formats.read(request))
            origin.entries = {name or LONE_NAME: _outline(entry) for name, entry in written}
        provenance.write(staged, origin)
        # Behind a link, the golden may have provenance under its own name too.
        behind = provenance.path_for(self.path.resolve())
        if behind.exists() and behind.resolve() != provenance.path_for(self.path).resolve():
            shutil.copyfile(sidecar, self.aside.file(".provenance", behind))


def _merge_npz(new: Path, old: Path) -> None:
    """Member by member, so that text and what else cannot be compared stays too."""
    merged = new.with_name(".merged")
    with zipfile.ZipFile(old) as before, zipfile.ZipFile(new) as fresh, zipfile.ZipFile(merged, "w") as archive:
        members = {member.filename: (source, member) for source in (before, fresh) for member in source.infolist()}
        packing = max((member.compress_type for member in before.infolist()), default=zipfile.ZIP_STORED)
        for name, (source, member) in members.items():
            copy = zipfile.ZipInfo(name)
            copy.compress_type = packing
            with source.open(member) as reading, archive.open(copy, "w", force_zip64=True) as writing:
                shutil.copyfileobj(reading, writing)
    merged.replace(new)


def _copy_safetensors_metadata(new: Path, old: Path) -> None:
    with open(old, "rb") as file:
        metadata = json.loads(file.read(int.from_bytes(file.read(8), "little"))).get("__metadata__")
    if not metadata:
        return
    merged = new.with_name(".merged")
    with open(new, "rb") as reading, open(merged, "wb") as writing:
        header = json.loads(reading.read(int.from_bytes(reading.read(8), "little")))
        text = json.dumps({"__metadata__": metadata} | header).encode()
        text += b" " * (-len(text) % 8)
        writing.write(len(text).to_bytes(8, "little") + text)
        shutil.copyfileobj(reading, writing)
    merged.replace(new)
