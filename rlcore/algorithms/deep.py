"""What the deep algorithms share besides their mathematics: a learner, and its bookkeeping."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from rlcore.agents.neural import PolicyAgent
from rlcore.algorithms.base import Algorithm
from rlcore.compiled.select import select_learner
from rlcore.functional import losses
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import Estimates, Rollout, Setup, State
from rlcore.keys.types import Count, NonNegative, Positive, Real, Schedule
from rlcore.learners.adam import Adam
from rlcore.learners.autograd import TorchLearner
from rlcore.learners.batches import PolicyBatch, PolicyTerms
from rlcore.native.random import derive_seed


@dataclass(kw_only=True)
class DeepAlgorithm(Algorithm):
    target_network = None  # type: nn.Module | None
    rollout_steps: Count
    lr: Positive
    lr_schedule: Schedule
    max_grad_norm: Positive
    adam_eps: Positive

    @abstractmethod
    def loss(self, batch: Any, terms: Any) -> tuple[Tensor, dict[str, Tensor]]:
        """What to minimise on one minibatch, and figures to log. No host reads."""

    @abstractmethod
    def terms(self, steps: int) -> Any:
        """The coefficients that `loss` receives at this point of the run."""

    def start(self, agent: Any, setup: Setup) -> None:
        self.agent = agent
        self.gamma = setup.gamma
        self.total_steps = setup.total_steps
        self.rng = np.random.default_rng(derive_seed(setup.seed, 0))
        optimizer = Adam(agent.weights, self.adam_eps, self.max_grad_norm)
        definition = TorchLearner(agent.model, self.loss, optimizer)
        self.learner, self._path = select_learner(
            definition, agent, self.target_network, self.terms(0), setup
        )

    def learning_rate(self, steps: int) -> float:
        return scheduled(self.lr, self.lr_schedule, steps / self.total_steps)

    def metrics(self) -> dict[str, float]:
        metrics = self.learner.metrics()
        if "loss/value" in metrics:
            metrics["loss/value"] *= self.agent.scaler.scale**2
        return metrics

    def path(self) -> str:
        return self._path

    def state_dict(self) -> State:
        optimizer = self.learner.optimizer.state_dict()
        return {"optimizer": optimizer, "rng": dict(self.rng.bit_generator.state)}

    def load_state_dict(self, state: State) -> None:
        self.learner.optimizer.load_state_dict(state["optimizer"])
        self.rng.bit_generator.state = state["rng"]


@dataclass(kw_only=True)
class PolicyGradientAlgorithm(DeepAlgorithm):
    entropy_coef: NonNegative
    entropy_schedule: Schedule
    value_coef: NonNegative
    normalize_advantages: bool
    initial_log_std: Real

    def build_agent(self, setup: Setup) -> PolicyAgent:
        return PolicyAgent(setup, self.initial_log_std)

    def terms(self, steps: int) -> PolicyTerms:
        entropy_coef = scheduled(self.entropy_coef, self.entropy_schedule, steps / self.total_steps)
        return PolicyTerms(float(entropy_coef), float(self.value_coef))

    def loss(self, batch: PolicyBatch, terms: PolicyTerms) -> tuple[Tensor, dict[str, Tensor]]:
        """The plain policy gradient, of A2C and REINFORCE."""
        log_prob, entropy, value = self.agent.model(batch.inputs, batch.mask, batch.action)
        policy_loss = losses.policy_gradient_loss(log_prob, batch.advantage)
        value_loss = losses.value_loss(value, batch.target)
        entropy = entropy.mean()
        loss = policy_loss + terms.value_coef * value_loss - terms.entropy_coef * entropy
        return loss, {
            "loss/value": value_loss,
            "loss/policy": policy_loss,
            "policy/entropy": entropy,
        }

    def batch(self, rollout: Rollout, estimates: Estimates) -> PolicyBatch:
        """The rollout's T * N steps, in the networks' units."""
        scale = self.agent.scaler.scale
        advantage = estimates.advantage / scale
        if self.normalize_advantages and len(advantage) > 1:
            advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        return PolicyBatch(
            inputs=self.agent.normalizer(estimates.obs),
            mask=rollout.mask.reshape(len(advantage), -1),
            action=estimates.action,
            log_prob=rollout.log_prob.ravel(),
            advantage=advantage.astype(np.float32),
            target=(estimates.target / scale).astype(np.float32),
        )
