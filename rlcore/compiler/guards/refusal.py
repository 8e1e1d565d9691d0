"""Stops a recording at the first thing that cannot be compiled."""

import contextlib
import contextvars
import sys
from collections.abc import Iterator
from typing import NoReturn

from rlcore.compiler.fallback import Unsupported, fallback_reason
from rlcore.compiler.guards.sources import place_of

_reasons: contextvars.ContextVar[list[str]] = contextvars.ContextVar("fallback reasons")


class _Stop(BaseException):
    """Not an `Exception`, which the user's code might catch."""


def refuse(what: str, advice: str) -> NoReturn:
    """Leave the function that is being recorded, before it does `what`."""
    _reasons.get().append(fallback_reason(what, place_of(sys._getframe()), advice))
    raise _Stop


@contextlib.contextmanager
def stopping_at_a_refusal() -> Iterator[None]:
    """Raises `Unsupported` if the block was refused, whatever it then made of the exception."""
    reasons: list[str] = []
    token = _reasons.set(reasons)
    try:
        yield
    except (_Stop, Exception):
        if not reasons:
            raise
    finally:
        _reasons.reset(token)
    if reasons:
        raise Unsupported(reasons[0])
