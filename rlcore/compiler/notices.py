"""How the compiler speaks to the run that it serves, if there is one."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple, Protocol

from rlcore.compiler.profile import Profile

Precision = Literal["float32", "bfloat16"]

NO_INSTRUCTIONS = "this processor has no instructions that make bfloat16 faster"
PATIENCE = 3.0  # seconds of compiling that may pass in silence


class _Listener(NamedTuple):
    say: Callable[[str], None]
    steps: Callable[[], int]


class Report(Protocol):
    """Takes what the compiler finds out about each function."""

    wants_profiles: bool

    def profiled(self, profile: Profile) -> None: ...

    def chose(self, precision: Precision, remark: str) -> None: ...


_listener: contextvars.ContextVar[_Listener | None] = contextvars.ContextVar("run", default=None)
_report: contextvars.ContextVar[Report | None] = contextvars.ContextVar("report", default=None)


@contextlib.contextmanager
def listening(say: Callable[[str], None], steps: Callable[[], int]) -> Iterator[None]:
    token = _listener.set(_Listener(say, steps))
    try:
        yield
    finally:
        _listener.reset(token)


@contextlib.contextmanager
def reporting_to(report: Report) -> Iterator[None]:
    token = _report.set(report)
    try:
        yield
    finally:
        _report.reset(token)


def report_for_profiles() -> Report | None:
    report = _report.get()
    return report if report is not None and report.wants_profiles else None


def chose(precision: Precision, remark: str) -> None:
    """For a gradient step that was asked to take its products in bfloat16."""
    if (report := _report.get()) is not None:
        report.chose(precision, remark)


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
