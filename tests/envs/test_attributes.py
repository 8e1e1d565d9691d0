"""`set_attr` and `get_attr`, which must change what every copy then does."""

import contextlib
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from pettingzoo.utils import BaseWrapper

from rlcore.envs.builtin import make_env
from rlcore.envs.classic.cartpole import CartPole
from rlcore.envs.gym import GymEnv
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv
from tests.envs.gym.test_vector import Countdown
from tests.envs.gym.toys import Counter
from tests.envs.pettingzoo.toys import Scripted


class Forwarding(gymnasium.Wrapper):
    def __getattr__(self, name):
        return getattr(self.env, name)


def wrapped():
    return gymnasium.wrappers.TimeLimit(Counter(length=9), 50)


def first_endings(env, action=0):
    """The step at which each copy ends its first episode, and whether that was a cut."""
    env.reset(0)
    for count in range(1, 100):
        step = env.step(np.full((env.num_envs, 1), action, np.float32))
        if (step.terminated | step.truncated).any():
            assert (step.terminated | step.truncated).all()
            return count, step.truncated.all()
    return None


@pytest.mark.parametrize(
    "keys",
    [
        {"factory": lambda: Forwarding(wrapped())},
        {"id": "tests.envs.gym.toys:Counter", "kwargs": {"max_episode_steps": 50}, "workers": 2},
        {"factory": lambda n: SyncVectorEnv([wrapped] * n)},
        {"factory": lambda n: AsyncVectorEnv([wrapped] * n)},
    ],
    ids=["in process", "workers", "sync", "async"],
)
def test_it_reaches_every_copy_and_its_wrappers(keys):
    with contextlib.closing(GymEnv(3, **keys)) as env:
        env.set_attr("length", 4)
        assert env.get_attr("length") == [4, 4, 4]
        assert first_endings(env) == (4, False)
        env.set_attr("_max_episode_steps", 2)
        assert first_endings(env) == (2, True)
        env.set_attr("fault", [1, 2, 3])  # as long as the batch, and still one value for all
        assert env.get_attr("fault") == [[1, 2, 3]] * 3
        for attempt in (lambda: env.set_attr("lenght", 1), lambda: env.get_attr("lenght")):
            with pytest.raises(RlcoreError, match="no attribute 'lenght'"):
                attempt()
        if env.has_processes:
            with pytest.raises(RlcoreError, match="'length' cannot be sent to a worker"):
                env.set_attr("length", threading.Lock())
        assert env.get_attr("length") == [4, 4, 4]


def test_copies_do_not_share_a_value_and_a_property_without_a_setter_is_refused():
    env = GymEnv(2, factory=Counter)
    env.set_attr("fault", [])
    first, second = env.get_attr("fault")
    assert first is not second
    with pytest.raises(RlcoreError, match="'unwrapped' cannot be set"):
        env.set_attr("unwrapped", None)


def test_a_native_vector_env_keeps_one_for_all_its_copies():
    env = GymEnv(2, factory=lambda n: Countdown(n))
    env.set_attr("cut", True)
    assert env.get_attr("cut") == [True, True]
    env.reset(0)
    env.step(np.ones((2, 1), np.float32))
    assert env.step(np.zeros((2, 1), np.float32)).truncated[0]


def env():
    return BaseWrapper(Scripted([("a", 0, 0), ("b", 0, 0)]))


def test_it_reaches_a_pettingzoo_game_under_its_wrappers():
    game = make_env("pettingzoo", 2, id=__name__, opponent="random", side="first")
    game.set_attr("ending", "truncations")
    assert game.get_attr("ending") == ["truncations"] * 2
    assert first_endings(game, action=1) == (1, True)
    with pytest.raises(RlcoreError, match=r"no attribute 'endings'\. The nearest is 'ending'"):
        game.set_attr("endings", 1)


def test_a_batch_env_of_ones_own_sets_what_it_has():
    class Own(BatchEnv):
        name, num_envs, level, reset, step = "own", 2, 0, None, None

    own = Own()
    own.set_attr("level", 3)
    assert (own.level, own.get_attr("level")) == (3, [3, 3])
    with pytest.raises(RlcoreError, match="own: It has no attribute 'speed'"):
        own.set_attr("speed", 1)


def test_a_compiled_env_sets_only_what_its_code_reads():
    cartpole = CartPole(2, 500)
    cartpole.set_attr("max_episode_steps", 3)
    assert cartpole.get_attr("max_episode_steps") == [3, 3]
    assert first_endings(cartpole) == (3, True)
    with pytest.raises(RlcoreError, match=r"cannot be set to 2\.5"):
        cartpole.set_attr("max_episode_steps", 2.5)
    with pytest.raises(RlcoreError, match=r"no attribute 'num_envs'.*\['max_episode_steps'\]"):
        cartpole.set_attr("num_envs", 1)
    with pytest.raises(RlcoreError, match=r"no attribute 'outcomes'.*\['max_steps'\]"):
        make_env("last_hit", 1).set_attr("outcomes", 0)


def test_lane_changes_from_one_script_to_another():
    def played(lane):
        lane.reset(0)
        for _ in range(300):
            lane.step(np.zeros((2, 4), np.float32))
        return lane.obs.tobytes()

    lane = make_env("lane", 2, opponent="easy")
    against_easy = played(lane)
    lane.set_attr("opponent", "hard")
    assert lane.get_attr("opponent") == ["hard", "hard"]
    assert against_easy != played(lane) == played(make_env("lane", 2, opponent="hard"))
    with pytest.raises(RlcoreError, match="cannot change from hard to self"):
        lane.set_attr("opponent", "self")
