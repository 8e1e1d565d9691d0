"""Adam with gradient clipping, over one flat buffer.

`torch.optim` would do the same, but importing it takes as long as solving CartPole.
"""

import math

import torch
from torch import Tensor

from rlcore.interfaces import State


class Adam:
    BETAS = (0.9, 0.999)

    def __init__(self, weights: Tensor, eps: float, max_grad_norm: float) -> None:
        self.weights = weights
        self.gradient = torch.zeros_like(weights)
        self.mean = torch.zeros_like(weights)
        self.square = torch.zeros_like(weights)
        self.eps = eps
        self.max_grad_norm = max_grad_norm
        self.steps = 0

    def step(self, lr: float) -> None:
        """Apply `gradient`, scaled down to `max_grad_norm` if it is longer."""
        step_size, eps = self.advance(lr)
        beta1, beta2 = self.BETAS
        length = self.gradient.dot(self.gradient).sqrt_()  # `norm` rounds badly on long vectors
        excess = length.div_(self.max_grad_norm).clamp_(min=1)
        gradient = self.gradient / excess
        self.mean.lerp_(gradient, 1 - beta1)
        self.square.lerp_(gradient.square_(), 1 - beta2)
        self.weights.addcdiv_(self.mean, self.square.sqrt().add_(eps), value=-step_size)

    def advance(self, lr: float) -> tuple[float, float]:
        """Count a step, and return its step size and epsilon with bias corrections folded in."""
        self.steps += 1
        beta1, beta2 = self.BETAS
        correction = math.sqrt(1 - beta2**self.steps)
        return lr * correction / (1 - beta1**self.steps), self.eps * correction

    def state_dict(self) -> State:
        mean, square = self.mean.cpu().clone(), self.square.cpu().clone()
        return {"steps": self.steps, "mean": mean, "square": square}

    def load_state_dict(self, state: State) -> None:
        self.steps = state["steps"]
        self.mean.copy_(state["mean"])
        self.square.copy_(state["square"])
