"""Tells a sweep which signals arrived while a run's own handlers were in place."""

import contextlib
import signal
import socket
from collections.abc import Iterator


@contextlib.contextmanager
def recorded_signals() -> Iterator[set[int]]:
    """A set that, once the block ends, holds every signal that Python handled within it."""
    received: set[int] = set()
    reader, writer = socket.socketpair()
    with reader, writer:
        reader.setblocking(False)
        writer.setblocking(False)
        previous = signal.set_wakeup_fd(writer.fileno())
        try:
            yield received
        finally:
            signal.set_wakeup_fd(previous)
            with contextlib.suppress(BlockingIOError):
                received.update(reader.recv(4096))


@contextlib.contextmanager
def handling(handler: object, *numbers: int) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number in numbers}  # type: ignore[arg-type]
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
