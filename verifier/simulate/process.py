"""The simulated CUDA runtime in this process: a spec's worker, or a child of `verifier simulate`."""

import ctypes
import os
import secrets
import socket
import subprocess
import sys
from ctypes import c_bool, c_char_p, c_double, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path

import msgspec

import verifier
from verifier.simulate import libraries, variables
from verifier.simulate.reports import Taken


class VerifierAllowance(ctypes.Structure):
    _fields_ = (("order", c_uint32), ("budget", c_uint64), ("seconds", c_double), ("is_quiet", c_bool))


class VerifierCounts(ctypes.Structure):
    _fields_ = tuple(
        (name, c_uint64)
        for name in ("launches", "framework_calls", "library_calls", "device_calls", "live_bytes", "live_allocations")
    )


class VerifierSpan(ctypes.Structure):
    READS, SHOWS, MOVES, WRITES = range(4)
    _fields_ = (("address", c_void_p), ("size", c_size_t), ("rows", c_size_t), ("pitch", c_size_t), ("use", c_int))


# The result and the parameters of each call of verifier_cuda.h that Python makes.
_PROTOTYPES = {
    "verifier_lend": (c_void_p, c_void_p, c_size_t, c_char_p, c_bool),
    "verifier_take_back": (None, c_void_p),
    "verifier_host_alias": (c_void_p, c_void_p),
    "verifier_name": (None, c_void_p, c_char_p, c_uint32),
    "verifier_operation": (c_int, c_char_p, c_void_p, c_void_p, c_size_t),
    "verifier_describe": (None, c_char_p),
    "verifier_compare": (None, c_void_p, c_size_t, c_char_p),
    "verifier_check_leak": (None, c_char_p),
    "verifier_take": (c_char_p, c_bool),
}


def _start_server(ptxas: Path | None) -> tuple[subprocess.Popen[bytes], str]:
    """At an abstract address, which leaves no file behind when the worker is killed. It ends with this process."""
    name = f"verifier-{secrets.token_hex(16)}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"\0{name}")
        listener.listen()
        # A spec may have changed the working folder and the environment, and its files must not stand for ours.
        start = f"import sys; sys.path[:0] = [{str(Path(verifier.__file__).parent.parent)!r}]; "
        start += "from verifier.simulate.server import main; main(*sys.argv[1:])"
        command = [sys.executable, "-P", "-c", start, str(listener.fileno()), str(ptxas or "")]
        return subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]), f"@{name}"


class Runtime:
    """`library` has the calls of verifier_cuda.h, and all of CUDA's under their own names."""

    def __init__(self) -> None:
        self.libraries = libraries.built()
        self.library = ctypes.CDLL(str(self.libraries.folder / libraries.PRIVATE))
        for name, (result, *parameters) in _PROTOTYPES.items():
            function = getattr(self.library, name)
            function.restype, function.argtypes = result, parameters
        self.library.cudaGetErrorString.restype = c_char_p
        if not variables.is_simulated():
            self._server, address = _start_server(self.libraries.ptxas)
            self.library.verifier_connect(address.encode())

    def choose(self, card: str) -> None:
        self.library.verifier_choose_card(card.encode())

    def allow(self, order: int = 0, budget: int = 0, seconds: float = 0, is_quiet: bool = False) -> None:
        """For the launches from now on. It also clears CUDA's errors."""
        self.library.verifier_allow(ctypes.byref(VerifierAllowance(order, budget, seconds, is_quiet)))

    def counts(self) -> VerifierCounts:
        self.library.verifier_counts(ctypes.byref(counts := VerifierCounts()))
        return counts

    def lend(self, address: int, size: int, name: str, hidden: bool = False) -> int:
        """The address that kernels know these bytes by, or 0 if they overlap others that are lent as they are."""
        return self.library.verifier_lend(address, size, name.encode(), hidden) or 0

    def take_back(self, address: int) -> None:
        self.library.verifier_take_back(address)

    def compare(self, address: int, size: int, name: str) -> None:
        self.library.verifier_compare(address, size, name.encode())

    def take(self, claim: bool = False) -> Taken:
        return msgspec.json.decode(self.library.verifier_take(claim), type=Taken)


@cache
def runtime() -> Runtime:
    """It puts no name of CUDA's into the process, so it is safe beside a real driver."""
    return Runtime()


def load() -> None:
    """Makes the stand-ins the libraries that later code finds. It starts nothing, so a fork may follow."""
    found = libraries.built()
    for path in (*found.preloaded, *sorted(found.folder.glob("libcublas*.so.*"))):
        ctypes.CDLL(str(path), os.RTLD_GLOBAL)
