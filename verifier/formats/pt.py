"""torch checkpoints, weights only."""

import pickle
import warnings
import zipfile
from functools import partial

import numpy as np

from verifier.formats.request import Request
from verifier.model import convert
from verifier.model.errors import VerifierError, import_extra
from verifier.model.values import Bundle, Value
from verifier.model.wording import clipped, listing


def _is_numeric(leaf: object) -> bool:
    if isinstance(leaf, list | tuple):
        return bool(leaf) and all(isinstance(item, int | float) for item in leaf)
    return convert.is_array(leaf) or isinstance(leaf, int | float | np.number)


def read(request: Request) -> Value:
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
    leaves = convert.named_leaves(saved)
    if "" in leaves:
        return convert.to_entry(saved)
    if others := [name for name, leaf in leaves.items() if not _is_numeric(leaf)]:
        request.notes.append(f"{request.path.name}: left out entries that hold no numbers: {listing(others, 5)}")
    return Bundle({name: partial(convert.to_entry, leaf) for name, leaf in leaves.items() if _is_numeric(leaf)})
