"""Times acting and the env apart, in compiled code too, where the two take turns in one loop.

Reading the clock from there takes as long as a small env's step, so few rollouts are timed.
"""

import ctypes
import functools
import time
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from rlcore.interfaces import Array
from rlcore.native.jit import intrinsic, jit, jit_inlined

ACTING, ENV, NEITHER = range(3)
MOST_READINGS = 127  # by compiled code, in one rollout
# Python's own clock, since the systems' clocks have no C function in common.
_CLOCK = ctypes.CFUNCTYPE(ctypes.c_double)(time.perf_counter)
_LAPS = np.dtype(
    [
        ("seconds", np.float64, 3),  # by ACTING, ENV and NEITHER
        ("clock", np.int64),  # its address
        ("readings", np.int64),  # how many more to take
        ("last", np.float64),  # its last reading
        ("delay", np.float64),  # how long a reading takes
    ]
)


class Laps:
    """Each lap gives the time since the last one to ACTING, ENV or NEITHER."""

    def __init__(self) -> None:
        self.record = np.zeros(1, _LAPS)  # for `lap`
        self.is_on = False
        self._seconds, self._readings = self.record["seconds"][0], self.record["readings"]
        self._last = 0.0

    def switch(self, on: bool) -> None:
        self.is_on = on
        self._readings[0] = MOST_READINGS if on else 0
        if on:
            self.record["clock"], self.record["delay"] = _address(), _delay()

    def lap(self, part: int) -> None:
        if self.is_on:
            now = time.perf_counter()
            self._seconds[part] += now - self._last
            self._last = now

    def take(self) -> tuple[float, float]:
        """The seconds of acting and of the env since the last call."""
        acting, env, _ = self._seconds.tolist()
        self._seconds[:] = 0
        return max(acting, 0.0), max(env, 0.0)


@jit_inlined
def lap(laps: Array, part: int) -> None:
    """`Laps.lap` for compiled code, which is given `Laps.record`."""
    own = laps[0]
    if own.readings:
        own.readings -= 1
        now = _read(own.clock)
        own.seconds[part] += now - own.last - own.delay
        own.last = now


@functools.cache
def _address() -> int:
    return ctypes.cast(_CLOCK, ctypes.c_void_p).value or 0


@functools.cache
def _delay() -> float:
    return min(_mean_delay(_address(), 50) for _ in range(5))


@jit
def _mean_delay(clock: int, readings: int) -> float:
    first = last = _read(clock)
    for _ in range(readings):
        last = _read(clock)
    return (last - first) / readings


@intrinsic
def _read(typing_context: Any, clock: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = ir.FunctionType(ir.DoubleType(), []).as_pointer()
        return builder.call(builder.inttoptr(arguments[0], pointer), [])

    return types.float64(types.int64), generate
