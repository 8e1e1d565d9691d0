"""Real sweeps of tiny runs, in this process and through the launchers."""

import csv
import json
import shlex
from types import SimpleNamespace

import joblib
import numpy as np
import pytest
from filelock import FileLock
from hydra.core.plugins import Plugins

import rlcore
from rlcore.cli.evaluate import evaluate
from rlcore.cli.train import train
from rlcore.errors import RlcoreError
from rlcore.runs.folder import RunFolder

QUICK = "eval.episodes=2 eval.times=0 log_points=1 algo.rollout_steps=16 algo.epochs=1 threads=1"
CARTPOLE = f"env=cartpole total_steps=1024 {QUICK}"
FRAGILE = f"env=tests.sweeps.toys:Fragile num_envs=1 total_steps=96 {QUICK}"


@pytest.fixture
def sweep(tmp_path):
    return lambda typed: train(["-m", *shlex.split(typed), f"hydra.sweep.dir={tmp_path}"])


def summary(run):
    return json.loads((run / "summary.json").read_bytes())


def report(folder):
    return list(csv.DictReader((folder / "report.csv").read_text("utf-8").splitlines()))


def behaviour(run):
    """Exact outputs of both networks, which differ if their weights do."""
    agent, rows = rlcore.load(run), np.random.default_rng(0).normal(size=(16, 4)).astype("f")
    return agent.scores(rows).tobytes(), agent.values(rows, np.ones((16, 2), bool)).tobytes()


def test_a_job_is_the_same_alone_in_a_sweep_and_in_a_parallel_sweep(tmp_path):
    jobs, parallel = f"-m {CARTPOLE} seed=0,1,2", "hydra/launcher=joblib hydra.launcher.n_jobs=2"
    commands = {
        "alone/seed-2": f"{CARTPOLE} seed=2",
        "turns": jobs,
        "parallel": f"{jobs} {parallel}",
    }
    for folder, typed in commands.items():
        assert train([*typed.split(), f"hydra.run.dir={tmp_path / folder}"]) == 0
    assert len({behaviour(run) for run in tmp_path.glob("*/seed-2")}) == 1
    assert len({behaviour(run) for run in tmp_path.glob("*/seed-*")}) == 3
    assert report(tmp_path / "turns") == report(tmp_path / "parallel")


def test_two_jobs_that_fail_are_listed_and_the_third_is_reported(sweep, tmp_path, capsys):
    assert sweep(f"{FRAGILE} +env.kwargs.fault=broken,exit,none") == 1
    printed = capsys.readouterr().out
    for text in (
        printed[printed.index("95% interval  ") :],
        (tmp_path / "report.html").read_text(),
    ):
        assert "ValueError: broken" in text
        assert "the env gave up" in text
        assert "single seed there is no interval" in text
    broken, gave_up, good = report(tmp_path)
    assert "broken" in broken["errors"]
    assert (broken["failed"], gave_up["failed"], good["failed"]) == ("1", "1", "0")
    final = summary(tmp_path / "env.kwargs.fault-none")["eval"]
    assert (float(good["return_mean"]), good["return_mean_low"]) == (final["return_mean"], "")


def test_a_sweep_run_again_skips_finished_jobs_and_resumes_the_rest(sweep, tmp_path, capsys):
    typed = f"{FRAGILE} +env.kwargs.fault=none,SIGINT,SIGTERM +env.kwargs.marker={tmp_path}/once"
    done, stopped, waiting = (
        tmp_path / f"env.kwargs.fault-{f}" for f in ("none", "SIGINT", "SIGTERM")
    )
    assert sweep(typed) == 130
    assert (summary(stopped)["status"], summary(stopped)["steps"]) == ("interrupted", 48)
    assert not waiting.exists()
    written = (done / "summary.json").stat().st_mtime_ns

    advice = capsys.readouterr().out.splitlines()[-1].partition("rlcore-train")[2]
    assert train(shlex.split(advice)) == 0
    assert "Resuming from step 48" in (stopped / "train.log").read_text()
    assert (done / "summary.json").stat().st_mtime_ns == written
    assert [row["seeds"] for row in report(tmp_path)] == ["1", "1", "1"]


