"""Keeps PyTorch's idle threads from spinning on cores that other threads are waiting for.

GNU OpenMP's threads spin for milliseconds after each operation. That is fastest on an idle machine,
and ruinous on a busy one. Its settings are read once, when PyTorch is imported, but it also spins
only briefly while it has more threads than cores. So while the machine is busy it is given a team
of threads that sleep. The threads that do the work stay the same, and so do the results.
"""

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

SECONDS_TO_LOOK = 0.1
SECONDS_TO_GIVE_WAY = 5.0
BUSY_SHARE = 0.25  # of the time, spent by this process's threads in waiting for a core


@contextlib.contextmanager
def giving_way(threads: int) -> Iterator[None]:
    """Within the block, PyTorch's `threads` spin only while they have the cores to themselves."""
    if threads == 1 or sys.platform != "linux" or not hasattr(ctypes.CDLL(None), "GOMP_parallel"):
        yield
        return
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(done,), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _watch(done: threading.Event) -> None:
    while not done.is_set():
        before = _seconds_waited()
        done.wait(SECONDS_TO_LOOK)
        if _seconds_waited() - before > BUSY_SHARE * SECONDS_TO_LOOK:
            # A team lasts as long as the thread that started it.
            leader = threading.Thread(target=_lead_sleeping_team, args=(done,), daemon=True)
            leader.start()
            leader.join()


def _lead_sleeping_team(done: threading.Event) -> None:
    openmp = ctypes.CDLL(None)
    no_work, size = openmp.omp_get_thread_num, len(os.sched_getaffinity(0)) + 1
    openmp.GOMP_parallel(no_work, None, size, 0)
    done.wait(SECONDS_TO_GIVE_WAY)


def _seconds_waited() -> float:
    """How long this process's threads have been ready to run, with no core to run on."""
    nanoseconds = 0
    for thread in Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError):  # it has just ended
            nanoseconds += int((thread / "schedstat").read_bytes().split()[1])
    return nanoseconds / 1e9
