"""C++ names as their authors wrote them."""

import ctypes
import re
from functools import cache
from typing import Any


@cache
def _demangler() -> Any:
    try:
        function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    except OSError:
        return None
    function.restype, function.argtypes = ctypes.c_void_p, (ctypes.c_char_p, *[ctypes.c_void_p] * 3)
    return function


def _without_groups(text: str, opening: str, closing: str) -> str:
    innermost = re.compile(rf"{re.escape(opening)}[^{opening}{closing}]*{re.escape(closing)}")
    while innermost.search(text):
        text = innermost.sub("", text)
    return text


@cache
def demangled(name: str) -> str:
    """The bare name: `tile` for `void ns::kernel<float>(float*)::tile`."""
    mangled = re.sub(r"\$\d*$|_\$_\d+$", "", name)
    if not mangled.startswith("_Z") or not _demangler():
        return name
    if not (address := _demangler()(mangled.encode(), None, None, None)):
        return name
    full = ctypes.string_at(address).decode(errors="replace")
    ctypes.CDLL(None).free(ctypes.c_void_p(address))
    return re.findall(r"[\w$]+", name + " " + _without_groups(_without_groups(full, "(", ")"), "<", ">"))[-1]


def title_of(buffer_name: str) -> str:
    """As a sentence names it. The simulator's own buffers are named by a phrase."""
    return buffer_name if " " in buffer_name else f"`{demangled(buffer_name)}`"
