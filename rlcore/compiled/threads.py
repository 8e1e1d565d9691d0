"""The second core. Work is only ever split where that leaves every result the same."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rlcore.compiled.mlp import Net

# Handing work to a thread and back takes about as long as this many multiply-adds.
WORTH_A_THREAD = 2_000_000

_helper = ThreadPoolExecutor(1, "rlcore")


def rows_worth_a_thread(net: Net, threads: int) -> float:
    """From how many rows on a pass through `net` should share its work."""
    if threads < 2:
        return float("inf")
    return WORTH_A_THREAD / int(net.layers[:, 0] @ net.layers[:, 1])


def together(first: Callable[[], Any], second: Callable[[], Any]) -> tuple[Any, Any]:
    """Run two compiled calls at once. They release the interpreter's lock."""
    pending = _helper.submit(second)
    return first(), pending.result()
