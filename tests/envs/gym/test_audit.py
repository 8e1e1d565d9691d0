"""Envs that raise no error, and on which a run would be silently wrong."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Text
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, vector

import rlcore
from rlcore.envs.gym import GymEnv
from rlcore.errors import RlcoreError
from tests.envs.gym.toys import Coin, Counter, Dial
from tests.helpers import train

BYTES = Box(0, 255, (8, 8, 3), np.uint8)
NUMBER = Box(-np.inf, np.inf, (1,))
RAMP = np.linspace(0, 1, 192).reshape(BYTES.shape)


def play_audited(space, show, as_vector=False):
    def make():
        return Coin(space, show)

    def make_vector(num_envs):  # it hands on what the envs give, as a native one does
        env = gymnasium.vector.SyncVectorEnv([make] * num_envs)
        return vector.TransformObservation(
            env, lambda _: np.stack([show(e.coin) for e in env.envs])
        )

    env = GymEnv(8, factory=make_vector if as_vector else make)
    env.audit()
    env.reset(0)
    for _ in range(40):
        env.step(np.zeros((8, 1), np.float32))
    return env.obs


@pytest.mark.parametrize(
    ("space", "show", "message"),
    [
        (BYTES, lambda coin: np.full(BYTES.shape, 0.1 + 0.8 * coin), "0.1 to 0.9.*np.float32"),
        (BYTES, lambda coin: np.full(BYTES.shape, 256 * coin + 7), "int64 values from 7 to 263"),
        (BYTES, lambda coin: RAMP * [255, 255, 0.9 * coin], "from 0.0 to 0.9,"),
        (NUMBER, lambda coin: np.array([1.7e9 + 30 * coin]), "1700000030.*np.float64"),
        (Dict(id=NUMBER), lambda coin: {"id": np.array([2**40 + coin])}, r"observation\['id'\]"),
    ],
)
def test_data_that_its_declared_dtype_would_destroy_is_refused(space, show, message):
    with pytest.raises(RlcoreError, match=f"Coin: .*{message}"):
        play_audited(space, show)


def test_a_vector_envs_data_is_watched_too():
    with pytest.raises(RlcoreError, match=r"np\.float64"):
        play_audited(Box(0, 2e9, (1,)), lambda coin: np.array([1.7e9 + coin]), as_vector=True)


@pytest.mark.parametrize(
    ("space", "show"),
    [
        (BYTES, lambda coin: 254.5 * RAMP * coin),  # as from a conversion to grey
        (Box(0, 1, (2,)), lambda coin: np.array([coin, 0.5 + 1e-9 * coin])),  # a body at rest
        (Box(0, 1, (1,), np.uint8), lambda coin: np.array([-0.25 * coin])),
    ],
)
def test_harmless_departures_from_the_space_are_taken(space, show):
    assert len(np.unique(play_audited(space, show), axis=0)) == 2


def table(coin):
    """A large number in one cell, and the coin in hundredths in a column."""
    values = np.zeros((16, 16), np.float32)
    values[0, 0], values[:, 8] = 90, 0.01 * coin
    return values


@pytest.mark.parametrize(
    ("space", "show"),
    [
        (Box(-np.inf, np.inf, (1,), np.float64), lambda coin: np.array([1.7e9 + 30 * coin])),
        (Box(0, 2**62, (1,), np.int64), lambda coin: np.array([1_700_000_000_000 + coin])),
        (Box(0, 255, (8, 8, 1)), lambda coin: np.full((8, 8, 1), 0.1 + 0.1 * coin, np.float32)),
        (Box(0, 1, (8, 8, 1)), lambda coin: np.full((8, 8, 1), 200 + 20 * coin, np.float32)),
        (Box(-100, 100, (16, 16)), table),
    ],
    ids=["seconds", "milliseconds", "dim picture", "bright picture", "table"],
)
def test_learns_from_detail_that_its_space_does_not_suggest(tmp_path, space, show):
    settings = "algo=a2c total_steps=1600 algo.rollout_steps=4 algo.lr=3e-3 network.hidden=[16]"
    summary = train(tmp_path, settings, "eval.episodes=20", factory=lambda: Coin(space, show))
    assert summary["eval"]["return_mean"] == 1


class Whitened(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.moments = gymnasium.wrappers.utils.RunningMeanStd()


class Centred(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.mean = 0

    def observation(self, observation):
        self.mean += 0.01 * (observation - self.mean)
        return observation - self.mean


class ByLargest(gymnasium.Wrapper):
    largest = 1e-8

    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        self.largest = max(self.largest, abs(reward))
        return obs, reward / self.largest, *rest


class CentredRewards(gymnasium.vector.VectorRewardWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.seen = []

    def rewards(self, rewards):
        self.seen.append(rewards.mean())
        return rewards - np.mean(self.seen)


@pytest.mark.parametrize(
    ("factory", "name"),
    [
        (lambda: NormalizeObservation(Counter()), "NormalizeObservation"),
        (lambda: gymnasium.wrappers.TimeLimit(NormalizeReward(Counter()), 2), "NormalizeReward"),
        (lambda: vector.NormalizeReward(gymnasium.make_vec("CartPole-v1", 2)), "NormalizeReward"),
        (lambda: Whitened(Counter()), "Whitened"),
        (lambda: Centred(gymnasium.make("CartPole-v1")), "Centred"),
        (lambda: ByLargest(Counter()), "ByLargest"),
        (lambda: CentredRewards(gymnasium.make_vec("CartPole-v1", 2)), "CentredRewards"),
    ],
)
def test_a_wrapper_with_running_statistics_is_refused(tmp_path, factory, name):
    with pytest.raises(RlcoreError, match=f"drop the wrapper {name}"):
        train(tmp_path, factory=factory)
    assert not list(tmp_path.iterdir())


class Changing(gymnasium.Wrapper):
    """`change` maps a list that it may keep things in, an observation and a reward to the two."""

    def __init__(self, change, forgets=False):
        super().__init__(gymnasium.make("CartPole-v1"))
        self.change, self.forgets, self.kept = change, forgets, []

    def reset(self, **keys):
        self.kept = [] if self.forgets else self.kept
        return self.env.reset(**keys)

    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        self.kept.append(obs)
        return *self.change(self.kept, obs, reward), *rest


@pytest.mark.parametrize(
    ("change", "forgets"),
    [
        (lambda kept, obs, reward: (obs - np.mean(kept, 0), reward), True),
        (lambda kept, obs, reward: (np.mean(kept[-4:], 0), reward), False),
        (lambda kept, obs, reward: (obs + np.random.normal(), reward), False),
        (lambda kept, obs, reward: (obs * (np.random.random() > 0.1), 2 * reward), False),
        (lambda kept, obs, reward: (obs, reward + np.abs(obs - np.mean(kept, 0)).sum()), False),
        (lambda kept, obs, reward: (obs, reward / len(kept)), False),
    ],
    ids=["within an episode", "last frames", "noise", "flicker", "novelty bonus", "schedule"],
)
def test_a_wrapper_with_other_state_is_taken_and_left_as_it_was(change, forgets):
    env = Changing(change, forgets)
    assert GymEnv(1, factory=lambda: env).audit() == []
    assert env.kept == []


def test_a_wrapper_whose_statistics_are_frozen_is_taken():
    env = NormalizeObservation(Counter())
    env.update_running_mean = False
    assert GymEnv(1, factory=lambda: env).audit() == []


@pytest.mark.parametrize("space", [Discrete(10**7), MultiDiscrete([5000] * 100)], ids=["1", "100"])
def test_too_many_categories_for_a_network_are_refused(tmp_path, space):
    with pytest.raises(RlcoreError, match="one-hot inputs, over the limit of 100,000"):
        train(tmp_path, factory=lambda: Coin(space, lambda coin: np.full(space.shape, coin)))


def test_text_is_left_out_and_the_log_says_so(tmp_path):
    def make():
        space = Dict(coin=Discrete(2), hint=Text(9))
        return Coin(space, lambda coin: {"coin": coin, "hint": "guess"})

    assert train(tmp_path, "algo=a2c total_steps=1000", factory=make)["eval"]["return_mean"] == 1
    assert "observation['hint'] is text" in (tmp_path / "train.log").read_text()
    assert rlcore.load(tmp_path).act({"coin": 1, "hint": "guess"}) == 1


def test_minigrid_starts_from_its_id():
    env = GymEnv(2, "minigrid:MiniGrid-Empty-5x5-v0")
    assert list(env.observation_space) == ["direction", "image"]
    assert "observation['mission'] is text" in env.audit()[0]


@pytest.mark.parametrize(("low", "high"), [(-1e6, 1e6), (0, 1e9), (-1e4, 1e4)])
def test_learns_under_bounds_that_mean_none(tmp_path, low, high):
    class Wide(Dial):
        action_space = Box(low, high, (), np.float64)

        def step(self, action):
            return 0, -abs(action - 1.5), True, False, {}

    summary = train(tmp_path, "algo=a2c total_steps=4000 algo.lr=3e-3", factory=Wide)
    assert summary["eval"]["return_mean"] > -0.3
    assert "taken to mean none" in (tmp_path / "train.log").read_text()
