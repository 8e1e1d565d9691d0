"""Deep Q-learning from a replay buffer, towards targets from a slowly refreshed copy."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rlcore.agents.neural import QAgent
from rlcore.algorithms.deep import DeepAlgorithm
from rlcore.collect.buffer import ReplayBuffer
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.functional import losses
from rlcore.functional.heads import sum_chosen
from rlcore.functional.schedules import crosses, linear
from rlcore.interfaces import Array, Estimates, Rollout, Setup, State
from rlcore.keys.types import Count, Fraction, Natural, Positive
from rlcore.learners.batches import TDBatch, TDTerms
from rlcore.networks.flat import flatten_parameters
from rlcore.spaces import ActionCodec

CHARTED_STEPS = 256


@dataclass(kw_only=True)
class DQN(DeepAlgorithm):
    minibatch_size: Count
    gradient_steps: Count
    buffer_size: Count
    learning_starts: Natural
    target_sync_steps: Count
    n_step: Count
    double: bool
    dueling: bool
    huber_delta: Positive | None
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction

    def build_agent(self, setup: Setup) -> QAgent:
        if ActionCodec(setup.action_space).layout.continuous:
            raise RlcoreError(
                f"DQN needs discrete actions, but the env's are {setup.action_space}. "
                "Use algo=ppo, a2c or reinforce."
            )
        return QAgent(setup, self.dueling)

    def start(self, agent: QAgent, setup: Setup) -> None:
        layouts = agent.observations.layout, agent.actions.layout
        self.replay = ReplayBuffer(self.buffer_size, setup.num_envs, *layouts)
        self.target_network = copy.deepcopy(agent.model).eval()
        flatten_parameters(self.target_network)
        self._minibatches = np.arange(self.gradient_steps * self.minibatch_size).reshape(
            self.gradient_steps, -1
        )
        self._epsilon = 1.0
        super().start(agent, setup)

    def epsilon(self, steps: int) -> float:
        if steps < self.learning_starts:
            return 1.0
        decay_steps = max(self.epsilon_fraction * self.total_steps, 1)
        return linear(self.epsilon_start, self.epsilon_end, steps / decay_steps)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        self._epsilon = self.epsilon(steps)
        rollout = collector.steps(self.rollout_steps, self._epsilon)
        self.replay.add(rollout)
        return rollout

    def update(self, rollout: Rollout, steps: int) -> None:
        steps_after = steps + rollout.reward.size
        if crosses(steps, steps_after, self.target_sync_steps):
            self.sync_target()
        if steps_after < self.learning_starts:
            return
        batch = self.batch(self.replay.sample(self.rng, self._minibatches.size))
        batch, minibatches = self.learner.upload(batch, self._minibatches)
        terms, lr = self.terms(steps), self.learning_rate(steps)
        for index in range(self.gradient_steps):
            self.learner.step(batch, minibatches[index], terms, lr)

    def sync_target(self) -> None:
        self.target_network.load_state_dict(self.agent.model.state_dict())

    def batch(self, slots: Array) -> TDBatch:
        """The n-step transitions from `slots` [B] of the replay, in the network's units."""
        obs, action, reward, discount, next_obs, next_mask = self.replay.transitions(
            slots, self.n_step, self.gamma, self.agent.scaler.scale
        )
        normalize = self.agent.normalizer
        return TDBatch(normalize(obs), action, reward, discount, normalize(next_obs), next_mask)

    def terms(self, steps: int) -> TDTerms:
        return TDTerms(self.double, float(self.huber_delta or math.inf))

    def loss(self, batch: TDBatch, terms: TDTerms) -> tuple[Tensor, dict[str, Tensor]]:
        loss = losses.value_loss(*self.q_and_target(batch, terms), terms.huber_delta)
        return loss, {"loss/value": loss}

    def q_and_target(self, batch: TDBatch, terms: TDTerms) -> tuple[Tensor, Tensor]:
        model = self.agent.model
        with torch.no_grad():
            next_q = self.target_network(batch.next_inputs)
            selector_q = model(batch.next_inputs) if terms.double else next_q
            target = losses.td_target(
                batch.reward, batch.discount, next_q, selector_q, batch.next_mask, model.heads
            )
        return sum_chosen(model(batch.inputs), batch.action, model.heads), target

    def estimate(self, rollout: Rollout) -> Estimates:
        """Over the newest steps in the replay, since one rollout holds too few to chart."""
        slots = self.replay.newest(CHARTED_STEPS)
        obs, scale = self.replay.obs.take(slots, 0), self.agent.scaler.scale
        value = self.agent.values(obs, self.replay.steps.mask[slots])
        batch = self.batch(slots)
        on_device = TDBatch(*(torch.from_numpy(f).to(self.agent.weights.device) for f in batch))
        self.agent.model.eval()
        with torch.no_grad():
            q, target = (
                x.cpu().numpy() * scale for x in self.q_and_target(on_device, self.terms(0))
            )
        return Estimates(obs, batch.action, q - value, q, target)

    def episodes_restarted(self) -> None:
        self.replay.cut()

    def metrics(self) -> dict[str, float]:
        return super().metrics() | {"policy/epsilon": self._epsilon}

    def state_dict(self) -> State:
        target = {
            key: value.cpu().clone() for key, value in self.target_network.state_dict().items()
        }
        return super().state_dict() | {"target": target, "replay": self.replay.state_dict()}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.target_network.load_state_dict(state["target"])
        self.replay.load_state_dict(state["replay"])
