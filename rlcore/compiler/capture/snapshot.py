"""The values of some tensors and the state of PyTorch's generators, to go back to."""

from collections.abc import Iterable

import torch
from torch import Tensor


class Snapshot:
    def __init__(self, tensors: Iterable[Tensor], device: str) -> None:
        self.tensors = list(tensors)
        self.values = [tensor.clone() for tensor in self.tensors]
        self.device = device
        self.generators = [torch.get_rng_state()]
        if device.startswith("cuda"):
            self.generators.append(torch.cuda.get_rng_state(device))

    def restore(self) -> None:
        for tensor, value in zip(self.tensors, self.values, strict=True):
            tensor.copy_(value)
        torch.set_rng_state(self.generators[0])
        if self.device.startswith("cuda"):
            torch.cuda.set_rng_state(self.generators[1], self.device)
