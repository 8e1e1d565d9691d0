"""`agent.save` and `rlcore.evaluate`."""

import json
import pickle
import shutil
import sys
from pathlib import Path

import pytest

import rlcore
from rlcore.app.evaluate import evaluate as evaluate_command
from rlcore.errors import RlcoreError
from rlcore.runs.hooks import Hooks
from rlcore.runs.loading import open_run
from rlcore.runs.start import train_run
from rlcore.storage.folder import RunFolder
from tests.helpers import Steady, assert_same, config_of, train

SHORT = "algo=a2c env=cartpole total_steps=256 compiled=false"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    train(folder, SHORT)
    return folder


def test_a_saved_agent_is_the_one_in_memory(trained, tmp_path):
    agent = rlcore.load(trained)
    agent.save(tmp_path / "new" / "agent.pt")
    next(agent.model.parameters()).data += 1
    agent.greedy = False
    agent.save(tmp_path / "new" / "agent.pt")
    loaded = open_run(tmp_path / "new" / "agent.pt")
    assert_same(loaded.agent.state_dict(), agent.state_dict())
    assert (loaded.steps, loaded.agent.greedy) == (256, False)
    assert train(tmp_path / "next", SHORT, f"init={loaded.path}")["status"] == "finished"


def test_a_hook_that_saves_and_evaluates_changes_nothing(trained, tmp_path):
    scores = {}

    def hook(step, _, agent):
        agent.save(tmp_path / f"{step}.pt")
        scores[step] = rlcore.evaluate(agent, 3)

    config = config_of(SHORT, "eval.times=2")
    train_run(config, tmp_path / "run", quiet=True, hooks=Hooks(hook))
    assert_same(rlcore.load(tmp_path / "run").state_dict(), rlcore.load(trained).state_dict())
    assert [open_run(tmp_path / f"{step}.pt").steps for step in scores] == [128, 256]
    assert scores[128] == rlcore.evaluate(tmp_path / "128.pt", 3)


def test_a_projects_own_checkpoints_folder_does_not_hide_its_modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("mine.py").write_text("from rlcore.networks.torsos import Auto\n")
    train(Path("run"), SHORT, "network._target_=mine.Auto")
    agent = rlcore.load("run")
    for _ in range(2):
        agent.save("checkpoints/best.pt")
    monkeypatch.delitem(sys.modules, "mine")
    assert_same(rlcore.load("checkpoints/best.pt").state_dict(), agent.state_dict())


@pytest.mark.parametrize("name", ["checkpoints/last.pt", "checkpoints/best.pt", "config.yaml", "."])
def test_no_file_of_a_run_is_replaced(trained, tmp_path, name):
    run = RunFolder(shutil.copytree(trained, tmp_path / "run"))
    with pytest.raises(RlcoreError, match=r"part of a run|is a folder"):
        rlcore.load(trained).save(run.path / name)
    assert run.last.read_bytes() == RunFolder(trained).last.read_bytes()


def test_evaluate_agrees_with_the_command(trained, tmp_path):
    keys = ["seed=7", "greedy=false", "max_episode_steps=15"]
    evaluate_command([f"run={trained}", "episodes=9", *keys, f"output={tmp_path / 'scores.json'}"])
    expected = json.loads((tmp_path / "scores.json").read_bytes())
    assert expected["episodes"] == 9 and expected["episodes_cut"]
    as_dict = {"greedy": False, "max_episode_steps": 15}
    for scores in (
        rlcore.evaluate(trained, 9, keys),
        rlcore.evaluate(rlcore.load(trained), 9, as_dict, seed=7),
    ):
        assert json.loads(json.dumps(scores)) == expected


def test_an_env_from_a_function_is_remembered_or_given_again(tmp_path):
    seen = []
    hooks = Hooks(lambda step, scores, agent: seen.append(agent))
    train_run(config_of(SHORT, "env=gym"), tmp_path, lambda: Steady(4), True, hooks)
    assert rlcore.evaluate(seen[0], 2)["return_mean"] == 4
    assert rlcore.evaluate(tmp_path, 2, env=lambda: Steady(6))["return_mean"] == 6
    changes = {"env.id": "tests.helpers:Steady", "env.kwargs.length": 5}
    assert rlcore.evaluate(seen[0], 2, changes)["return_mean"] == 5
    with pytest.raises(RlcoreError, match="give it again"):
        rlcore.evaluate(tmp_path)
    assert pickle.loads(pickle.dumps(seen[0].origin)).steps == 256


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"episodes": 0}, "episodes"),
        ({"overrides": {"sead": 1}}, "nearest real one is seed"),
        ({"overrides": ["seed"]}, "key=value"),
        ({"overrides": ["seed=[1"]}, "Cannot read"),
        ({"overrides": {"env.gravity": 1}}, "no key env.gravity"),
        ({"video": "play.gif"}, "a key of evaluate.py"),
        ({"env": Steady}, "cannot take a function"),
    ],
)
def test_bad_arguments_are_named(trained, arguments, message):
    with pytest.raises(RlcoreError, match=message):
        rlcore.evaluate(trained, **arguments)
