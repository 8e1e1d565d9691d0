"""Turns signals into a stop that loses nothing."""

import _thread
import contextlib
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from types import FrameType

# A closed terminal, and Ctrl-Break on Windows.
_HANGUPS = [getattr(signal, name) for name in ("SIGHUP", "SIGBREAK") if hasattr(signal, name)]


class Stopped(KeyboardInterrupt):
    """Abandons work that can be done again."""


class StopRequests:
    """A signal waits for the end of an update, except within `at_once`. A second Ctrl-C never does.

    `also` is asked too, for callers that stop a run without a signal.
    """

    def __init__(self, also: Callable[[], bool] | None = None) -> None:
        self.signals: list[str] = []
        self._also = also
        self._at_once = False
        self._retry: threading.Timer | None = None

    @property
    def requested(self) -> bool:
        return bool(self.signals or (self._also and self._also()))

    @property
    def first_signal(self) -> str | None:
        return self.signals[0] if self.signals else None

    def check(self) -> None:
        if self.requested:
            raise Stopped

    @contextlib.contextmanager
    def listening(self) -> Iterator["StopRequests"]:
        numbers = [signal.SIGINT, signal.SIGTERM]
        numbers += [n for n in _HANGUPS if signal.getsignal(n) == signal.SIG_DFL]  # not with nohup
        if threading.current_thread() is not threading.main_thread():
            numbers = []  # only the main thread may handle signals
        before = {number: signal.signal(number, self._handle) for number in numbers}
        try:
            yield self
        finally:
            self._cancel_retry()
            for number, handler in before.items():
                signal.signal(number, handler or signal.SIG_DFL)

    @contextlib.contextmanager
    def at_once(self) -> Iterator[None]:
        """For work that has nothing to save: a signal raises `Stopped` in it."""
        try:
            self._at_once = True
            if self.signals:
                raise Stopped
            yield
        finally:
            self._at_once = False
            self._cancel_retry()

    def _handle(self, number: int, frame: FrameType | None) -> None:
        again = number == signal.SIGINT and "SIGINT" in self.signals
        self.signals.append(signal.Signals(number).name)
        if not (again or self._at_once):
            return
        if _can_raise(frame):
            self._at_once = False  # so that one more signal lets the cleaning up finish
            raise Stopped
        self._cancel_retry()
        self._retry = threading.Timer(0.02, _thread.interrupt_main, [number])
        self._retry.start()

    def _cancel_retry(self) -> None:
        if self._retry is not None:
            self._retry.cancel()


def _can_raise(frame: FrameType | None) -> bool:
    """Python prints and drops an exception in a finaliser, or in a callback from LLVM."""
    return not any(
        outer.f_code.co_name == "__del__"
        or outer.f_globals.get("__name__", "").startswith(("llvmlite", "weakref", "_weakref"))
        for outer, _ in traceback.walk_stack(frame or sys._getframe())
    )
