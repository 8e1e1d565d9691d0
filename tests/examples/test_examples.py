"""Runs the command in each example's docstring, from the examples folder as a user would."""

import ast
import json
import shlex
import sys
from pathlib import Path

import gymnasium
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlcore
from rlcore.cli.train import train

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
