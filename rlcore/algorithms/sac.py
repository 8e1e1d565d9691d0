"""Soft actor-critic: off-policy learning of continuous actions, with entropy as a second reward."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.off_policy import OffPolicy
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.functional import losses
from rlcore.functional.rewards import follows_from_action
from rlcore.functional.schedules import crosses
from rlcore.interfaces import ActionLayout, Array, Estimates, ObservationLayout, Rollout, Setup
from rlcore.keys.types import Count, Fraction, Natural, Positive, Real
from rlcore.learners.batches import TDBatch, Terms
from rlcore.learners.learner import join_row_values
from rlcore.networks.models import SoftActorCritic
from rlcore.networks.network import MakeTorso, evaluating
from rlcore.networks.targets import frozen_copy, soft_update

# If the first steps find no reward that depends on the state, the noise must carry further.
TRIAL_STEPS, PERSISTENCE = 1000, 0.9
UNTRAINED_TEMPERATURE = 0.001
TEMPERATURE_SAMPLES = 2048


@dataclass(kw_only=True)
class SAC(OffPolicy):
    tau: Fraction
    actor_every: Count
    initial_temperature: Positive | Literal["auto"]
    target_entropy: Real  # for each continuous value
    noise_persistence: Annotated[Fraction, Field(lt=1)] | Literal["auto"]
    persistence_steps: Natural

    needed_persistence = 0.0  # what "auto" stands for

    def build_agent(self, setup: Setup) -> NeuralAgent:
        agent = super().build_agent(setup)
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
        self.target_critics = frozen_copy(agent.model.critics)
        asked = self.initial_temperature
        temperature = UNTRAINED_TEMPERATURE if asked == "auto" else asked
        self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)))
        self.critic_learner = self.make_learner(self.critic_step, agent.model.critics)
        self.learner = self.make_learner(self.actor_loss)  # the actor and the temperature

    def collect(self, collector: Collector, steps: int) -> Rollout:
        collector.persistence = self.persistence(steps)
        return super().collect(collector, steps)

    def persistence(self, steps: int) -> float:
        if self.noise_persistence == "auto":
            return self.needed_persistence
        return float(self.noise_persistence) if steps < self.persistence_steps else 0.0

    def absorb(self, rollout: Rollout) -> Rollout:
        before = self.replay.added
        rollout = super().absorb(rollout)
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
        if not self.learning_has_started(rollout, steps):
            return
        is_first = steps == 0 or steps < self.learning_starts
        if is_first and self.setup.pretrained and self.initial_temperature == "auto":
            self.recover_temperature()
        slots, minibatches = self.sample_minibatches()
        batch = self.learner.upload(self.batch(slots, self.rng))
        terms, lr = self.terms(steps), self.learning_rate(steps)
        steps_taken = steps // rollout.reward.size * self.gradient_steps
        row_values = []
        for index, rows in enumerate(minibatches, steps_taken):
            row_values.append(self.critic_learner.minimize(batch, terms, lr, [rows]))
            if index % self.actor_every == 0:
                self.learner.minimize(batch, terms, lr, [rows])
        if any(row_values):
            self.update_priorities(slots, join_row_values(row_values))

    def batch(self, slots: Array, rng: np.random.Generator) -> TDBatch:
        """The n-step transitions from `slots` [B] of the replay, with noise to sample actions."""
        batch = self.replay_batch(slots)
        noise = rng.standard_normal((2, *batch.action.shape), np.float32)
        batch.noise, batch.next_noise = noise[0], noise[1]
        return batch

    def critic_step(self, batch: TDBatch, terms: Terms) -> tuple[Tensor, dict[str, Tensor]]:
        """The targets follow the last step here, so that one compiled call does both."""
        self.follow_critics()
        return self.critic_loss(batch, terms)

    def follow_critics(self) -> None:
        soft_update(self.target_critics, self.agent.model.critics, self.tau)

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
        policy_loss = (temperature * log_prob - q).mean()
        entropy = -log_prob.detach().mean()
        surplus = entropy - self.target_entropy * action.shape[1]
        metrics = {
            "loss/policy": policy_loss,
            "policy/entropy": entropy,
            "policy/temperature": temperature,
        }
        return policy_loss + self.log_temperature * surplus, metrics

    @torch.no_grad()
    def recover_temperature(self) -> None:
        """Find the temperature that a trained actor's spread is the best for.

        At that spread, the Q that a wider one would lose is the temperature times the entropy that
        it would gain. Any other temperature would soon change how the agent acts.
        """
        slots = self.replay.uniform(self.rng, TEMPERATURE_SAMPLES)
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

    def estimate(self, rollout: Rollout) -> Estimates:
        """Over the newest steps in the replay, since one rollout holds too few to chart."""
        batch = self.batch(self._charted_slots(), np.random.default_rng(0))
        first, second, target = self.learner.measure(self.values_and_target, batch)
        value, scale = self.agent.values(batch.obs, batch.mask), self.agent.scaler.scale
        q = np.minimum(first, second) * scale
        return self._charted(batch, advantage=q - value, value=q, target=target * scale)

    def soft_value_temperature(self) -> float:
        return math.exp(self.log_temperature.item()) * self.agent.scaler.scale
