"""Measures training time without the time that numba spends compiling and loading."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from numba.core import event


class Stopwatch(event.Listener):
    def __init__(self) -> None:
        self._banked = 0.0
        self._pauses = 1
        self._since = 0.0

    @property
    def seconds(self) -> float:
        return self._banked + (0.0 if self._pauses else time.perf_counter() - self._since)

    @seconds.setter
    def seconds(self, value: float) -> None:
        self._banked, self._since = value, time.perf_counter()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with event.install_listener("numba:compiler_lock", self):
            self.on_end()
            try:
                yield
            finally:
                self.on_start()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.on_start()
        try:
            yield
        finally:
            self.on_end()

    def on_start(self, _: Any = None) -> None:
        """Pause, as numba takes its compiler's lock."""
        self._banked = self.seconds
        self._pauses += 1

    def on_end(self, _: Any = None) -> None:
        self._since = time.perf_counter()
        self._pauses -= 1
