"""The processor's instructions for bfloat16. A pair of those travels in the bits of one float32."""

from rlcore.compiler.cpu.kernels.assembly import Writer
from rlcore.compiler.machine import LANES, X86

_FLOATS, _HALVES = f"<{LANES} x float>", f"<{2 * LANES} x bfloat>"
_ROUND_ON_X86 = "@llvm.x86.avx512bf16.cvtne2ps2bf16.512"
_DOT = "@llvm.x86.avx512bf16.dpbf16ps.512" if X86 else "@llvm.aarch64.neon.bfdot.v4f32.v8bf16"


def pack(w: Writer, first: str, second: str) -> str:
    """Each lane of `first`, paired with that lane of `second`."""
    halves = _rounded(w, _widened(w, first), _widened(w, second))
    in_turn = ", ".join(f"i32 {lane}, i32 {lane + LANES}" for lane in range(LANES))
    order = f"<{2 * LANES} x i32> <{in_turn}>"
    pairs = w.let(f"shufflevector {_HALVES} {halves}, {_HALVES} poison, {order}")
    return _narrowed(w, w.let(f"bitcast {_HALVES} {pairs} to {_FLOATS}"))


def pack_neighbours(w: Writer, first: str, second: str) -> str:
    """Two whole vectors end to end, with each even lane paired with the next."""
    return w.let(f"bitcast {_HALVES} {_rounded(w, first, second)} to {_FLOATS}")


def dot(w: Writer, total: str, *factors: str) -> str:
    """`total`, plus both products of two pairs."""
    w.declarations.add(f"declare {_FLOATS} {_DOT}({_FLOATS}, {_HALVES}, {_HALVES})")
    a, b = (w.pure(f"bitcast {_FLOATS} {_widened(w, x)} to {_HALVES}") for x in factors)
    arguments = f"{_FLOATS} {_widened(w, total)}, {_HALVES} {a}, {_HALVES} {b}"
    return _narrowed(w, w.let(f"call {_FLOATS} {_DOT}({arguments})"))


def _rounded(w: Writer, low: str, high: str) -> str:
    """Two whole vectors, end to end."""
    if X86:  # LLVM would take three instructions where one serves
        w.declarations.add(f"declare {_HALVES} {_ROUND_ON_X86}({_FLOATS}, {_FLOATS})")
        return w.let(f"call {_HALVES} {_ROUND_ON_X86}({_FLOATS} {high}, {_FLOATS} {low})")
    both = _lanes_of(w, low, high, range(2 * LANES))
    return w.let(f"fptrunc <{2 * LANES} x float> {both} to {_HALVES}")


def _widened(w: Writer, x: str) -> str:
    """The instructions take whole vectors. What a short one lacks does not matter."""
    if w.width == LANES:
        return x
    return w.shuffle(x, "poison", [min(lane, w.width) for lane in range(LANES)])


def _narrowed(w: Writer, x: str) -> str:
    return x if w.width == LANES else _lanes_of(w, x, "poison", range(w.width))


def _lanes_of(w: Writer, first: str, second: str, lanes: range) -> str:
    """A shuffle of whole vectors, whatever the writer's width."""
    width, w.width = w.width, LANES
    result = w.shuffle(first, second, lanes)
    w.width = width
    return result
