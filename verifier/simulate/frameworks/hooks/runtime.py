"""The simulated runtime's libraries, through ctypes."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from functools import cache

from . import settings


def _open(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(os.path.join(os.environ[settings.LIBRARIES], name))


@cache
def core() -> ctypes.CDLL:
    """What include/verifier_cuda.h declares."""
    library = _open("libverifier_cuda.so")
    library.verifier_take.restype = ctypes.c_char_p
    return library


@cache
def cudart() -> ctypes.CDLL:
    library = _open(f"libcudart.so.{settings.cuda_version() // 1000}")
    library.cudaGetErrorString.restype = ctypes.c_char_p
    return library


@cache
def driver() -> ctypes.CDLL:
    return _open("libcuda.so.1")


def name(address: int, name: bytes, element_size: int) -> None:
    core().verifier_name(ctypes.c_void_p(address), name, element_size)


def lack(what: str) -> NotImplementedError:
    """For raising. It fails the run, whoever catches it."""
    core().verifier_lack(what.encode())
    return NotImplementedError(f"The simulator lacks {what}.")


@contextlib.contextmanager
def describing(sentence: str, library: ctypes.CDLL | None = None) -> Iterator[None]:
    """What the simulator finds inside the block ends with this sentence."""
    describe = (library or core()).verifier_describe
    describe(sentence.encode() or None)
    try:
        yield
    finally:
        describe(None)
