"""What people do with any Hydra app."""

import json
import logging
import sys
from pathlib import Path

import pytest
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins

from rlcore.app.config import compose
from rlcore.app.evaluate import evaluate
from rlcore.app.train import train
from rlcore.errors import RlcoreError
from rlcore.storage.folder import RunFolder
from tests.app import hydra_parts
from tests.app.hydra_parts import SEEN, Halving

QUICK = "eval.episodes=1 eval.times=0 log_points=1 threads=1 compiled=false"
TINY = "num_envs=1 total_steps=8 algo.rollout_steps=8 algo.minibatch_size=8 algo.epochs=1"
WITNESS = f"env=tests.app.hydra_parts:Witness {TINY} {QUICK}"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.root, "handlers", [])  # `--info` prints through logging
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    SEEN.clear()


@pytest.mark.parametrize(
    ("command", "typed", "text"),
    [
        (train, "--info defaults env=Maze algo=dqn", "preset/maze/dqn"),
        (train, "--info env=maze", "preset/maze/ppo"),
        (train, "--cfg hydra -m hydra/launcher=joblib", "JoblibLauncher"),
        (train, "--cfg hydra -p hydra.job.chdir hydra.job.chdir=true", "True"),
        (train, "--cfg all env=CartPole-v1", "id: CartPole-v1"),
        (train, "--cfg job -p algo.lr algo.lr=1e-2", "0.01\n"),
        (train, "--hydra-help", "hydra/sweeper: basic, optuna"),
        (evaluate, "--cfg job env.opponent=hard", "opponent: hard"),
    ],
)
def test_flags_that_show_and_stop(capsys, command, typed, text):
    assert command(typed.split()) == 0
    assert text in capsys.readouterr().out
    assert not list(Path().iterdir())


def test_a_job_has_hydras_folder_variables_resolvers_and_files(tmp_path):
    habits = [
        "hydra.run.dir=out/${hydra.job.name}",
        "hydra.job.chdir=true",
        "hydra.job.env_set.WITNESS=seed${seed}",
        "+env.kwargs.note=${hydra:runtime.cwd}/data",
        "hydra.output_subdir=.hydra",
    ]
    assert train([*WITNESS.split(), *habits]) == 0
    folder = tmp_path / "out" / "ppo_Witness"
    assert SEEN[0] == {"cwd": folder, "variable": "seed0", "note": f"{tmp_path}/data"}
    assert RunFolder(folder).summary()["status"] == "finished"
    assert "total_steps=8" in yaml.safe_load((folder / ".hydra" / "overrides.yaml").read_bytes())
    assert Path.cwd() == tmp_path


@pytest.mark.filterwarnings("ignore:.*override_dirname is deprecated")
def test_a_folder_named_after_the_overrides_can_be_typed_back():
    Path("q.yaml").write_text("\n".join(w.replace("=", ": ") for w in WITNESS.split()))
    named = "hydra.run.dir=runs/${hydra.job.override_dirname}"
    assert train(["-cn", "q", "seed=3", "algo.lr=1e-3", named]) == 0
    assert evaluate(["run=runs/algo.lr=1e-3,seed=3"]) == 0
    subdir = "hydra.sweep.subdir=${hydra.job.override_dirname}"
    assert train(["-cn", "q", "-m", "seed=1,2", "hydra.sweep.dir=s", subdir]) == 0
    assert sorted(path.name for path in Path("s").glob("seed*")) == ["seed=1", "seed=2"]


def test_callbacks_and_job_numbers_in_a_sweep():
    habits = [
        "+hydra.callbacks.mine._target_=tests.app.hydra_parts.Recorder",
        "hydra.job.env_set.WITNESS=${hydra.job.num}",
        "+env.kwargs.note=${hydra:runtime.output_dir}",
    ]
    assert train(["-m", *WITNESS.split(), "seed=5,6", "hydra.sweep.dir=s", *habits]) == 0
    calls = [seen for seen in SEEN if isinstance(seen, tuple)]
    assert calls == [("start", 5), ("end", "COMPLETED"), ("start", 6), ("end", "COMPLETED")]
    jobs = {(seen["variable"], seen["note"]) for seen in SEEN if isinstance(seen, dict)}
    assert jobs == {("0", str(Path("s/seed-5").resolve())), ("1", str(Path("s/seed-6").resolve()))}


def test_a_wrapper_may_be_partial():
    wrapper = "{_target_:gymnasium.wrappers.TimeLimit,_partial_:true,max_episode_steps:3}"
    quick = f"env=CartPole-v1 {TINY} {QUICK} hydra.run.dir=run"
    assert train([*quick.split(), f"env.wrappers=[{wrapper}]"]) == 0
    assert RunFolder(Path("run")).summary()["eval"]["length_mean"] == 3


def test_any_sweeper_plug_in_gets_scores_and_a_report(monkeypatch):
    monkeypatch.setitem(sys.modules, Halving.__module__, hydra_parts)
    Plugins.instance().register(Halving)
    node = {"_target_": "hydra_plugins.tests.Halving"}
    ConfigStore.instance().store("halving", node, "hydra/sweeper")
    typed = f"-m {WITNESS} hydra/sweeper=halving hydra.sweep.dir=s"
    with pytest.raises(RlcoreError, match=r"gamma=6"):
        train([*typed.split(), "gamma=interval(0.2,6)"])
    assert train([*typed.split(), "gamma=interval(0.2,0.6)"]) == 0
    summaries = [json.loads(file.read_bytes()) for file in sorted(Path().glob("s/*/summary.json"))]
    assert SEEN[-1] == [summary["eval"]["return_mean"] for summary in summaries]
    rows = Path("s/report.csv").read_text().splitlines()
    assert [row.partition(",")[0] for row in rows] == ["gamma", "0.2", "0.6", "0.4"]


def test_hydras_own_files_hold_no_secret():
    Path("mine.yaml").write_text("hydra: {output_subdir: .hydra}\nenv.kwargs.note.token: in-a-file")
    Path("more").mkdir()
    Path("more/train.yaml").write_text("truth: false")
    typed = "-m -cn mine ~preset hydra.searchpath=[more] hydra/sweeper=basic"
    typed += " seed=0,1 +env.kwargs.note.api_key=typed-in"
    assert train([*WITNESS.split(), *typed.split(), "hydra.sweep.dir=s"]) == 0
    assert SEEN[0]["note"] == {"token": "in-a-file", "api_key": "typed-in"}
    files = {file.name: file.read_bytes() for file in Path("s").rglob("*") if file.is_file()}
    assert {"multirun.yaml", "overrides.yaml", "sweep.yaml", "report.html"} <= files.keys()
    assert not [name for name, data in files.items() if b"in-a-file" in data or b"typed-in" in data]


def test_a_run_is_composed_once_and_validated_once_and_its_callbacks_are_called(monkeypatch):
    calls = []

    def counted(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: calls.append(name) or function(*a, **k))

    counted(type(compose.loader()), "load_configuration")
    counted(compose, "validate")
    callback = "+hydra.callbacks.mine._target_=tests.app.hydra_parts.Recorder"
    assert train([*WITNESS.split(), callback]) == 0
    assert calls == ["load_configuration", "validate"]
    assert [seen for seen in SEEN if isinstance(seen, tuple)] == [
        ("start", 0),
        ("end", "COMPLETED"),
    ]


def test_nothing_uses_hydras_private_modules(request):
    sources = (request.config.rootpath / "rlcore").rglob("*.py")
    assert not [file for file in sources if "hydra._internal" in file.read_text("utf-8")]
