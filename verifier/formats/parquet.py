"""Parquet, through PyArrow: every column by its name, read a row group at a time."""

import contextlib
import math
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from verifier.arrays import dtypes, exact, row_units
from verifier.arrays.traits import Remainder, Rows
from verifier.arrays.values import Bundle, Dense, Entry, Mapped, Series, Shape
from verifier.formats.request import ReadRequest
from verifier.formats.tables import column_units
from verifier.formats.tables.columns import column_for, remainder_of
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import counted, shown


class Content(Enum):
    NUMBERS = auto()
    TEXT = auto()
    NOTHING = auto()  # only nulls, so not even a type
    NESTED = auto()  # a map, or lists of structs


class RowGroup(NamedTuple):
    """One column of one row group, flat."""

    values: np.ndarray  # zero where missing
    missing: np.ndarray
    row_shape: Shape  # of a column of lists or tensors
    excess: np.ndarray | None = None  # of decimals


class OpenParquet:
    def __init__(self, request: ReadRequest) -> None:
        self.arrow, self.compute = (import_extra(name, "A Parquet file") for name in ("pyarrow", "pyarrow.compute"))
        self.request, self.lock = request, threading.Lock()
        with self._reading():
            parquet = import_extra("pyarrow.parquet", "A Parquet file")
            self.file = parquet.ParquetFile(request.path, page_checksum_verification=True)
            self.types = dict(self._leaves(self.file.schema_arrow, ()))
        rows = {i: self.file.metadata.row_group(i).num_rows for i in range(self.file.num_row_groups)}
        self.groups, self.rows = [i for i in rows if rows[i]], [count for count in rows.values() if count]
        self.group = lru_cache(4)(self._group)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with self.lock:
                yield
        except (self.arrow.ArrowException, OSError, OverflowError, UnicodeError) as error:
            problem = f"the file is cut short or damaged, or is not Parquet ({error})."
            raise VerifierError(problem).in_file(shown(self.request.path)) from None

    def _leaves(self, fields: Any, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
        names = [field.name for field in fields]
        if len(set(names)) < len(names):
            raise VerifierError(f"two columns are called `{max(names, key=names.count)}`.", hint="Rename one.")
        for field in fields:
            if self.arrow.types.is_struct(field.type):
                yield from self._leaves(field.type, (*above, field.name))
            else:
                yield (*above, field.name), field.type

    def _is_list(self, kind: Any) -> bool:
        types = self.arrow.types
        return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))

    def holds(self, kind: Any) -> Content:
        types = self.arrow.types
        if isinstance(kind, self.arrow.BaseExtensionType):
            return self.holds(kind.storage_type)
        if types.is_dictionary(kind) or self._is_list(kind):
            return self.holds(kind.value_type)
        numeric = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal, types.is_duration)
        if any(test(kind) for test in numeric):
            return Content.NUMBERS
        if types.is_null(kind):
            return Content.NOTHING
        return Content.NESTED if types.is_nested(kind) else Content.TEXT

    @cached_property
    def unit_columns(self) -> dict[str, str]:
        """For each column that one describes, the name of that column of units."""
        kinds = {"/".join(column): kind for column, kind in self.types.items()}
        numeric = [name for name, kind in kinds.items() if self.holds(kind) == Content.NUMBERS]
        is_whole = {name: self.arrow.types.is_integer(kinds[name]) for name in numeric}
        found: dict[str, str] = {}
        for own in sorted(filter(column_units.is_unit_column, kinds), key=len):  # `time_unit` overrules `unit`
            if self.holds(kinds[own]) == Content.TEXT:
                found |= dict.fromkeys(column_units.described_by(own, list(kinds), is_whole), own)
        return found

    def _array(self, column: tuple[str, ...], group: int) -> Any:
        with self._reading():
            array = self.file.read_row_group(group, [column[0]]).column(column[0]).combine_chunks()
            array = self.compute.struct_field(array, list(column[1:])) if column[1:] else array
            return array.dictionary_decode() if self.arrow.types.is_dictionary(array.type) else array

    def texts(self, column: tuple[str, ...]) -> list[str]:
        cells = []
        for array in (self._array(column, group) for group in self.groups):
            with self._reading():  # Arrow's dates go beyond Python's
                cells += (array.cast("string") if self.arrow.types.is_temporal(array.type) else array).to_pylist()
        return ["" if cell is None else str(cell) for cell in cells]

    def _group(self, column: tuple[str, ...], group: int) -> RowGroup:
        array, row_shape = self._array(column, group), list[int]()
        kind = array.type
        array = array.storage if isinstance(kind, self.arrow.BaseExtensionType) else array
        while self._is_list(array.type):
            lengths = self.compute.list_value_length(array).unique().to_pylist()
            if len(lengths) > 1 or None in lengths:
                raise VerifierError("its lists differ in length, so they are no array.", hint="Drop it with `keys`.")
            array, row_shape = array.flatten(), [*row_shape, *lengths]
        if self.arrow.types.is_duration(array.type):
            array = array.cast("int64")
        if len(array) != self.rows[self.groups.index(group)] * math.prod(row_shape):
            raise VerifierError("a column is not as long as the file says.", hint="Write it again.")
        missing = array.is_null().to_numpy(zero_copy_only=False)
        if self.arrow.types.is_decimal(array.type):
            values, excess = exact.split(array.to_pylist())
        else:
            present = array.drop_null().to_numpy(zero_copy_only=False)
            values, excess = np.zeros(len(array), present.dtype), None
            values[~missing] = present
        if not isinstance(kind, self.arrow.FixedShapeTensorType):
            return RowGroup(values, missing, tuple(row_shape), excess)
        # `shape` is as stored, and `permutation` gives the order in which the axes are meant.
        axes = [0, *(axis + 1 for axis in kind.permutation or range(len(kind.shape)))]
        meant = np.arange(len(array)).reshape(-1, *kind.shape).transpose(axes)
        at = meant.reshape(-1)
        return RowGroup(values[at], missing[at], meant.shape[1:], None if excess is None else excess[at])


