"""Faults that users report in other frameworks, for each algorithm that they can touch."""

import numpy as np
import pytest
import torch

import rlcore
from rlcore.learners.batches import TDBatch
from rlcore.storage.checkpoint import read_checkpoint
from tests.helpers import ALL_DEEP, Steady, assert_same, rollout_of, steady_for, train

BOTH_LEARNERS = pytest.mark.parametrize("compiled", ["compiled=true", "compiled=false"])
FAST_VALUES = {
    "ppo": "algo.rollout_steps=4 algo.epochs=2",
    "a2c": "algo.rollout_steps=2",
    "reinforce": "algo.rollout_steps=1",
    "dqn": "algo.learning_starts=8 algo.target_sync_steps=16 algo.n_step=2",
    "pqn": "algo.rollout_steps=4 algo.epochs=1",
    "sac": "algo.learning_starts=8 algo.tau=0.1 algo.n_step=2 algo.initial_temperature=1e-20",
}
SMALL = "network.hidden=[8] num_envs=4"


def built_in_or_gym(algo, source):
    built_in, gym = ("pendulum", "Pendulum-v1") if algo == "sac" else ("cartpole", "CartPole-v1")
    return f"env={built_in}" if source == "built-in" else f"env=gym env.id={gym} compiled=false"


@pytest.mark.parametrize("algo", ALL_DEEP)
@pytest.mark.parametrize(("length", "terminates", "value"), [(3, False, 10), (1, True, 1)])
def test_a_time_limit_is_no_ending_and_an_ending_is(tmp_path, algo, length, terminates, value):
    steps = 1200 if terminates else 3000
    settings = f"algo={algo} gamma=0.9 total_steps={steps} algo.lr=0.02 eval.greedy=true"
    env = steady_for(algo)
    train(tmp_path, settings, SMALL, FAST_VALUES[algo], factory=lambda: env(length, terminates))
    assert rlcore.load(tmp_path).value([1.0]) == pytest.approx(value, rel=0.02)


def with_values_as_observed(build, algo, *overrides):
    """An algorithm whose critic, or every Q-value, is simply the observation."""
    settings = f"algo={algo} num_envs=1 normalize.observations=false normalize.rewards=false"
    run = build(settings, "network.hidden=[] compiled=false", *overrides, factory=steady_for(algo))
    model = run.agent.model
    if algo == "dqn":
        model.head.weight.data.fill_(1)
        run.algorithm.sync_target()
    elif algo == "pqn":
        model.head.weight.data.fill_(1)
    elif algo == "sac":
        for critic in (*model.critics.children(), *run.algorithm.target_critics.children()):
            critic.head.weight.data.copy_(torch.tensor([[0, 1]]))  # of the action and the state
    else:
        model.critic.head.weight.data.fill_(1)
    return run.algorithm


def errors(algorithm, rollout):
    """Each step's target less its prediction, which for a policy gradient is the advantage."""
    mask = np.ones((*rollout.reward.shape, algorithm.agent.actions.layout.mask_width), bool)
    rollout = algorithm.absorb(rollout._replace(mask=mask, next_mask=mask))
    estimates = algorithm.estimate(rollout)
    if algorithm.agent.on_policy:
        assert estimates.advantage == pytest.approx(estimates.target - estimates.value)
    return (estimates.target - estimates.value).tolist()


WHOLE_RETURNS = {
    "ppo": "algo.gae_lambda=1",
    "a2c": "algo.gae_lambda=1",
    "reinforce": "",
    "dqn": "algo.n_step=4",
    "pqn": "algo.q_lambda=1",
    "sac": "algo.n_step=4 algo.initial_temperature=1e-20",
}


@pytest.mark.parametrize("algo", ALL_DEEP)
def test_the_next_episode_does_not_leak_in(build, algo):
    algorithm = with_values_as_observed(build, algo, "gamma=0.9", WHOLE_RETURNS[algo])
    obs = np.array([1, 1, 100, 100], np.float32).reshape(4, 1, 1)
    rollout = rollout_of([0] * 4, truncated=[0, 1, 0, 0], obs=obs, next_obs=obs)
    assert errors(algorithm, rollout)[:2] == pytest.approx([-0.19, -0.1], abs=1e-6)


@pytest.mark.parametrize("algo", ALL_DEEP)
def test_a_rollouts_last_step_is_not_lost(build, algo):
    algorithm = with_values_as_observed(build, algo, "gamma=0.5", WHOLE_RETURNS[algo])
    assert errors(algorithm, rollout_of([1] * 4)) == [1.875, 1.75, 1.5, 1]


