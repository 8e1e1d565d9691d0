import copy
import pickle
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env

import rlcore.envs  # noqa: F401
from rlcore.envs.lane.scripts import Script
from rlcore.errors import RlcoreError
from rlcore.native.random import streams


def play(env, obs, info, steps=10_000):
    """`hard` plays. Returns the rewards, and the last observation and info."""
    rng, rewards = streams(0, 1), []
    for _ in range(steps):
        assert np.array_equal(info["action_mask"], env.unwrapped.action_masks())
        action = Script("hard").choose(obs[None], info["action_mask"][None], rng)[0].astype(int)
        obs, reward, terminated, truncated, info = env.step(action)
        rewards.append(reward)
        if terminated or truncated:
            break
    return rewards, obs, info


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", ["Lane-v0", "LastHit-v0", "Maze-v0"])
def test_gymnasiums_own_checks_pass(name):
    check_env(gymnasium.make(f"rlcore/{name}").unwrapped)


def test_lanes_mask_is_one_that_its_action_space_samples_with():
    env = gymnasium.make("rlcore/Lane-v0")
    env.action_space.seed(0)
    _, info = env.reset(seed=0)
    starts = np.cumsum([0, *env.action_space.nvec[:-1]])
    for _ in range(30):
        action = env.action_space.sample(info["action_mask"])
        assert info["action_mask"][starts + action].all()
        info = env.step(action)[4]


def test_the_last_picture_shows_the_last_step():
    env = gymnasium.make("rlcore/Maze-v0", layout="S.G", slip=0, render_mode="rgb_array")
    right = env.unwrapped.batch.mdp.action_names.index("right")
    env.reset(seed=0)
    pictures = [env.render()]
    for last in (False, True):
        assert env.step(right)[2] is last
        pictures.append(env.render())
    assert len({picture.tobytes() for picture in pictures}) == 3


def test_the_last_info_has_the_result_and_the_picture_stays_on_that_match():
    env = gymnasium.make("rlcore/Lane-v0", opponent="easy", side="blue", render_mode="rgb_array")
    start = env.reset(seed=0)
    opening = env.render()
    rewards, _, info = play(env, *start)
    assert info["win"] is True and info["towers"] == 1
    assert info["kills"] >= info["deaths"] == 0 and info["last_hits"] > 0
    terms = [value for name, value in info.items() if name.startswith("reward/")]
    assert sum(terms) == pytest.approx(sum(rewards), abs=1e-3)
    assert not np.array_equal(env.render(), opening)
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_plays_on_exactly_and_independently(clone):
    env = gymnasium.make("rlcore/Lane-v0", opponent="hard")
    _, obs, info = play(env, *env.reset(seed=1), steps=150)
    twin = clone(env)
    assert play(env, obs, info, 300)[0] == play(twin, obs, info, 300)[0]
    assert play(env, *env.reset(), 200)[0] == play(twin, *twin.reset(), 200)[0]


def test_one_reward_weight_can_be_changed_alone():
    results = []
    for keys in ({}, {"reward": {"last_hit": 1.1}}):
        env = gymnasium.make("rlcore/Lane-v0", **keys)
        rewards, _, info = play(env, *env.reset(seed=0))
        results.append(sum(rewards))
    assert results[1] - results[0] == pytest.approx(info["last_hits"], abs=1e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"oponent": "hard"}, "nearest real one is opponent"),
        ({"opponent": "expert"}, "expert is not allowed: it should be easy, normal, hard"),
        ({"reward": {"kil": 1}}, "reward.kill"),
        ({"opponent": "self"}, "needs an agent in training"),
    ],
)
def test_a_bad_key_is_named(keys, message):
    with pytest.raises(RlcoreError, match=message):
        gymnasium.make("rlcore/Lane-v0", **keys).reset()


def test_a_finite_mdp_shows_its_table():
    table = gymnasium.make("rlcore/LastHit-v0").unwrapped.P
    danger = sum(chance for chance, state, *_ in table[0][0] if state == 1)
    assert danger == pytest.approx(0.7)


def test_registering_imports_neither_numba_nor_torch():
    code = "import sys, rlcore.envs; sys.exit('numba' in sys.modules or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
