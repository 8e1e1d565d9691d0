"""How the compiler speaks to the run that it serves, if there is one."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

PATIENCE = 3.0  # seconds of compiling that may pass in silence


class _Listener(NamedTuple):
    say: Callable[[str], None]
    steps: Callable[[], int]


_listener: contextvars.ContextVar[_Listener | None] = contextvars.ContextVar("run", default=None)


@contextlib.contextmanager
def listening(say: Callable[[str], None], steps: Callable[[], int]) -> Iterator[None]:
    token = _listener.set(_Listener(say, steps))
    try:
        yield
    finally:
        _listener.reset(token)


def at_this_step() -> str:
    listener = _listener.get()
    return f" at step {listener.steps():,}" if listener else ""


@contextlib.contextmanager
def announced_if_slow(name: str) -> Iterator[None]:
    listener = _listener.get()
    if listener is None:
        yield
        return
    message = f"Still compiling {name}. Later runs reuse the code, and compiled=false does without."
    timer = threading.Timer(PATIENCE, listener.say, [message])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
