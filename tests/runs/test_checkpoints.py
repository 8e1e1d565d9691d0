import hashlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import rlcore
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.runs.hooks import Hooks
from rlcore.runs.loading import open_run
from rlcore.runs.start import resume_run, train_run
from rlcore.storage.checkpoint import FORMAT, read_checkpoint, write_checkpoint
from rlcore.storage.folder import RunFolder
from tests.helpers import ALL_DEEP, assert_same, config_of, train


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    train(folder, "algo=a2c env=cartpole total_steps=6400 eval.times=5 compiled=false")
    return folder


@pytest.fixture
def run(trained, tmp_path):
    return RunFolder(shutil.copytree(trained, tmp_path / "theirs"))


def test_arrays_of_every_kind_come_back(tmp_path):
    arrays = [np.zeros((0, 3)), np.array(2**63 + 1, np.uint64), np.eye(3, dtype=bool)[::2].T]
    state = {"arrays": arrays, "rng": np.random.default_rng(0).bit_generator.state}
    write_checkpoint(tmp_path / "file.pt", state)
    loaded = read_checkpoint(tmp_path / "file.pt")
    assert_same(loaded, state | {"format": FORMAT})
    assert [(a.shape, a.dtype) for a in loaded["arrays"]] == [(a.shape, a.dtype) for a in arrays]


@pytest.mark.parametrize("algo", ALL_DEEP)
def test_a_checkpoint_alone_acts_as_in_training(tmp_path, algo):
    seen = []
    hooks = Hooks(on_evaluation=lambda step, scores, agent: seen.append(agent))
    env = "pendulum" if algo == "sac" else "lane"
    config = config_of(f"algo={algo} env={env} total_steps=1200 num_envs=2 eval.episodes=1")
    config["compiled"] = False  # the loaded agent too, which then needs no recording
    if algo == "sac":
        config["algo"]["learning_starts"] = 1100
    train_run(config, tmp_path / "run", quiet=True, hooks=hooks)
    run = open_run(shutil.move(RunFolder(tmp_path / "run").last, tmp_path / "agent.pt"))
    rollout = Collector(run.make_env(1), run.agent, 0).steps(20)
    for obs, mask in zip(rollout.obs[:, 0], rollout.mask[:, 0], strict=True):
        mask = mask if len(mask) else None
        assert run.agent.act(obs, mask) == pytest.approx(seen[0].act(obs, mask), abs=1e-5)
        assert run.agent.value(obs, mask) == pytest.approx(seen[0].value(obs, mask), abs=1e-4)


def test_best_is_the_agent_with_the_highest_evaluation(run):
    curve = run.summary()["curve"]
    best = {point["steps"]: point["return_mean"] for point in curve}[open_run(run.best).steps]
    assert best == max(point["return_mean"] for point in curve)


def test_any_flipped_bit_or_lost_tail_is_refused(run):
    good = run.last.read_bytes()
    for place in np.linspace(0, len(good) - 1, 40).astype(int):
        flipped = good[:place] + bytes([good[place] ^ 4]) + good[place + 1 :]
        for damaged in (flipped, good[:place]):
            run.last.write_bytes(damaged)
            with pytest.raises(RlcoreError, match="damaged"):
                rlcore.load(run.path)
    with pytest.raises(RlcoreError, match="damaged"):
        resume_run(run.path, {})


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_failed_write_leaves_the_previous_checkpoint(run):
    import resource

    good, limits = run.last.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) // 2, limits[1]))
    try:
        with pytest.raises(RlcoreError, match=r"Cannot write .*last.pt"):
            resume_run(run.path, {"total_steps": 9000}, quiet=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert run.last.read_bytes() == good
    assert set(run.last.parent.iterdir()) == {run.best, run.last}


def test_a_run_whose_first_checkpoint_could_not_be_written_starts_over(tmp_path):
    (obstacle := tmp_path / "checkpoints").touch()
    with pytest.raises(RlcoreError, match="Cannot write"):
        train(tmp_path, "algo=a2c env=cartpole total_steps=64")
    obstacle.unlink()
    assert resume_run(tmp_path, {}, quiet=True)["status"] == "finished"


def test_a_newer_format_is_refused(run):
    write_checkpoint(run.last, read_checkpoint(run.last) | {"format": FORMAT + 1})
    with pytest.raises(RlcoreError, match="Upgrade rlcore"):
        rlcore.load(run.path)


def test_objects_are_not_unpickled(run, tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"format": FORMAT, "config": Payload()}, run.last)
    content = run.last.read_bytes()
    run.last.write_bytes(content + hashlib.sha256(content).digest())
    with pytest.raises(RlcoreError, match="plain data"):
        rlcore.load(run.path)
    assert not (tmp_path / "ran").exists()


def rewrite(run, part, node):
    state = read_checkpoint(run.last)
    state["config"][part] = node
    write_checkpoint(run.last, state)
    run.write_config(state["config"])


@pytest.mark.parametrize("part", ["algo", "env", "network"])
@pytest.mark.parametrize(
    ("target", "refusal"),
    [
        ("os.mkdir", "not a module that a config may name"),
        ("numpy.save", "not a subclass"),
        ("numpy.f2py.__main__.main", "not a module that a config may name"),
        ("planted.Thing", "never imported from a run's own folder"),
        ("theirs.planted.Thing", "never imported from a run's own folder"),
    ],
)
def test_no_other_target_is_called_or_imported(run, tmp_path, monkeypatch, part, target, refusal):
    (run.path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    monkeypatch.syspath_prepend(run.path)
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(run, part, {"name": "x", "_target_": target, "path": str(tmp_path / "ran")})
    for use in (lambda: open_run(run.path).make_env(1), lambda: resume_run(run.path, {})):
        with pytest.raises(RlcoreError, match=refusal):
            use()
    assert not (tmp_path / "ran").exists()


def test_interpolations_stay_text(run, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    rewrite(run, "env", run.config()["env"] | {"name": "${oc.env:SECRET}"})
    assert resume_run(run.path, {}, quiet=True)["env"] == "${oc.env:SECRET}"
    assert not any(b"hunter2" in f.read_bytes() for f in run.path.rglob("*") if f.is_file())
