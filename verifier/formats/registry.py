"""Every file format: how it is recognised, which keys it takes, and where its reader is.

To add one, write a module with `read(request) -> Value` and describe it here. It is imported when a file needs it.
"""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verifier.arrays.values import Value
    from verifier.formats.request import ReadRequest


@dataclass(frozen=True)
class Format:
    name: str  # as in `format: npy`
    reader: str  # a module of this package
    file_names: tuple[str, ...] = ()  # globs, in lower case
    magic: bytes | None = None  # a regular expression for the first bytes
    keys: tuple[str, ...] = ()  # the keys that it takes besides `dtype` and `shape`, which all take
    is_text: bool = False  # and so may be gzipped
    wraps: str | None = None  # the format whose first bytes it may have, as netCDF-4 has HDF5's
    folder_mark: str | None = None  # a glob that matches in a folder which is read as one value

    def starts(self, head: bytes) -> bool:
        return self.magic is not None and bool(re.match(self.magic, head, re.DOTALL))

    def marks(self, folder: Path) -> bool:
        return self.folder_mark is not None and any(folder.glob(self.folder_mark))

    def read(self, request: "ReadRequest") -> "Value":
        return import_module(f"verifier.formats.{self.reader}").read(request)


COLUMN_KEYS = ("step", "blanks", "labels", "unit")
_ZIP = rb"PK(?:\x03\x04|\x05\x06)"
_PICKLE_INSIDE = rb".{0,192}\.pkl"
_TORCH_BEFORE_ZIP = rb"\x80\x02\x8a\x0al\xfc"

# Where a name fits two, the longer glob wins: `model.safetensors.index.json` is no plain JSON file.
_ALL = (
    Format("npy", "npy", ("*.npy",), rb"\x93NUMPY"),
    Format("npz", "npz", ("*.npz",), _ZIP + rb"(?!" + _PICKLE_INSIDE + rb")"),
    Format(
        "safetensors",
        "safetensors",
        ("*.safetensors", "*.safetensors.index.json"),
        rb'.{4}\0{4}\{"',
        folder_mark="*.safetensors*",
    ),
    Format("pt", "pt", ("*.pt", "*.pth", "*.ckpt"), _ZIP + _PICKLE_INSIDE + b"|" + _TORCH_BEFORE_ZIP),
    Format("raw", "raw", ("*.bin", "*.raw"), keys=("offset", "fields", "byte_order")),
    Format(
        "csv",
        "tables.table",
        ("*.csv", "*.tsv", "*.txt", "*.dat"),
        keys=(*COLUMN_KEYS, "separator", "header"),
        is_text=True,
    ),
    Format("json", "json_file", ("*.json",), keys=COLUMN_KEYS, is_text=True),
    Format("jsonl", "json_file", ("*.jsonl", "*.ndjson"), keys=COLUMN_KEYS, is_text=True),
    Format("tensorboard", "tensorboard", ("*tfevents*",), rb".{0,52}brain\.Event:", folder_mark="**/*tfevents*"),
    Format("mtx", "mtx", ("*.mtx", "*.mm"), rb"(?:\xef\xbb\xbf)?(?i:%%matrixmarket)", is_text=True),
    Format("hdf5", "hdf5", ("*.h5", "*.hdf5", "*.hdf"), rb"\x89HDF\r\n"),
    Format("xvg", "tables.xvg", ("*.xvg",), keys=("step", "blanks"), is_text=True),
    Format(
        "netcdf",
        "netcdf",
        ("*.nc", "*.nc3", "*.nc4", "*.cdf", "*.netcdf"),
        rb"CDF[\x01\x02\x05]",
        keys=("blanks",),
        wraps="hdf5",
    ),
    Format("parquet", "parquet", ("*.parquet", "*.pq"), rb"PAR1[\x00-\x1f]", keys=COLUMN_KEYS),
    Format("mat", "mat", ("*.mat",), rb"MATLAB \d\.\d MAT-file.{90,}(?:IM|MI)"),
    Format("fortran", "fortran", keys=("byte_order",)),
    Format("text", "text", is_text=True),
)
FORMATS = {format.name: format for format in _ALL}
FORMAT_KEYS = tuple(dict.fromkeys(key for format in _ALL for key in format.keys))  # those that only some formats take
