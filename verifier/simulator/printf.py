"""Device `printf`."""

import ctypes
import re
import struct
from collections.abc import Callable

_CONVERSION = re.compile(rb"%([-+ #0]*(?:\*|\d{1,4})?(?:\.(?:\*|\d{0,4}))?)(hh|h|ll|l|z|j|t|)([diouxXcpseEfFgGaA%])")
_LIBC = ctypes.CDLL(None)
MAX_FIELD = 1 << 14


def formatted(template: bytes, arguments: bytes, string_at: Callable[[int], bytes]) -> tuple[bytes, int]:
    """The text, and how many arguments it took. Each lies at a multiple of its size; missing ones are 0."""
    offset = count = 0

    def take(code: str) -> int:
        nonlocal offset, count
        size = struct.calcsize(code)
        offset += -offset % size + size
        count += 1
        return struct.unpack(code, arguments[offset - size : offset].ljust(size, b"\0"))[0]

    def converted(found: re.Match[bytes]) -> bytes:
        options, length, conversion = found.groups()
        if conversion == b"%":
            return b"%"
        values: list[object] = [
            ctypes.c_int(max(min(take("i"), MAX_FIELD), -MAX_FIELD)) for _ in range(options.count(b"*"))
        ]
        if conversion in b"eEfFgGaA":
            length = b""
            values.append(ctypes.c_double(take("d")))
        elif conversion in b"sc":
            length = b""
            values.append(ctypes.c_char_p(string_at(take("Q"))) if conversion == b"s" else ctypes.c_int(take("i")))
        else:
            is_long = conversion == b"p" or length not in (b"", b"h", b"hh")
            values.append(ctypes.c_int64(take("q")) if is_long else ctypes.c_int(take("i")))
        text = ctypes.create_string_buffer(MAX_FIELD)
        size = _LIBC.snprintf(text, ctypes.c_size_t(MAX_FIELD), b"%" + options + length + conversion, *values)
        return ctypes.string_at(text, max(min(size, MAX_FIELD - 1), 0))

    return _CONVERSION.sub(converted, template), count
