"""C++ names as their authors wrote them."""

import ctypes
import linecache
import re
from functools import cache
from typing import Any

from verifier.simulator.records import Place

ELEMENT_SIZES = {
    "double|long|u?int64_t|size_t": 8,
    "short|_*half|_*(nv_)?bfloat16|u?int16_t": 2,
    "char|bool|u?int8_t": 1,
    "float|int|unsigned|u?int32_t": 4,
}
LONGEST_SIGNATURE = 40  # lines


@cache
def _demangler() -> Any:
    try:
        function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except OSError:
        return None
    function.restype, function.argtypes = ctypes.c_void_p, (ctypes.c_char_p, *[ctypes.c_void_p] * 3)
    return function


def _without_groups(text: str, opening: str, closing: str) -> str:
    innermost = re.compile(rf"{re.escape(opening)}[^{re.escape(opening + closing)}]*{re.escape(closing)}")
    while innermost.search(text):
        text = innermost.sub("", text)
    return text


def _last_name(mangled: str) -> str:
    """Of `_ZN2ns6kernelI...`, for a name that is too long or too new for the C++ library."""
    name, rest = mangled, re.sub(r"^_ZN?L?", "", mangled)
    while length := re.match(r"L?(\d{1,4})", rest):
        end = length.end() + int(length[1])
        name, rest = rest[length.end() : end], rest[end:]
    return name


@cache
def demangled(name: str) -> str:
    """The bare name: `tile` for `void ns::kernel<float>(float*)::tile`."""
    if static := re.match(r"__nv_static_(\d+)_", name):  # under `-rdc`, with the length of its file's mark
        name = name[static.end() + int(static[1]) + 1 :] or name
    mangled = re.sub(r"\$\d*$|_\$_\d+$", "", name)
    if not mangled.startswith("_Z"):
        return name
    if not (address := _demangler() and _demangler()(mangled.encode(), None, None, None)):
        return _last_name(mangled)
    full = ctypes.string_at(address).decode(errors="replace")
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return re.findall(
        r"[\w$]+", name + " " + _without_groups(_without_groups(_without_groups(full, "[", "]"), "(", ")"), "<", ">")
    )[-1]


def parameter_names(kernel: str, declared: Place | None, count: int) -> list[tuple[str, int]]:
    """Each parameter's name and the size of what it points to, or nothing and 0.

    PTX has neither, so they are read from the source, where that has a plain signature with as many parameters.
    """
    if declared:
        linecache.checkcache(declared.file)
        lines = linecache.getlines(declared.file)[max(declared.line - 1, 0) :][:LONGEST_SIGNATURE]
        text = re.sub(r"//.*|/\*[\s\S]*?\*/", " ", "".join(lines))
        found = re.search(rf"\b{re.escape(kernel)}\s*\(([^(){{}};]*)\)", text)
        parameters = _without_groups(_without_groups(found[1], "<", ">"), "[", "]").split(",") if found else []
        words = [re.findall(r"\w+", parameter.partition("=")[0]) for parameter in parameters]
        if len(words) == count and all(len(each) > 1 for each in words):
            return [
                (each[-1], _element_size(each[:-1]) if parameter.count("*") == 1 else 0)
                for each, parameter in zip(words, parameters, strict=True)
            ]
    return [("", 0)] * count


def _element_size(type_: list[str]) -> int:
    return next((size for names, size in ELEMENT_SIZES.items() if any(re.fullmatch(names, word) for word in type_)), 0)
