"""One invocation of a function: its inputs as PyTorch takes them, and its results as callers do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlcore.compiler.notices import Precision
from rlcore.errors import RlcoreError

Array = np.ndarray
Rows = Array | Tensor | None  # the indices of a minibatch, or None for the whole batch
Results = tuple[Any, ...]
REAL: Any = (float, np.floating)  # the terms that become tensors


@dataclass(frozen=True)
class Invocation:
    function: Callable[[Any, Any], Results]
    batch: object
    terms: object
    rows: Rows
    device: str
    training: bool
    name: str = "the function"  # as messages call it
    precision: Precision = "float32"  # that its products may have
    weights: Sequence[Tensor] = ()  # that it trains

    @property
    def count(self) -> int:
        return count_rows(self.batch, self.rows)

    def arguments(self) -> tuple[Any, Any]:
        """Copies of the batch and the terms, which the function may change as it likes."""
        columns = {name: as_tensor(x, self.device) for name, x in vars(self.batch).items()}
        if self.rows is None:
            layout = torch.contiguous_format
            columns = {name: x.clone(memory_format=layout) for name, x in columns.items()}
        else:
            rows = as_indices(self.rows, self.device)
            columns = {name: x.index_select(0, rows) for name, x in columns.items()}
        scalars = {
            name: torch.scalar_tensor(term, device=self.device) if isinstance(term, REAL) else term
            for name, term in vars(self.terms).items()
        }
        return type(self.batch)(**columns), type(self.terms)(**scalars)

    def in_pytorch(self) -> Results:
        with torch.set_grad_enabled(self.training):
            results = self.function(*self.arguments())
        return tuple(on_host(x) if isinstance(x, Tensor) and x.is_cpu else x for x in results)


def count_rows(batch: object, rows: Rows) -> int:
    lengths = {name: len(column) for name, column in vars(batch).items()}
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise RlcoreError(f"The fields of a batch must have equally many rows, but {sizes}.")
    if rows is not None:
        return len(rows)
    return max(lengths.values(), default=0)


def as_tensor(array: Array | Tensor, device: str) -> Tensor:
    """NumPy computes in float64, and networks in float32."""
    if not isinstance(array, Tensor):
        array = torch.from_numpy(array if array.flags.carray else array.copy())
    if array.dtype is torch.float64:
        array = array.float()
    return array if device == "cpu" else array.to(device)


def as_indices(rows: Array | Tensor, device: str) -> Tensor:
    return as_tensor(rows if isinstance(rows, Tensor) else np.asarray(rows), device)


def on_host(result: Array | Tensor) -> Array:
    return result if isinstance(result, Array) else result.numpy(force=True)
