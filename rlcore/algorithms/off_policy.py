"""The base of DQN and SAC, which learn from steps that they replay from a buffer."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from torch import nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.base import Algorithm
from rlcore.collect.buffer import CHARTED_STEPS, ReplayBuffer
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.interfaces import (
    ActionLayout,
    Array,
    Estimates,
    ObservationLayout,
    Rollout,
    Setup,
    State,
)
from rlcore.keys.types import Count, Natural, Positive, Schedule
from rlcore.learners.batches import Rows, TDBatch, Terms, consecutive_minibatches
from rlcore.learners.learner import RowValues
from rlcore.networks.network import MakeTorso, Network


@dataclass(kw_only=True)
class OffPolicy(Algorithm):
    """Keeps the replay buffer. A subclass gives `build_model`, its learners and `update`.

    The defaults are for a class of your own. The built-in ones take their values from configs/algo.
    """

    rollout_steps: Count = 1
    lr: Positive = 1e-3
    lr_schedule: Schedule = "linear"
    max_grad_norm: Positive = 10.0
    adam_eps: Positive = 1e-8
    minibatch_size: Annotated[Count, Field(le=1_000_000)] = 128
    gradient_steps: Annotated[Count, Field(le=10_000)] = 8
    buffer_size: Count = 100_000
    learning_starts: Natural = 4000
    n_step: Count = 1

    @abstractmethod
    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        """All that acting needs. docs/extending/model.md lists its methods."""

    def build_agent(self, setup: Setup) -> NeuralAgent:
        agent = NeuralAgent(setup, self.build_model, on_policy=False)
        networks = [part for part in agent.model.modules() if isinstance(part, Network)]
        if any(network.memory_size for network in networks):
            raise RlcoreError(
                f"{type(self).__name__} cannot train a network with memory. Use algo=ppo, a2c, "
                "reinforce or pqn. Or, on a Gymnasium env, show it the last few observations: "
                "network=auto 'env.wrappers=[{_target_: FrameStackObservation, stack_size: 4}]'"
            )
        return agent

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        layouts = agent.observations.layout, agent.actions.layout
        self.replay = ReplayBuffer(self.buffer_size, setup.num_envs, *layouts)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        epsilon = 1.0 if self.plays_at_random(steps) else 0.0
        return collector.steps(self.within_budget(self.rollout_steps, steps), epsilon)

    def plays_at_random(self, steps: int) -> bool:
        """Until learning starts, unless the agent came from `init` and so is worth following."""
        return steps < self.learning_starts and not self.setup.pretrained

    def absorb(self, rollout: Rollout) -> Rollout:
        self.replay.add(rollout)
        return rollout

    def learning_has_started(self, rollout: Rollout, steps: int) -> bool:
        return steps + rollout.reward.size >= self.learning_starts

    def sample_minibatches(self) -> tuple[Array, list[Rows]]:
        """The slots for all of an update's gradient steps, and each step's rows among them."""
        slots = self.sample_slots(self.gradient_steps * self.minibatch_size)
        return slots, consecutive_minibatches(self.gradient_steps, self.minibatch_size)

    def sample_slots(self, count: int) -> Array:
        """Which of the replay's slots to learn from, [count]. By default each is as likely."""
        return self.replay.uniform(self.rng, count)

    def update_priorities(self, slots: Array, row_values: RowValues) -> None:
        """DQN and SAC call it after an update whose loss gave values for the `slots` [B]."""

    def replay_batch(self, slots: Array) -> TDBatch:
        """The n-step transitions from `slots` [B] of the replay, in the networks' units."""
        return self.replay.transitions(slots, self.n_step, self.gamma, self.agent.scaler.scale)

    def terms(self, steps: int) -> Terms:
        """Coefficients for the losses. The built-in ones need none."""
        return Terms()

    def estimate(self, rollout: Rollout) -> Estimates:
        """TD errors of the model's `value` on the replay's newest steps. A rollout has too few."""
        batch = self.replay_batch(self._charted_slots())
        value = self.agent.values(batch.obs, batch.mask)
        next_value = self.agent.values(batch.next_obs, batch.next_mask)
        future = np.where(batch.discount > 0, batch.discount * next_value, 0.0)
        target = batch.reward * self.agent.scaler.scale + future
        return self._charted(batch, advantage=target - value, value=value, target=target)

    def _charted_slots(self) -> Array:
        """The newest. While there are too few they repeat, since each size has to be compiled."""
        slots = self.replay.newest()
        return slots if len(slots) == CHARTED_STEPS else np.resize(slots, CHARTED_STEPS)

    def _charted(self, batch: TDBatch, advantage: Array, value: Array, target: Array) -> Estimates:
        """From a batch of those slots, without the repeats."""
        fields = batch.obs, batch.action, advantage, value, target
        return Estimates._make(field[: len(self.replay)] for field in fields)

    def episodes_restarted(self) -> None:
        self.replay.cut()

    def state_dict(self) -> State:
        return super().state_dict() | {"replay": self.replay.state_dict()}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.replay.load_state_dict(state["replay"])
