"""Adam, over one flat vector of weights.

`torch.optim` would do the same, but importing it takes as long as solving CartPole.
"""

import math

import torch
from torch import Tensor

from rlcore.interfaces import State
from rlcore.learners.flat import FlatParameters


class Adam:
    BETAS = (0.9, 0.999)

    def __init__(self, flat: FlatParameters, eps: float) -> None:
        self.flat = flat
        self.eps = eps
        self.mean = torch.zeros_like(flat.weights)
        self.square = torch.zeros_like(flat.weights)
        self.clock = flat.weights.new_zeros(())  # a tensor, so that compiled code advances it
        self._log_betas = flat.weights.new_tensor([math.log(beta) for beta in self.BETAS])

    @property
    def steps_taken(self) -> int:
        return int(self.clock)

    def apply(self, gradient: Tensor, lr: Tensor) -> None:
        beta1, beta2 = self.BETAS
        # Minus the bias corrections, 1 - beta ** steps, without their rounding.
        first, second = (self.clock.add_(1) * self._log_betas).expm1()
        correction = (-second).sqrt()
        self.mean.lerp_(gradient, 1 - beta1)
        self.square.lerp_(gradient.square(), 1 - beta2)
        # An idle unit's moments would decay into denormals, which take some processors 100 cycles.
        self.mean.add_(1e-20).sub_(1e-20)
        self.square.clamp_(min=1e-34)
        denominator = self.square.sqrt().add_(self.eps * correction)
        self.flat.weights.addcdiv_(self.mean * (lr * correction / first), denominator)

    def state_dict(self) -> State:
        mean, square = self.flat.packed(self.mean), self.flat.packed(self.square)
        return {"steps": self.steps_taken, "mean": mean, "square": square}

    def load_state_dict(self, state: State) -> None:
        self.clock.fill_(state["steps"])
        self.flat.unpack(state["mean"], self.mean)
        self.flat.unpack(state["square"], self.square)
