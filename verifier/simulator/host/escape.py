"""Leaving host code that gives up after one of our errors.

A library call that was refused leaves its results unset, and the host code may then exit, abort or throw. That would
end the process and lose the reason, so those jump back to the caller instead. At other times they work as usual.
"""

import ctypes
from collections.abc import Sequence
from typing import Any

from verifier.simulator.build import Builder, digest

WAYS_OUT = ("exit", "_exit", "abort", "__assert_fail", "__cxa_throw")
_C_TYPES = {ctypes.c_float: "float", ctypes.c_double: "double", ctypes.c_longdouble: "long double"}
_DECLARATIONS = """
#include <setjmp.h>
extern __thread jmp_buf *sim_host_escape;
extern int sim_host_failed;
"""
_WAY_OUT = """
void way_out_NAME(long, long, long, long) __asm__("NAME");
void way_out_NAME(long a, long b, long c, long d) {
    if (sim_host_failed && sim_host_escape) longjmp(*sim_host_escape, 1);
    ((void (*)(long, long, long, long))dlsym(RTLD_NEXT, "NAME"))(a, b, c, d);
}
"""
_CALLER = """
void call(void (*function)(TYPES)PARAMETERS) {
    jmp_buf here, *outer = sim_host_escape;
    sim_host_escape = &here;
    if (!setjmp(here)) function(ARGUMENTS);
    sim_host_escape = outer;
}
"""


def ways_out() -> str:
    """C that must be found before the C library's own functions."""
    functions = "".join(_WAY_OUT.replace("NAME", name) for name in WAYS_OUT)
    return f"#define _GNU_SOURCE\n#include <dlfcn.h>\n{_DECLARATIONS}{functions}"


def _c_type(value: Any) -> str:
    """Narrow integers keep their sign, since a caller widens them."""
    whole = f"{'' if type(value)._type_ in 'bhilq' else 'u'}int{8 * ctypes.sizeof(value)}_t"
    return _C_TYPES.get(type(value), whole)


def call(built: Builder, address: int, arguments: Sequence[Any]) -> None:
    """Calls a host function with ctypes values, from a frame that the ways out can jump to."""
    types = list(map(_c_type, arguments))
    text = (
        f"#include <stdint.h>\n{_DECLARATIONS}{_CALLER}".replace("TYPES", ", ".join(types) or "void")
        .replace("PARAMETERS", "".join(f", {type_} a{i}" for i, type_ in enumerate(types)))
        .replace("ARGUMENTS", ", ".join(f"a{i}" for i in range(len(types))))
    )
    linked = ["-Wl,--no-as-needed", str(built.runtime_path)]
    caller = ctypes.CDLL(str(built.library(f"caller-{digest(text, *linked)}", linked, text))).call
    caller.restype = None
    caller(ctypes.c_void_p(address), *arguments)
