"""What-if values against exact ones on `last_hit`, and on lane's state with its many streams."""

import numpy as np
import pytest

from rlcore import play_episode
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.tabular import evaluate_policy, q_from_v
from rlcore.what_if.futures import play_futures
from tests.helpers import train

SAFE, DANGER = 0, 1
BRIEF = "total_steps=64 num_envs=2 algo.rollout_steps=32 compiled=false"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    def train_one(*overrides):
        folder = tmp_path_factory.mktemp("run")
        train(folder, *overrides)
        return folder

    return train_one


@pytest.fixture(scope="module")
def untrained_last_hit(trained):
    """A policy near 50:50 that has hardly learned, with the exact Q and V of that policy."""
    run = trained("env=last_hit", "gamma=0.9", "env.max_steps=6", BRIEF)
    episodes = (play_episode(run, seed, greedy=False) for seed in range(20))
    episode = next(e for e in episodes if e.rollout.truncated.any() and DANGER in e.states["state"])
    mdp = episode.make_env(1).mdp
    states = np.arange(3, dtype=np.float32)[:, None]
    policy = episode.agent.action_probabilities(states, np.ones((3, 2), bool))
    values = evaluate_policy(mdp, policy, 0.9)
    return episode, q_from_v(mdp, values, 0.9), values


@pytest.fixture(scope="module")
def lane(trained):
    return play_episode(trained("env=lane", "gamma=0.9", BRIEF), greedy=False)


def within(interval, exact, rounding=0.0):
    return interval[0] - rounding <= exact <= interval[1] + rounding


@pytest.mark.parametrize(
    ("gamma", "exact"),
    [
        (0.5, [[1.5294, 0.7647], [0.8571, 0.7647]]),
        (0.9, [[6.1350, 5.5215], [5.1709, 5.5215]]),
        (0.99, [[59.0667, 58.4761], [55.4468, 58.4761]]),
    ],
)
def test_the_optimal_q_of_last_hit_is_within_the_intervals(trained, gamma, exact):
    episode = play_episode(trained("algo=value_iteration", "env=last_hit", f"gamma={gamma}"))
    for state in (SAFE, DANGER):
        result = episode.what_if(episode.states["state"].tolist().index(state), rollouts=2000)
        assert [choice.name for choice in result] == ["last-hit", "retreat"]
        assert 0.003 < result.negligible < np.ptp(exact[state])  # noise is below, the gap above
        for choice, q in zip(result, exact[state], strict=True):
            assert within(choice.q_interval, q, 5e-5)
            assert within(choice.advantage_interval, q - max(exact[state]), 1e-4)
            assert choice.q_interval[1] - choice.q < 0.2 * q
            assert choice.agent_q == pytest.approx(q, abs=1e-4)
            assert within(choice.gain_interval, q - max(exact[state]), 1e-4)
            assert choice.standing != "better"


def test_intervals_hold_the_exact_values_of_a_sampled_policy_19_times_in_20(untrained_last_hit):
    episode, q, values = untrained_last_hit
    step = episode.states["state"].tolist().index(DANGER)
    held = []
    for seed in range(100):
        result = episode.what_if(step, rollouts=150, seed=seed)
        hit = result["last-hit"]
        held.append(
            [
                within(hit.q_interval, q[DANGER, 0]),
                within(hit.advantage_interval, q[DANGER, 0] - values[DANGER]),
                within(result.value_interval, values[DANGER]),
            ]
        )
    assert np.min(np.mean(held, 0)) >= 0.88
    assert np.mean(held) < 1


def test_the_time_limit_does_not_let_a_wrong_critic_in(untrained_last_hit, monkeypatch):
    episode, _, values = untrained_last_hit
    exact = values[episode.states["state"][-1]]
    monkeypatch.setattr(episode.agent, "values", lambda obs, mask, memory: np.full(len(obs), 20.0))
    result = episode.what_if(len(episode) - 1, rollouts=4000)
    assert result.agent_value == 20
    assert result.value == pytest.approx(exact, abs=np.ptp(result.value_interval))
    assert result.critic_weight <= 1e-3


