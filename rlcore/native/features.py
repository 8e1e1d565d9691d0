"""Turns an observation row into the vector that a network receives."""

from typing import NamedTuple

from rlcore.interfaces import Array
from rlcore.native.jit import jit


class Encoding(NamedTuple):
    mean: Array  # [numbers] float32
    inverse_std: Array  # [numbers] float32
    limit: float  # standardised numbers are clipped to plus or minus this; float32
    categories: Array  # [categories] int64 sizes


@jit
def encode_all(encoding: Encoding, columns: Array, features: Array) -> None:
    """Fill features [B, F] from the float32 columns [B, C] of observation rows."""
    for row in range(len(columns)):
        encode_one(encoding, columns[row], features[row])


@jit
def encode_one(encoding: Encoding, columns: Array, features: Array) -> None:
    numbers = len(encoding.mean)
    for index in range(numbers):
        standard = (columns[index] - encoding.mean[index]) * encoding.inverse_std[index]
        features[index] = min(max(standard, -encoding.limit), encoding.limit)

    one_hot = features[numbers:]
    for index in range(len(one_hot)):
        one_hot[index] = 0.0
    start = 0
    for index in range(len(encoding.categories)):
        one_hot[start + int(columns[numbers + index])] = 1.0
        start += encoding.categories[index]
