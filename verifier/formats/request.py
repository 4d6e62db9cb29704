"""A file to read, what the spec says about it, and errors that name it."""

import contextlib
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from verifier.arrays import dtypes
from verifier.arrays.rounding import store
from verifier.arrays.values import Dense, Entry, InMemory, Shape, stored_values
from verifier.model.errors import VerifierError
from verifier.model.sources import RawArray
from verifier.model.wording import listing, shown, suggestion

DROP_IT = "To leave it out, drop it with `keys`."  # for an entry that holds numbers and cannot be read


@dataclass
class ReadRequest:
    path: Path
    format: str | None = None
    dtype: str | None = None
    shape: Shape | None = None
    offset: int | None = None
    fields: Mapping[str, RawArray] | None = None
    byte_order: str | None = None  # `little` or `big`
    step: str | int | None = None
    blanks: str | None = None  # `skip` or `nan`
    labels: str | int | None = None
    unit: str | None = None
    separator: str | None = None
    header: int | str | None = None  # a line number from 1, or `none`
    recorded_dtypes: dict[str, str] = field(default_factory=dict)  # by entry ("" for an array), from `record`
    notes: list[str] = field(default_factory=list)

    def note_left_out(self, what: str, names: list[str]) -> None:
        """Only for what is provably no number. Anything else belongs in the value's `Remainder`."""
        if names:
            self.notes.append(f"{self.path.name}: left out {what}: {listing(names, 5)}")

    def described(self, entry: Entry) -> Entry:
        """Apply `dtype` and `shape` to text, and hold any other entry to them."""
        if self.shape is None and self.dtype is None:
            return entry  # a whole text would be read just to tell its shape
        values = stored_values(entry)
        shape = entry.shape if hasattr(entry, "shape") else values.shape
        if self.shape is not None and self.shape != shape:
            if not (isinstance(entry, Dense) and entry.traits.text and math.prod(self.shape) == entry.size):
                raise VerifierError(f"`shape` says {list(self.shape)}, but the file holds {list(shape)}.")
            entry = values = entry.reshaped(self.shape)
        if self.dtype in (None, "mask") or (self.dtype == values.dtype and not values.traits.text):
            return entry
        if not values.traits.text:
            raise VerifierError(
                f"`dtype` says {self.dtype}, but the file holds {values.dtype}. "
                "Remove `dtype`; to convert, use `transform`."
            )
        numbers, dtype = values.whole(), str(self.dtype)
        if dtypes.is_whole(dtype):
            fits = np.isin(numbers, (0, 1)) if dtype == "bool" else (numbers == np.rint(numbers.real))
            if not fits.all():
                raise VerifierError(
                    f"`dtype` says {dtype}, but the file holds {numbers[~fits].flat[0]}. "
                    "Remove `dtype`; to round, use `transform`."
                )
        rounded = InMemory(store(numbers, dtype)).with_traits(
            **vars(values.traits) | {"text": False, "half_units": None}
        )
        return rounded if isinstance(entry, Dense) else replace(entry, values=rounded)


class MissingFile(VerifierError):
    """The path leads nowhere."""


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong while it is read."""
    try:
        yield
    except VerifierError as error:
        error.in_file(shown(path))
        raise
    except FileNotFoundError:
        siblings = os.listdir(path.parent) if path.parent.is_dir() else []
        hint = suggestion(path.name, siblings) or "Paths are relative to the spec that holds them."
        raise MissingFile("no such file.", hint=hint).in_file(shown(path)) from None
    except (EOFError, UnicodeDecodeError, zlib.error, zipfile.BadZipFile) as error:
        problem = f"the file is cut short or damaged ({error})."
        raise VerifierError(problem, hint="Write it again.").in_file(shown(path)) from None
    except OSError as error:
        raise VerifierError(f"cannot be read: {error.strerror or error}.").in_file(shown(path)) from None
