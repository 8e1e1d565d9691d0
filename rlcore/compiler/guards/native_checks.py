"""Machine code that works through a table of checks. A loop in Python takes four times as long."""

import ctypes
import functools
from collections.abc import Callable
from typing import NamedTuple

import llvmlite.binding as llvm

from rlcore.compiler import machine

# `check` returns the address of the first row that fails, or else `last`.
_CHECK = """
define ptr @check(ptr %first, ptr %last) {
entry:
  br label %loop
loop:
  %at = phi ptr [%first, %entry], [%next, %more]
  %ended = icmp eq ptr %at, %last
  br i1 %ended, label %done, label %ask
ask:
  %row = load [5 x ptr], ptr %at
  %function = extractvalue [5 x ptr] %row, 0
  %object = extractvalue [5 x ptr] %row, 1
  %key = extractvalue [5 x ptr] %row, 2
  %expected = extractvalue [5 x ptr] %row, 3
  %release = extractvalue [5 x ptr] %row, 4
  %found = call ptr %function(ptr %object, ptr %key)
  %borrowed = icmp eq ptr %release, null
  br i1 %borrowed, label %compare, label %give_back
give_back:
  call void %release(ptr %found)
  br label %compare
compare:
  %same = icmp eq ptr %found, %expected
  br i1 %same, label %more, label %done
more:
  %next = getelementptr [5 x ptr], ptr %at, i64 1
  br label %loop
done:
  ret ptr %at
}
"""
_WORD_AT = """
define ptr @word_at(ptr %address, ptr %unused) {
  %word = load ptr, ptr %address
  ret ptr %word
}
"""
# A listing holds `PyDict_Next`, then each key and its value, and then null. A value that is null
# stands for any. `same_items` returns the dict if it has just those items in that order, or null.
_SAME_ITEMS = """
define ptr @same_items(ptr %dict, ptr %listing) {
entry:
  %position = alloca ptr
  %key_at = alloca ptr
  %value_at = alloca ptr
  store ptr null, ptr %position
  %next_item = load ptr, ptr %listing
  %first = getelementptr ptr, ptr %listing, i64 1
  br label %loop
loop:
  %at = phi ptr [%first, %entry], [%next, %values]
  %listed_key = load ptr, ptr %at
  %found = call i32 %next_item(ptr %dict, ptr %position, ptr %key_at, ptr %value_at)
  %ended = icmp eq i32 %found, 0
  br i1 %ended, label %end, label %keys
keys:
  %key = load ptr, ptr %key_at
  %same_key = icmp eq ptr %key, %listed_key
  br i1 %same_key, label %values, label %differs
values:
  %value = load ptr, ptr %value_at
  %listed_at = getelementptr ptr, ptr %at, i64 1
  %listed_value = load ptr, ptr %listed_at
  %same_value = icmp eq ptr %value, %listed_value
  %any_value = icmp eq ptr %listed_value, null
  %fits = or i1 %same_value, %any_value
  %next = getelementptr ptr, ptr %at, i64 2
  br i1 %fits, label %loop, label %differs
end:
  %none_left = icmp eq ptr %listed_key, null
  br i1 %none_left, label %same, label %differs
same:
  ret ptr %dict
differs:
  ret ptr null
}
"""


class Row(NamedTuple):
    """The check that `function(target, key) == expected`. Each field is an address or a number."""

    function: int
    target: int
    key: int
    expected: int
    release: int = 0  # the function that gives the result back, if that is a new reference


class NativeChecks(NamedTuple):
    check: Callable[[int, int], int]  # it keeps the interpreter's lock
    word_at: int
    same_items: int
    engine: llvm.ExecutionEngine  # keeps them alive


@functools.cache
def native_checks() -> NativeChecks:
    engine = machine.load(_CHECK + _WORD_AT + _SAME_ITEMS)
    address_of = engine.get_function_address
    signature = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t, ctypes.c_size_t)
    check = signature(address_of("check"))
    return NativeChecks(check, address_of("word_at"), address_of("same_items"), engine)


@functools.cache
def python_api(name: str) -> int:
    """The address of a function of Python's C interface."""
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0
