"""Networks with memory: what they remember, when they forget, and that they learn to use it."""

import re
import shlex

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, MultiDiscrete
from torch import nn

import rlcore
from rlcore import play_episode
from rlcore.app.config.compose import compose_config
from rlcore.errors import RlcoreError
from rlcore.learners.batches import prepare
from rlcore.runs.parts import Parts
from tests.helpers import train, update

SMALL_GRU = "network=gru network.hidden=[16] network.memory_size=16 network.sequence_length=4"
CLOCK = f"network={__name__}.Clock"
STREAMS = [
    "env=cartpole compiled=true",
    "env=cartpole compiled=false",
    "env=gym env.id=CartPole-v1",
]


class Clock(nn.Module):
    """Its output is the number of earlier steps that it remembers."""

    memory_size = 1

    def __init__(self, layout):
        super().__init__()

    def forward(self, features, memory):
        return memory, memory + 1


class Elman(nn.Module):
    memory_size, sequence_length = 16, 4

    def __init__(self, layout):
        super().__init__()
        self.cell = nn.RNNCell(layout.features, self.memory_size)

    def forward(self, features, memory):
        memory = self.cell(features, memory)
        return memory, memory


class Recall(gymnasium.Env):
    """Two coins show at the first step, and each pays 1 if it is named at the third.

    Each head has a third value, which is never legal. Best 2, and 1 without memory.
    """

    observation_space = Box(-1, 1, (2,))
    action_space = MultiDiscrete([3, 3])

    def action_masks(self):
        return np.array([1, 1, 0] * 2, bool)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coins, self.steps = self.np_random.integers(2, size=2), 0
        return np.float32(2 * self.coins - 1), {}

    def step(self, action):
        assert max(action) < 2
        self.steps += 1
        over = self.steps == 3
        return np.zeros(2, np.float32), float(over * sum(action == self.coins)), over, False, {}


def steps_so_far(rollout):
    counts = np.zeros(rollout.reward.shape)
    for t, ended in enumerate((rollout.terminated | rollout.truncated)[:-1]):
        counts[t + 1] = np.where(ended, 0, counts[t] + 1)
    return counts


@pytest.mark.parametrize("env", STREAMS)
def test_memory_is_cleared_at_both_endings_and_kept_to_bootstrap_at_a_cut(build, env):
    limit = f"env.{'kwargs.' if 'gym' in env else ''}max_episode_steps=15"
    run = build(env, limit, CLOCK, "num_envs=3 normalize.rewards=false")
    run.agent.model.critic.head.weight.data.fill_(1)
    rollout = run.collector.steps(100)
    assert rollout.terminated.any() and (rollout.truncated & ~rollout.terminated).any()

    value, next_value = run.agent.rollout_values(rollout)
    counts, going = steps_so_far(rollout), ~rollout.terminated
    assert np.array_equal(rollout.memory, np.stack([counts, counts], -1))  # actor's and critic's
    assert np.array_equal(value, counts)
    assert np.array_equal(next_value[going], counts[going] + 1)


