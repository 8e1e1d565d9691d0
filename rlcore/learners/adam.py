"""Adam, over one flat vector of weights.

`torch.optim` would do the same, but importing it takes as long as solving CartPole.
"""

import math

import torch
from torch import Tensor

from rlcore.errors import RlcoreError
from rlcore.interfaces import State
from rlcore.learners.flat import FlatParameters

LEAST_SQUARE = 1e-34


class Adam:
    BETAS = (0.9, 0.999)

    def __init__(self, flat: FlatParameters, eps: float) -> None:
        self.flat = flat
        self.eps = eps
        self.mean = torch.zeros_like(flat.weights)
        self.square = torch.zeros_like(flat.weights)
        # Tensors, so that compiled code advances the one and reads the other.
        self.clock = flat.weights.new_zeros(())
        self.lr = flat.weights.new_zeros(())
        # On the CPU, writing through NumPy takes a tenth of the time.
        self._lr_on_host = self.lr.numpy() if self.lr.is_cpu else None
        self._log_betas = flat.weights.new_tensor([math.log(beta) for beta in self.BETAS])

    @property
    def steps_taken(self) -> int:
        return int(self.clock)

    def set_lr(self, lr: float) -> None:
        if self._lr_on_host is None:
            self.lr.fill_(lr)
        else:
            self._lr_on_host[()] = lr

    def apply(self, gradient: Tensor) -> None:
        beta1, beta2 = self.BETAS
        # Minus the bias corrections, 1 - beta ** steps, without their rounding.
        first, second = (self.clock.add_(1) * self._log_betas).expm1()
        correction = (-second).sqrt()
        self.mean.lerp_(gradient, 1 - beta1)
        self.square.lerp_(gradient.square(), 1 - beta2)
        # An idle unit's moments would decay into denormals, which take some processors 100 cycles.
        self.mean.add_(1e-20).sub_(1e-20)
        self.square.clamp_(min=LEAST_SQUARE)
        denominator = self.square.sqrt().add_(self.eps * correction)
        self.flat.weights.addcdiv_(self.mean * (self.lr * correction / first), denominator)

    def has_been_pulled(self) -> Tensor:
        """Which weights [W] it remembers a gradient of."""
        return self.square > 2 * LEAST_SQUARE

    def state_dict(self) -> State:
        """Each moment is a list, with a tensor for each parameter."""
        return {
            "steps": self.steps_taken,
            "mean": [piece.cpu().clone() for piece in self.flat.pieces(self.mean)],
            "square": [piece.cpu().clone() for piece in self.flat.pieces(self.square)],
        }

    def load_state_dict(self, state: State) -> None:
        self.clock.fill_(state["steps"])
        for name, moment in (("mean", self.mean), ("square", self.square)):
            pieces = self.flat.pieces(moment)
            if [piece.shape for piece in pieces] != [saved.shape for saved in state[name]]:
                raise RlcoreError(
                    "The saved optimiser trained other parameters than the algorithm now does. "
                    "Start a new run from the agent, with init."
                )
            for piece, saved in zip(pieces, state[name], strict=True):
                piece.copy_(saved)
