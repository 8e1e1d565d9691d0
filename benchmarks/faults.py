"""Envs and algorithms with a planted fault, for docs/not-learning.md and benchmarks.findings."""

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.wrappers import TransformObservation, TransformReward

from rlcore.algorithms.a2c import A2C
from rlcore.algorithms.dqn import DQN
from rlcore.algorithms.ppo import PPO
from rlcore.algorithms.pqn import PQN
from rlcore.functional import losses


def unpaid(**_):
    return TransformReward(gymnasium.make("CartPole-v1"), lambda reward: 0 * reward)


def blind(**_):
    env = gymnasium.make("CartPole-v1")
    return TransformObservation(env, np.zeros_like, env.observation_space)


gymnasium.register("Unpaid-v0", unpaid)
gymnasium.register("Blind-v0", blind)


class StaleGoal(gymnasium.Env):
    """Move a point to a goal. Each episode has a new goal, but the observation keeps the first."""

    observation_space = Dict(position=Box(-1, 1, (2,)), goal=Box(-1, 1, (2,)))
    action_space = Box(-1, 1, (2,))
    shown_goal = np.array([0.5, 0.5], np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.position = np.clip(self.position + 0.2 * action, -1, 1)
        self.steps += 1
        reward = -float(np.linalg.norm(self.position - self.goal))
        return self.observe(), reward, False, self.steps == 30, {}

    def observe(self):
        return {"position": self.position, "goal": self.shown_goal}


class Patience(gymnasium.Env):
    """Take 0.1 now, or invest it and get 1 after 40 steps. Only the first action counts."""

    observation_space = Box(0, 1, (2,))
    action_space = Discrete(2)
    wait = 40

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.invested = 0, False
        return np.zeros(2, np.float32), {}

    def step(self, action):
        reward = 0.0
        if self.steps == 0:
            self.invested = bool(action)
            reward = 0.0 if self.invested else 0.1
        self.steps += 1
        over = self.steps == self.wait
        obs = np.array([self.steps / self.wait, self.invested], np.float32)
        return obs, reward + (over and self.invested), over, False, {}


class DetachedActor(PPO):
    """Its loss takes the old log-probabilities for the new ones."""

    def loss(self, batch, terms):
        _, _, value = self.agent.model(batch.inputs, batch.mask, batch.action)
        policy_loss = losses.policy_gradient_loss(batch.log_prob, batch.advantage)
        value_loss = losses.value_loss(value, batch.target)
        return policy_loss + value_loss, {"loss/value": value_loss}


class BroadcastCritic(A2C):
    """Values [B] less targets [B, 1] make a square, so each value is fitted to every target."""

    def loss(self, batch, terms):
        log_prob, entropy, value = self.agent.model(batch.inputs, batch.mask, batch.action)
        value_loss = (value - batch.target[:, None]).square().mean()
        loss = losses.policy_gradient_loss(log_prob, batch.advantage) + value_loss
        return loss, {"loss/value": value_loss, "policy/entropy": entropy.mean()}


class SummedTarget(DQN):
    """Its target adds up the next state's Q-values, where it should take the largest."""

    def values_and_targets(self, batch):
        q, _ = super().values_and_targets(batch)
        with torch.no_grad():
            next_q = self.target_network(batch.next_inputs)
        return q, batch.reward + batch.discount * next_q.sum(1)


class LateSignError(PPO):
    """Half-way through, a new stage of training takes its rewards for costs."""

    def learning_rate(self, steps):
        return self.lr

    def update(self, rollout, steps):
        if steps > self.total_steps / 2:
            rollout = rollout._replace(reward=-rollout.reward)
        return super().update(rollout, steps)


def walled_in(**_):
    return gymnasium.make("FrozenLake-v1", desc=["SFFF", "FFFF", "FFHH", "FFHG"])


def one_dead_sensor(**_):
    env = gymnasium.make("Acrobot-v1")
    alive = np.array([1, 1, 1, 1, 1, 0], np.float32)
    return TransformObservation(env, lambda obs: obs * alive, env.observation_space)


gymnasium.register("WalledIn-v0", walled_in)
gymnasium.register("DeadSensor-v0", one_dead_sensor)


class ForgottenLayer(torch.nn.Module):
    """A torso that works its second layer out, and returns the first one's output."""

    def __init__(self, layout):
        super().__init__()
        self.first, self.second = torch.nn.Linear(layout.features, 64), torch.nn.Linear(64, 64)

    def forward(self, features):
        hidden = self.first(features).tanh()
        self.second(hidden).tanh()
        return hidden


# The faults below were written after the rules had been fixed.


def rounded_away(**_):
    return TransformReward(gymnasium.make("Taxi-v4"), lambda reward: int(reward / 100))


def frozen_camera(**_):
    env = gymnasium.make("CartPole-v1")
    camera = Box(0, 255, (12, 12, 1), np.uint8, seed=0)
    frame, space = camera.sample(), Dict(camera=camera, joints=env.observation_space)
    return TransformObservation(env, lambda obs: {"camera": frame, "joints": obs}, space)


gymnasium.register("RoundedAway-v0", rounded_away)
gymnasium.register("FrozenCamera-v0", frozen_camera)


class EntropyPenalty(PPO):
    """Its loss adds the entropy, where it should subtract it."""

    def terms(self, steps):
        terms = super().terms(steps)
        terms.entropy_coef = -1.0
        return terms


class InflatedTargets(PQN):
    """Its targets are a tenth too large."""

    def targets(self, rollout):
        return 1.1 * super().targets(rollout)


class ShuffledAdvantages(A2C):
    """Its advantages are in another order than its steps."""

    def batch(self, rollout, estimates):
        batch = super().batch(rollout, estimates)
        batch.advantage = self.rng.permutation(batch.advantage)
        return batch
