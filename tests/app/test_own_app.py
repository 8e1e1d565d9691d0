"""A user's own Hydra app gives `train.py`'s run for the same files, or says what to add."""

import sys
from pathlib import Path

import hydra
import pytest

import rlcore
from rlcore.app.config.compose import VERSION, compose_config
from rlcore.app.train import train
from rlcore.errors import RlcoreError
from rlcore.keys.observation_presets import without_waiting

SEARCH_PATH = "hydra: {searchpath: [pkg://rlcore.configs]}\n"
GLOBAL = "# @package _global_\n"
FILES = {
    "config.yaml": f"defaults: [train, _self_]\n{SEARCH_PATH}seed: 4\nalgo: {{adam_eps: 1e-4}}",
    "groups.yaml": f"defaults: [algo: ppo, env: lane, _self_]\n{SEARCH_PATH}mine: {{a: 1}}",
    "dotted.yaml": f"defaults: [train, _self_]\n{SEARCH_PATH}algo.lr: 0.5",
    "algo/wide.yaml": "defaults: [ppo]\nclip: 0.4",
    "algo/fast.yaml": "defaults: [ppo]\nlr: 0.125",
    "algo/soft.yaml": "defaults: [sac]\ntau: 0.5",
    "algo/dqn.yaml": "n_step: 7",
    "env/tough.yaml": "defaults: [lane]\nopponent: hard",
    "network/plain.yaml": "_target_: torch.nn.Identity",
    "preset/gym/ppo.yaml": f"{GLOBAL}total_steps: 77\nalgo: {{lr: 0.25}}",
    "preset/gym/a2c.yaml": "total_steps: 77",
    "preset/taxi/ppo.yaml": f"{GLOBAL}total_steps: 77",
    "preset/maze/wide.yaml": f"{GLOBAL}total_steps: 77",
    "experiment/long.yaml": f"{GLOBAL}defaults: [override /env: maze]\ntotal_steps: 99\nseed: 5",
    "experiment/bare.yaml": "total_steps: 99",
}


@pytest.fixture(autouse=True)
def trained(tmp_path, monkeypatch):
    """The configs of the runs that were started."""
    configs = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "rlcore.runs.start.train_run",
        lambda config, *_, **__: configs.append(config) or {"status": "interrupted"},
    )
    for name, text in FILES.items():
        Path("conf", name).parent.mkdir(parents=True, exist_ok=True)
        Path("conf", name).write_text(text)
    return configs


@pytest.fixture
def own_app(monkeypatch):
    """Returns the message with which `rlcore.train` refused, if it did."""

    def run(typed, config_name="config", change=lambda cfg: cfg):
        refusals = []

        @hydra.main(config_path=str(Path("conf").resolve()), config_name=config_name, **VERSION)
        def app(cfg):
            try:
                rlcore.train(change(cfg))
            except RlcoreError as error:
                refusals.append(str(error))
            except KeyboardInterrupt:
                assert hydra.compose("groups").mine.a == 1  # its Hydra is as it was

        quiet = "hydra/job_logging=none hydra/hydra_logging=none hydra.output_subdir=null"
        monkeypatch.setattr(sys, "argv", ["app.py", *typed.split(), *quiet.split()])
        app()
        return "".join(refusals)

    return run


@pytest.mark.parametrize(
    "typed",
    [
        "env=maze algo=a2c algo.lr=0.5",
        "env=cartpole network=plain",
        "env=gym env.id=CartPole-v1",
        "+experiment=long",
        "env=acrobot algo=fast",
        "env=tough algo=wide preset=lane/ppo",
    ],
)
def test_the_same_files_give_the_same_run(own_app, trained, typed):
    assert own_app(typed) == ""
    train(["--config-dir", "conf", "--config-name", "config", *typed.split()])
    in_app, in_command = trained
    assert in_app == without_waiting(in_command)
    assert in_app["algo"]["adam_eps"] == 1e-4


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("env=tough", "Add preset=lane/ppo"),
        ("env=cartpole algo=wide", "Add preset=cartpole/ppo"),
        ("env.opponent=self", "Add preset=lane_self/ppo"),
        ("env=maze algo=wide", "Start that file with `defaults: [/preset/maze/ppo]`"),
        ("env=acrobot algo=soft", "add any_env=sac"),
        ("algo=fast preset=lane/ppo", "replaces your file's algo.lr=0.125"),
        ("algo=dqn", "Rename it, and start it with `defaults: [dqn]`"),
        ("env=taxi", "Rename it, and start it with `defaults: [/preset/taxi/ppo]`"),
        ("env=gym algo=a2c", "`# @package _global_` as the first line"),
        ("+experiment=bare", "`# @package _global_` as the first line"),
        ("-cn dotted", "write algo.lr as nested keys"),
        ("+gama=0.5", "nearest real one is gamma"),
    ],
)
def test_where_hydra_alone_would_give_another_run_it_says_what_to_add(own_app, typed, message):
    assert message in own_app(typed)


def test_an_app_that_lists_only_groups_has_no_preset_and_may_change_its_config(own_app, trained):
    def change(cfg):
        cfg.algo.lr = 0.5
        return cfg

    assert own_app("env=maze algo=a2c", "groups", change) == ""
    assert trained == [compose_config(["env=maze", "algo=a2c", "algo.lr=0.5", "preset=none"])]
