"""Follows where the batch lies within an axis that it shares with others.

[B, L, E] flattens to [B * L, E], where each row's L entries lie side by side. But PyTorch's
attention flattens [L, B, E], and there the batch comes round L times, as it comes round twice in
`torch.cat([obs, next_obs])`. A node describes one row and is the same either way, so the difference
matters only where two tensors meet, or where that axis is cut or split.
"""

import math
from collections.abc import Iterable, Sequence

from rlcore.compiler.capture.aten import schema_of
from rlcore.compiler.capture.trace import Call, Value
from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.primitives import MIXES_ROWS

RESHAPES = ("view", "_unsafe_view", "squeeze", "unsqueeze")
SPLITS = ("split", "unsafe_split", "split_with_sizes")
_CUTS_AND_JOINS = ("cat", "slice", "slice_backward", *SPLITS)


class RowOrder:
    def __init__(self) -> None:
        self._rounds: dict[int, int] = {}  # of the batch along each value's batch axis, or else 1
        self._uniform: set[int] = set()  # the values that are alike all along it, so fit any order

    def follow(self, call: Call, operands: Sequence[Value]) -> None:
        """Raises `Unsupported` if the call would pair or regroup entries of different rows."""
        given = [x for x in operands if _has_rows(x)]
        results = [x for x in call.outputs if _has_rows(x)]
        dim = dict(call.arguments).get("dim", 0)
        if results and schema_of(call.operation).written:  # any of them may be a view of that one
            self._uniform.clear()
        for out in results:
            if self._is_uniform(call, given):
                self._uniform.add(out.number)
            elif call.name in _CUTS_AND_JOINS and dim % len(out.shape) == out.axis:
                self._rounds[out.number] = self._after_cutting_or_joining(call, given, out)
            elif call.name in RESHAPES:
                self._rounds[out.number] = self._after_reshaping(given[0], out)
            else:
                rounds = self._rounds[out.number] = self._shared_by(given)
                _require(rounds == 1 or all(_share(x) == _share(out) for x in given))
        if not results:
            self._shared_by(given)

    def require_whole_rows(self, value: Value) -> None:
        """As a result must have them."""
        _require(self._of(value) == 1)

    def _of(self, value: Value) -> int:
        return self._rounds.get(value.number, 1)

    def _shared_by(self, values: Sequence[Value]) -> int:
        return _only([self._of(x) for x in values if x.number not in self._uniform] or [1])

    def _is_uniform(self, call: Call, given: Sequence[Value]) -> bool:
        """As the gradient of a mean is."""
        if not given:
            return call.name == "expand"
        return call.name in ("mul", "div") and all(x.number in self._uniform for x in given)

    def _after_reshaping(self, x: Value, out: Value) -> int:
        """A reshape keeps how often the batch comes round in the whole tensor."""
        in_all = math.prod(x.shape[: x.axis]) * self._of(x)
        rounds, rest = divmod(in_all, math.prod(out.shape[: out.axis]))
        _require(not rest and _share(out) % rounds == 0)
        return rounds

    def _after_cutting_or_joining(self, call: Call, given: Sequence[Value], out: Value) -> int:
        """That is possible only between one round and the next."""
        _require(all(x.axis == out.axis for x in given))
        side_by_side = _only(_share(x) // self._of(x) for x in given)
        arguments = dict(call.arguments)
        ends = arguments.get("start", 0), _share(out)
        _require(arguments.get("step", 1) == 1 and not any(end % side_by_side for end in ends))
        return _share(out) // side_by_side


def _has_rows(value: object) -> bool:
    return isinstance(value, Value) and value.axis is not None and 0 not in value.shape


def _share(value: Value) -> int:
    """How many entries along the batch axis belong to each row."""
    return value.shape[value.axis or 0]


def _only(numbers: Iterable[int]) -> int:
    distinct = set(numbers)
    _require(len(distinct) == 1)
    return distinct.pop()


def _require(keeps_rows_apart: bool) -> None:
    if not keeps_rows_apart:
        raise Unsupported(MIXES_ROWS)
