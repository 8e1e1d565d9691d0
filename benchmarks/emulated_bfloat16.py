"""Lets machine code multiply in bfloat16 on any processor, for tests and scores but not for speed.

Only the two instructions are replaced: the one that rounds, and the one that multiplies pairs.
"""

import contextlib
from collections.abc import Iterator
from unittest.mock import patch

from rlcore.compiler import machine
from rlcore.compiler.cpu.kernels import bfloat16
from rlcore.compiler.cpu.kernels.assembly import Writer

UPPER_HALF = -(1 << 16)


@contextlib.contextmanager
def bfloat16_instructions() -> Iterator[None]:
    """The processor's own if it has them, and otherwise emulated ones."""
    with contextlib.ExitStack() as stack:
        if not machine.HAS_BFLOAT16:
            stack.enter_context(patch.object(machine, "HAS_BFLOAT16", True))
            replacements = {"pack": _pack, "pack_neighbours": _pack_neighbours, "dot": _dot}
            stack.enter_context(patch.multiple(bfloat16, **replacements))
        yield


def _pack(w: Writer, first: str, second: str) -> str:
    lower = _with(w, "lshr", _rounded_bits(w, first), 16)
    return _floats(w, w.let(f"or {w.vector('i32')} {lower}, {_rounded_bits(w, second)}"))


def _pack_neighbours(w: Writer, first: str, second: str) -> str:
    even, odd = (w.shuffle(first, second, range(start, 2 * w.width, 2)) for start in (0, 1))
    return _pack(w, even, odd)


def _dot(w: Writer, total: str, *factors: str) -> str:
    for instruction, operand in (("and", UPPER_HALF), ("shl", 16)):  # each half, as a float32
        a, b = (_floats(w, _with(w, instruction, _bits(w, x), operand)) for x in factors)
        total = w.intrinsic("fmuladd", a, b, total)
    return total


def _rounded_bits(w: Writer, x: str) -> str:
    """To the nearest bfloat16, or of two as near to the even one, in the upper half."""
    bits = _bits(w, x)
    is_odd = _with(w, "and", _with(w, "lshr", bits, 16), 1)
    carried = w.let(f"add {w.vector('i32')} {_with(w, 'add', bits, 0x7FFF)}, {is_odd}")
    return _with(w, "and", carried, UPPER_HALF)


def _with(w: Writer, instruction: str, bits: str, number: int) -> str:
    constant = w.constant(number, element="i32")
    return w.pure(f"{instruction} {w.vector('i32')} {bits}, {constant}")


def _bits(w: Writer, x: str) -> str:
    return w.pure(f"bitcast {w.vector()} {x} to {w.vector('i32')}")


def _floats(w: Writer, bits: str) -> str:
    return w.pure(f"bitcast {w.vector('i32')} {bits} to {w.vector()}")