def test_a_sweep_may_grow_but_not_change_and_its_folder_is_its_own(sweep, tmp_path):
    assert sweep(f"{CARTPOLE} gamma=0.5") == sweep(f"{CARTPOLE} gamma=0.5 seed=0,1") == 0
    assert len(list(tmp_path.glob("*/summary.json"))) == 2
    with pytest.raises(RlcoreError, match=r"another sweep.*gamma=0.5, not 0.9"):
        sweep(f"{CARTPOLE} gamma=0.9 seed=0,1")
    with pytest.raises(RlcoreError, match="holds a sweep"):
        train([*CARTPOLE.split(), f"hydra.run.dir={tmp_path}"])
    with FileLock(tmp_path / ".lock"), pytest.raises(RlcoreError, match="Another process"):
        sweep(f"{CARTPOLE} gamma=0.5 seed=0,1")

    before = report(tmp_path)
    (tmp_path / "report.csv").unlink()
    assert evaluate([f"run={tmp_path}"]) == 0
    assert report(tmp_path) == before


@pytest.mark.parametrize(
    ("typed", "message"),
    [("gamma=0,99", "gamma=99"), ("gamma=0.9,0.90", "twice"), ("seed=range(1e9)", "10,000")],
)
def test_one_bad_job_means_that_nothing_trains(sweep, tmp_path, typed, message):
    with pytest.raises(RlcoreError, match=message):
        sweep(typed)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("typed", "processes", "threads"),
    [("seed=range(9)", 4, 1), ("seed=0,1", 2, 2), ("seed=range(9) threads=2", 2, 2)],
)
def test_parallel_jobs_share_four_cores(sweep, monkeypatch, typed, processes, threads):
    launched = []

    def launch(root, folder, waiting):
        launched.extend((root.hydra.launcher.n_jobs, j.config["threads"]) for j in waiting.values())

    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    monkeypatch.setattr("rlcore.sweeps.sweep.launch", launch)
    sweep(f"{typed} hydra/launcher=joblib")
    assert set(launched) == {(processes, threads)}


def test_a_dead_worker_fails_only_its_own_job_and_the_rest_stay_parallel(
    sweep, tmp_path, monkeypatch
):
    batches = []

    def launch(jobs, initial_job_idx):
        batches.append([int(number) for number, _ in jobs])
        for number, name in jobs:
            if number == "1":
                raise RuntimeError("the process died")
            RunFolder(tmp_path / name).write_summary({"status": "finished", "steps": 1, "eval": {}})

    launcher = SimpleNamespace(launch=launch)
    monkeypatch.setattr(Plugins, "instantiate_launcher", lambda *_: launcher)
    assert sweep("gamma=.1,.2,.3,.4,.5 hydra/launcher=joblib hydra.launcher.n_jobs=2") == 1
    assert batches == [[0, 1, 2, 3, 4], [1], [2], [3, 4]]
    assert [row["failed"] for row in report(tmp_path)] == ["0", "1", "0", "0", "0"]


def test_a_job_that_submitit_pre_empts_is_requeued_and_resumes(
    sweep, tmp_path, monkeypatch, request
):
    pytest.importorskip("submitit")
    monkeypatch.chdir(request.config.rootpath)  # from where the job can import the env
    faults = f"+env.kwargs.fault=SIGUSR2 +env.kwargs.marker={tmp_path}/once"
    assert sweep(f"{FRAGILE} {faults} hydra/launcher=submitit_local") == 0
    assert "Resuming from step 48" in (tmp_path / "job" / "train.log").read_text()
    assert "Requeued job" in "".join(log.read_text() for log in tmp_path.glob(".submitit/*/*.out"))
