"""Loading a shared library that nvcc built with no CUDA runtime.

A small generated library defines every CUDA symbol that the user's lacks, and depends on it. The two are loaded with
RTLD_DEEPBIND, so those definitions win even where torch has loaded the real libraries, and nothing else sees them.
"""

import ctypes
import os
import re
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from verifier.simulator.build import Builder, Toolchain, builder, digest
from verifier.simulator.errors import CannotRun, InvalidLaunch, NoCompiler
from verifier.simulator.host import device, escape, kernels, memory  # noqa: F401 (each declares the functions that it serves)
from verifier.simulator.host.calls import CTYPES, forwarders, served
from verifier.simulator.host.state import Runtime
from verifier.simulator.run import Run

LIBRARIES = r"cuda|cublas|cudnn|cufft|curand|cusparse|cusolver|cutensor|cupti|nccl|npp|nvrtc|nvml|nvtx|nvjpeg"
_CUDA_SYMBOL = re.compile(rf"(__)?({LIBRARIES}|cu)[A-Z]\w*")
_CUDA_LIBRARY = re.compile(rf"-l(({LIBRARIES})(rt|devrt|Lt|w|Mg)?(_static)?|nvToolsExt|nvidia-ml)")
_REPORTING_CALLS = (device.error_name, device.error_text)
_WORKING_CALLS = (kernels.launch, kernels.launch_cooperative, kernels.launch_configured)
# Host code should end in good order, freeing its locks. So calls that follow an error succeed, with launches doing
# nothing, until there have been so many that the host must be looping on a result that will never come.
PATIENCE = 10_000
_attaching = threading.RLock()


def host_flags(flags: Sequence[str] = (), architecture: str = "80") -> list[str]:
    """nvcc's flags for a `HostLibrary`, given the user's without those for an architecture.

    Add `-shared -Xcompiler -fPIC`. There is nothing to link against, and `-lcublas` and its kin are dropped.
    """
    kept = [flag for flag in flags if not _CUDA_LIBRARY.fullmatch(flag)]
    target = f"arch=compute_{architecture},code=compute_{architecture}"
    no_runtime = ["--cudart", "none", "--cudadevrt", "none", "-include", str(Path(__file__).with_name("device.h"))]
    return [*kept, *no_runtime, "--no-compress", "-lineinfo", "-gencode", target]


def _missing_symbols(path: Path) -> list[str]:
    try:
        listing = subprocess.run(["nm", "-D", "-u", str(path)], capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise NoCompiler(f"The simulator needs `nm`, from binutils, for host code: {error.strerror}.") from None
    if listing.returncode:
        raise CannotRun(f"The simulator cannot read the library {path}: {listing.stderr.strip()}")
    return sorted({word for word in re.split(r"[\s@]", listing.stdout) if _CUDA_SYMBOL.fullmatch(word)})


class _Loaded:
    """A process loads a file once, and only then does it register its kernels."""

    def __init__(self, path: Path, built: Builder) -> None:
        self.runtime = Runtime()
        self._error: BaseException | None = None
        self._calls_since_error = 0
        self._serving = threading.RLock()
        symbols = _missing_symbols(path)
        self._callbacks = {symbol.encode(): self._callback(symbol) for symbol in symbols}
        addresses = {name: ctypes.cast(callback, ctypes.c_void_p).value for name, callback in self._callbacks.items()}
        self._finder = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(addresses.get)
        self._slot = ctypes.c_void_p.in_dll(built.runtime, "sim_host_function")
        self._has_failed = ctypes.c_int.in_dll(built.runtime, "sim_host_failed")

        text = escape.ways_out() + forwarders(symbols)
        linked = ["-Wl,--no-as-needed", str(path), str(built.runtime_path), "-ldl"]
        wrapper = built.library(f"host-{digest(text, *linked)}", linked, text)
        with self.answering():
            try:
                self.handle = self.runtime.handle = ctypes.CDLL(str(wrapper), os.RTLD_LOCAL | os.RTLD_DEEPBIND)
            except OSError as error:
                raise CannotRun(f"The simulator cannot load the host code: {error}.") from None

    def _callback(self, symbol: str) -> Any:
        parameters = entry.parameters if (entry := served(symbol)) else ()
        return ctypes.CFUNCTYPE(ctypes.c_uint64, *(CTYPES[type_] for type_ in parameters))(
            partial(self._answer, symbol)
        )

    def _answer(self, symbol: str, *arguments: object) -> int:
        entry = served(symbol)
        with self._serving:
            try:
                if entry is None:
                    raise CannotRun(f"The simulator cannot run the host code's call to `{symbol}`.")
                if self._error and entry.method not in _REPORTING_CALLS:
                    self._calls_since_error += 1
                    if self._calls_since_error > PATIENCE:
                        return device.UNKNOWN
                    if entry.method in _WORKING_CALLS:
                        return 0
                return entry.method(self.runtime, *arguments) or 0
            except BaseException as error:  # none can pass through the C frames, KeyboardInterrupt included
                self._error = self._error or error
                self._has_failed.value = True
                return 0

    @contextmanager
    def answering(self) -> Iterator[None]:
        with _attaching:
            self._error, self._calls_since_error, self.runtime.last_error = None, 0, 0
            outer, self._slot.value = self._slot.value, ctypes.cast(self._finder, ctypes.c_void_p).value
            try:
                yield
            finally:
                self._slot.value, self._has_failed.value = outer, False
            if self._error:
                raise self._error
            if self.runtime.last_error:
                raise InvalidLaunch(
                    f"The host code left a CUDA error: {device.ERRORS[self.runtime.last_error][1].decode()}."
                )


_load = cache(_Loaded)


class HostLibrary:
    """Take addresses from `handle`, and `call` them inside `attached`. Never open the file in another way."""

    def __init__(self, path: Path, toolchain: Toolchain) -> None:
        self._builder = builder(toolchain)
        self._loaded = _load(path.absolute(), self._builder)
        self.handle: ctypes.CDLL = self._loaded.handle

    def call(self, address: int, arguments: Sequence[Any]) -> None:
        """`arguments` are ctypes values."""
        escape.call(self._builder, address, arguments)

    @contextmanager
    def attached(self, run: Run) -> Iterator[None]:
        """Sends the library's CUDA calls to `run`. Any stream handle will do, 0 included.

        On leaving, it raises the first `SimulatorError` that those calls met, even if the host code ignored it.
        """
        runtime = self._loaded.runtime
        with self._loaded.answering():
            runtime.attached = run
            for buffer in runtime.buffers.values():
                run.add(buffer)
            try:
                yield
            finally:
                runtime.attached = None

    def reset(self) -> None:
        """Gives the library's `__device__` and `__constant__` variables their initial values again."""
        for module in self._loaded.runtime.modules:
            module.reset()
