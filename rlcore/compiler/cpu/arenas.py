"""The memory in which machine code keeps what it has computed."""

import threading

import numpy as np

from rlcore.compiler.cpu.layout import CACHE_LINE

_LINE_BYTES = 4 * CACHE_LINE


class Arena:
    """Floats that begin at the start of a cache line. Growing moves them, and keeps no values."""

    def __init__(self) -> None:
        self._size = -1
        self._address = 0

    def address_for(self, size: int) -> int:
        if size > self._size:
            self._floats = np.zeros(size + CACHE_LINE, np.float32)
            start = self._floats.ctypes.data
            self._address = start + -start % _LINE_BYTES
            self._size = size
        return self._address


class _ForEachThread(Arena, threading.local):
    pass


# For the length of one call. Programs that take turns, as two losses do, find it in the cache.
SCRATCH = _ForEachThread()
