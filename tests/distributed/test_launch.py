"""How ranks find each other and their devices, and what a restarted command does."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from gymnasium.spaces import Box, Discrete

import rlcore
from rlcore import distributed
from rlcore.app.train import train
from rlcore.errors import RlcoreError
from rlcore.runs import restarts
from rlcore.runs.build import build_setup
from rlcore.runs.trainer import Trainer
from rlcore.storage.folder import RunFolder
from tests.helpers import config_of

QUICK = "algo=a2c env=cartpole compiled=false threads=1 num_envs=2 total_steps=64 eval.times=0"
QUICK += " eval.episodes=1 log_points=1 algo.rollout_steps=8 checkpoint_seconds=1e-9"


def test_ranks_meet_afresh_in_a_store_that_earlier_attempts_have_used(monkeypatch):
    store = torch.distributed.HashStore()

    def attempt(*ranks):
        with ThreadPoolExecutor() as pool:
            return set(pool.map(lambda rank: distributed.agree_on_prefix(store, rank, 3), ranks))

    first, second = attempt(0, 1, 2), attempt(2, 1, 0)
    assert len(first) == len(second) == 1 and first != second
    monkeypatch.setattr(distributed, "SECONDS_TO_CALL_DEAD", 0.1)
    with pytest.raises(RuntimeError, match="Rank 1 is missing"):
        attempt(0)


@pytest.mark.parametrize(
    ("here", "there", "backend"),
    [(True, True, "cpu:gloo,cuda:nccl"), (False, True, "gloo"), (True, False, "gloo")],
)
def test_nccl_is_asked_for_only_where_every_rank_has_it(monkeypatch, here, there, backend):
    store, asked = torch.distributed.HashStore(), []
    store.set("attempt/nccl/1", str(there))
    monkeypatch.setattr(distributed, "rank_count", lambda: 2)
    monkeypatch.setattr(distributed, "agree_on_prefix", lambda *_: "attempt")
    monkeypatch.setattr("atexit.register", lambda _: None)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.distributed.is_nccl_available", lambda: here)
    monkeypatch.setattr("torch.distributed.rendezvous", lambda _: iter([(store, 0, 2)]))
    monkeypatch.setattr("torch.distributed.init_process_group", lambda b, **_: asked.append(b))
    distributed.join_ranks.__wrapped__()
    assert asked == [backend]


@dataclasses.dataclass
class TwoMachines(distributed.Ranks):
    other_lacks_a_gpu: bool
    count = 2

    def any(self, *flags):
        return tuple(flag or self.other_lacks_a_gpu for flag in flags)


@pytest.mark.parametrize(("lacks", "device"), [(False, "cuda"), (True, "cpu")])
def test_auto_takes_gpus_only_if_every_machine_has_them(monkeypatch, lacks, device):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    config, spaces = config_of("env=cartpole network.hidden=[512]"), (Box(0, 1, (1,)), Discrete(2))
    assert build_setup(config, *spaces, ranks=TwoMachines(lacks)).device == device


def by_command(*words):
    train([*QUICK.split(), *words])


def by_script(*words):
    rlcore.train(overrides=[*QUICK.split(), *words])


@pytest.mark.parametrize(
    ("start", "folder", "job", "count"),
    [
        (by_command, [], "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"),
        (by_script, ["hydra.run.dir=runs/mine"], "SLURM_JOB_ID", "SLURM_RESTART_COUNT"),
    ],
)
def test_a_restarted_command_carries_its_run_on(tmp_path, monkeypatch, start, folder, job, count):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setenv(job, "17")
    iterate = Trainer.iterate

    def as_a_new_process(*words):
        restarts._begun.clear()
        start(*folder, *words)

    with monkeypatch.context() as crashing, pytest.raises(ZeroDivisionError):
        crashing.setattr(Trainer, "iterate", lambda t: iterate(t) if t.steps < 32 else 1 / 0)
        as_a_new_process()
    monkeypatch.setenv(count, "1")
    as_a_new_process()
    (run,) = map(RunFolder, Path("runs").iterdir())
    as_a_new_process()
    assert run.log_file.read_text().count("Resuming") == 1
    assert run.summary()["status"] == "finished" and "from step 32" in run.log_file.read_text()

    if folder:  # which another job, or other settings, still may not take over
        with pytest.raises(RlcoreError, match="already holds a run"):
            as_a_new_process("seed=1")
        monkeypatch.setenv(job, "18")
        with pytest.raises(RlcoreError, match="already holds a run"):
            as_a_new_process()
