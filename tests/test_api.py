"""`rlcore.train`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import rlcore
from rlcore.algorithms.a2c import A2C
from rlcore.algorithms.dqn import DQN
from rlcore.app.config.compose import compose_config
from rlcore.storage.folder import RunFolder
from tests.helpers import weights_of
from tests.sweeps.toys import Fragile

QUICK = {"eval": {"episodes": 2, "times": 0}, "log_points": 1, "threads": 1, "compiled": False}


class MyDQN(DQN):
    pass


def test_it_makes_the_run_that_the_command_would(tmp_path):
    agent = rlcore.train(
        {"name": "ppo", "lr": 0.01},
        "cartpole",
        network={"hidden": (8,)},
        gamma=np.float64(0.5),
        overrides=["total_steps=512"],
        run_dir=tmp_path,
        **QUICK,
    )
    typed = "env=cartpole algo.lr=0.01 network.hidden=[8] gamma=0.5 total_steps=512"
    quick = "eval.episodes=2 eval.times=0 log_points=1 threads=1 compiled=false"
    assert RunFolder(tmp_path).config() == compose_config(f"{typed} {quick}".split())
    assert agent.value(np.ones(4)) == rlcore.load(tmp_path).value(np.ones(4))


def test_a_subclass_starts_from_the_settings_of_its_parent(tmp_path):
    rlcore.train(MyDQN, "cartpole", total_steps=1008, run_dir=tmp_path, **QUICK)
    ours, parent = RunFolder(tmp_path).config(), compose_config(["algo=dqn", "env=cartpole"])
    assert ours["algo"] == parent["algo"] | {"name": "MyDQN", "_target_": f"{__name__}.MyDQN"}


def test_ctrl_c_saves_a_run_on_a_factory_and_resume_finishes_it(tmp_path):
    keys = {"num_envs": 1, "total_steps": 256, "algo": {"rollout_steps": 16, "lr": 0.01}}
    with pytest.raises(KeyboardInterrupt):
        rlcore.train(env=lambda: Fragile("SIGINT"), run_dir=tmp_path, **keys, **QUICK)
    assert RunFolder(tmp_path).summary()["steps"] == 48
    agent = rlcore.train(env=Fragile, resume=tmp_path)
    assert RunFolder(tmp_path).summary()["steps"] == 256
    assert agent.act(np.zeros(1)) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"env": Fragile()}, "lambda"),
        ({"algo": Fragile}, "env=MyEnv"),
        ({"init": 3}, "a run folder, a file or an agent"),
        ({"env_factory": Fragile}, "nearest real one is env"),
        ({"overrides": {"env.kwargs.thing": object()}}, "cannot be stored"),
    ],
)
def test_a_slip_says_what_to_write(tmp_path, keys, message):
    with pytest.raises(rlcore.RlcoreError, match=message):
        rlcore.train(run_dir=tmp_path, **keys)


def test_init_brings_its_network_and_hooks_attach(tmp_path):
    first = rlcore.train("ppo", "cartpole", total_steps=512, run_dir=tmp_path / "a", **QUICK)
    steps, tags = [], set()
    agent = rlcore.train(
        "a2c",  # whose preset has another network
        "cartpole",
        init=tmp_path / "a",
        total_steps=640,
        run_dir=tmp_path / "b",
        on_evaluation=lambda step, scores, agent: steps.append(step) or True,
        on_charts=lambda step, scalars: tags.update(scalars),
        **QUICK | {"eval": {"episodes": 2, "times": 2}},
    )
    assert RunFolder(tmp_path / "b").config()["network"]["hidden"] == [32, 32]
    assert (first.summary["stopped_by"], agent.summary["stopped_by"]) == (None, "on_evaluation")
    assert steps == [agent.summary["steps"]] and {"loss/value", "eval/return"} <= tags
    with pytest.raises(rlcore.RlcoreError, match=r"cannot change on resume.*init="):
        rlcore.train(resume=tmp_path / "a", gamma=0.5)


def test_an_agent_as_init_is_kept_in_the_new_run_and_a_refused_run_leaves_nothing(tmp_path):
    keys = {"total_steps": 16, "num_envs": 2, "quiet": True, **QUICK}
    first = rlcore.train("a2c", "cartpole", network={"hidden": [5]}, run_dir=tmp_path / "a", **keys)
    with torch.no_grad():
        for weight in first.model.parameters():
            weight += 1  # so that only the object has these weights
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(rlcore.RlcoreError, match="observation space"):
        rlcore.train("a2c", "acrobot", init=first, run_dir=tmp_path / "b", **keys)
    assert not list(tmp_path.iterdir())

    algo = {"name": "a2c", "lr": 1e-9}
    second = rlcore.train(algo, "cartpole", init=first, run_dir=tmp_path / "b", **keys)
    with pytest.raises(rlcore.RlcoreError, match="already holds a run"):
        rlcore.train("a2c", "cartpole", init=second, run_dir=tmp_path / "b", **keys)
    kept = Path(RunFolder(tmp_path / "b").config()["init"])
    assert kept.is_relative_to(tmp_path / "b")
    assert torch.equal(weights_of(rlcore.load(kept)), weights_of(first))
    assert torch.allclose(weights_of(second)[-5:], weights_of(first)[-5:], atol=1e-4)


class Mine(A2C):
    pass


@pytest.mark.parametrize("env", ["CartPole-v1", "CartPole"])
def test_the_call_that_began_a_run_resumes_it(tmp_path, env):
    keys = {"eval": {"times": 0, "episodes": 1}, "threads": 1, "compiled": False, "quiet": True}
    rlcore.train(Mine, env, total_steps=64, run_dir=tmp_path, **keys)
    agent = rlcore.train(Mine, env, total_steps=128, resume=tmp_path, **keys)
    assert agent.summary["steps"] == 128
    with pytest.raises(rlcore.RlcoreError, match=r"algo\S* cannot change on resume"):
        rlcore.train(A2C, env, resume=tmp_path)
    with pytest.raises(rlcore.RlcoreError, match="env cannot change on resume"):
        rlcore.train(Mine, "Acrobot-v1", resume=tmp_path)
