"""One reader for each file format. A reader is a module with `read(request) -> Value`, imported when used."""

import contextlib
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from verifier.arrays import convert
from verifier.arrays.values import Bundle, Entry, Value
from verifier.formats import detect
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError
from verifier.model.wording import did_you_mean, shown
from verifier.system import plugins

READERS = {
    "npy": "npy",
    "npz": "npz",
    "safetensors": "safetensors",
    "pt": "pt",
    "raw": "raw",
    "csv": "table",
    "json": "json_file",
    "jsonl": "json_file",
    "tensorboard": "tensorboard",
    "mtx": "mtx",
    "hdf5": "hdf5",
}
ONLY_FOR = {"offset": ("raw",), "fields": ("raw",), "step": ("csv", "json", "jsonl")}


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong while it is read."""
    try:
        yield
    except VerifierError as error:
        message = str(error)
        raise VerifierError(message if message.startswith(shown(path)) else f"{shown(path)}: {message}") from None
    except FileNotFoundError:
        siblings = os.listdir(path.parent) if path.parent.is_dir() else []
        hint = did_you_mean(path.name, siblings)
        hint = hint if "Did" in hint else " Paths are relative to the spec that holds them."
        raise VerifierError(f"{shown(path)}: no such file.{hint}") from None
    except (EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise VerifierError(f"{shown(path)}: the file is cut short or damaged ({error}). Write it again.") from None
    except OSError as error:
        raise VerifierError(f"{shown(path)}: cannot be read: {error.strerror or error}.") from None


def read(request: ReadRequest) -> Value:
    with naming(request.path):
        name = detect.format_of(request)
        if name in READERS:
            for key, formats in ONLY_FOR.items():
                if getattr(request, key) is not None and name not in formats:
                    raise VerifierError(f"`{key}` has no effect on a {name} file. Remove it.")
            value = import_module(f"verifier.formats.{READERS[name]}").read(request)
        elif name in plugins.installed(plugins.FORMATS):
            value = convert.to_value(plugins.call(plugins.FORMATS, name, request.path))
        else:
            raise VerifierError(f"unknown format `{name}`.{did_you_mean(name, READERS)}")
        if not isinstance(value, Bundle):
            return request.described(value)
        if not value.loaders:
            raise VerifierError("the file holds no arrays or numbers.")

    def checked(load: Callable[[], Entry]) -> Callable[[], Entry]:
        def load_checked() -> Entry:
            with naming(request.path):
                return request.described(load())

        return load_checked

    return replace(value, loaders={key: checked(load) for key, load in value.loaders.items()})
