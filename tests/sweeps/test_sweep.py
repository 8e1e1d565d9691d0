"""Real sweeps of tiny runs, in this process and through the launchers."""

import csv
import itertools
import json
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import joblib
import psutil
import pytest
import torch
from filelock import FileLock
from hydra.core.plugins import Plugins

import rlcore
from rlcore.algorithms.ppo import PPO
from rlcore.app.config.compose import compose_config
from rlcore.app.evaluate import evaluate
from rlcore.app.train import train
from rlcore.errors import RlcoreError
from rlcore.storage.folder import RunFolder
from rlcore.sweeps import workers
from rlcore.sweeps.folder import Job, Manifest, SweepFolder
from rlcore.sweeps.launch import Launcher
from tests.helpers import weights_of

QUICK = "eval.episodes=2 eval.times=0 log_points=1 algo.rollout_steps=16 algo.epochs=1 threads=1"
FRAGILE = f"env=tests.sweeps.toys:Fragile num_envs=1 total_steps=96 compiled=false {QUICK}"
FINISHED = {"status": "finished", "steps": 1, "eval": {"return_mean": 0.0}}


class MyPPO(PPO):
    pass


@pytest.fixture
def sweep(tmp_path):
    return lambda typed: train(["-m", *shlex.split(typed), f"hydra.sweep.dir={tmp_path}"])


def summary(run):
    return json.loads((run / "summary.json").read_bytes())


def report(folder):
    return list(csv.DictReader((folder / "report.csv").read_text("utf-8").splitlines()))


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


@pytest.mark.usefixtures("directly")
def test_a_sweep_may_grow_but_not_change_and_its_folder_is_its_own(sweep, tmp_path):
    assert sweep(f"{FRAGILE} gamma=0.5") == sweep(f"{FRAGILE} gamma=0.5 seed=0,1") == 0
    assert len(list(tmp_path.glob("*/summary.json"))) == 2
    with pytest.raises(RlcoreError, match=r"another sweep.*gamma=0.5, not 0.9"):
        sweep(f"{FRAGILE} gamma=0.9 seed=0,1")
    with pytest.raises(RlcoreError, match="holds a sweep"):
        train([*FRAGILE.split(), f"hydra.run.dir={tmp_path}"])
    with FileLock(tmp_path / ".lock"), pytest.raises(RlcoreError, match="Another process"):
        sweep(f"{FRAGILE} gamma=0.5 seed=0,1")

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

    def run(launcher, jobs, progress):
        launched.extend((launcher.workers, job.config["threads"]) for job in jobs)

    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    monkeypatch.setattr(Launcher, "run", run)
    sweep(f"{typed} hydra/launcher=joblib")
    assert set(launched) == {(processes, threads)}


def test_a_dead_worker_fails_only_its_own_job_and_the_rest_stay_parallel(
    sweep, tmp_path, monkeypatch
):
    batches = []

    def send(launcher, jobs, processes):
        batches.append([job.swept["gamma"] for job in jobs])
        for job in jobs:
            if job.swept["gamma"] == 0.2:
                return RuntimeError("the process died")
            launcher.folder.run(job).write_summary({"status": "finished", "steps": 1, "eval": {}})

    monkeypatch.setattr(Launcher, "_send", send)
    assert sweep("gamma=.1,.2,.3,.4,.5 hydra/launcher=joblib hydra.launcher.n_jobs=2") == 1
    assert batches == [[0.1, 0.2, 0.3, 0.4, 0.5], [0.2], [0.3], [0.4, 0.5]]
    assert [row["failed"] for row in report(tmp_path)] == ["0", "1", "0", "0", "0"]


@pytest.fixture
def given_to_launcher(monkeypatch):
    """The config and the task with which Hydra makes its launcher, which then runs nothing."""
    given = {}
    launcher = SimpleNamespace(launch=lambda *_, **__: [])
    monkeypatch.setattr(Plugins, "instantiate_launcher", lambda _, **k: given.update(k) or launcher)
    return given


