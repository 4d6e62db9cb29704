"""One process's tallies, kept as its tests run."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from traceback import walk_tb
from types import CodeType, FrameType
from typing import TYPE_CHECKING

from verifier.model.result import CaseResult, Status
from verifier.model.wording import clipped
from verifier.suite.callers import Suite
from verifier.suite.calls import WatchedCall
from verifier.suite.source import SuiteSource
from verifier.suite.tally import LineTally
from verifier.suite.watching import call_in

if TYPE_CHECKING:
    from verifier.suite.operands import Operands

LINES_TO_THE_ASSERT = 4  # `ok = allclose(...)` fails its test a little further down


@dataclass
class _Failed:
    """A comparison that did not hold."""

    tally: LineTally
    call: WatchedCall
    pairs: "list[Operands]"
    stack: dict[CodeType, int] = field(default_factory=dict)  # the line that each of the suite's functions was at


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """A test may catch a comparison's error, and raise its own."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


class Recorder:
    """NumPy is imported only once the suite has compared something."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite
        self.test = ""  # the one that is running, or the module that is being imported
        self.tallies: dict[tuple[str, int], LineTally] = {}
        self._direct: dict[tuple[str, int], LineTally] = {}  # those whose line calls the library itself
        self._untrue: _Failed | None = None  # an `allclose`; only the test's end shows whether it was meant to be false
        self._lock = threading.RLock()

    def begin(self, test: str) -> None:
        self.test, self._untrue = test, None

    def _tally_for(self, call: WatchedCall, caller: FrameType) -> LineTally | None:
        if (frame := self.suite.frame_of(call, caller)) is None:
            return None
        place = frame.f_code.co_filename, frame.f_lineno
        if (tally := self.tallies.get(place)) is None:
            tally = self.tallies.setdefault(
                place, LineTally(*place, call.function, self.test, is_direct=frame is caller)
            )
        if frame is caller and not self.suite.hands_on(frame):
            self._direct[place] = tally
        return tally

    def hear(self, call: WatchedCall, held: bool, caller: FrameType) -> None:
        tally = self._direct.get((caller.f_code.co_filename, caller.f_lineno)) or self._tally_for(call, caller)
        if tally is None:
            return
        with self._lock:
            self._untrue = None
            tally.calls += 1
            try:
                if not (held and self._counted_as_usual(call, tally, self.test)):
                    self._hear_unusual(call, held, caller, tally)
            except Exception as error:  # whatever the values are, the test keeps its verdict
                tally.unread = clipped(str(error) or type(error).__name__, 120)

    @cached_property
    def _counted_as_usual(self) -> Callable[[WatchedCall, LineTally, str], bool]:
        from verifier.suite.usual import counted

        return counted

    def _hear_unusual(self, call: WatchedCall, held: bool, caller: FrameType, tally: LineTally) -> None:
        if held:
            from verifier.suite.measuring import readings_of

            tally.count(readings_of(call), self.test)
            return
        tally.negative += 1
        if not call.raises:
            from verifier.suite.explaining import snapshot

            stack = {one.f_code: one.f_lineno for one in self.suite.frames_from(caller)}
            self._untrue = _Failed(tally, replace(call, actual=None, expected=None), snapshot(call), stack)

    def _raised(self, steps: list[tuple[FrameType, int]]) -> _Failed | None:
        """The traceback still holds the values, so an error that the test expects costs nothing."""
        from verifier.suite.explaining import snapshot

        call = next(filter(None, (call_in(frame) for frame, _ in steps)), None)
        tally = next(filter(None, (self.tallies.get((frame.f_code.co_filename, n)) for frame, n in steps)), None)
        if call is None or tally is None:
            return None
        try:
            return _Failed(tally, call, snapshot(call))
        except Exception:  # such as lists of two lengths, which the library has explained
            return _Failed(tally, call, [])

    def _asserted(self, steps: list[tuple[FrameType, int]]) -> _Failed | None:
        """The last comparison, if it was false and the test failed right behind it."""
        untrue = self._untrue
        if untrue is None or SuiteSource.of(untrue.tally.file).wants_false(untrue.tally.line):
            return None
        frame, line = next(((frame, n) for frame, n in steps if frame.f_code in untrue.stack), (None, 0))
        return untrue if frame and abs(line - untrue.stack[frame.f_code]) <= LINES_TO_THE_ASSERT else None

    def explain(self, error: BaseException) -> CaseResult | None:
        """For a test that failed with this error. It gives verifier's account, if a comparison was the cause."""
        if not self.tallies:
            return None
        from verifier.suite.explaining import explained

        steps = [step for one in _chain(error) for step in reversed([*walk_tb(one.__traceback__)])]  # innermost first
        if (failed := self._raised(steps) or self._asserted(steps)) is None:
            return None
        tally, told = failed.tally, explained(failed.call, failed.pairs)
        tally.failed_tests += 1
        if tally.failure is None:
            own_words = CaseResult(status=Status.FAILED, message=clipped(str(error).strip(), 600))
            tally.failure, tally.failed_test = own_words if told is None else told, self.test
        return told
