"""Other cores, for compiled calls, which release the interpreter's lock."""

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from numba.core.compiler_lock import global_compiler_lock

from rlcore.compiler import machine
from rlcore.compiler.cpu.code import ENTRY

# A board holds: how many calls nobody has taken, how many have not returned, the function, its
# first argument, the address of three more arguments for each call, and the system's function that
# offers the core to other threads. `work` takes calls until it has found none for a while or, if
# it is `%waiting`, until all have returned.
_WORK = """
define void @work(ptr %board, i1 %waiting) {
entry:
  %open = getelementptr i64, ptr %board, i64 1
  %job = getelementptr i64, ptr %board, i64 2
  %yielding = getelementptr i64, ptr %board, i64 5
  br label %look
look:
  %idle = phi i64 [0, %entry], [0, %call], [%idle, %take], [%longer, %rest]
  %left = load atomic i64, ptr %board acquire, align 8
  %any = icmp sgt i64 %left, 0
  br i1 %any, label %take, label %check
take:
  %index = sub i64 %left, 1
  %swap = cmpxchg ptr %board, i64 %left, i64 %index acq_rel acquire
  %taken = extractvalue {i64, i1} %swap, 1
  br i1 %taken, label %call, label %look
call:
  %fields = load [3 x ptr], ptr %job
  %function = extractvalue [3 x ptr] %fields, 0
  %table = extractvalue [3 x ptr] %fields, 1
  %spans = extractvalue [3 x ptr] %fields, 2
  %at = getelementptr [3 x i64], ptr %spans, i64 %index
  %span = load [3 x i64], ptr %at
  %arena = extractvalue [3 x i64] %span, 0
  %first = extractvalue [3 x i64] %span, 1
  %last = extractvalue [3 x i64] %span, 2
  call i32 %function(ptr %table, i64 %arena, i64 %first, i64 %last)
  atomicrmw sub ptr %open, i64 1 release
  br label %look
check:
  %running = load atomic i64, ptr %open acquire, align 8
  %none = icmp eq i64 %running, 0
  %over = and i1 %none, %waiting
  br i1 %over, label %done, label %rest
rest:
  %yield = load ptr, ptr %yielding
  call i32 %yield()
  %longer = add i64 %idle, 1
  %early = icmp ult i64 %longer, 20000
  %patient = or i1 %early, %waiting
  br i1 %patient, label %look, label %done
done:
  ret void
}

define void @post(ptr %board, i64 %count) {
  %open = getelementptr i64, ptr %board, i64 1
  store atomic i64 %count, ptr %open release, align 8
  store atomic i64 %count, ptr %board release, align 8
  call void @work(ptr %board, i1 true)
  ret void
}
"""


class _Board(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in ("untaken", "running", "function", "table", "spans", "offer_the_core")
    )


class _Native(NamedTuple):
    work: Callable[[object, bool], None]
    post: Callable[[object, int], None]
    engine: llvm.ExecutionEngine  # keeps them alive


def spans_of(spans: Sequence[tuple[int, ...]]) -> ctypes.Array[Any]:
    """An array [parts, 3] of the last arguments of each call."""
    array_type: Any = ctypes.c_int64 * 3 * len(spans)
    return array_type(*spans)


class Crew:
    """Shares out the parts of a gradient step or of a rollout.

    Waking a thread takes as long as a small part does, and the system often wakes it on the
    caller's own core. So a helper watches for more work for some milliseconds before it sleeps.
    The caller makes any call that no helper has taken.
    """

    def __init__(self) -> None:
        self._board = _Board()
        if sys.platform == "win32":
            offer = ctypes.windll.kernel32.SwitchToThread
        else:
            offer = ctypes.CDLL(None).sched_yield
        self._board.offer_the_core = ctypes.cast(offer, ctypes.c_void_p).value or 0
        self._helpers: list[Future[None]] = []

    def run(self, function: int, table: int, spans: ctypes.Array[Any], threads: int) -> None:
        """Call `function(table, *span)` for each of `spans`, which `spans_of` makes."""
        native, board = _native(), self._board
        board.function, board.table, board.spans = function, table, ctypes.addressof(spans)
        self._helpers = [helper for helper in self._helpers if not helper.done()]
        for _ in range(len(self._helpers) + 1, min(threads, len(spans))):
            self._helpers.append(_pool(os.getpid()).submit(native.work, ctypes.byref(board), False))
        native.post(ctypes.byref(board), len(spans))


def crew() -> Crew:
    """The calling thread's."""
    return _crew(os.getpid(), threading.get_ident())


def together(calls: Sequence[Callable[..., Any]], threads: int, *arguments: Any) -> None:
    """Make all the calls, on up to `threads` threads. It suits calls of a millisecond or more."""
    if len(calls) == 1:
        return calls[0](*arguments)
    waiting = dict(enumerate(calls))
    failures = []

    def part(_: int, index: int, *unused: int) -> int:
        try:
            waiting.pop(index)(*arguments)
        except BaseException as failure:  # it cannot pass through machine code
            failures.append(failure)
        return 0

    function = ctypes.cast(ENTRY(part), ctypes.c_void_p)
    crew().run(function.value or 0, 0, spans_of([(index,) for index in waiting]), threads)
    if failures:
        raise failures[0]
    for call in waiting.values():  # Ctrl-C can land before the `try`
        call(*arguments)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because a fork leaves the threads behind."""
    return ThreadPoolExecutor(thread_name_prefix="rlcore")


@functools.cache
def _crew(process: int, thread: int) -> Crew:
    return Crew()


@functools.cache
def _native() -> _Native:
    with global_compiler_lock:  # numba's, because LLVM is not safe for threads
        engine = machine.load(_WORK)
    work = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_bool)
    post = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
    address_of = engine.get_function_address
    return _Native(work(address_of("work")), post(address_of("post")), engine)
