"""How the compiler speaks to the run that it serves, if there is one."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator

PATIENCE = 3.0  # seconds of compiling that may pass in silence

_run: contextvars.ContextVar[tuple[Callable[[str], None], Callable[[], int]] | None]
_run = contextvars.ContextVar("run", default=None)


@contextlib.contextmanager
def listening(say: Callable[[str], None], steps: Callable[[], int]) -> Iterator[None]:
    token = _run.set((say, steps))
    try:
        yield
    finally:
        _run.reset(token)


def at_this_step() -> str:
    run = _run.get()
    return f" at step {run[1]():,}" if run else ""


@contextlib.contextmanager
def announced_if_slow(name: str) -> Iterator[None]:
    if (run := _run.get()) is None:
        yield
        return
    message = f"Still compiling {name}. Later runs reuse the code, and compiled=false does without."
    timer = threading.Timer(PATIENCE, run[0], [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
