"""Random streams whose whole state is one integer (SplitMix64), so they save with their owner.

A stream is any record with a uint64 field named `rng`: an element of `streams(...)`, or the state
of a compiled env.
"""

import ctypes
import math

import numpy as np

from rlcore.interfaces import Array, Record
from rlcore.native.jit import jit
from rlcore.native.python import call_at

STREAM = np.dtype([("rng", np.uint64)])


def derive_seed(seed: int, *path: int) -> int:
    """A seed unrelated to that of any other `(seed, path)`, neighbours included."""
    return int(np.random.SeedSequence(seed, spawn_key=path).generate_state(1, np.uint64)[0] >> 1)


def streams(seed: int, count: int) -> Array:
    """`count` independent streams. Save them as `array["rng"]`."""
    return np.random.SeedSequence(seed).generate_state(count, np.uint64).view(STREAM)


def permutation(rng: np.random.Generator, size: int) -> Array:
    """What `rng.permutation(size)` gives, in a third of the time."""
    order, bits = np.arange(size), rng.bit_generator
    next_uint32 = ctypes.cast(bits.ctypes.next_uint32, ctypes.c_void_p).value
    with bits.lock:
        _shuffle(order, next_uint32, bits.ctypes.state_address)
    return order


@jit
def _shuffle(order: Array, next_uint32: int, state: int) -> None:
    """Fisher-Yates. A draw that is too large swaps nothing, so no branch has to be guessed."""
    last, mask = len(order) - 1, 2**32 - 1
    while last > 0:
        while last <= mask >> 1:
            mask >>= 1
        drawn = call_at(next_uint32, (state,)) & mask
        other = min(drawn, last)
        order[last], order[other] = order[other], order[last]
        last -= drawn <= last


@jit
def uniform(stream: Record) -> float:
    """The next number in [0, 1)."""
    stream.rng += np.uint64(0x9E3779B97F4A7C15)
    bits = stream.rng
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@jit
def normal(stream: Record) -> float:
    """The next standard normal number, by the Box-Muller transform."""
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(stream)))
    return radius * math.cos(2.0 * math.pi * uniform(stream))


@jit
def fill_noise(
    stream: Record, noise: Array, normals: int, explores: bool, persistence: float
) -> None:
    """A policy's noise for one row: normal numbers, then uniform ones, the last only to explore.

    Each normal number has the correlation `persistence` with the one that it replaces.
    """
    fresh = math.sqrt(1.0 - persistence * persistence)
    for index in range(normals):
        noise[index] = persistence * noise[index] + fresh * normal(stream)
    stop = len(noise) if explores else len(noise) - 1
    for index in range(normals, stop):
        noise[index] = min(uniform(stream), 1.0 - 2.0**-24)  # which float32 keeps below 1


@jit
def draw_noise(rng: Array, noise: Array, normals: int, explores: bool, persistence: float) -> None:
    """`fill_noise` for noise [B, Z], from streams [B]."""
    if len(rng) != len(noise):
        raise ValueError("Each row needs a random stream of its own.")
    for row in range(len(noise)):
        fill_noise(rng[row], noise[row], normals, explores, persistence)


@jit
def draw_noise_at(
    rng: Array,
    noise: Array,
    rows: Array,
    out: Array,
    normals: int,
    explores: bool,
    persistence: float,
) -> None:
    """`draw_noise` for only these `rows` [R], whose noise is also copied to `out` [R, Z]."""
    for place, row in enumerate(rows):
        fill_noise(rng[row], noise[row], normals, explores, persistence)
        for index in range(noise.shape[1]):
            out[place, index] = noise[row, index]
