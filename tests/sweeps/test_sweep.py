"""Real sweeps of tiny runs, in this process and through the launchers."""

import csv
import json
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import psutil
import pytest
import torch
import yaml
from filelock import FileLock
from hydra.core.plugins import Plugins

import rlcore
from rlcore.app.config.compose import compose_config
from rlcore.app.evaluate import evaluate
from rlcore.app.train import train
from rlcore.errors import RlcoreError
from rlcore.storage.folder import RunFolder
from rlcore.sweeps import workers
from rlcore.sweeps.folder import Job, Manifest, SweepFolder
from rlcore.sweeps.launch import Launcher

QUICK = "eval.episodes=2 eval.times=0 log_points=1 algo.rollout_steps=16 algo.epochs=1 threads=1"
CARTPOLE = f"env=cartpole total_steps=1024 {QUICK}"
FRAGILE = f"env=tests.sweeps.toys:Fragile num_envs=1 total_steps=96 compiled=false {QUICK}"


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: None)  # slow among all the objects of a test suite
    return lambda typed: train(["-m", *shlex.split(typed), f"hydra.sweep.dir={tmp_path}"])


def summary(run):
    return json.loads((run / "summary.json").read_bytes())


def report(folder):
    return list(csv.DictReader((folder / "report.csv").read_text("utf-8").splitlines()))


def behaviour(run):
    """Exact outputs of both networks, which differ if their weights do."""
    agent, rows = rlcore.load(run), np.random.default_rng(0).normal(size=(16, 4)).astype("f")
    mask = np.ones((16, 2), bool)
    return agent.action_probabilities(rows, mask).tobytes(), agent.values(rows, mask).tobytes()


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
    for text in (printed[printed.index("Failed: ") :], (tmp_path / "report.html").read_text()):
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
    [("seed=range(5)", 4, 1), ("seed=0,1", 2, 2), ("seed=range(5) threads=2", 2, 2)],
)
def test_parallel_jobs_share_four_cores(sweep, monkeypatch, typed, processes, threads):
    launched = []

    def run(launcher, waiting, progress):
        launched.extend(
            (launcher.workers, job.config["threads"]) for job in launcher.folder.read().jobs
        )

    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    monkeypatch.setattr(Launcher, "run", run)
    sweep(f"{typed} hydra/launcher=joblib")
    assert set(launched) == {(processes, threads)}


def test_a_dead_worker_fails_only_its_own_job_and_the_rest_stay_parallel(
    sweep, tmp_path, monkeypatch
):
    batches = []

    def launch(jobs, initial_job_idx):
        names = [job[-1].partition("=")[2] for job in jobs]
        batches.append([int(name[-1]) - 1 for name in names])
        for name in names:
            if name == "gamma-0.2":
                raise RuntimeError("the process died")
            RunFolder(tmp_path / name).write_summary({"status": "finished", "steps": 1, "eval": {}})

    launcher = SimpleNamespace(launch=launch, joblib={}, setup=dict)
    monkeypatch.setattr(Plugins, "instantiate_launcher", lambda *_: launcher)
    assert sweep("gamma=.1,.2,.3,.4,.5 hydra/launcher=joblib hydra.launcher.n_jobs=2") == 1
    assert batches == [[0, 1, 2, 3, 4], [1], [2], [3, 4]]
    assert [row["failed"] for row in report(tmp_path)] == ["0", "1", "0", "0", "0"]


def test_each_worker_takes_a_gpu_with_the_fewest(sweep, tmp_path, monkeypatch):
    launcher = SimpleNamespace(launch=lambda *_, **__: None, joblib={}, setup=dict)
    monkeypatch.setattr(Plugins, "instantiate_launcher", lambda *_: launcher)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    sweep("seed=0,1,2 hydra/launcher=joblib hydra.launcher.n_jobs=3")
    _, folder, gpus = launcher.joblib["initargs"]

    monkeypatch.setattr(workers, "_claims", [])
    assert [workers.claim_gpu(folder, gpus) for _ in range(3)] == ["5", "7", "5"]
    workers._claims.pop(1).release()  # as when that worker dies
    assert workers.claim_gpu(folder, gpus) == "7"


def test_slurms_srun_is_told_of_the_cpus_that_a_job_has(sweep, monkeypatch):
    launcher, asked = SimpleNamespace(launch=lambda *_, **__: None, setup=dict), []
    monkeypatch.setattr(
        Plugins, "instantiate_launcher", lambda *given: asked.append(given[-1]) or launcher
    )
    sweep("threads=3 hydra/launcher=submitit_slurm hydra.launcher.setup=[mine]")
    assert asked[0].hydra.launcher.setup == ["export SRUN_CPUS_PER_TASK=3", "mine"]


