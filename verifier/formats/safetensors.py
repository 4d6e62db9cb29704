"""safetensors, whole or sharded. Read here, because its NumPy loader has no float8 and no blocks."""

import json
import math
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from verifier.arrays import dtypes
from verifier.arrays.values import Bundle, Entry, Value
from verifier.formats.detect import first_bytes
from verifier.formats.repeats import without_repeats
from verifier.formats.request import ReadRequest
from verifier.formats.stored import ensure_present, stored
from verifier.model.errors import VerifierError
from verifier.model.wording import listing, natural_order
from verifier.system.files import open_text

DTYPES = {
    **{f"F{bits}": f"float{bits}" for bits in (64, 32, 16)},
    **{f"I{bits}": f"int{bits}" for bits in (64, 32, 16, 8)},
    **{f"U{bits}": f"uint{bits}" for bits in (64, 32, 16, 8)},
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "BOOL": "bool",
    "C64": "complex64",
}
LONGEST_HEADER = 100_000_000  # the format's own limit
Loaders = dict[str, Callable[[], Entry]]


def _tensor(path: Path, name: str, code: str, shape: tuple[int, ...], start: int, stop: int) -> Entry:
    if code not in DTYPES:
        raise VerifierError(f"`{name}` has the dtype {code}, which is not supported. Drop it with `keys`.")
    storage = dtypes.to_numpy(DTYPES[code])
    if math.prod(shape) * storage.itemsize != stop - start:
        raise VerifierError(f"the header is damaged: the shape of `{name}` does not fit its {stop - start:,} bytes.")
    return stored(path, start, shape, storage)


def _one_file(path: Path) -> Loaders:
    length, size = int.from_bytes(first_bytes(path)[:8], "little"), path.stat().st_size
    if length > min(size - 8, LONGEST_HEADER):
        raise VerifierError(f"its header claims {length:,} bytes: the file is cut short, or it is not safetensors.")
    with open(path, "rb") as file:
        text = file.read(8 + length)[8:]
    loaders: Loaders = {}
    spans = []
    try:
        for name, info in json.loads(text, object_pairs_hook=without_repeats).items():
            if name != "__metadata__":
                start, stop = info["data_offsets"]
                if not all(type(n) is int and n >= 0 for n in (*info["shape"], start, stop)):
                    raise TypeError
                ensure_present(stop, size - 8 - length)
                spans.append((start, stop))
                span = 8 + length + start, 8 + length + stop
                loaders[name] = partial(_tensor, path, name, str(info["dtype"]), tuple(info["shape"]), *span)
    except VerifierError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise VerifierError("the header is damaged, or the file is not safetensors. Write it again.") from None
    edges = [0, *chain.from_iterable(sorted(spans)), size - 8 - length]
    if edges[::2] != edges[1::2]:  # the format's own rule, so that no bytes hide in a file
        raise VerifierError("the header is damaged: its tensors overlap, or leave bytes over. Write the file again.")
    return loaders


def _shards(paths: list[Path]) -> Loaders:
    from verifier.formats import naming

    loaders: Loaders = {}
    for path in paths:
        with naming(path):
            shard = _one_file(path)
        if repeated := shard.keys() & loaders.keys():
            raise VerifierError(f"{path.name} repeats {listing(sorted(repeated), 3)}. Name one file, or an index.")
        loaders |= shard
    return loaders


def _indexed(index: Path) -> Loaders:
    try:
        with open_text(index) as file:
            homes: dict[str, Any] = json.load(file, object_pairs_hook=without_repeats)["weight_map"]
        paths = [index.parent / name for name in sorted(set(homes.values()))]
    except VerifierError:
        raise
    except (ValueError, TypeError, KeyError, AttributeError):
        raise VerifierError(f"{index.name} is damaged: it has no `weight_map` from names to files.") from None
    loaders = _shards(paths)
    if missing := homes.keys() - loaders.keys():
        raise VerifierError(f"the index lists {listing(sorted(missing), 3)}, which no shard holds.")
    return loaders


def _folder(folder: Path) -> Loaders:
    if indexes := sorted(folder.glob("*.safetensors.index.json")):
        if len(indexes) > 1:
            raise VerifierError(f"the folder has several indexes: {listing(i.name for i in indexes)}. Name one.")
        return _indexed(indexes[0])
    paths = sorted(folder.glob("*.safetensors"))
    for path in paths:
        total = path.stem.rpartition("-of-")[2]
        if "-of-" in path.stem and total.isdigit() and int(total) > len(paths):
            raise VerifierError(f"the folder has {len(paths)} of {int(total)} shards. Copy the rest.")
    return _shards(paths)


def read(request: ReadRequest) -> Value:
    path = request.path
    loaders = _folder(path) if path.is_dir() else _indexed(path) if path.suffix == ".json" else _one_file(path)
    return Bundle({name: loaders[name] for name in sorted(loaders, key=natural_order)}, ordered=False)
