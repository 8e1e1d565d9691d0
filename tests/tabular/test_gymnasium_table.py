import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TransformReward

from rlcore.tabular import mdp_from_gymnasium, value_iteration


class Corridor(gymnasium.Env):
    """States 10 to 13. Action 1 walks to the end for a reward of 1; action 2 jumps there for 5."""

    observation_space, action_space = Discrete(4, start=10), Discrete(2, start=1)

    def __init__(self, starts=(10,), jump_from=(10, 11, 12), bonus=0):
        self.starts, self.jump_from, self.bonus = starts, jump_from, bonus
        self.P = {
            s: {1: [(1.0, s + 1, float(s == 12), s == 12)], 2: [(1.0, 13, 5.0, True)]}
            for s in (10, 11, 12)
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.starts[self.np_random.integers(len(self.starts))]
        return self.state, {}

    def step(self, action):
        _, self.state, reward, ended = self.P[self.state][action][0]
        return self.state, reward + self.bonus, ended, False, {}

    def action_masks(self):
        return [True, self.state in self.jump_from]


def test_spaces_that_do_not_start_at_zero():
    mdp = mdp_from_gymnasium(Corridor(starts=(11,)))
    assert mdp.start.tolist() == [0, 1, 0, 0]
    assert value_iteration(mdp, 0.5).values.tolist() == [5, 5, 5, 0]


def test_masks_narrow_the_table():
    mdp = mdp_from_gymnasium(Corridor(jump_from=(11,)))
    assert value_iteration(mdp, 0.5).values.tolist() == [2.5, 5, 1, 0]


def test_taxi_keeps_its_masks_and_start_distribution():
    env = gymnasium.make("Taxi-v4", is_rainy=True)
    mdp, taxi = mdp_from_gymnasium(env), env.unwrapped
    for state in np.flatnonzero(~mdp.terminal):
        assert mdp.legal[state].tolist() == taxi.action_mask(state).tolist()
    np.testing.assert_allclose(mdp.start, taxi.initial_state_distrib)
    assert mdp.terminal.sum() == 4


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: Corridor(starts=(10, 11)), "initial_state_distrib"),
        (lambda: Corridor(bonus=1), "something that `P` omits"),
        (lambda: TransformReward(gymnasium.make("FrozenLake-v1"), lambda r: 9 * r), "Transform"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
    ],
)
def test_a_table_that_would_be_wrong_is_withheld(make, reason, caplog):
    assert mdp_from_gymnasium(make()) is None
    assert reason in caplog.text


def test_an_env_without_a_table():
    assert mdp_from_gymnasium(gymnasium.make("CartPole-v1")) is None
    env = Corridor()
    env.P = 0.5
    assert mdp_from_gymnasium(env) is None


@pytest.mark.parametrize("env_id", ["rlcore/LastHit-v0", "rlcore/Maze-v0"])
def test_our_own_table_survives_the_round_trip(env_id):
    env = gymnasium.make(f"rlcore.envs:{env_id}")
    expected = value_iteration(env.unwrapped.batch.mdp, 0.9).q
    np.testing.assert_allclose(value_iteration(mdp_from_gymnasium(env), 0.9).q, expected)