def test_no_worker_outlives_a_killed_sweep(tmp_path, request):
    typed = f"-m {FRAGILE} total_steps=96,1e9 hydra/launcher=joblib hydra.launcher.n_jobs=2"
    command = [sys.executable, "train.py", *typed.split(), f"hydra.sweep.dir={tmp_path}"]
    done, busy = (tmp_path / f"total_steps-{steps}" for steps in (96, 10**9))
    with subprocess.Popen(command, cwd=request.config.rootpath, stdout=subprocess.PIPE) as parent:
        assert any(line.startswith(b"Finished") for line in parent.stdout)
        while not (busy / "summary.json").exists():
            time.sleep(0.1)
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
        parent.stdout.read()  # which ends once no process holds the pipe
    alive = psutil.wait_procs(children, timeout=1)[1]
    assert len(children) >= 2 and all(child.status() == "zombie" for child in alive)
    assert (summary(done)["status"], summary(busy)["status"]) == ("finished", "interrupted")
    assert summary(busy)["steps"] > 0


@pytest.mark.parametrize(
    ("typed", "edit"),
    [
        ("algo=value_iteration env=mdp env.file={file}", "another env.text"),
        (f"{FRAGILE} +env.kwargs.marker={{file}}", "marker=.* has changed"),
        (f"{FRAGILE} +env.kwargs.data=[{{file}}]", "data=.* has changed"),
    ],
)
def test_a_sweep_is_not_continued_on_an_edited_file(sweep, tmp_path, request, typed, edit):
    file = shutil.copy(request.config.rootpath / "examples" / "machine.yaml", tmp_path)
    typed = typed.format(file=file)
    assert sweep(f"{typed} seed=0") == sweep(f"{typed} seed=0,1") == 0
    Path(file).write_text(Path(file).read_text().replace("10", "11") + "# edited")
    with pytest.raises(RlcoreError, match=edit):
        sweep(f"{typed} seed=0,1,2")


@pytest.mark.parametrize("name", ["../outside", "{outside}", "link", "..\\outside"])
def test_a_stored_job_cannot_lie_outside_the_folder(tmp_path, name):
    folder, outside = tmp_path / "sweep", tmp_path / "outside"
    typed = ["-m", *FRAGILE.split(), f"hydra.sweep.dir={folder}"]
    outside.mkdir()
    job = Job(name.format(outside=outside), {}, compose_config(FRAGILE.split()))
    SweepFolder(folder).write(Manifest(typed, [job]))
    (folder / "link").symlink_to(outside)
    for command, arguments in ((train, typed), (evaluate, [f"run={folder}"])):
        with pytest.raises(RlcoreError, match="would lie outside"):
            command(arguments)
    assert not list(outside.iterdir())


def test_a_secret_reaches_each_job_and_no_file(sweep, tmp_path, capsys):
    fault = "https://me:hunter22@host"  # the env raises it, as an error that quotes its arguments
    assert sweep(f"{FRAGILE} +env.kwargs.fault={fault} +env.kwargs.marker={tmp_path}/once") == 1
    assert "ValueError: ???" in (tmp_path / "job" / "error.txt").read_text()
    assert "hunter22" not in capsys.readouterr().out
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and b"hunter22" in f.read_bytes()]
    assert sweep(f"{FRAGILE} +env.kwargs.fault={fault} +env.kwargs.marker={tmp_path}/once") == 0


def test_a_sweep_of_the_first_release_grows_with_the_defaults_that_it_had(sweep, tmp_path, request):
    stored = request.config.rootpath / "tests" / "runs" / "format_1" / "sweep"
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    typed = yaml.safe_load((stored / "sweep.yaml").read_bytes())["command"].partition(" -m ")[2]
    assert sweep(typed) == sweep(f"{typed} total_steps=256,1056 compiled=false") == 0
    assert [row["seeds"] for row in report(tmp_path)] == ["1"] * 8
    old, new = (
        RunFolder(tmp_path / f"algo-dqn{end}").config() for end in ("", "_total_steps-1056")
    )
    assert new == old | {"total_steps": 1056, "compiled": False}
    assert new["eval"]["greedy"] is True
    with pytest.raises(RlcoreError, match="another sweep"):
        sweep(typed.replace("num_envs=2", ""))


def test_a_sweep_of_format_2_goes_on_though_a_default_has_changed(sweep, tmp_path, request):
    stored = request.config.rootpath / "tests" / "runs" / "format_2" / "sweep"
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    manifest = yaml.safe_load((stored / "sweep.yaml").read_bytes())
    for job in manifest["jobs"]:
        job["config"]["checkpoint_seconds"] = job["config"]["eval"]["max_episode_steps"] = 77
    (tmp_path / "sweep.yaml").write_text(yaml.safe_dump(manifest))
    assert sweep(" ".join(manifest["command"][2:-1])) == 0


def test_a_job_that_submitit_pre_empts_is_requeued_and_resumes(
    sweep, tmp_path, monkeypatch, request
):
    pytest.importorskip("submitit")
    monkeypatch.chdir(request.config.rootpath)  # from where the job can import the env
    monkeypatch.setenv("SUBMITIT_PREEMPT_SIGNAL", "USR1")
    faults = f"+env.kwargs.fault=SIGUSR1 +env.kwargs.marker={tmp_path}/once"
    assert sweep(f"{FRAGILE} {faults} hydra/launcher=submitit_local") == 0
    assert "Resuming from step 48" in (tmp_path / "job" / "train.log").read_text()
    assert "Requeued job" in "".join(log.read_text() for log in tmp_path.glob(".submitit/*/*.out"))
