import signal
from types import SimpleNamespace

import pytest

from rlcore.errors import RlcoreError
from rlcore.runs.start import resume_run
from rlcore.runs.trainer import Trainer
from rlcore.storage.checkpoint import read_checkpoint
from rlcore.storage.folder import RunFolder
from tests.helpers import DEEP, Steady, assert_same, charts_of, train

SHORT = "num_envs=4 total_steps=2400 eval.times=3 eval.periodic_episodes=1 log_points=10"
MEMORY = "network=gru network.memory_size=8 network.sequence_length=3"
IN_PYTORCH = "compiled=false network.hidden=[8] algo.rollout_steps=8"
SETTINGS = {
    "ppo": "algo.rollout_steps=32 algo.epochs=2",
    "a2c": "",
    "reinforce": "algo.max_episode_steps=60",
    "dqn": "algo.learning_starts=100 algo.buffer_size=700 algo.n_step=3 algo.target_sync_steps=70",
}


@pytest.fixture
def at_steps(monkeypatch):
    """Schedules `action(trainer)` for the end of the update that passes each of the steps."""
    iterate = Trainer.iterate

    def schedule(action, *steps):
        waiting = list(steps)

        def iterate_and_act(trainer):
            iterate(trainer)
            if waiting and trainer.steps >= waiting[0]:
                del waiting[0]
                action(trainer)

        monkeypatch.setattr(Trainer, "iterate", iterate_and_act)

    return schedule


def learned(folder):
    """All of the last checkpoint but its clock, and its copy of the charts of the loss."""
    state = read_checkpoint(RunFolder(folder).last)
    for clock in ("seconds", "charted", "time"):
        del state["training"]["monitor"][clock]
    # A point of these is a mean over the gradient steps since the last, or since a resume.
    for tag in ("loss/total", "weights/norm", "policy/approx_kl", "policy/entropy"):
        state["training"]["monitor"]["witness"]["charts"].pop(tag, None)
    return state


@pytest.mark.parametrize(
    "settings",
    [
        *(f"algo={algo} env=lane {SETTINGS[algo]}" for algo in DEEP),
        *(f"algo={algo} env=cartpole {SETTINGS[algo]} {IN_PYTORCH}" for algo in DEEP),
        f"algo=pqn env=cartpole num_envs=8 {IN_PYTORCH}",
        f"env=pendulum compiled=false {SETTINGS['ppo']}",
        "algo=sac env=pendulum algo.learning_starts=100 algo.buffer_size=700 algo.actor_every=2"
        " algo.rollout_steps=8 algo.gradient_steps=3 network.hidden=[16]",
        f"{MEMORY} env=lane {SETTINGS['ppo']}",
        f"{MEMORY} algo=reinforce env=cartpole {SETTINGS['reinforce']} compiled=false",
    ],
    ids=lambda settings: " ".join(settings.split()[:2]),
)
def test_stopped_and_resumed_twice_is_one_run(tmp_path, at_steps, settings):
    whole = train(tmp_path / "whole", SHORT, settings)
    signals = iter([signal.SIGINT, signal.SIGTERM])
    at_steps(lambda _: signal.raise_signal(next(signals)), 500, 1300)
    summaries = [train(tmp_path / "parts", SHORT, settings)]
    summaries += [resume_run(tmp_path / "parts", {}, quiet=True) for _ in range(2)]

    assert [summary["status"] for summary in summaries] == ["interrupted"] * 2 + ["finished"]
    assert_same(learned(tmp_path / "whole"), learned(tmp_path / "parts"))
    assert summaries[-1]["eval"] == whole["eval"]
    assert summaries[-1]["findings"] == whole["findings"]


def test_after_a_crash_the_charts_are_one_unbroken_curve(tmp_path, at_steps):
    settings = SHORT, "algo=a2c env=cartpole", IN_PYTORCH
    train(tmp_path / "whole", *settings)
    # A checkpoint at step 500, then charts that run on to step 1500 with none.
    at_steps(lambda _: signal.raise_signal(signal.SIGINT), 500)
    train(tmp_path / "parts", *settings)
    at_steps(lambda _: 1 / 0, 1500)
    with pytest.raises(ZeroDivisionError):
        resume_run(tmp_path / "parts", {}, quiet=True)
    assert RunFolder(tmp_path / "parts").summary()["status"] == "failed"
    resume_run(tmp_path / "parts", {}, quiet=True)

    for tag in ("episode/return", "advantage/std", "eval/return"):
        whole, parts = (charts_of(tmp_path / name).Scalars(tag) for name in ("whole", "parts"))
        assert [(p.step, p.value) for p in parts] == [(p.step, p.value) for p in whole]


