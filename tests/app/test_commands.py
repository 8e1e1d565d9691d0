"""`train.py` and `evaluate.py`, as they are typed."""

import json
import shlex
import subprocess
import sys

import pytest

from rlcore.app.evaluate import evaluate
from rlcore.app.train import train
from rlcore.errors import RlcoreError

QUICK = "env=cartpole total_steps=512 eval.episodes=3 eval.times=0 log_points=1 threads=1"
QUICK += " compiled=false"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A working directory with two runs of one command under runs/."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        same_second = "hydra.run.dir=runs/${now:%Y}_${hydra.job.name}"
        assert [train([*QUICK.split(), same_second]) for _ in range(2)] == [0, 0]
    return folder


@pytest.fixture
def runs(home, monkeypatch):
    monkeypatch.chdir(home)
    return sorted(run.relative_to(home) for run in (home / "runs").iterdir())


@pytest.mark.parametrize(
    ("typed", "code", "start"),
    [
        ("train.py --help", 0, "Train an agent"),
        ("train.py -m gamma=99,0", 1, "Error: gamma=99"),
        ("evaluate.py run=nowhere", 1, "Error: There is no run folder"),
    ],
)
def test_help_and_faults_need_no_slow_import(request, tmp_path, typed, code, start):
    script, *arguments = typed.split()
    command = [sys.executable, "-X", "importtime", request.config.rootpath / script, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    lines = done.stderr.splitlines()
    imported = {line.split()[-1] for line in lines if line.startswith("import time:")}
    message = [line for line in lines if not line.startswith("import time:")]
    assert "yaml" in imported
    assert not imported & {"torch", "numba", "numpy", "gymnasium"}
    assert (done.returncode, len(message)) == (code, code)
    assert (done.stdout or message[0]).startswith(start)
    assert not list(tmp_path.iterdir())


def test_runs_that_start_together_get_folders_of_their_own(runs):
    assert [run.name.partition("_")[2] for run in runs] == ["ppo_cartpole", "ppo_cartpole-2"]


def test_evaluate_takes_the_newest_run_and_repeats_with_its_seed(runs, tmp_path, capsys):
    results = []
    for seed in (7, 7, 8):
        assert evaluate(["episodes=5", f"seed={seed}", f"output={tmp_path}/a,b/result.json"]) == 0
        results.append(json.loads((tmp_path / "a,b" / "result.json").read_bytes()))
    assert "The newest run is runs" in capsys.readouterr().out
    assert results[0] == results[1] != results[2]
    assert results[0]["episodes"] == 5
    assert results[0].keys() == json.loads((runs[0] / "summary.json").read_bytes())["eval"].keys()


def test_evaluate_takes_a_checkpoint_and_changes_to_the_env(runs, tmp_path):
    typed = f"run={runs[0]}/checkpoints/best.pt env.max_episode_steps=4 video={tmp_path}/v.gif"
    assert evaluate([*typed.split(), f"output={tmp_path}/r.json"]) == 0
    assert json.loads((tmp_path / "r.json").read_bytes())["length_mean"] == 4
    assert (tmp_path / "v.gif").read_bytes().startswith(b"GIF")


def test_resume_may_raise_total_steps_and_repeat_what_the_run_has(runs):
    assert train([f"resume={runs[0]}", "total_steps=1024", "env=cartpole", "seed=0"]) == 0
    assert json.loads((runs[0] / "summary.json").read_bytes())["steps"] == 1024


@pytest.mark.parametrize(
    ("command", "typed", "message"),
    [
        (train, "device=cuda:99", "device=cuda:99"),
        (train, "env=gym", "env.id="),
        (train, "--gamma=0.9", "key=value"),
        (train, "mine.yaml", "--config-name mine.yaml"),
        (train, "seed=0,1", "Add -m"),
        (train, "hydra/launcher=joblib", "add -m"),
        (train, "hydra.run.dir={run}", "already holds a run"),
        (train, "resume=nowhere", "does not exist"),
        (train, "resume={run} gamma=0.1", "gamma cannot change"),
        (train, "resume={run} total_step=1", "nearest real one is total_steps"),
        (evaluate, "{run}", "type run="),
        (evaluate, "episode=2", "nearest real one is episodes"),
        (evaluate, "episodes=0", "episodes=0"),
        (evaluate, "env.max_episode_step=2", "nearest real one is env.max_episode_steps"),
        (evaluate, "video=play.avi", ".gif or .mp4"),
        (evaluate, "output={run}/summary.json", "part of a run"),
        (evaluate, "output={run}/../{run.name}/config.yaml", "part of a run"),
        (evaluate, "players=[easy,hard] episodes=3", "does not apply"),
    ],
)
def test_a_refusal_changes_no_file(home, runs, command, typed, message):
    def files():
        return {path: path.is_dir() or path.stat().st_mtime_ns for path in home.rglob("*")}

    before = files()
    with pytest.raises(RlcoreError, match=message):
        command(shlex.split(typed.format(run=runs[0])))
    assert files() == before
