"""Runs the command in each example's docstring, from the examples folder as a user would."""

import ast
import re

import gymnasium
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlcore
from rlcore.runs.start import resume_run
from rlcore.storage.checkpoint import read_checkpoint
from tests import helpers
from tests.examples.conftest import EXAMPLES
from tests.helpers import assert_same, charts_of


def command_of(name):
    return ast.get_docstring(ast.parse((EXAMPLES / name).read_text())).splitlines()[-1]


@pytest.fixture
def run_example(run_command):
    def run(name, *overrides):
        return run_command(command_of(name), "eval.episodes=20", *overrides)["eval"]

    return run


def test_a_custom_env_is_learned_and_played_again(run_example, tmp_path):
    assert run_example("courier.py")["return_mean"] > 0.85  # the shortest routes earn 0.875

    agent, env = rlcore.load(tmp_path), gymnasium.make("Courier-v0", size=4)
    obs, _ = env.reset(seed=0)
    distance = abs(obs["courier"] - obs["parcel"]).sum()
    for _ in range(distance + 1):
        obs, _, delivered, *_ = env.step(agent.act(obs, env.unwrapped.action_masks()))
    assert delivered


def test_a_custom_network_is_trained_and_loaded(run_example, tmp_path):
    assert run_example("residual.py", "total_steps=12288")["return_mean"] > 150  # from 22
    assert len(rlcore.load(tmp_path).model.actor.torso.blocks) == 2


def test_a_custom_loss_is_what_trains(run_example, tmp_path, capsys):
    assert run_example("penalty_ppo.py", "total_steps=12288")["return_mean"] > 150
    assert "Learner: compiled\n" in capsys.readouterr().out
    tags = EventAccumulator(str(tmp_path)).Reload().Tags()["scalars"]
    assert "policy/approx_kl" in tags
    assert "policy/clip_fraction" not in tags


def scalars_of(folder, tag):
    return [point.value for point in charts_of(folder).Scalars(tag)]


def test_a_head_on_a_shared_trunk_is_trained_and_loaded(run_example, tmp_path):
    assert run_example("shared_trunk.py", "total_steps=12288")["return_mean"] > 150
    first, *_, last = scalars_of(tmp_path, "loss/reward")
    model = rlcore.load(tmp_path).model
    assert last < first / 5 and model.critic.torso is model.actor.torso
    assert "Learner: compiled\n" in (tmp_path / "train.log").read_text()


def test_curiosity_is_trained_and_stays_out_of_the_return(run_example, tmp_path):
    run_example("curiosity.py", "total_steps=16384", "normalize.observations=false")
    first, *_, last = scalars_of(tmp_path, "loss/surprise")
    assert last < first / 2
    lengths = scalars_of(tmp_path, "episode/length")
    assert scalars_of(tmp_path, "episode/return") == [-length for length in lengths]


def test_curiosity_trains_on_images(tmp_path, monkeypatch):
    def pictures():
        space = gymnasium.spaces.Box(0, 255, (12, 12, 3), np.uint8, seed=0)
        picture = space.sample()
        return gymnasium.wrappers.TransformObservation(helpers.Steady(), lambda _: picture, space)

    monkeypatch.syspath_prepend(EXAMPLES)
    settings = "algo._target_=curiosity.CuriousPPO +algo.bonus=0.5 network.hidden=[8] num_envs=2"
    helpers.train(tmp_path, settings, "algo.rollout_steps=8 total_steps=64", factory=pictures)
    first, *_, last = scalars_of(tmp_path, "loss/surprise")
    assert last < first / 2


def test_another_optimiser_is_what_trains(run_example, tmp_path):
    assert run_example("rmsprop.py", "total_steps=20000")["return_mean"] > 100
    saved = read_checkpoint(tmp_path / "checkpoints" / "last.pt")["training"]["algorithm"]
    assert "square_avg" in saved["learners"]["learner"]["state"]["0"]


QUICKLY = (
    "num_envs=4 algo.rollout_steps=16 total_steps=640 eval.episodes=1 eval.periodic_episodes=1"
)
# A Gymnasium env restarts on resume. So one plays a built-in env, and the other whole episodes.
RESUMABLE = {
    "prioritized.py": "env=cartpole algo.learning_starts=64 algo.buffer_size=200",
    "lagrangian.py": "algo.rollout_steps=20 algo.cost_limit=0.1",
}


@pytest.mark.parametrize("name", ["shared_trunk.py", "curiosity.py", "rmsprop.py", *RESUMABLE])
def test_an_example_is_public_and_resumes_exactly(tmp_path, run_command, name):
    source = (EXAMPLES / name).read_text()
    assert not re.search(r"\._(?!replace|target_)", source)
    settings = f"{QUICKLY} eval.times=2 eval.greedy=true {RESUMABLE.get(name, '')}".split()
    run_command(command_of(name), *settings, folder=tmp_path / "whole")
    run_command(command_of(name), *settings, "stop_at=-1e9", folder=tmp_path / "parts")
    assert read_checkpoint(tmp_path / "parts/checkpoints/last.pt")["steps"] < 640
    resume_run(tmp_path / "parts", {"stop_at": None}, quiet=True)
    whole, parts = (read_checkpoint(file) for file in tmp_path.glob("*/checkpoints/last.pt"))
    assert_same(whole["agent"], parts["agent"])
    assert_same(whole["training"]["algorithm"], parts["training"]["algorithm"])
