"""Other cores, for compiled calls, which release the interpreter's lock."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because a fork leaves the threads behind."""
    return ThreadPoolExecutor(thread_name_prefix="rlcore")


def together(calls: Sequence[Callable[..., Any]], threads: int, *arguments: Any) -> None:
    """Make all the calls, on up to `threads` threads."""
    if len(calls) == 1:
        return calls[0](*arguments)

    def share(first: int) -> None:
        for call in calls[first::threads]:
            call(*arguments)

    others = [_pool(os.getpid()).submit(share, i) for i in range(1, min(threads, len(calls)))]
    try:
        share(0)
    finally:  # the calls write to memory that the caller may be about to free
        for other in others:
            other.result()