def test_each_worker_takes_a_gpu_with_the_fewest(sweep, tmp_path, monkeypatch):
    tasks = []
    monkeypatch.setattr("rlcore.app.multirun.hydra_main", lambda _, task, __: tasks.append(task))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")
    sweep("seed=0,1,2 hydra/launcher=joblib hydra.launcher.n_jobs=3")
    gpus = tasks[0].gpus

    monkeypatch.setattr(workers, "_claims", [])
    assert [workers.claim_gpu(tmp_path, gpus) for _ in range(3)] == ["5", "7", "5"]
    workers._claims.pop(1).release()  # as when that worker dies
    assert workers.claim_gpu(tmp_path, gpus) == "7"


def test_slurm_gets_a_jobs_cpus_and_keys_that_refer_to_ours(sweep, given_to_launcher):
    pytest.importorskip("submitit")
    keys = "hydra.launcher.setup=[mine] hydra.launcher.comment=${env.name}"
    sweep(f"threads=3 hydra/launcher=submitit_slurm {keys}")
    launcher = given_to_launcher["config"].hydra.launcher
    assert launcher.setup == ["export SRUN_CPUS_PER_TASK=3", "mine"]
    assert (launcher.cpus_per_task, launcher.max_num_timeout, launcher.comment) == (3, 20, "lane")


def test_a_parallel_job_is_the_run_that_it_is_alone_and_no_worker_outlives_a_killed_sweep(
    tmp_path, request
):
    typed = f"-m {FRAGILE} total_steps=96,1e9 hydra/launcher=joblib hydra.launcher.n_jobs=2"
    command = [sys.executable, "train.py", *typed.split(), f"hydra.sweep.dir={tmp_path}/parallel"]
    done, busy = (tmp_path / "parallel" / f"total_steps-{steps}" for steps in (96, 10**9))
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

    assert train([*FRAGILE.split(), f"hydra.run.dir={tmp_path}/alone"]) == 0
    assert train(["-m", *FRAGILE.split(), "seed=1,0", f"hydra.run.dir={tmp_path}/turns"]) == 0
    runs = done, tmp_path / "alone", tmp_path / "turns" / "seed-0", tmp_path / "turns" / "seed-1"
    *same, other = (weights_of(rlcore.load(run)).numpy().tobytes() for run in runs)
    assert len(set(same)) == 1 and other not in same


def test_jobs_may_differ_in_their_shorthands_and_presets(sweep, tmp_path, monkeypatch):
    trained = []

    def train_run(config, run_dir, **_):
        trained.append(config)
        RunFolder(run_dir).write_summary(FINISHED)
        return FINISHED

    monkeypatch.setattr("rlcore.runs.start.train_run", train_run)
    algos = "DQN", f"{__name__}.MyPPO"
    assert sweep(f"algo={','.join(algos)} env.opponent=normal,self") == 0
    pairs = itertools.product(algos, ("normal", "self"))
    assert trained == [compose_config([f"algo={a}", f"env.opponent={o}"]) for a, o in pairs]
    assert not list(tmp_path.glob(".jobs*"))


@pytest.mark.parametrize(
    ("typed", "edit"),
    [
        ("algo=value_iteration env=mdp env.file={file}", "another env.text"),
        (f"{FRAGILE} +env.kwargs.data=[{{file}}]", "data=.* has changed"),
    ],
)
@pytest.mark.usefixtures("directly")
def test_a_sweep_is_not_continued_on_an_edited_file(sweep, tmp_path, request, typed, edit):
    file = shutil.copy(request.config.rootpath / "examples" / "machine.yaml", tmp_path)
    typed = typed.format(file=file)
    assert sweep(f"{typed} seed=0") == sweep(f"{typed} seed=0") == 0
    Path(file).write_text(Path(file).read_text().replace("10", "11") + "# edited")
    with pytest.raises(RlcoreError, match=edit):
        sweep(f"{typed} seed=0,1")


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
