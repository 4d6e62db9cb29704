"""Reading a file in any format. `registry` describes the formats."""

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
from verifier.formats.registry import FORMAT_KEYS, FORMATS
from verifier.formats.request import ReadRequest
from verifier.model.errors import VerifierError
from verifier.model.wording import did_you_mean, natural_order, shown, suggestion
from verifier.system import plugins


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
    except (EOFError, zlib.error, zipfile.BadZipFile) as error:
        problem = f"the file is cut short or damaged ({error})."
        raise VerifierError(problem, hint="Write it again.").in_file(shown(path)) from None
    except OSError as error:
        raise VerifierError(f"cannot be read: {error.strerror or error}.").in_file(shown(path)) from None


def _read_as(name: str, request: ReadRequest) -> Value:
    if name in FORMATS:
        for key in FORMAT_KEYS:
            if getattr(request, key) is not None and key not in FORMATS[name].keys:
                raise VerifierError(f"`{key}` has no effect on a {name} file.", hint="Remove it.", key=key)
        return FORMATS[name].read(request)
    if name in plugins.installed(plugins.FORMATS):
        return convert.to_value(plugins.call(plugins.FORMATS, name, request.path))
    raise VerifierError(f"unknown format `{name}`.", hint=did_you_mean(name, FORMATS), key="format")


def read(request: ReadRequest) -> Value:
    with naming(request.path):
        if detect.is_many_files(request):
            return import_module("verifier.formats.folder").read(request)
        value = _read_as(format := detect.format_of(request), request)
        if not isinstance(value, Bundle):
            return request.described(value)
        if request.path.is_dir() and not request.format:
            others = import_module("verifier.formats.folder").beside(request, FORMATS[format])
            value = replace(value, remainder=value.remainder | others)
        if not value.loaders:
            reasons = " ".join(list(value.remainder.left_out.values())[:1])
            raise VerifierError(f"the file holds no arrays or numbers{': ' + reasons if reasons else '.'}")

    def checked(load: Callable[[], Entry]) -> Callable[[], Entry]:
        def load_checked() -> Entry:
            with naming(request.path):
                return request.described(load())

        return load_checked

    names = list(value.loaders)
    if names == sorted(names):  # `h.1, h.10, h.2` is a writer's sorting, not the order in which the layers ran
        names.sort(key=natural_order)
        value = replace(value, ordered=False)
    return replace(value, loaders={name: checked(value.loaders[name]) for name in names})
