"""Follows where the batch lies within an axis that it shares with others.

[B, L, E] flattens to [B * L, E], where each row's L entries lie side by side. But PyTorch's
attention flattens [L, B, E], and there the batch comes round L times. A node describes one row and
is the same either way, so the difference matters only where two tensors meet or an axis is split.
"""

import math
from collections.abc import Sequence

from rlcore.compiler.capture.trace import Call, Value
from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.primitives import MIXES_ROWS

RESHAPES = ("view", "_unsafe_view", "squeeze", "unsqueeze")


class RowOrder:
    def __init__(self) -> None:
        self._rounds: dict[int, int] = {}  # of the batch along each value's batch axis, or else 1

    def follow(self, call: Call, operands: Sequence[Value]) -> None:
        """Raises `Unsupported` if the call would pair or regroup entries of different rows."""
        batched = [(x, self.rounds(x)) for x in operands if x.axis is not None]
        if len({rounds for _, rounds in batched}) > 1:
            raise Unsupported(MIXES_ROWS)
        if not batched:
            return
        x, rounds = batched[0]
        for out in call.outputs:
            if not isinstance(out, Value) or out.axis is None or not math.prod(out.shape):
                continue
            if call.name in RESHAPES:
                self._rounds[out.number] = _after_reshaping(x, rounds, out)
            elif rounds == 1 or all(_share(one) == _share(out) for one, _ in batched):
                self._rounds[out.number] = rounds
            else:
                raise Unsupported(MIXES_ROWS)

    def rounds(self, value: Value) -> int:
        return self._rounds.get(value.number, 1)

    def require_whole_rows(self, value: Value) -> None:
        """As a result must have them."""
        if self.rounds(value) > 1:
            raise Unsupported(MIXES_ROWS)


def _after_reshaping(x: Value, rounds: int, out: Value) -> int:
    """A reshape keeps how often the batch comes round in the whole tensor."""
    in_all = math.prod(x.shape[: x.axis]) * rounds
    along_its_axis, rest = divmod(in_all, math.prod(out.shape[: out.axis]))
    if rest or _share(out) % along_its_axis:
        raise Unsupported(MIXES_ROWS)
    return along_its_axis


def _share(value: Value) -> int:
    """How many entries along the batch axis belong to each row."""
    return value.shape[value.axis or 0]
