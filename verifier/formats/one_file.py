"""Reading one file, or a folder that is one value, in the format that it has."""

from collections.abc import Callable
from dataclasses import replace

from verifier.arrays import convert
from verifier.arrays.values import Bundle, Entry, Value
from verifier.formats import detect
from verifier.formats.registry import FORMAT_KEYS, FORMATS
from verifier.formats.request import ReadRequest, naming
from verifier.model.errors import VerifierError
from verifier.model.wording import did_you_mean, natural_order
from verifier.system import plugins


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
        value = _read_as(detect.format_of(request), request)
        if not isinstance(value, Bundle):
            return request.described(value)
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
