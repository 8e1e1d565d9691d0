"""The gradient step in PyTorch. This is the definition, which the compiled learner must match."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from rlcore.interfaces import Array
from rlcore.learners.adam import Adam
from rlcore.learners.base import Learner
from rlcore.networks.flat import trainable, views

# Maps a batch and its coefficients to the loss, and to figures by TensorBoard tag.
Loss = Callable[[Any, Any], tuple[Tensor, dict[str, Tensor]]]


class TorchLearner(Learner):
    def __init__(self, model: nn.Module, loss: Loss, optimizer: Adam) -> None:
        super().__init__(optimizer)
        self.model = model
        self.loss = loss
        self._networks = [model, *model.children()]
        parameters = trainable(model)
        for parameter, view in zip(parameters, views(optimizer.gradient, parameters), strict=True):
            parameter.grad = view

    def upload(self, batch: Any, rows: Array) -> tuple[Any, Any]:
        device = self.optimizer.weights.device
        *fields, order = (torch.from_numpy(array).to(device) for array in (*batch, rows))
        return type(batch)(*fields), order

    def _step(self, batch: Any, rows: Tensor, terms: Any, lr: float) -> Tensor:
        if not all(network.training for network in self._networks):
            self.model.train()
        loss, figures = self.loss(type(batch)(*(f.index_select(0, rows) for f in batch)), terms)
        self.optimizer.gradient.zero_()
        loss.backward()
        self.names = tuple(figures)
        with torch.no_grad():
            self.optimizer.step(lr)
            return torch.stack(list(figures.values()))