@pytest.mark.parametrize(
    "settings",
    [
        "algo=ppo env=lane algo.rollout_steps=7",
        "algo=a2c env=pendulum env.max_episode_steps=5 algo.rollout_steps=7",
        "algo=reinforce env=cartpole algo.rollout_steps=5 algo.max_episode_steps=9",
    ],
    ids=lambda settings: settings.split()[0],
)
def test_an_update_replays_the_policy_and_the_values_that_were_played(build, settings):
    """Sequences of 4 straddle envs and episodes here, and begin in the middle of them."""
    run = build(SMALL_GRU, settings, "num_envs=3 normalize.rewards=false")
    algorithm, model = run.algorithm, run.agent.model
    model.actor.head.weight.data.mul_(100)
    algorithm.collect(run.collector, 0)
    rollout = algorithm.collect(run.collector, 0)
    estimates = algorithm.estimate(rollout)
    batch = algorithm.batch(rollout, estimates)
    batch.value = estimates.value.astype(np.float32)
    batch = algorithm.learner.upload(batch, rollout)
    vars(batch).update({name: torch.as_tensor(field) for name, field in vars(batch).items()})
    prepare(batch, run.agent.normalizer)

    log_prob, _, value = model(batch.inputs, batch.mask, batch.action)
    assert len(value) >= rollout.reward.size
    torch.testing.assert_close(log_prob, batch.log_prob, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(value, batch.value, atol=1e-4, rtol=1e-4)


def test_compiled_updates_are_pytorchs(build):
    settings = "env=cartpole algo.rollout_steps=18 algo.minibatch_size=48 algo.epochs=2"
    runs = [build(SMALL_GRU, settings, f"compiled={flag}") for flag in ("true", "false")]
    for run in runs:
        update(run)
    compiled, eager = (run.algorithm.learner.flat.gradient for run in runs)
    assert (compiled - eager).norm() < 1e-3 * eager.norm()


@pytest.mark.parametrize(
    "settings",
    [
        f"{SMALL_GRU} algo=ppo algo.rollout_steps=8 algo.epochs=2",
        f"{SMALL_GRU} algo=reinforce algo.rollout_steps=4",
        f"network={__name__}.Elman algo=a2c algo.rollout_steps=4",
    ],
    ids=["ppo", "reinforce", "own torso"],
)
def test_it_learns_to_remember_with_masks_and_composite_actions(tmp_path, settings):
    budget = "num_envs=8 total_steps=4000 algo.entropy_coef=0.01 algo.lr=0.01"
    budget += " eval.episodes=20 eval.greedy=true"
    summary = train(tmp_path, budget, settings, factory=Recall)
    assert (summary["eval"]["return_mean"], summary["learner"]) == (2, "compiled")

    agent, env = rlcore.load(tmp_path), Recall()
    for seed in range(8):
        agent.reset()
        obs = env.reset(seed=seed)[0]
        for _ in range(3):
            obs, reward, *_ = env.step(agent.act(obs, env.action_masks()))
        assert reward == 2


def test_asking_leaves_the_memory_alone_and_reset_clears_the_rows_named(build):
    agent = build("env=cartpole normalize.rewards=false", CLOCK).agent
    agent.model.critic.head.weight.data.fill_(1)
    agent.model.actor.head.weight.data.copy_(torch.tensor([[0.0], [1.0]]))  # 1 once it remembers
    obs = np.zeros((2, 4), np.float32)
    assert [agent.act(obs[0]) for _ in range(3)] == [0, 1, 1]
    agent.probabilities(obs[0])
    assert [agent.value(obs[0]) for _ in range(2)] == [3, 3]
    with pytest.raises(RlcoreError, match=r"agent.reset\(\)"):
        agent.act_batch(obs)
    agent.reset()
    assert agent.act_batch(obs).tolist() == [0, 0]
    agent.reset([True, False])
    assert agent.act_batch(obs).tolist() == [0, 1]


def test_in_self_play_each_side_remembers_its_own_match(build):
    run = build("env=lane env.opponent=self num_envs=4 algo.rollout_steps=8", CLOCK)
    run.collector.steps(10)
    run.env.states["time"][0] += 10  # so that this match ends before the others
    while not (rollout := run.collector.steps(1)).truncated.any() | rollout.terminated.any():
        pass
    run.collector.steps(3)
    ours, theirs = run.collector.memory, run.env.opponent.memory
    assert ours.min() == 3 and ours.max() > 13
    assert np.array_equal(ours, theirs) and not np.shares_memory(ours, theirs)


def test_what_if_values_carry_on_from_what_was_remembered(tmp_path):
    """The greedy policy and CartPole are deterministic, so the choice taken has one future."""
    train(tmp_path, "algo=a2c env=cartpole gamma=0.9 total_steps=640 algo.lr=0.01", SMALL_GRU)
    episode = play_episode(tmp_path, greedy=True, max_episode_steps=6)
    rollout = episode.rollout
    assert len(episode) == 6 and not rollout.terminated.any()
    value, next_value = episode.agent.rollout_values(rollout)

    result = episode.what_if(3, rollouts=2, tail=0.73)  # three steps, and then the critic
    (taken,) = (choice for choice in result if choice.taken)
    assert result.agent_value == pytest.approx(value[3, 0], rel=1e-5)
    assert taken.q == pytest.approx(1 + 0.9 + 0.81 + 0.729 * next_value[-1, 0], rel=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        "algo=dqn env=gym env.id=CartPole-v1",
        "algo=sac env=gym env.id=Pendulum-v1",
        "algo=q_learning env=maze",
    ],
)
def test_an_algorithm_without_memory_gives_advice_that_works(build, settings):
    with pytest.raises(RlcoreError, match=r"memory\. Use algo=ppo") as refusal:
        build(settings, "network=gru")
    assert build(settings, "network=gru algo=ppo").agent.memory_size
    if advice := re.search("network=auto .*", str(refusal.value)):
        run = Parts(compose_config([*settings.split(), *shlex.split(advice[0])]), None)
        run.close()
        assert run.env.observation_space.shape[0] == 4
