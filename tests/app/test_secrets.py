"""What comes from the environment reaches the user's code, and no file."""

import json
import os
from pathlib import Path
from typing import Literal

import pytest
from omegaconf import OmegaConf
from torch import nn

import rlcore
from rlcore.algorithms.a2c import A2C
from rlcore.app.config.compose import compose_config
from rlcore.app.train import train
from rlcore.errors import RlcoreError
from rlcore.secrets import secrets, without_secrets
from rlcore.storage.folder import RunFolder
from tests.helpers import Steady

SECRET = "opensesame"
QUICK = "algo=a2c compiled=false threads=1 num_envs=2 total_steps=32 eval.times=0 eval.episodes=1"
QUICK += f" log_points=1 env={__name__}:Portal"
LOGIN = "+env.kwargs.login=${oc.env:RL_LOGIN}"
COPIES = []


class Portal(Steady):
    def __init__(self, login, url="", fails=False):
        super().__init__()
        assert type(login) is str and login == SECRET
        COPIES.append(os.environ.get("RL_COPY"))
        self.fault = fails and f"refused {login}"

    def step(self, action):
        if self.fault:
            raise ConnectionError(self.fault)
        return super().step(action)


class Database(Portal):
    def __init__(self, url):
        super().__init__(url.split("/")[2], fails=True)


class Torso(nn.Linear):
    def __init__(self, layout, width: int, pooling: Literal["mean", "max"], hub: str):
        super().__init__(layout.features, width)


class Reporting(A2C):
    def update(self, rollout, steps):
        self.headers = {"Authorization": f"Bearer {SECRET}"}


@pytest.fixture(autouse=True)
def environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RL_LOGIN", SECRET)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.collect", lambda: None)


def leaks():
    paths = list(Path().rglob("*"))
    found = [path for path in paths if path.is_file() and SECRET.encode() in path.read_bytes()]
    return found + [path for path in paths if SECRET in path.name]


def test_a_run_stores_none_even_when_it_is_given_again():
    typed = f"{QUICK} {LOGIN} +env.kwargs.url=db://host/${{env.kwargs.login}}"
    typed += " hydra.output_subdir=.hydra hydra.job.env_set.RL_COPY=${env.kwargs.login}"
    typed += f" algo._target_={__name__}.Reporting hydra.run.dir=run-${{env.kwargs.login}}"
    assert train(typed.split()) == 0
    with pytest.raises(RlcoreError, match=r"Give env.kwargs.login=... env.kwargs.url=... again"):
        train(["resume=run-secret"])
    for login in ("${oc.env:RL_LOGIN}", SECRET):
        again = [f"env.kwargs.login={login}", f"env.kwargs.url={SECRET}"]
        assert train(["resume=run-secret", *again]) == 0
    assert train(["-cn", "run-secret/config.yaml", *again, "hydra.run.dir=repeated"]) == 0
    assert Path("run-secret/.hydra/hydra.yaml").exists() and not leaks()


def test_a_sweep_stores_none_even_of_a_job_that_quotes_it():
    typed = f"-m {QUICK} {LOGIN} +env.kwargs.fails=false,true hydra.sweep.dir=s"
    typed += " hydra.output_subdir=.hydra hydra.job.env_set.RL_COPY=${env.kwargs.login}"
    assert train(typed.split()) == 1
    assert COPIES[-1] == SECRET
    statuses = [json.loads(file.read_bytes())["status"] for file in Path("s").glob("*/*.json")]
    assert sorted(statuses) == ["failed", "finished"] and not leaks()
    assert "refused ???" in next(Path("s").glob("*/error.txt")).read_text()


def test_a_job_hides_a_variable_that_is_only_a_part_of_a_value():
    typed = QUICK.replace("Portal", "Database") + " +env.kwargs.url=db://${oc.env:RL_LOGIN}/table"
    assert train(["-m", *typed.split(), "hydra.sweep.dir=s"]) == 1
    assert "refused ???" in Path("s/job/error.txt").read_text() and not leaks()


def test_the_users_own_app_stores_none():
    config = compose_config(QUICK.split())
    config["env"]["kwargs"] = "${account}"
    cfg = OmegaConf.create(config | {"account": {"login": "${oc.env:RL_LOGIN}"}})
    rlcore.train(cfg, run_dir="run", quiet=True)
    assert RunFolder(Path("run")).config()["env"]["kwargs"] == {"login": "???"} and not leaks()


def test_what_cannot_be_a_secret_is_stored(monkeypatch, tmp_path):
    for name, value in {"N": "7", "POOL": "max", "DATA": tmp_path, "PIN": "4711"}.items():
        monkeypatch.setenv(f"RL_{name}", str(value))
    typed = f"{QUICK} seed=${{oc.env:RL_N}} algo.rollout_steps=${{oc.env:RL_N}}"
    typed += f" network={__name__}.Torso +network.width=${{oc.env:RL_N}}"
    typed += " +network.pooling=${oc.env:RL_POOL} +network.hub=${oc.env:RL_LOGIN}"
    typed += " +env.kwargs.file=${oc.env:RL_DATA}/7.csv +env.kwargs.mode=${oc.env:RL_NO,easy}"
    typed += " +env.kwargs.level=${oc.decode:${oc.env:RL_N}}"
    typed += " +env.kwargs.code=${oc.decode:${oc.env:RL_PIN}}"
    config = compose_config(typed.split())
    assert secrets(config) == {"network.hub": SECRET, "env.kwargs.code": 4711}
    stored = without_secrets(config)
    assert stored["seed"] == stored["network"]["width"] == stored["env"]["kwargs"]["level"] == 7


def test_a_folder_that_is_named_like_a_secret_is_used_as_typed():
    assert train([*QUICK.split(), LOGIN, f"hydra.run.dir={SECRET}/run"]) == 0
    assert RunFolder(Path(SECRET, "run")).holds_run()


def test_which_names_are_those_of_secrets():
    secret = dict.fromkeys(["wandb_key", "db_pass", "PGPASSWORD", "openaiKey", "pass"], "abc")
    secret |= {"key": "9f8e7d6c5b4a39281716", "feed": "https://host/v1?apikey=abc", "my_pass": 1234}
    plain = {"obs_key": "pixels", "action_mask_key": "legal", "forward_pass": "fast"}
    plain |= {"low_pass": 0.5, "n_pass": 3, "allow_pass": True, "bypass": "x", "monkey": "x"}
    assert secrets(secret | plain) == secret
