"""`init`: a new run that starts from a saved agent."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

import rlcore
from rlcore.errors import RlcoreError
from rlcore.storage.folder import RunFolder
from tests.helpers import Steady, config_of, train

OBSERVATIONS = np.random.default_rng(0).normal(0, 0.1, (20, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    train(folder / "a2c", "algo=a2c env=cartpole total_steps=2000 algo.lr=0.01")
    train(folder / "dqn", "algo=dqn env=cartpole total_steps=600 algo.learning_starts=100")
    train(folder / "q_learning", "algo=q_learning env=maze total_steps=2000")
    return folder


@pytest.mark.parametrize(
    ("source", "keys"),
    [
        ("a2c", "algo=a2c env=cartpole num_envs=32 seed=1 gamma=0.9"),
        ("a2c", "algo=ppo env=CartPole-v1 num_envs=2 algo.rollout_steps=16"),
        ("a2c", "algo=reinforce env=cartpole network=mlp normalize.rewards=false"),
        ("dqn", "algo=dqn env=cartpole num_envs=16"),
    ],
)
def test_the_new_run_begins_as_the_saved_agent(build, saved, source, keys):
    old, new = rlcore.load(saved / source), build(keys, f"init={saved / source}").agent
    assert [new.act(obs) for obs in OBSERVATIONS] == [old.act(obs) for obs in OBSERVATIONS]
    if "rewards" not in keys:
        assert new.value(OBSERVATIONS[0]) == pytest.approx(old.value(OBSERVATIONS[0]), rel=1e-4)


def test_it_trains_on_from_step_0_and_leaves_the_old_run_alone(saved, tmp_path):
    old = RunFolder(saved / "a2c")
    before = old.last.read_bytes()
    keys = "algo=ppo env=cartpole num_envs=32 algo.rollout_steps=4 total_steps=256 algo.lr=1e-9"
    assert train(tmp_path, keys, f"init={old.last}")["steps"] == 256
    values = [rlcore.load(path).value(OBSERVATIONS[0]) for path in (old.path, tmp_path)]
    assert values[1] == pytest.approx(values[0], rel=0.2)
    assert old.last.read_bytes() == before


def test_dqn_plays_as_the_saved_agent_from_the_first_step(build, saved):
    run = build(f"algo=dqn env=cartpole algo.rollout_steps=50 init={saved / 'dqn'}")
    rollout = run.algorithm.collect(run.collector, 0)
    greedy = rlcore.load(saved / "dqn").act_batch(np.concatenate(rollout.obs))
    assert np.mean(rollout.action.ravel() == greedy) > 0.94


@pytest.mark.parametrize(("keys", "epsilon"), [("", 0.1), ("algo.epsilon_start=0.7", 0.7)])
def test_epsilon_starts_where_it_ends_unless_it_is_given(saved, keys, epsilon):
    config = config_of(f"algo=q_learning env=maze init={saved / 'q_learning'}", keys)
    assert config["algo"]["epsilon_start"] == epsilon


def test_sac_plays_as_the_saved_agent_from_the_first_step(build, tmp_path):
    """Its rewards are constant, which would give an untrained agent lasting noise."""
    sac = "algo=sac compiled=false network.hidden=[] algo.learning_starts=4 total_steps=8"
    env = type("Continuous", (Steady,), {"action_space": Box(-1, 1, (1,))})
    train(tmp_path, sac, factory=env)
    keys = f"init={tmp_path} total_steps=1e4 algo.learning_starts=4000 algo.rollout_steps=250"
    run = build(sac, keys, factory=env)
    run.agent.model.actor.head.bias.data[:] = torch.tensor([1.0, -3.0])  # the mean and log spread
    for steps in (0, 1000):
        action = run.algorithm.absorb(run.algorithm.collect(run.collector, steps)).action
        assert action == pytest.approx(np.tanh(1), abs=0.15)
        assert abs(np.corrcoef(action[1:].ravel(), action[:-1].ravel())[0, 1]) < 0.15


def test_a_table_carries_over(build, saved):
    run = build(f"algo=q_learning env=maze init={saved / 'q_learning'}")
    np.testing.assert_array_equal(run.agent.q, rlcore.load(saved / "q_learning").q)


@pytest.mark.parametrize(
    ("source", "keys", "message"),
    [
        ("a2c", "algo=a2c env=acrobot", "observation space Box.*this env's is Box"),
        ("a2c", "algo=a2c network.hidden=[8]", "trained with network.hidden=null"),
        ("a2c", "algo=a2c network.activation=elu", "trained with network.activation=null"),
        ("a2c", "algo=a2c normalize.observations=false", "normalize.observations=true"),
        ("a2c", "algo=dqn", "algo=a2c, which algo=dqn cannot train"),
        ("nowhere", "algo=a2c", "does not exist"),
    ],
)
def test_a_misfit_is_named_before_any_work(saved, tmp_path, source, keys, message):
    with pytest.raises(RlcoreError, match=message):
        train(tmp_path, "env=cartpole", keys, f"init={saved / source}")
    assert not list(tmp_path.iterdir())
