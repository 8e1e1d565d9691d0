"""Gives all the numbers of one column the same decimals."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_SPARE_DECIMALS = 2
_PLAIN_SIZES = (1e-6, 1e12)  # others get an exponent


@dataclass(frozen=True)
class NumberFormat:
    decimals: int
    kind: str = "f"  # or `%` or `e`, as in Python's format specs

    def __call__(self, value: float) -> str:
        return f"{value:z,.{self.decimals}{self.kind}}"

    def span(self, low: float, high: float) -> str:
        return self(low) if self(low) == self(high) else f"{self(low)} to {self(high)}"


def even_format(
    metric: str, values: Sequence[float], intervals: Iterable[tuple[float, float]], digits: int
) -> NumberFormat:
    """The largest value gets `digits` digits, and more if rounding would hide a difference."""
    largest = max(map(abs, values), default=0)
    apart = [*intervals, *((value, 0) for value in values)]
    if len(distinct := sorted(set(values))) > 1:
        apart.append((distinct[-2], distinct[-1]))

    if metric.endswith("_rate") and all(0 <= value <= 1 for value in values):
        least, kind = 1, "%"
        apart += [(value, 1) for value in values]
    elif largest and not _PLAIN_SIZES[0] <= largest < _PLAIN_SIZES[1]:
        least, kind = digits - 1, "e"
    elif all(float(value).is_integer() for pair in apart for value in pair):
        least, kind = 0, "f"
    else:
        whole_digits = math.floor(math.log10(largest or 1)) + 1
        # A small value gives up two of its digits before its column grows.
        most = max(digits, digits - 2 - whole_digits)
        least, kind = min(max(digits - whole_digits, 0), most), "f"

    choices = [NumberFormat(least + spare, kind) for spare in range(_SPARE_DECIMALS + 1)]
    return max(choices, key=lambda choice: sum(choice(a) != choice(b) for a, b in apart))
