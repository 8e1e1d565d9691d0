"""What the PyTorch learner and the compiled one have in common."""

from abc import ABC, abstractmethod
from typing import Any

from rlcore.interfaces import Array
from rlcore.learners.adam import Adam


class Learner(ABC):
    """Minimises an algorithm's loss, in place, and averages the figures that the loss reports."""

    def __init__(self, optimizer: Adam) -> None:
        self.optimizer = optimizer
        self.names: tuple[str, ...] = ()
        self._latest: Any = None  # [len(names)], on the device until someone asks
        self._sums: Any = 0
        self._count = 0

    def upload(self, batch: Any, rows: Array) -> tuple[Any, Any]:
        """Put a batch, and int64 indices into it of any shape, where `step` needs them."""
        return batch, rows

    def step(self, batch: Any, rows: Any, terms: Any, lr: float) -> None:
        """One gradient step on `rows` [B] of an uploaded batch. It reads nothing back."""
        self._latest = self._step(batch, rows, terms, lr)
        self._sums += self._latest
        self._count += 1

    @abstractmethod
    def _step(self, batch: Any, rows: Any, terms: Any, lr: float) -> Any:
        """Leave the unclipped gradient in the optimiser, apply it, and return the figures."""

    def latest(self, name: str) -> float:
        """One figure of the last step. On a GPU this waits for the step to finish."""
        return float(self._latest[self.names.index(name)])

    def metrics(self) -> dict[str, float]:
        """The figures' means since the last call."""
        if not self._count:
            return {}
        means = (self._sums / self._count).tolist()
        self._sums, self._count = 0, 0
        return dict(zip(self.names, means, strict=True))
