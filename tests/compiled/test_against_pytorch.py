"""The compiled learner, held to the PyTorch one on real experience."""

import contextlib

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from hypothesis import given, settings
from hypothesis import strategies as st

from rlcore.runs.run import Run
from tests.helpers import DEEP, assert_same, config_of


class Noise(gymnasium.Env):
    """Random observations, rewards, masks and endings, in the given spaces."""

    def __init__(self, numbers, actions):
        self.observation_space = Dict(numbers=Box(-3, 3, (numbers,)), kind=Discrete(3))
        self.action_space = actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.sample(), self.info()

    def step(self, action):
        ends = self.np_random.random(2) < 0.1
        return self.observation_space.sample(), self.np_random.normal(), *ends, self.info()

    def info(self):
        if isinstance(self.action_space, Box):
            return {}
        draws = [self.np_random.random(size) for size in self.action_space.nvec]
        return {"action_mask": np.concatenate([draw >= min(draw.max(), 0.4) for draw in draws])}


def one_of(key, *values):
    return st.sampled_from([f"{key}={value}" for value in values])


POLICY = [one_of("algo.entropy_coef", 0, 0.3), one_of("algo.normalize_advantages", True, False)]
OPTIONS = {
    "ppo": [*POLICY, one_of("algo.dual_clip", "null", 1.05), one_of("algo.clip", 0.01, 0.2)],
    "a2c": POLICY,
    "reinforce": [*POLICY, one_of("algo.returns", "trajectory", "reward_to_go")],
    "dqn": [
        one_of("algo.double", True, False),
        one_of("algo.dueling", True, False),
        one_of("algo.huber_delta", "null", 0.5),
        one_of("algo.n_step", 1, 3),
        one_of("algo.minibatch_size", 1, 33, 200),
        one_of("algo.learning_starts", 0),
    ],
}
HEADS = st.lists(st.integers(1, 9), min_size=1, max_size=3).map(MultiDiscrete)
BOXES = st.integers(1, 3).map(lambda width: Box(-1, 1, (width,)))


@pytest.mark.parametrize("algo", DEEP)
@settings(max_examples=10)
@given(data=st.data())
def test_gradients_figures_and_weights(algo, data):
    actions = data.draw(HEADS if algo == "dqn" else HEADS | BOXES)
    numbers = data.draw(st.integers(1, 20))
    hidden = str(data.draw(st.lists(st.integers(1, 40), max_size=3))).replace(" ", "")
    drawn = [one_of("network.activation", "tanh", "relu"), one_of("algo.rollout_steps", 2, 50)]
    overrides = [data.draw(option) for option in drawn + OPTIONS[algo]]
    # A large epsilon, or Adam would blow rounding errors up into whole steps.
    overrides += [f"algo={algo} env=gym num_envs=3 algo.lr=0.01 algo.adam_eps=0.01"]
    overrides += [f"network.hidden={hidden}", "algo.epochs=2" * (algo == "ppo")]
    config = config_of(*overrides)

    with contextlib.ExitStack() as stack:
        runs = [
            Run(config | {"compiled": c}, lambda: Noise(numbers, actions)) for c in (True, False)
        ]
        for run in runs:
            stack.callback(run.close)
        rollout = runs[1].algorithm.collect(runs[1].collector, 0)
        if algo == "dqn":
            runs[0].algorithm.replay.add(rollout)
        for run in runs:
            for _ in range(3):  # after the first, the policy is no longer the one that collected
                run.algorithm.update(rollout, 0)

        compiled, pytorch = (run.algorithm.learner.optimizer for run in runs)
        assert (compiled.gradient - pytorch.gradient).norm() <= 1e-4 * pytorch.gradient.norm()
        assert (compiled.weights - pytorch.weights).abs().max() < 1e-5
        figures = [run.algorithm.metrics() for run in runs]
        assert figures[0] == pytest.approx(figures[1], rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(
    "pair", ["algo=ppo env=lane", "algo=dqn env=lane", "algo=a2c env=pendulum", "env=last_hit"]
)
@settings(max_examples=4)
@given(num_envs=st.integers(1, 70), steps=st.integers(1, 30), seed=st.integers(0, 99))
def test_rollouts(pair, num_envs, steps, seed):
    config = config_of(pair, f"num_envs={num_envs} seed={seed}")
    rollouts = []
    for compiled in (True, False):
        with contextlib.closing(Run(config | {"compiled": compiled}, None)) as run:
            assert (run.agent.compiled_rollouts is not None) == compiled
            rollouts.append(run.collector.steps(steps, epsilon=0.3 * run.agent.value_based))
    for name, ours, theirs in zip(rollouts[0]._fields, *rollouts, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4, err_msg=name)


def test_whole_episodes(build):
    runs = [build(f"algo=reinforce env=cartpole compiled={c}") for c in (True, False)]
    for ours, theirs in zip(*(run.collector.episodes(20, 500) for run in runs), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_second_thread_changes_no_bit(build):
    settings = "env=lane num_envs=96 algo.rollout_steps=16 algo.minibatch_size=768 algo.epochs=1"
    runs = [build(settings, f"threads={threads}") for threads in (1, 2)]
    runs[1].agent.load_state_dict(runs[0].agent.state_dict())
    for run in runs:
        run.algorithm.update(run.algorithm.collect(run.collector, 0), 0)
    assert_same(*(run.agent.state_dict() for run in runs))