@BOTH_LEARNERS
@pytest.mark.parametrize(
    "settings",
    [
        "algo=ppo algo.rollout_steps=65 algo.minibatch_size=64 algo.epochs=1",
        "algo=ppo algo.rollout_steps=1 algo.epochs=1",
        "algo=a2c algo.rollout_steps=1",
        "algo=reinforce algo.rollout_steps=1",
    ],
)
def test_a_lone_advantage_is_not_normalised(build, settings, compiled):
    overrides = "num_envs=1 algo.normalize_advantages=true"
    length = 1 if "reinforce" in settings else 3  # its batches are whole episodes
    run = build(settings, overrides, compiled, factory=lambda: Steady(length, True))
    before = run.agent.model.actor.head.bias.clone()
    run.algorithm.update(run.algorithm.collect(run.collector, 0), 0)
    assert run.algorithm.is_finite()
    assert not run.agent.model.actor.head.bias.equal(before)


class ThreeActions(Steady):
    action_space = type(Steady.action_space)(3)


@BOTH_LEARNERS
@pytest.mark.parametrize("double", [True, False])
def test_the_td_target_honours_the_mask(build, double, compiled):
    settings = f"algo=dqn algo.double={double} algo.dueling=false network.hidden=[]"
    dqn = build(settings, compiled, factory=ThreeActions).algorithm
    dqn.agent.model.head.weight.data[:, 0].copy_(torch.tensor([1, 100, 2]))
    dqn.sync_target()
    zero, one = np.zeros((1, 1), np.float32), np.ones((1, 1), np.float32)
    batch = TDBatch(obs=zero, action=zero, reward=zero[0], discount=0.9 * one[0], next_obs=one)
    batch.next_mask = np.array([[True, False, True]])
    dqn.learner.minimize(batch, dqn.terms(0), 0.0)
    assert dqn.learner.latest("loss/value") ** 0.5 == pytest.approx(1.8)  # as Q itself is 0


@pytest.mark.parametrize("algo", ALL_DEEP)
@pytest.mark.parametrize("key", ["gamma", "algo.gamma"])
def test_the_reward_scaler_has_the_runs_discount_and_stops_at_a_cut(build, algo, key):
    run = build(f"algo={algo} {key}=0.5 num_envs=1 compiled=false", factory=steady_for(algo))
    squares = []
    for count in range(1, 5):
        run.agent.before_update(run.collector.steps(1))
        squares.append(count * run.agent.scaler.scale**2)
    assert np.sqrt(np.diff([0, *squares])) == pytest.approx([1, 1.5, 1.75, 1])


@pytest.mark.parametrize(("num_envs", "rollout_steps"), [(1, 4), (3, 1), (3, 2)])
def test_periods_need_not_coincide(tmp_path, monkeypatch, num_envs, rollout_steps):
    syncs = []
    monkeypatch.setattr("rlcore.algorithms.dqn.DQN.sync_target", lambda _: syncs.append(1))
    settings = f"algo=dqn env=cartpole num_envs={num_envs} algo.rollout_steps={rollout_steps}"
    periods = "total_steps=280 algo.target_sync_steps=7 algo.learning_starts=250 eval.times=5"
    periods += " eval.max_episode_steps=2 compiled=false"
    summary = train(tmp_path, settings, periods)
    assert (len(syncs), len(summary["curve"])) == (40, 5)


@pytest.mark.parametrize("algo", ALL_DEEP)
@pytest.mark.parametrize("source", ["built-in", "gym"])
def test_evaluation_and_charts_do_not_disturb_training(tmp_path, algo, source):
    env = built_in_or_gym(algo, source)
    settings = (
        f"algo={algo} {env} total_steps=120 eval.max_episode_steps=5 {SMALL} {FAST_VALUES[algo]}"
    )
    if algo == "reinforce":  # its batches are whole episodes
        settings += " total_steps=400"
    train(tmp_path / "plain", settings, "eval.greedy=true")
    train(
        tmp_path / "watched",
        settings,
        "eval.times=4 eval.periodic_episodes=2 eval.greedy=false log_points=15",
    )
    plain, watched = (read_checkpoint(file) for file in tmp_path.glob("*/checkpoints/last.pt"))
    assert_same(plain["agent"], watched["agent"])


@pytest.mark.parametrize("algo", ALL_DEEP)
@pytest.mark.parametrize("source", ["built-in", "gym"])
def test_neighbouring_seeds_share_no_stream(build, algo, source):
    env = built_in_or_gym(algo, source)
    runs = [build(f"algo={algo} {env} num_envs=4 compiled=false seed={seed}") for seed in (0, 1)]
    assert len({row.tobytes() for run in runs for row in run.env.obs}) == 8
    assert len({int(state) for run in runs for state in run.collector.rng["rng"]}) == 8
