"""Soft actor-critic: off-policy learning of continuous actions, with entropy as a second reward."""

import copy
import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.base import Algorithm
from rlcore.collect.buffer import ReplayBuffer
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.functional import losses
from rlcore.functional.rewards import follows_from_action
from rlcore.functional.schedules import crosses
from rlcore.interfaces import (
    ActionLayout,
    Array,
    Estimates,
    ObservationLayout,
    Rollout,
    Setup,
    State,
)
from rlcore.keys.types import Count, Fraction, Natural, Positive, Real, Schedule
from rlcore.learners.batches import TDBatch, Terms
from rlcore.learners.learner import Learner
from rlcore.networks.models import SoftActorCritic
from rlcore.networks.network import MakeTorso, evaluating

# If the first steps find no reward that depends on the state, the noise must carry further.
TRIAL_STEPS, PERSISTENCE = 1000, 0.9
UNTRAINED_TEMPERATURE = 0.001
TEMPERATURE_SAMPLES = 2048


@dataclass(kw_only=True)
class SAC(Algorithm):
    rollout_steps: Count
    lr: Positive
    lr_schedule: Schedule
    max_grad_norm: Positive
    adam_eps: Positive
    minibatch_size: Annotated[Count, Field(le=1_000_000)]
    gradient_steps: Annotated[Count, Field(le=10_000)]
    buffer_size: Count
    learning_starts: Natural
    n_step: Count
    tau: Fraction
    actor_every: Count
    initial_temperature: Positive | Literal["auto"]
    target_entropy: Real  # for each continuous value
    noise_persistence: Annotated[Fraction, Field(lt=1)] | Literal["auto"]
    persistence_steps: Natural

    needed_persistence = 0.0  # what "auto" stands for

    def build_agent(self, setup: Setup) -> NeuralAgent:
        agent = NeuralAgent(setup, self.build_model, on_policy=False)
        if any(part.unbounded.any() for part in agent.actions.ranges):
            raise RlcoreError(
                f"SAC squashes actions into their bounds, and {setup.action_space} has none, or "
                "ones too wide to explore. Give it the bounds that matter, or use algo=ppo."
            )
        return agent

    def build_model(
        self, observations: ObservationLayout, actions: ActionLayout, make_torso: MakeTorso
    ) -> nn.Module:
        if actions.heads:
            raise RlcoreError(
                "SAC needs continuous actions, but this env has discrete ones. "
                f"Use algo={'ppo, a2c or reinforce' if actions.continuous else 'dqn or ppo'}."
            )
        return SoftActorCritic(observations, actions, make_torso)

    def start(self, agent: NeuralAgent, setup: Setup) -> None:
        super().start(agent, setup)
        layouts = agent.observations.layout, agent.actions.layout
        self.replay = ReplayBuffer(self.buffer_size, setup.num_envs, *layouts)
        self.target_critics = copy.deepcopy(agent.model.critics).eval().requires_grad_(False)
        asked = self.initial_temperature
        temperature = UNTRAINED_TEMPERATURE if asked == "auto" else asked
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)))
        keys = {"max_grad_norm": self.max_grad_norm, "adam_eps": self.adam_eps}
        self.critic_learner = Learner(self.critic_step, agent.model.critics, **keys)
        self.learner = Learner(self.actor_loss, **keys)

    def collect(self, collector: Collector, steps: int) -> Rollout:
        collector.persistence = self.persistence(steps)
        at_random = steps < self.learning_starts and not self.setup.pretrained
        return collector.steps(self.within_budget(self.rollout_steps, steps), float(at_random))

    def persistence(self, steps: int) -> float:
        if self.noise_persistence == "auto":
            return self.needed_persistence
        return float(self.noise_persistence) if steps < self.persistence_steps else 0.0

    def absorb(self, rollout: Rollout) -> Rollout:
        before = self.replay.added
        self.replay.add(rollout)
        # A trained agent's rewards may be constant because it has mastered the task.
        if crosses(before, self.replay.added, TRIAL_STEPS) and not self.setup.pretrained:
            self.review_persistence(is_first=before < TRIAL_STEPS)
        return rollout

    def review_persistence(self, is_first: bool) -> None:
        """Noise lasts if the first steps find nothing to learn from, and until later ones do."""
        may_end = self.needed_persistence and self.replay.added >= self.persistence_steps
        if not is_first and not may_end:
            return
        stored, slots = self.replay.steps, self.replay.newest(TRIAL_STEPS)
        aimless = follows_from_action(stored.reward[slots], stored.action[slots])
        if may_end and stored.terminated[slots].any():
            aimless = False  # where rewards are constant, endings tell states apart
        self.needed_persistence = PERSISTENCE if aimless else 0.0

    def update(self, rollout: Rollout, steps: int) -> None:
        if steps + rollout.reward.size < self.learning_starts:
            return
        is_first = steps == 0 or steps < self.learning_starts
        if is_first and self.setup.pretrained and self.initial_temperature == "auto":
            self.recover_temperature()
        slots, minibatches = self.replay.sample(self.rng, self.gradient_steps, self.minibatch_size)
        batch = self.learner.upload(self.batch(slots, self.rng))
        terms, lr = Terms(), self.learning_rate(steps)
        done = steps // rollout.reward.size * self.gradient_steps
        for index, rows in enumerate(minibatches, done):
            self.critic_learner.minimize(batch, terms, lr, [rows])
            if index % self.actor_every == 0:
                self.learner.minimize(batch, terms, lr, [rows])

    def batch(self, slots: Array, rng: np.random.Generator) -> TDBatch:
        """The n-step transitions from `slots` [B] of the replay, with noise to sample actions."""
        batch = self.replay.transitions(slots, self.n_step, self.gamma, self.agent.scaler.scale)
        batch.noise, batch.next_noise = rng.standard_normal((2, *batch.action.shape), np.float32)
        return batch

    def critic_step(self, batch: TDBatch, terms: Terms) -> tuple[Tensor, dict[str, Tensor]]:
        """The targets follow the last step here, so that one compiled call does both."""
        self.follow_critics()
        return self.critic_loss(batch, terms)

    def critic_loss(self, batch: TDBatch, terms: Terms) -> tuple[Tensor, dict[str, Tensor]]:
        first, second, target = self.values_and_target(batch)
        loss = (losses.value_loss(first, target) + losses.value_loss(second, target)) / 2
        return loss, {"loss/value": loss}

    def values_and_target(self, batch: TDBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Each critic's Q of the actions taken, and their target, all [B]."""
        model = self.agent.model
        with torch.no_grad(), evaluating(model):
            action, log_prob = model.sample(batch.next_inputs, batch.next_noise)
            next_q = torch.minimum(*self.target_critics(batch.next_inputs, action))
            target = batch.reward + batch.discount * (
                next_q - self.log_temperature.exp() * log_prob
            )
        return *model.critics(batch.inputs, batch.action), target

    def actor_loss(self, batch: TDBatch, terms: Terms) -> tuple[Tensor, dict[str, Tensor]]:
        """With the temperature's loss, which raises it while the entropy is below its target."""
        model, temperature = self.agent.model, self.log_temperature.detach().exp()
        action, log_prob = model.sample(batch.inputs, batch.noise)
        with evaluating(model.critics):
            q = torch.minimum(*model.critics(batch.inputs, action))
        policy_loss, entropy = (temperature * log_prob - q).mean(), -log_prob.detach().mean()
        surplus = entropy - self.target_entropy * action.shape[1]
        figures = {
            "loss/policy": policy_loss,
            "policy/entropy": entropy,
            "policy/temperature": temperature,
        }
        return policy_loss + self.log_temperature * surplus, figures

    @torch.no_grad()
    def recover_temperature(self) -> None:
        """Find the temperature that a trained actor's spread is the best for.

        At that spread, the Q that a wider one would lose is the temperature times the entropy that
        it would gain. Any other temperature would soon change how the agent acts.
        """
        slots, _ = self.replay.sample(self.rng, 1, TEMPERATURE_SAMPLES)
        batch = self.batch(slots, self.rng)
        lost, gained = (x.mean() for x in self.learner.measure(self.cost_of_widening, batch))
        if lost > 0 and gained > 0:
            self.log_temperature.fill_(math.log(lost / gained))

    def cost_of_widening(self, batch: TDBatch) -> tuple[Tensor, Tensor]:
        """How far Q and the log-probability fall as the noise grows a little, both [B]."""
        model = self.agent.model

        def outcome(factor: float) -> Tensor:
            action, log_prob = model.sample(batch.inputs, factor * batch.noise)
            return torch.stack([torch.minimum(*model.critics(batch.inputs, action)), log_prob])

        # Both signs, so that any slope of Q at the mean action cancels out.
        fall = outcome(0.9) + outcome(-0.9) - outcome(1.1) - outcome(-1.1)
        return fall[0], fall[1]

    @torch.no_grad()
    def follow_critics(self) -> None:
        """Move the targets a share `tau` of the way to the critics."""
        critics, targets = self.agent.model.critics, self.target_critics
        for target, own in zip(targets.parameters(), critics.parameters(), strict=True):
            target.lerp_(own, self.tau)
        for buffer, own_buffer in zip(targets.buffers(), critics.buffers(), strict=True):
            buffer.copy_(own_buffer)

    def estimate(self, rollout: Rollout) -> Estimates:
        """Over the newest steps in the replay, since one rollout holds too few to chart."""
        batch = self.batch(self.replay.newest(), np.random.default_rng(0))
        first, second, target = self.learner.measure(self.values_and_target, batch)
        value, scale = self.agent.values(batch.obs, batch.mask), self.agent.scaler.scale
        q = np.minimum(first, second) * scale
        return Estimates(batch.obs, batch.action, q - value, q, target * scale)

    def soft_value_temperature(self) -> float:
        return math.exp(self.log_temperature.item()) * self.agent.scaler.scale

    def episodes_restarted(self) -> None:
        self.replay.cut()

    def state_dict(self) -> State:
        own = {"replay": self.replay.state_dict(), "needed_persistence": self.needed_persistence}
        return super().state_dict() | own

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.replay.load_state_dict(state["replay"])
        if self.noise_persistence == "auto":
            self.needed_persistence = state["needed_persistence"]
