"""Learners that fill the optimiser's gradient from compiled kernels instead of autograd."""

from typing import Any

import numpy as np

from rlcore.compiled.elementwise import adam_step
from rlcore.compiled.gradients import policy_gradient, td_gradient, value_gradient
from rlcore.compiled.mlp import view_network
from rlcore.compiled.threads import rows_worth_a_thread, together
from rlcore.interfaces import Array
from rlcore.learners.adam import Adam
from rlcore.learners.base import Learner
from rlcore.learners.batches import PolicyBatch, PolicyTerms, TDBatch, TDTerms


class CompiledLearner(Learner):
    def __init__(self, optimizer: Adam, model: Any) -> None:
        super().__init__(optimizer)
        self.heads = np.array(model.heads, np.int64)
        self.gradient = optimizer.gradient.numpy()
        buffers = optimizer.weights, optimizer.gradient, optimizer.mean, optimizer.square
        self._buffers = tuple(buffer.numpy() for buffer in buffers)

    def _apply(self, lr: float) -> None:
        adam = self.optimizer
        adam_step(self._buffers, adam.BETAS, float(adam.max_grad_norm), *adam.advance(lr))


class CompiledPolicyLearner(CompiledLearner):
    def __init__(self, optimizer: Adam, model: Any, terms: PolicyTerms, threads: int) -> None:
        super().__init__(optimizer, model)
        self.names = ("loss/value", "loss/policy", "policy/entropy")
        if not np.isnan(terms.clip):
            self.names += ("policy/approx_kl", "policy/clip_fraction")
        self._actor, self._critic = (
            view_network(model, model.actor),
            view_network(model, model.critic),
        )
        self._log_std_start = 0 if model.heads else model.log_std.storage_offset()
        self._threaded_rows = rows_worth_a_thread(self._critic, threads)

    def _step(self, batch: PolicyBatch, rows: Array, terms: PolicyTerms, lr: float) -> Array:
        def actor() -> Any:
            return policy_gradient(
                self._actor, self.heads, self._log_std_start, batch, rows, terms, self.gradient
            )

        def critic() -> float:
            return value_gradient(self._critic, batch, rows, terms.value_coef, self.gradient)

        threaded = len(rows) >= self._threaded_rows
        figures, value_loss = together(actor, critic) if threaded else (actor(), critic())
        self._apply(lr)
        return np.array((value_loss, *figures)[: len(self.names)])


class CompiledTDLearner(CompiledLearner):
    def __init__(self, optimizer: Adam, model: Any, target_network: Any) -> None:
        super().__init__(optimizer, model)
        self.names = ("loss/value",)
        self._nets = view_network(model, model), view_network(target_network, target_network)

    def _step(self, batch: TDBatch, rows: Array, terms: TDTerms, lr: float) -> Array:
        loss = td_gradient(*self._nets, self.heads, batch, rows, terms, self.gradient)
        self._apply(lr)
        return np.array((loss,))
