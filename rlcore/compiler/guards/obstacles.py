"""Stops a recording at the first thing that cannot be compiled, and says what to write instead."""

import contextlib
import contextvars
import sys
from collections.abc import Iterator
from typing import NoReturn

from rlcore.compiler.graph.graph import Unsupported
from rlcore.compiler.guards.sources import place_of

PASS_IT_IN = "work the value out in `terms` or `batch`, and pass it in"
RETURN_IT = "return the value among the figures, or keep it in a tensor that changes in place"
KEEP_TENSORS = "keep it a tensor, and choose with torch.where"
DRAW_IN_PYTORCH = "draw with torch.rand or torch.randn, and no generator of your own"
USE_OTHER_OPERATIONS = "write it with the operations that docs/compiler.md lists"

_met: contextvars.ContextVar[list[str]] = contextvars.ContextVar("obstacles")


class _Stop(BaseException):
    """Not an `Exception`, which the user's code might catch."""


def described(what: str, place: str, advice: str) -> str:
    where = f" at {place}" if place else ""
    return f"{what}{where}; {advice}"


def refuse(what: str, advice: str) -> NoReturn:
    """Leave the function that is being recorded, before it does `what`."""
    _met.get().append(described(what, place_of(sys._getframe()), advice))
    raise _Stop


@contextlib.contextmanager
def stopping_at_obstacles() -> Iterator[None]:
    """Raises `Unsupported` if the block met one, whatever it then made of the exception."""
    met: list[str] = []
    token = _met.set(met)
    try:
        yield
    except (_Stop, Exception):
        if not met:
            raise
    finally:
        _met.reset(token)
    if met:
        raise Unsupported(met[0])
