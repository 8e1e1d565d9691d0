"""Fits a saved agent's statistics to the env that it is about to be trained on.

This comes before the algorithm starts, so that its copies of the model, such as a target network,
read the same inputs as the model does.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch

from rlcore.agents.base import Agent
from rlcore.agents.neural import NeuralAgent
from rlcore.collect.collector import Collector
from rlcore.interfaces import Array, BatchEnv, Rollout
from rlcore.networks.folding import Units, fold
from rlcore.networks.reward_scaler import RewardScaler
from rlcore.networks.statistics import STANDARD_DEVIATIONS, Moments

# The trial is no shorter than this, and every copy of the env plays an episode in it.
TRIAL_STEPS, TRIAL_EPISODES = 1000, 10
LONGEST_EPISODE = 1000  # so many steps of one copy count as an episode
STEPS_AT_ONCE = 256
# A number is stale if it lies this many deviations off, or if its spread has shrunk to this share.
# A skilled agent narrows what it sees in any env, so only a far smaller spread counts.
FAR, NARROW = 2.0, 0.05
EXAMPLES = 32


def refit(agent: Agent, env: BatchEnv, seed: int) -> None:
    """Let the agent play a trial in `env`, and replace the statistics that it shows to be stale."""
    if not isinstance(agent, NeuralAgent):
        return
    normalizer, scaler = agent.normalizer, agent.scaler
    rewards = RewardScaler(len(scaler.running_return), scaler.gamma, scaler.enabled)
    squared_values = []
    was_constant = normalizer.never_varied()
    normalizer.hold()
    for rollout in _trial(agent, env, seed):
        agent.absorb_observations(rollout.obs)
        rewards.update(rollout, agent.all_gather)
        values = agent.values(rollout.obs[-1], rollout.mask[-1], rollout.memory[-1])
        squared_values.append(np.mean(values**2))
    scaler.refit(rewards, value_size=math.sqrt(np.mean(squared_values)))
    if normalizer.enabled:
        _refit_numbers(agent, was_constant, rollout)


def _trial(agent: NeuralAgent, env: BatchEnv, seed: int) -> Iterator[Rollout]:
    """Every process of the run yields equally many rollouts."""
    env.attach(agent)
    collector = Collector(env, agent, seed)
    count = math.ceil(STEPS_AT_ONCE / env.num_envs)
    steps, endings = 0, np.zeros(env.num_envs)  # of each copy
    while True:
        rollout = collector.steps(count)
        yield rollout
        steps += count
        endings += (rollout.terminated | rollout.truncated).sum(0)
        episodes = agent.all_gather(np.maximum(endings, steps // LONGEST_EPISODE))
        enough_episodes = episodes.all() and episodes.sum() >= TRIAL_EPISODES
        if enough_episodes and steps * len(episodes) >= TRIAL_STEPS:
            return


def _refit_numbers(agent: NeuralAgent, was_constant: Array, examples: Rollout) -> None:
    """Give stale numbers the trial's statistics, and the model weights that make up for it."""
    normalizer = agent.normalizer
    old, seen = normalizer.running_statistics.held, normalizer.running_statistics.moments()
    assert old is not None
    distance = seen.distance(old)
    narrow = (seen.std > 0) & (seen.std < NARROW * old.std)
    # What the model makes of values unlike any that it has met is chance, and not worth keeping.
    unknown = distance > np.where(was_constant, 1, STANDARD_DEVIATIONS)
    stale = ~unknown & (narrow | (distance > FAR))
    ignored = unknown & was_constant  # the model goes on as if these had their old value
    for _, slots in normalizer.running_statistics.lists:  # no bias could spare the empty slots
        stale[slots] = ignored[slots] = False

    narrows = narrow | (unknown & (seen.std > 0))
    new = Moments(seen.mean, np.where(narrows, seen.std, np.maximum(seen.std, old.std)))
    gain, offset = new.std / old.std, (new.mean - old.mean) / old.std
    changes = {int(i): Units(float(gain[i]), float(offset[i])) for i in np.flatnonzero(stale)}
    changes |= {int(i): Units(0.0, 0.0) for i in np.flatnonzero(ignored)}

    obs, mask = (
        torch.as_tensor(np.concatenate(field)[:EXAMPLES], device=agent.options.device)
        for field in (examples.obs, examples.mask)
    )
    folded = bool(changes) and fold(agent.model, changes, normalizer(obs), mask)
    replaced = unknown | stale if folded else unknown
    normalizer.hold_at(Moments(*np.where(replaced, new, old)))
