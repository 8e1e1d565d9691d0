"""AVX-512's instructions for bfloat16. A pair of those travels in the bits of one float32."""

from rlcore.compiler.cpu.kernels.assembly import Writer

LANES = 16
_FLOATS, _HALVES = f"<{LANES} x float>", f"<{2 * LANES} x bfloat>"
_ROUND = "@llvm.x86.avx512bf16.cvtne2ps2bf16.512"
_DOT = "@llvm.x86.avx512bf16.dpbf16ps.512"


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
    w.declarations.add(f"declare {_HALVES} {_ROUND}({_FLOATS}, {_FLOATS})")
    return w.let(f"call {_HALVES} {_ROUND}({_FLOATS} {high}, {_FLOATS} {low})")


def _widened(w: Writer, x: str) -> str:
    """The instructions take whole vectors. What a short one lacks does not matter."""
    if w.width == LANES:
        return x
    return w.shuffle(x, "poison", [min(lane, w.width) for lane in range(LANES)])


def _narrowed(w: Writer, x: str) -> str:
    width = w.width
    if width == LANES:
        return x
    w.width = LANES
    x = w.shuffle(x, "poison", range(width))
    w.width = width
    return x
