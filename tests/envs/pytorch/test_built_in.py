"""The built-in games in PyTorch, against the games whose rules they have."""

import numpy as np
import pytest
import torch
from mpe2 import simple_spread_v4
from pettingzoo.classic.connect_four import connect_four
from PIL import Image

import rlcore
from rlcore.app.config.compose import compose_config
from rlcore.app.evaluate import evaluate
from rlcore.envs.builtin import make_env
from rlcore.runs.parts import Parts
from tests.helpers import train

# A match that fills the board with no four in a line.
DRAW = [0, 1] * 3 + [1, 0] * 3 + [2, 3] * 3 + [3, 2] * 3 + [4, 5] * 3 + [6] * 6 + [5, 4] * 3


def test_connect_four_agrees_with_pettingzoos_move_for_move():
    matches, rng = make_env("connect_four", 16).matches, np.random.default_rng(0)
    codec, theirs = matches.seats.observations, [connect_four.raw_env() for _ in range(16)]
    assert codec.space == theirs[0].observation_space("player_0")
    for game in theirs:
        game.reset()
    results = []
    for move in range(100):
        actions = np.zeros((16, 2, 1), np.float32)
        for n, game in enumerate(theirs):
            seat = game.possible_agents.index(game.agent_selection)
            seen = game.observe(game.agent_selection)
            assert matches.to_move[n].tolist() == [seat == 0, seat == 1]
            assert (matches.obs[n, seat] == codec.encode(seen)).all()
            assert (matches.mask[n, seat] == seen["action_mask"]).all()
            is_scripted = n == 0 and move < len(DRAW)
            column = DRAW[move] if is_scripted else rng.choice(np.flatnonzero(seen["action_mask"]))
            actions[n, seat] = column
            game.step(column)
        played = matches.play(actions)
        for n, game in enumerate(theirs):
            assert played.reward[n].tolist() == list(game.rewards.values())
            assert played.terminated[n].tolist() == list(game.terminations.values())
            if played.over[n]:
                results.append(game.rewards["player_0"])
                game.reset()
    assert matches.describe_backend() == "compiled" and set(results) == {-1, 0, 1}


def test_spread_agrees_with_mpe2s_step_for_step():
    matches, theirs = make_env("spread", 1).matches, simple_spread_v4.parallel_env()
    rng, world, collisions = np.random.default_rng(0), theirs.unwrapped.world, 0
    for seed in range(8):
        theirs.reset(seed=seed)
        for _ in range(25):
            # From their state at every step, since a collision magnifies float32's rounding.
            held = matches.arrays()
            held["state.position"][0] = [agent.state.p_pos for agent in world.agents]
            held["state.velocity"][0] = [agent.state.p_vel for agent in world.agents]
            held["state.landmarks"][0] = [landmark.state.p_pos for landmark in world.landmarks]
            actions = rng.integers(5, size=3)
            played = matches.play(np.float32(actions).reshape(1, 3, 1))
            views, paid, _, cut, _ = theirs.step(dict(zip(theirs.agents, actions, strict=True)))
            assert played.last_obs[0] == pytest.approx(np.array([*views.values()]), abs=1e-4)
            assert played.reward[0] == pytest.approx([*paid.values()], abs=1e-4)
            assert played.truncated[0].tolist() == [*cut.values()]
            collisions += len(set(paid.values())) > 1
    assert matches.describe_backend() == "compiled" and collisions


@pytest.mark.parametrize(
    "env", ["env=connect_four", "env=pettingzoo env.id=pettingzoo.classic.connect_four_v3"]
)
def test_connect_four_gets_convolutions(env):
    run = Parts(compose_config([*env.split(), "num_envs=2", "compiled=false"]), None)
    run.close()
    assert any(isinstance(part, torch.nn.Conv2d) for part in run.agent.model.actor.modules())


def test_a_matchs_last_position_outlives_the_next_ones_first_move():
    env = make_env("connect_four", 1, opponent="random", side="second")
    env.reset(0)
    while not env.step(env.mask.argmax(1)).terminated[0]:
        pass
    assert env.record()["discs"].sum() == 1 and env.record(ended=True)["discs"].sum() >= 7


@pytest.mark.parametrize("env", ["connect_four", "spread"])
def test_a_match_is_filmed_and_has_what_if_values(tmp_path, env):
    train(tmp_path, f"env={env} total_steps=64 num_envs=4 algo.rollout_steps=8 compiled=false")
    assert evaluate([f"run={tmp_path}", f"video={tmp_path}/match.gif", "episodes=2"]) == 0
    assert Image.open(tmp_path / "match.gif").n_frames >= 5
    episode = rlcore.play_episode(tmp_path)
    last = episode.what_if(len(episode) - 1, rollouts=20, tail=0.9)
    assert sum(choice.taken for choice in last.choices) == 1 and np.isfinite(last.value)