def test_the_critic_stands_in_after_the_horizon(untrained_last_hit):
    episode = untrained_last_hit[0]
    result = episode.what_if(0, tail=0.95)
    assert result.horizon == 1
    assert result["retreat"].q == pytest.approx(0.9 * episode.agent.value(SAFE), rel=1e-5)
    assert result.critic_weight == pytest.approx(0.9)


def test_nothing_follows_a_termination(trained):
    run = trained("env=last_hit", "env.danger_chance=1", BRIEF)
    episode = play_episode(run, greedy=False, death_chance=1.0)
    assert episode.what_if(len(episode) - 1)["last-hit"].q_interval == (-10, -10)


def test_every_stream_of_lane_is_fresh_in_each_future_and_shared_between_choices(lane):
    env = lane.make_env(2 * 8)
    collector = Collector(env, lane.agent, 0)
    play_futures(
        collector, lane.moment(50), 0, np.array([0, 1]), lane.rollout.mask[50], horizon=1, seed=0
    )
    assert (env.states["time"] == 51).all()
    found = [env.states["rng"], env.states["dice"]["rng"], env.states["choices"]["rng"]]
    first, second = np.column_stack([*found, collector.rng["rng"]]).reshape(2, -1)
    assert len(set(first)) == len(first) == 8 * 6
    assert (first == second).all()
    assert env.states["teams"]["action"][:, env.states["side"][0], 0].tolist() == [0] * 8 + [1] * 8


def test_lane_gives_each_legal_skill_reproducibly(lane):
    step = lane.steps_with("ultimate", "skill")[0] + 1
    result = lane.what_if(step, "skill", rollouts=20)
    assert [choice.index for choice in result] == np.flatnonzero(lane.legal(step, "skill")).tolist()
    assert sum(choice.taken for choice in result) == 1
    assert sum(choice.probability * choice.advantage for choice in result) == pytest.approx(0)
    assert result == lane.what_if(step, "skill", rollouts=20)
    assert result != lane.what_if(step, "skill", rollouts=20, seed=1)
    assert f"{result['none'].q:.3f} ±" in str(result)
    assert str(result).endswith(result.verdict())
    assert [choice.gain for choice in result] == pytest.approx(
        [choice.q - result.taken.q for choice in result]
    )
    with pytest.raises(RlcoreError, match="'ultimate' is no legal skill"):
        result["ultimate"]


def test_an_illegal_choice_that_was_taken_is_still_compared(lane, monkeypatch):
    step = lane.steps_with("ultimate", "skill")[0]
    again = lane.rollout.action.copy()
    again[step + 1] = again[step]
    monkeypatch.setattr(lane, "rollout", lane.rollout._replace(action=again))
    result = lane.what_if(step + 1, "skill", rollouts=2, tail=0.5)
    assert result.taken.name == "ultimate"
    assert result["none"].gain == pytest.approx(result["none"].q - result.taken.q)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((5,), "Name one: move, attack, skill, target"),
        ((5, "skills"), "no head 'skills'"),
        ((10**6, "skill"), "step=1000000 should be a whole number from 0 to"),
        ((1.5, "skill"), "step=1.5"),
        ((5, "skill", 1), "rollouts=1"),
        ((5, "skill", 10**9), "rollouts=1000000000"),
    ],
)
def test_a_bad_argument_is_named(lane, arguments, message):
    with pytest.raises(RlcoreError, match=message):
        lane.what_if(*arguments)


@pytest.mark.parametrize(
    ("env", "message"),
    [(["env=gym", "env.id=CartPole-v1"], "can be restored"), (["env=pendulum"], "discrete")],
)
def test_an_env_that_cannot_branch_is_refused(trained, env, message):
    with pytest.raises(RlcoreError, match=message):
        play_episode(trained(*env, BRIEF))
