"""Runs the command in each example's docstring, from the examples folder as a user would."""

import ast
import json
import re
import shlex
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlcore
from rlcore.app.train import train
from rlcore.runs.start import resume_run
from rlcore.storage.checkpoint import read_checkpoint
from tests import helpers
from tests.helpers import assert_same, charts_of

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(name, *overrides):
        docstring = ast.get_docstring(ast.parse(Path(name).read_text()))
        program, *arguments = shlex.split(docstring.splitlines()[-1])
        assert program == "rlcore-train"
        quick = [f"hydra.run.dir={tmp_path}", "threads=1", "eval.times=0", "log_points=2"]
        assert train([*arguments, *quick, *overrides]) == 0
        return json.loads((tmp_path / "summary.json").read_text())["eval"]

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


@pytest.mark.parametrize("name", ["shared_trunk.py", "curiosity.py", "rmsprop.py"])
def test_an_example_is_public_and_resumes_exactly(tmp_path, monkeypatch, name):
    source = (EXAMPLES / name).read_text()
    assert not re.search(r"\._(?!replace|target_)", source)
    monkeypatch.syspath_prepend(EXAMPLES)
    _, *arguments = ast.get_docstring(ast.parse(source)).splitlines()[-1].split()
    settings = *arguments, "num_envs=4 algo.rollout_steps=16 total_steps=640 eval.times=2"
    helpers.train(tmp_path / "whole", *settings)
    helpers.train(tmp_path / "parts", *settings, "stop_at=-1e9")
    resume_run(tmp_path / "parts", {"stop_at": None}, quiet=True)
    whole, parts = (read_checkpoint(file) for file in tmp_path.glob("*/checkpoints/last.pt"))
    assert_same(whole["agent"], parts["agent"])
    assert_same(whole["training"]["algorithm"], parts["training"]["algorithm"])