def test_a_finished_run_goes_further_on_the_other_learner(tmp_path):
    train(tmp_path, "algo=a2c env=cartpole total_steps=640")
    summary = resume_run(tmp_path, {"total_steps": 1280, "compiled": False}, quiet=True)
    assert (summary["steps"], summary["learner"]) == (1280, "PyTorch (compiled=false)")
    assert learned(tmp_path)["training"]["algorithm"]["learners"]["learner"]["steps"] == 20
    assert resume_run(tmp_path, {}, quiet=True)["eval"] == summary["eval"]
    assert [point["steps"] for point in summary["curve"]] == [640, 1280]
    assert [point.step for point in charts_of(tmp_path).Scalars("eval/return")] == [640, 1280]
    with pytest.raises(RlcoreError, match="below the 1,280 steps"):
        resume_run(tmp_path, {"total_steps": 100})


def test_an_env_that_cannot_be_saved_restarts_and_says_so(tmp_path):
    train(tmp_path, "algo=dqn total_steps=16 algo.learning_starts=0", factory=Steady)
    with pytest.raises(RlcoreError, match="Python function"):
        resume_run(tmp_path, {})
    resume_run(tmp_path, {"total_steps": 64}, Steady, quiet=True)
    assert "its episodes restart" in RunFolder(tmp_path).log_file.read_text()
    assert {point.value for point in charts_of(tmp_path).Scalars("episode/length")} == {3}


def test_an_edited_config_is_not_ignored(tmp_path):
    train(tmp_path, "algo=a2c env=cartpole total_steps=64")
    folder = RunFolder(tmp_path)
    folder.write_config(folder.config() | {"gamma": 0.5})
    with pytest.raises(RlcoreError, match=r"gamma in .*config.yaml is not what"):
        resume_run(tmp_path, {})


def test_a_run_is_neither_overwritten_nor_written_twice(tmp_path):
    train(tmp_path, "algo=a2c env=cartpole total_steps=64")
    before = RunFolder(tmp_path).last.read_bytes()
    with pytest.raises(RlcoreError, match="already holds a run"):
        train(tmp_path, "env=cartpole")
    with RunFolder(tmp_path).locked(), pytest.raises(RlcoreError, match="Another process"):
        resume_run(tmp_path, {"total_steps": 128})
    assert RunFolder(tmp_path).last.read_bytes() == before


@pytest.mark.parametrize("compiled", ["compiled=true", "compiled=false"])
@pytest.mark.parametrize("algo", ["a2c", "dqn"])
def test_divergence_names_the_step_and_keeps_the_last_good_checkpoint(
    tmp_path, at_steps, algo, compiled
):
    at_steps(lambda trainer: setattr(trainer.algorithm, "lr", 1e38), 128)
    settings = "algo.learning_starts=0" if algo == "dqn" else ""
    with pytest.raises(RlcoreError, match=r"diverged .* at step 192\b"):
        overrides = f"algo={algo} env=cartpole algo.rollout_steps=8 checkpoint_seconds=1e-9"
        train(tmp_path, overrides, settings, compiled)
    saved = learned(tmp_path)
    assert saved["steps"] == 128
    assert all(weights.isfinite().all() for weights in saved["agent"]["model"].values())
    assert RunFolder(tmp_path).summary()["status"] == "failed"


def test_slow_checkpoints_take_under_a_tenth_of_the_run(tmp_path, monkeypatch):
    """On a clock by which an update takes ten seconds, and a checkpoint seven."""
    seconds = {"iterate": 0, "save": 0}

    def taking(owner, name, duration):
        method = getattr(owner, name)

        def timed(self):
            method(self)
            seconds[name] += duration

        monkeypatch.setattr(owner, name, timed)

    taking(Trainer, "iterate", 10)
    taking(Trainer, "save", 7)
    clock = SimpleNamespace(monotonic=lambda: sum(seconds.values()))
    monkeypatch.setattr("rlcore.runs.trainer.time", clock)
    train(tmp_path, "algo=a2c env=cartpole total_steps=4000")
    assert 4 * 7 <= seconds["save"] < seconds["iterate"] / 10
