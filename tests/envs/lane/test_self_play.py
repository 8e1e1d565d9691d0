"""Opponents that are agents: past selves, and saved runs."""

import signal

import numpy as np
import pytest

import rlcore
from rlcore.app.config.compose import compose_config
from rlcore.envs.builtin import make_env
from rlcore.envs.lane import constants as c
from rlcore.envs.lane.state import rows
from rlcore.errors import RlcoreError
from rlcore.native.random import streams
from rlcore.runs.start import resume_run
from rlcore.runs.trainer import Trainer
from rlcore.storage.checkpoint import read_checkpoint
from rlcore.storage.folder import RunFolder
from tests.helpers import assert_same, charts_of, train

SELF_PLAY = "env=lane env.opponent=self num_envs=3 env.pool.snapshot_steps=900 env.pool.size=3"
SMALL = "network.hidden=[16] algo.rollout_steps=100 algo.epochs=1 eval.episodes=1"


def test_self_play_has_its_own_tuned_settings():
    plain, self_play = (compose_config([f"env.opponent={name}"]) for name in ("hard", "self"))
    assert self_play["total_steps"] > plain["total_steps"]


def test_resume_is_exact_with_the_pool_and_the_scripts_are_charted(tmp_path, monkeypatch):
    settings = SELF_PLAY, SMALL, "total_steps=7200"
    whole = train(tmp_path / "whole", *settings)
    iterate = Trainer.iterate

    def iterate_and_stop(trainer):
        iterate(trainer)
        if trainer.steps in (1500, 6000):  # before the pool is full, and after matches have ended
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Trainer, "iterate", iterate_and_stop)
    parts = [train(tmp_path / "parts", *settings)]
    parts += [resume_run(tmp_path / "parts", {}, quiet=True) for _ in range(2)]
    assert [summary["steps"] for summary in parts] == [1500, 6000, 7200]

    saved, resumed = (read_checkpoint(RunFolder(tmp_path / n).last) for n in ("whole", "parts"))
    assert_same(saved["agent"], resumed["agent"])
    assert_same(saved["training"]["collector"], resumed["training"]["collector"])
    assert len(saved["training"]["collector"]["env"]["opponent"]["versions"]) == 3

    assert list(whole["eval_against"]) == ["normal", "hard", "easy"]
    assert whole["eval"] == whole["eval_against"]["normal"]
    assert charts_of(tmp_path / "whole").Scalars("eval_hard/win_rate")


@pytest.mark.parametrize("algo", ["a2c", "reinforce", "dqn algo.learning_starts=600"])
def test_any_algorithm_can_play_itself(tmp_path, algo):
    brief = "total_steps=1000 eval.episodes=1 eval.max_episode_steps=100 eval.greedy=true"
    summary = train(tmp_path, SELF_PLAY, f"algo={algo}", brief)
    assert summary["status"] == "finished"
    pool = read_checkpoint(RunFolder(tmp_path).last)["training"]["collector"]["env"]["opponent"]
    assert len(pool["versions"]) > 1


def test_a_saved_agent_plays_the_other_side_from_its_own_view(tmp_path):
    train(tmp_path, "env=lane num_envs=2 total_steps=200", SMALL)
    agent, env = rlcore.load(tmp_path), make_env("lane", 8, opponent=str(tmp_path))
    env.reset(0)
    other = np.arange(8), 1 - env.states["side"]
    assert set(other[1]) == {0, 1}
    for _ in range(50):
        team = env.states["teams"][other]
        expected = agent.choose(rows(team["obs"]).copy(), team["mask"] > 0, streams(0, 8), True)
        env.step(np.tile([c.FORWARD, 0, 0, 0], (8, 1)))
        assert np.array_equal(env.states["teams"]["action"][other], expected)


def test_an_agent_of_another_env_is_refused(tmp_path):
    train(tmp_path, "algo=a2c env=cartpole total_steps=64 compiled=false")
    with pytest.raises(RlcoreError, match="cannot play lane"):
        make_env("lane", 1, opponent=str(tmp_path))
