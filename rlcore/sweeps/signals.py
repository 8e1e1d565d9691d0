"""Tells a sweep which signals arrive, even while a run's own handlers are in place."""

import contextlib
import signal
import socket
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def watching_signals(*numbers: int) -> Iterator[Callable[[], set[int]]]:
    """Within the block these do nothing by themselves. It gives a function that lists them."""
    seen: set[int] = set()
    reader, writer = socket.socketpair()

    def received() -> set[int]:
        with contextlib.suppress(BlockingIOError):
            seen.update(reader.recv(4096))
        return seen

    with reader, writer, handling(lambda *_: None, *numbers):
        reader.setblocking(False)
        writer.setblocking(False)
        previous = signal.set_wakeup_fd(writer.fileno())
        try:
            yield received
        finally:
            signal.set_wakeup_fd(previous)


@contextlib.contextmanager
def handling(handler: Callable[..., None], *numbers: int) -> Iterator[None]:
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
