import gymnasium
import numpy as np
import pytest
from scipy.stats import ks_2samp

from rlcore.envs.classic.acrobot import Acrobot
from rlcore.envs.classic.cartpole import CartPole
from rlcore.envs.classic.mountain_car import MountainCar
from rlcore.envs.classic.pendulum import Pendulum
from rlcore.keys.defaults import default_keys
from rlcore.spaces import ActionCodec

# Each policy reaches what random play does not: a time limit, a goal, a wall or a speed limit.
TASKS = {
    CartPole: ("CartPole-v1", lambda obs: obs @ [0.1, 0.5, 10, 2] > 0),
    Acrobot: ("Acrobot-v1", lambda obs: 2 * (obs[5] > 0)),
    MountainCar: ("MountainCar-v0", lambda obs: 2 * (obs[1] >= 0)),
    Pendulum: ("Pendulum-v1", lambda obs: 3 * np.sign(obs[2])),
}


def build(task, num_envs):
    env = task(num_envs, **default_keys("env", task.name))
    env.reset(0)
    return env, gymnasium.make(TASKS[task][0])


@pytest.mark.parametrize("task", TASKS)
def test_every_step_matches_gymnasium(task):
    ours, theirs = build(task, 1)
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    codec, rng, endings = ActionCodec(ours.action_space), np.random.default_rng(0), set()
    for episode in range(6):
        theirs.reset()
        over = False
        while not over:
            # Copied at each step, since the acrobot is chaotic and rounding errors would grow.
            theirs.unwrapped.state = np.array([ours.states[0][field] for field in task.fields])
            wild = rng.integers(codec.layout.heads) if codec.layout.heads else rng.normal(size=1)
            row = np.float32([TASKS[task][1](ours.obs[0])] if episode % 2 else wild)
            obs, reward, terminated, truncated, _ = theirs.step(codec.decode(row))
            step = ours.step(row[None])
            np.testing.assert_allclose(step.next_obs[0], obs, rtol=1e-6, atol=1e-6)
            assert step.reward[0] == pytest.approx(reward, rel=1e-6)
            assert (step.terminated[0], step.truncated[0]) == (terminated, truncated)
            over = terminated or truncated
        endings.add(terminated)
    assert endings == ({False} if task is Pendulum else {False, True})


@pytest.mark.parametrize("task", TASKS)
def test_episodes_start_as_gymnasiums_do(task):
    ours, theirs = build(task, 1000)
    starts = np.array([theirs.reset(seed=seed)[0] for seed in range(1000)])
    assert ks_2samp(ours.obs, starts, method="asymp").pvalue.min() > 0.001


@pytest.mark.parametrize("task", TASKS)
def test_the_picture_follows_the_state(task):
    env, _ = build(task, 1)
    before = env.render()
    for _ in range(7):
        env.step(np.zeros((1, 1)))
    assert (before.shape, before.dtype) == ((320, 480, 3), np.uint8)
    assert (env.render() != before).any()
