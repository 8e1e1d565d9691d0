"""The error that users are meant to read."""

import contextlib
from collections.abc import Iterator
from pathlib import Path


class RlcoreError(Exception):
    """A fault in what the user supplied. Commands print the message alone and exit non-zero."""


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a full disk or a missing permission as such a fault."""
    try:
        yield
    except OSError as error:
        raise RlcoreError(f"Cannot write {path}: {error.strerror}.") from error


@contextlib.contextmanager
def named(name: str) -> Iterator[None]:
    """Put an env's name on whatever fault is found in it."""
    try:
        yield
    except RlcoreError as error:
        raise RlcoreError(f"{name}: {error}") from error