class ParquetColumn(Dense):
    """One array of each of a column's row groups, end to end."""

    def __init__(
        self, file: OpenParquet, column: tuple[str, ...], shape: Shape, dtype: str, part: Callable[[RowGroup], Any]
    ) -> None:
        super().__init__(shape, dtype)
        self.file, self.column, self.part = file, column, part
        self.starts = [0, *accumulate(count * (self.size // shape[0]) for count in file.rows)]

    def read(self, start: int, stop: int) -> np.ndarray:
        pieces = [np.empty(0, dtypes.to_numpy(self.dtype))]
        while start < stop:
            i = bisect_right(self.starts, start) - 1
            group = self.file.group(self.column, self.file.groups[i])
            pieces.append(self.part(group)[start - self.starts[i] : stop - self.starts[i]])
            start += len(pieces[-1])
        return np.concatenate(pieces)


def _with_nan(widens: bool, values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    return np.where(missing, np.nan, values.astype(np.float64) if widens else values)


def _values(file: OpenParquet, column: tuple[str, ...]) -> Dense:
    request, name = file.request, "/".join(column)
    count, forms, is_decimal = 0, set(), False
    for group in map(partial(file.group, column), file.groups):
        count += int(group.missing.sum())
        forms.add((group.row_shape, group.values.dtype))
        is_decimal = group.excess is not None
    if len(forms) > 1:
        raise VerifierError("its lists differ in length, so they are no array.", hint="Drop it with `keys`.")
    row_shape, dtype = forms.pop()
    shape = (sum(file.rows), *row_shape)
    values: Dense = ParquetColumn(file, column, shape, dtypes.from_numpy(dtype), attrgetter("values"))
    missing = ParquetColumn(file, column, shape, "bool", attrgetter("missing"))
    excess: Dense | None = ParquetColumn(file, column, shape, "float64", attrgetter("excess")) if is_decimal else None
    if count:
        is_whole, excess = dtype.kind != "f", excess or exact.excess_of(values)
        with_nan = Mapped("float64" if is_whole else values.dtype, partial(_with_nan, is_whole), values, missing)
        values = with_nan.with_traits(was_whole=is_whole)
    values = values.with_traits(excess=excess)
    if not count or request.blanks == "nan":
        return values
    request.notes.append(f"{request.path.name}: `{name}` has {counted(count, 'missing value')}")
    left_out = {}
    if dtype.kind == "f" and not is_decimal and not request.blanks and file.file.schema_arrow.pandas_metadata:
        left_out[name] = (
            f"`{name}` has {counted(count, 'null')}, and pandas writes NaN so. Set `blanks` to `nan` or `skip`."
        )
    return values.with_traits(missing=missing, remainder=Remainder(left_out))


def _in_its_unit(file: OpenParquet, column: tuple[str, ...], values: Dense, texts: dict[str, np.ndarray]) -> Dense:
    """As in a table, a column such as `time_unit` or a name such as `time (ms)` gives it. A duration has its own."""
    name, kind, wanted = "/".join(column), file.types[column], file.request.unit
    unit = kind.unit if file.arrow.types.is_duration(kind) else column_units.from_header(name)
    by_row = np.full(values.size, unit, object) if unit else None
    if file.unit_columns.get(name) in texts:
        by_row = texts[file.unit_columns[name]]
    if by_row is not None and wanted:
        values, by_row = row_units.converted(values, by_row, wanted)
    if by_row is None and not texts:
        return values
    rows = Rows(np.arange(values.size), texts={} if file.request.labels is not None else texts)
    if by_row is not None and len(distinct := set(by_row.tolist())) == 1:
        return values.with_traits(rows=rows, unit=distinct.pop() or None)
    return values.with_traits(rows=replace(rows, units=by_row))


def _entry(
    file: OpenParquet,
    column: tuple[str, ...],
    step: tuple[str, ...] | None,
    labels: np.ndarray | None,
    texts: dict[str, np.ndarray],
) -> Entry:
    if file.holds(file.types[column]) == Content.NESTED:
        raise VerifierError(f"a column of {file.types[column]} is no array.", hint="Drop it with `keys`.")
    values = _values(file, column)
    if len(values.shape) > 1:
        return values
    values = _in_its_unit(file, column, values, texts)
    if step is None:
        return values if labels is None else values.with_traits(labels=(labels,))
    steps = _values(file, step).whole()
    if steps.ndim > 1 or not np.isfinite(steps).all():
        raise VerifierError("a row has no step.", hint="Name another with `step`, or use `step: none`.", key="step")
    return Series(steps.astype(np.int64) if (steps == np.rint(steps)).all() else steps.astype(np.float64), values)


def read(request: ReadRequest) -> Bundle:
    file = OpenParquet(request)
    if not file.groups:
        raise VerifierError("the file has no rows.", hint="Did its writer finish?")
    columns = {"/".join(column): column for column in file.types}
    holds = {name: file.holds(file.types[column]) for name, column in columns.items()}
    label = None if request.labels is None else column_for("labels", request.labels, list(columns))
    step = (
        None
        if label
        else column_for("step", request.step, [name for name in columns if holds[name] == Content.NUMBERS])
    )
    labels = np.array(file.texts(columns[label]), object) if label else None
    others = [name for name in columns if name not in (step, label)]
    cells = {name: np.array(file.texts(columns[name]), object) for name in others if holds[name] == Content.TEXT}
    loaders = {
        name: partial(_entry, file, columns[name], columns[step] if step else None, labels, cells)
        for name in others
        if holds[name] in (Content.NUMBERS, Content.NESTED)
    }
    left_out = {
        name: f"`{name}` has only nulls. Drop it with `keys`." for name in others if holds[name] == Content.NOTHING
    }
    order = slice(None) if labels is None else np.argsort(labels, kind="stable")
    texts = {name: own[order].tolist() for name, own in cells.items() if not column_units.is_unit_column(name)}
    return Bundle(loaders, folds_case=True, remainder=Remainder(left_out) | remainder_of(texts))
