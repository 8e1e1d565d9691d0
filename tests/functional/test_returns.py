import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlcore.functional.returns import at_episode_start, gae, reward_to_go
from tests.helpers import rollout_of


@pytest.mark.parametrize(
    ("rewards", "gamma", "expected"), [([1] * 5, 0.9, 4.0951), ([2, 0, 0, 10], 0.8, 7.12)]
)
def test_discounted_return(rewards, gamma, expected):
    rollout = rollout_of(rewards, terminated=np.arange(len(rewards)) == len(rewards) - 1)
    unused = np.full(rollout.reward.shape, np.nan)
    assert reward_to_go(rollout, unused, gamma)[0, 0] == pytest.approx(expected)


def test_a_trajectory_return_is_shared_by_its_own_episode_only():
    ended = np.array([[0, 1, 0, 0, 1, 0]], bool).T
    shared = at_episode_start(np.arange(6.0)[:, None], ended)
    assert shared.ravel().tolist() == [0, 0, 2, 2, 2, 5]


def random_rollout(seed):
    """With values that chain as a real rollout's do, except across an ending."""
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 20), rng.integers(1, 4)
    terminated, truncated = rng.random((2, *shape)) < 0.15
    value, next_value = rng.normal(size=(2, *shape))
    next_value[:-1] = np.where((terminated | truncated)[:-1], next_value[:-1], value[1:])
    return rollout_of(rng.normal(size=shape), terminated, truncated), value, next_value


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_lambda_one_is_the_return_minus_the_value(seed, gamma):
    rollout, value, next_value = random_rollout(seed)
    returns = reward_to_go(rollout, next_value, gamma)
    assert gae(rollout, value, next_value, gamma, 1) == pytest.approx(returns - value, abs=1e-5)


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_lambda_zero_is_the_error_of_each_step_taken_alone(seed, gamma):
    rollout, value, next_value = random_rollout(seed)
    alone = rollout._replace(truncated=np.ones_like(rollout.truncated))
    td_error = reward_to_go(alone, next_value, gamma) - value
    assert gae(rollout, value, next_value, gamma, 0) == pytest.approx(td_error, abs=1e-5)


@given(st.integers(0, 10**6), st.floats(0, 1))
def test_nothing_after_an_ending_reaches_back(seed, lambda_):
    rollout, value, next_value = random_rollout(seed)
    ended = rollout.terminated | rollout.truncated
    later = np.cumsum(ended, 0) - ended > 0
    changed = rollout._replace(reward=rollout.reward + 100 * later)
    before = gae(rollout, value, next_value, 0.9, lambda_)
    after = gae(changed, value + 50 * later, next_value - 50 * later, 0.9, lambda_)
    assert after[~later] == pytest.approx(before[~later], abs=1e-5)
