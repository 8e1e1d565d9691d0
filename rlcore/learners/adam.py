"""Adam, over one flat vector of weights.

`torch.optim` would do the same, but importing it takes as long as solving CartPole.
"""

import math
from typing import Any

import torch
from torch import Tensor

from rlcore.interfaces import State
from rlcore.learners.batches import Terms
from rlcore.learners.flat import FlatParameters


class Adam:
    BETAS = (0.9, 0.999)

    def __init__(self, flat: FlatParameters, eps: float) -> None:
        self.flat = flat
        self.eps = eps
        self.mean = torch.zeros_like(flat.weights)
        self.square = torch.zeros_like(flat.weights)
        self.steps_taken = 0

    def advance(self, lr: float) -> Terms:
        """Count a step, and return its size and epsilon with the bias corrections folded in."""
        self.steps_taken += 1
        beta1, beta2 = self.BETAS
        correction = math.sqrt(1 - beta2**self.steps_taken)
        return Terms(
            size=lr * correction / (1 - beta1**self.steps_taken), eps=self.eps * correction
        )

    def apply(self, gradient: Tensor, terms: Any) -> None:
        beta1, beta2 = self.BETAS
        self.mean.lerp_(gradient, 1 - beta1)
        self.square.lerp_(gradient.square(), 1 - beta2)
        self.flat.weights.addcdiv_(
            self.mean * terms.size, self.square.sqrt().add_(terms.eps), value=-1
        )

    def state_dict(self) -> State:
        mean, square = self.flat.packed(self.mean), self.flat.packed(self.square)
        return {"steps": self.steps_taken, "mean": mean, "square": square}

    def load_state_dict(self, state: State) -> None:
        self.steps_taken = state["steps"]
        self.flat.unpack(state["mean"], self.mean)
        self.flat.unpack(state["square"], self.square)
