"""torch checkpoints, weights only."""

import pickle
import warnings
import zipfile
from functools import partial
from typing import Any

import numpy as np

from verifier.arrays import convert
from verifier.arrays.traits import Remainder, as_text
from verifier.arrays.values import Bundle, Value
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError, import_extra
from verifier.model.wording import clipped


def _is_numbers(item: object) -> bool:
    """A number, or lists of them nested to any depth."""
    if isinstance(item, list | tuple):
        return bool(item) and all(map(_is_numbers, item))
    return isinstance(item, int | float | complex | np.number)


def _is_numeric(leaf: object) -> bool:
    return convert.is_array(leaf) or _is_numbers(leaf)


def _by_position(item: Any) -> Any:
    """Any other list becomes a mapping, so that no tensor or number hides inside one."""
    if isinstance(item, list | tuple) and not _is_numbers(item):
        item = dict(enumerate(item))
    return {key: _by_position(child) for key, child in item.items()} if isinstance(item, dict) else item


def read(request: ReadRequest) -> Value:
    torch = import_extra("torch", "A pt file")
    try:
        with warnings.catch_warnings(action="ignore"):
            # Mapped, so that a tensor is read from the disk only when it is compared.
            saved = torch.load(request.path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(request.path))
    except pickle.UnpicklingError:
        raise VerifierError(
            "it holds more than tensors and numbers (or is damaged), and loading that could run code. "
            "Save the `state_dict()` alone, or use safetensors."
        ) from None
    except Exception as error:
        reason = clipped(str(error).partition("\n")[0], 160)
        raise VerifierError(f"torch cannot read it: it is cut short or not a checkpoint ({reason})") from None
    try:
        leaves = convert.named_leaves(_by_position(saved), with_none=True)
    except RecursionError:
        raise VerifierError("its entries are nested too deeply, or hold themselves. Save a flat mapping.") from None
    if "" in leaves:
        return convert.to_entry(saved)
    texts = [name for name, leaf in leaves.items() if leaf is not None and not _is_numeric(leaf)]
    request.note_left_out("entries that hold no numbers", texts)
    loaders = {name: partial(convert.to_entry, leaf) for name, leaf in leaves.items() if _is_numeric(leaf)}
    words = {name: [as_text(leaves[name])] for name in texts if isinstance(leaves[name], str | bytes)}
    return Bundle(loaders, remainder=convert.none_items(leaves) | Remainder(texts=words))
