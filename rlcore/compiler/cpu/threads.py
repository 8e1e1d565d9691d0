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
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from rlcore.compiler import machine
from rlcore.compiler.cpu.code import ENTRY, Code
from rlcore.compiler.invocation import Array
from rlcore.native.jit import entry, jit
from rlcore.native.python import call_at

# A board holds: how many calls nobody has taken, how many have not returned, the function, its
# first argument, the address of three more arguments for each call, and the system's function that
# offers the core to other threads. `work` takes calls until it has found none for a while or, if
# it is `%waiting`, until all have returned. The thread that waits passes each call the board's last
# field as its arena, which is then still in the cache from the call before.
_WORK = """
define void @work(ptr %board, i1 %waiting) {
entry:
  %open = getelementptr i64, ptr %board, i64 1
  %job = getelementptr i64, ptr %board, i64 2
  %yielding = getelementptr i64, ptr %board, i64 5
  %callers = getelementptr i64, ptr %board, i64 6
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
  %spare = extractvalue [3 x i64] %span, 0
  %own = load i64, ptr %callers
  %arena = select i1 %waiting, i64 %own, i64 %spare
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


_FUNCTION, _TABLE, _SPANS, _YIELD, _ARENA = range(2, 7)  # the fields of a board


class _Native(NamedTuple):
    work: Callable[[int, bool], None]
    post: int
    share: Callable[[Array, int, int, int, Array], None]  # `_share` and `_run_stages`
    run_stages: Callable[[Array, int, Array, int, int, int, Array, int], int]
    engine: llvm.ExecutionEngine  # keeps them alive


class Stages(NamedTuple):
    """The addresses of a code's entry points for threads."""

    entries: Array  # [stages, 3]: as `StageEntries` has them
    finish: int

    @classmethod
    def of(cls, code: Code) -> "Stages":
        entries = [(_address(once), rows, _address(merge)) for once, rows, merge in code.stages]
        return cls(np.array(entries, np.intp), _address(code.finish))


class Crew:
    """Shares out the parts of a gradient step or of a rollout.

    Waking a thread takes as long as a small part does, and the system often wakes it on the
    caller's own core. So a helper watches for more work for some milliseconds before it sleeps.
    The caller makes any call that no helper has taken.
    """

    def __init__(self) -> None:
        self._board = np.zeros(_ARENA + 1, np.intp)
        if sys.platform == "win32":
            offer = ctypes.windll.kernel32.SwitchToThread
        else:
            offer = ctypes.CDLL(None).sched_yield
        self._board[_YIELD] = _address(offer)
        self._helpers: list[Future[None]] = []

    def run(self, function: int, spans: Array, threads: int) -> None:
        """Call `function` with the last two of each of `spans` [parts, 3] as its last arguments."""
        native = _native()
        self._wake(min(threads, len(spans)) - 1)
        native.share(self._board, native.post, function, 0, spans)

    def run_stages(self, stages: Stages, table: int, arena: int, spans: Array, threads: int) -> int:
        """Do as `Code.run` does. Each of `spans` [parts, 3] is an arena, a first row and a last.

        This thread works in `arena`, and another in that of the span that it takes. With one
        thread, the spans are taken from the last to the first.
        """
        native = _native()
        self._wake(min(threads, len(spans)) - 1)
        return native.run_stages(self._board, native.post, *stages, table, arena, spans, threads)

    def _wake(self, count: int) -> None:
        if not count:
            return
        self._helpers = [helper for helper in self._helpers if not helper.done()]
        for _ in range(len(self._helpers), count):
            self._helpers.append(_pool(os.getpid()).submit(self._help))

    def _help(self) -> None:
        _native().work(self._board.ctypes.data, False)


@jit
def _share(board: Array, post: int, function: int, table: int, spans: Array) -> None:
    board[_FUNCTION], board[_TABLE], board[_SPANS] = function, table, spans.ctypes.data
    call_at(post, (np.intp(board.ctypes.data), len(spans)))


@jit
def _run_stages(
    board: Array,
    post: int,
    entries: Array,
    finish: int,
    table: int,
    arena: int,
    spans: Array,
    threads: int,
) -> int:
    board[_ARENA] = arena
    for once, rows, merge in entries:
        call_at(once, (table, arena, 0, 0))
        if not rows:
            continue
        if threads > 1:
            _share(board, post, rows, table, spans)
        else:  # a helper of an earlier call may still be watching the board
            for _, first, last in spans[::-1]:
                call_at(rows, (table, arena, first, last))
        for other, first, last in spans[-2::-1]:
            call_at(merge, (table, other, first, last))
    return call_at(finish, (table, arena, 0, 0)) & 1  # it returns less than a word


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def crew() -> Crew:
    """The calling thread's."""
    return _crew(os.getpid(), threading.get_ident())


def together(calls: Sequence[Callable[..., Any]], threads: int, *arguments: Any) -> None:
    """Make all the calls, on up to `threads` threads. It suits calls of a millisecond or more."""
    if len(calls) == 1:
        return calls[0](*arguments)
    waiting = dict(enumerate(calls))
    failures = []

    def part(_table: int, _arena: int, index: int, _last: int) -> int:
        try:
            waiting.pop(index)(*arguments)
        except BaseException as failure:  # it cannot pass through machine code
            failures.append(failure)
        return 0

    function = ENTRY(part)
    spans = np.array([(0, index, 0) for index in waiting], np.intp)
    crew().run(_address(function), spans, threads)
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
    address_of = engine.get_function_address
    board, table = np.zeros(2, np.intp), np.zeros((2, 3), np.intp)
    share = entry(_share, board, 0, 0, 0, table)
    run_stages = entry(_run_stages, board, 0, table, 0, 0, 0, table, 0)
    return _Native(work(address_of("work")), address_of("post"), share, run_stages, engine)
