import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from rlcore.envs import lane_parallel_env
from rlcore.envs.lane.picture import HEIGHT, WIDTH
from rlcore.envs.lane.scripts import Script
from rlcore.errors import RlcoreError
from rlcore.native.random import streams


def test_pettingzoos_own_checks_pass():
    parallel_api_test(lane_parallel_env(), num_cycles=2000)
    parallel_seed_test(lane_parallel_env, num_cycles=300)


def test_one_sides_win_is_the_others_loss():
    env = lane_parallel_env(render_mode="rgb_array", reward={"win": 100})
    players, rng = {"blue": Script("easy"), "red": Script("hard")}, streams(0, 1)
    obs, infos = env.reset(seed=0)
    while env.agents:
        actions = {
            side: player.choose(obs[side][None], infos[side]["action_mask"][None], rng)[0]
            for side, player in players.items()
        }
        obs, rewards, terminated, _, infos = env.step(actions)
    assert terminated == {"blue": True, "red": True}
    assert infos["red"]["win"] and infos["blue"]["loss"]
    assert rewards["red"] > 90 and rewards["blue"] < -90
    assert infos["red"]["kills"] == infos["blue"]["deaths"] > 0
    assert env.render().shape == (HEIGHT, WIDTH, 3)


def test_the_picture_has_blue_on_the_left_and_follows_the_hero():
    env = lane_parallel_env(render_mode="rgb_array")
    env.reset(seed=0)
    env.match.teams["hero"]["x"][0] = -2
    before = env.render().astype(int)
    left, right = before[:, : WIDTH // 2].mean((0, 1)), before[:, WIDTH // 2 :].mean((0, 1))
    assert left[2] > right[2] and right[0] > left[0]
    env.match.teams["hero"]["y"][0] = 3
    rows, columns = np.nonzero((env.render() != before).any(-1))
    assert columns.min() > 0.4 * WIDTH and columns.max() < 0.5 * WIDTH and rows.min() < HEIGHT / 2


def test_a_missing_action_is_named():
    env = lane_parallel_env()
    env.reset()
    with pytest.raises(RlcoreError, match="'blue' and 'red'"):
        env.step({"blue": [0, 0, 0, 0]})
