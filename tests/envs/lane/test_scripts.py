"""A short form of the table that benchmarks/lane_opponents.py measures in full."""

import numpy as np
import pytest

from benchmarks.lane_opponents import EVERY_ACTION, Repeater
from rlcore.envs.builtin import make_env
from rlcore.envs.lane.match import play_matches
from rlcore.envs.lane.rules import STAT_NAMES
from rlcore.envs.lane.scripts import Script
from rlcore.native.random import streams

WIN, LOSS, ILLEGAL = map(STAT_NAMES.index, ("win_rate", "loss_rate", "illegal_actions"))


@pytest.mark.parametrize(("stronger", "weaker"), [("normal", "easy"), ("hard", "normal")])
def test_the_stronger_script_wins(stronger, weaker):
    stats = play_matches(Script(stronger), weaker, 200, seed=0)
    assert stats[:, WIN].mean() >= 0.75
    assert not stats[:, ILLEGAL].any()


def test_normal_against_itself_is_even_and_mostly_decided():
    wins, losses = play_matches(Script("normal"), "normal", 400, seed=0)[:, [WIN, LOSS]].sum(0)
    assert abs(wins - losses) < 3 * np.sqrt(wins + losses)
    assert wins + losses >= 0.7 * 400


def test_mindless_play_does_not_beat_normal():
    assert play_matches("random", "normal", 100, seed=0)[:, WIN].mean() <= 0.02
    assert not play_matches(Repeater(EVERY_ACTION), "normal", len(EVERY_ACTION), 0)[:, WIN].any()


def test_a_script_plays_the_same_from_the_observation_alone():
    inside, outside = (play_matches(Script("hard"), red, 8, 0) for red in ("easy", Script("easy")))
    assert np.array_equal(inside, outside)


def test_the_player_gets_both_sides():
    env = make_env("lane", 200)
    env.reset(0)
    assert 70 < env.states["side"].sum() < 130
    assert (env.obs == env.obs[0]).all()
    env.step(Script("hard").choose(env.obs, env.mask, streams(0, 200)))
    assert (env.obs == env.obs[0]).all()
