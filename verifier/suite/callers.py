"""Which line of the suite a comparison belongs to."""

import os
import re
from collections.abc import Iterator
from inspect import CO_VARARGS
from pathlib import Path
from types import FrameType

from verifier.suite.calls import WatchedCall
from verifier.suite.source import SuiteSource

FOLDERS_OF_TESTS = frozenset({"test", "tests"})
_DISPATCHING = frozenset({"__torch_function__", "__torch_dispatch__", "__array_function__"})
_DISPATCHERS = frozenset({"torch._ops", "torch.overrides", "torch._compile", "torch._dynamo.eval_frame"})
# Outside the suite, an `allclose` is mostly the library's own logic. It is a test's only in a helper for tests.
_HELPING = re.compile(r"assert|close|test|helper")


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _only_dispatches(frame: FrameType) -> bool:
    """After `torch.set_default_device`, for one, every call of torch's passes through such a frame."""
    return frame.f_code.co_name in _DISPATCHING or frame.f_globals.get("__name__") in _DISPATCHERS


class Suite:
    """Its files are the test modules, each conftest.py, and all in a folder of tests that holds a test module."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._modules: set[str] = set()
        self._folders: set[Path] = set()
        self._has: dict[str, bool] = {}
        self._asserts: dict[tuple[str, int], bool] = {}
        self._hands_on: dict[tuple[str, int], bool] = {}

    def add_module(self, path: Path) -> None:
        given, path = path, Path(os.path.realpath(path))
        self._modules |= {str(given), str(path)}
        # A project may itself lie in a folder called `test`.
        above_the_project = Path(os.path.realpath(self.root)).parents
        self._folders.update(p for p in path.parents if p.name in FOLDERS_OF_TESTS and p not in above_the_project)
        self._has = dict.fromkeys(self._modules, True)  # now, since a test may replace the file system with a fake

    def has(self, file: str) -> bool:
        if (known := self._has.get(file)) is None:
            path = Path(os.path.realpath(file))
            folder = next((parent for parent in path.parents if parent in self._folders), None)
            is_helper = folder is not None and "site-packages" not in path.relative_to(folder).parts
            known = path.is_file() and (str(path) in self._modules or path.name == "conftest.py" or is_helper)
            self._has[file] = known
        return known

    def _helps_tests(self, frame: FrameType) -> bool:
        code, place = frame.f_code, (frame.f_code.co_filename, frame.f_lineno)
        if place not in self._asserts:
            is_named_so = _HELPING.search(f"{code.co_name} {os.path.basename(code.co_filename)}".lower())
            self._asserts[place] = bool(is_named_so) and SuiteSource.of(place[0]).checks_at(place[1])
        return self._asserts[place]

    def hands_on(self, frame: FrameType) -> bool:
        """A helper's callers are the lines that compare, if it only wraps the comparison or hides from tracebacks."""
        code, place = frame.f_code, (frame.f_code.co_filename, frame.f_lineno)
        if (known := self._hands_on.get(place)) is None:
            may_wrap = (code.co_argcount > 1 or code.co_flags & CO_VARARGS) and not code.co_name.startswith("test")
            is_hidden = "__tracebackhide__" in code.co_varnames
            known = self._hands_on[place] = is_hidden or bool(
                may_wrap and SuiteSource.of(place[0]).only_wraps(place[1])
            )
        return known

    def frame_of(self, call: WatchedCall, caller: FrameType) -> FrameType | None:
        """The innermost in the suite that does not hand its comparisons on."""
        while caller.f_back and _only_dispatches(caller):
            caller = caller.f_back
        if not (call.raises or self.has(caller.f_code.co_filename) or self._helps_tests(caller)):
            return None
        frame: FrameType | None = caller
        while frame and (not self.has(frame.f_code.co_filename) or self.hands_on(frame)):
            frame = frame.f_back
        return frame or next(self.frames_from(caller), None)

    def frames_from(self, frame: FrameType) -> Iterator[FrameType]:
        return (one for one in _frames(frame) if self.has(one.f_code.co_filename))

    def name_of(self, file: str) -> str:
        """The same on every machine: from where packages are installed, or else from pytest's root."""
        _, is_installed, rest = file.rpartition("/site-packages/")
        return rest if is_installed else os.path.relpath(os.path.realpath(file), os.path.realpath(self.root))
