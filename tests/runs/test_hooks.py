"""`on_evaluation`, `on_charts`, `stop_at`, `quiet` and `read_charts`."""

import numpy as np
import pytest
import torch

import rlcore
from rlcore.errors import RlcoreError
from rlcore.runs.hooks import Hooks
from rlcore.runs.start import resume_run, train_run
from rlcore.storage.folder import RunFolder
from tests.helpers import assert_same, charts_of, config_of, train
from tests.runs import toys

SHORT = "algo=a2c env=cartpole total_steps=1024 eval.times=4 eval.periodic_episodes=2"
EAGER = "compiled=false"  # quicker, where the learner plays no part


def train_with(folder, *overrides, **hooks):
    return train_run(config_of(SHORT, EAGER, *overrides), folder, quiet=True, hooks=Hooks(**hooks))


def test_hooks_see_what_the_run_records(tmp_path):
    evaluations, charted = [], {}
    summary = train_with(
        tmp_path,
        on_evaluation=lambda step, scores, agent: evaluations.append((step, scores, agent)),
        on_charts=lambda step, scalars: charted.update({(t, step): v for t, v in scalars.items()}),
    )
    seen = [{"steps": step, "return_mean": s["return_mean"]} for step, s, _ in evaluations]
    assert seen == summary["curve"] and len(seen) == 4
    assert evaluations[-1][1] == summary["eval"] and evaluations[-1][2].summary == summary
    assert rlcore.load(tmp_path).summary == RunFolder(tmp_path).summary()
    columns = rlcore.read_charts(tmp_path)
    read = dict(
        zip(zip(columns["tag"], columns["step"], strict=True), columns["value"], strict=True)
    )
    assert read == pytest.approx(charted, rel=1e-6)


def test_a_hook_that_draws_random_numbers_changes_nothing(tmp_path):
    def draw(*_):
        np.random.seed(1), torch.rand(1)

    for name, hooks in {"plain": Hooks(), "hooked": Hooks(draw, draw)}.items():
        train_run(config_of(SHORT, "env=gym"), tmp_path / name, toys.Bandit, True, hooks)
    assert_same(*(rlcore.load(tmp_path / name).state_dict() for name in ("plain", "hooked")))


def test_hooks_from_config_stop_the_run_as_finished(tmp_path, monkeypatch):
    monkeypatch.setattr(toys.Recorder, "calls", [])
    summary = train(
        tmp_path,
        SHORT,
        "+on_evaluation._target_=tests.runs.toys.stop_after +on_evaluation.steps=500",
        "+on_charts._target_=tests.runs.toys.Recorder +on_charts.label=mine",
    )
    assert (summary["status"], summary["steps"]) == ("finished", 512)
    assert summary["stopped_by"] == "on_evaluation" and summary["eval"]["episodes"] == 2
    assert toys.Recorder.calls[-1] == ("mine", 512)


@pytest.mark.parametrize(("goal", "steps", "cause"), [(1, 256, "stop_at"), (1e6, 1024, None)])
def test_stop_at(tmp_path, goal, steps, cause):
    summary = train(tmp_path, SHORT, EAGER, f"stop_at={goal}")
    assert (summary["status"], summary["steps"], summary["stopped_by"]) == (
        "finished",
        steps,
        cause,
    )
    assert resume_run(tmp_path, {"stop_at": None}, quiet=True)["steps"] == 1024


@pytest.mark.parametrize("hook", ["on_evaluation", "on_charts"])
@pytest.mark.parametrize("at", [512, 1024])
def test_an_exception_in_a_hook_loses_no_step(tmp_path, hook, at):
    train(tmp_path / "whole", SHORT, EAGER)
    with pytest.raises(ZeroDivisionError):
        train_with(tmp_path / "cut", **{hook: lambda step, *_: 1 / (step != at) and None})
    summary = RunFolder(tmp_path / "cut").summary()
    assert (summary["status"], summary["steps"]) == ("failed", at)
    resumed = resume_run(tmp_path / "cut", {}, quiet=True)
    assert resumed["curve"] == RunFolder(tmp_path / "whole").summary()["curve"]
    assert_same(*(rlcore.load(tmp_path / name).state_dict() for name in ("whole", "cut")))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("on_charts=nowhere.hook", "Cannot import nowhere"),
        ("on_charts=tests.runs.toys.nothing", "no function or class nothing"),
        ("on_charts=tests.runs.toys.stop_after", r"called as f\(step, scalars\)"),
        ("on_charts=tests.runs.toys.Recorder", "cannot be built from its keys.*label"),
        ("stop_at=5 eval.times=0", "eval.times"),
    ],
)
def test_a_bad_hook_is_refused_before_any_work(tmp_path, keys, message):
    with pytest.raises(RlcoreError, match=message):
        train(tmp_path, SHORT, keys)
    assert not list(tmp_path.iterdir())


def test_a_quiet_run_prints_nothing_and_still_logs(tmp_path, capfd):
    train_run(config_of(SHORT, "quiet=true"), tmp_path)
    assert capfd.readouterr() == ("", "")
    assert "Trained for 1,024 steps" in RunFolder(tmp_path).log_file.read_text()


def test_charts_of_several_runs_have_a_column_for_what_differs(tmp_path):
    for gamma in (0.5, 0.9):
        train(tmp_path / f"job {gamma}", SHORT, EAGER, f"gamma={gamma} total_steps=256")
    resume_run(tmp_path / "job 0.5", {}, quiet=True)
    events = max((tmp_path / "job 0.9").glob("events*"))
    events.write_bytes(events.read_bytes()[:-9])  # as a kill leaves it
    columns = rlcore.read_charts(tmp_path)
    assert list(columns) == ["run", "tag", "step", "value", "gamma"]
    rows = list(zip(*columns.values(), strict=True))
    for gamma in (0.5, 0.9):
        points = charts_of(tmp_path / f"job {gamma}").Scalars("eval/return")
        expected = [(f"job {gamma}", "eval/return", p.step, p.value, gamma) for p in points]
        assert [row for row in rows if row[1::3] == ("eval/return", gamma)] == expected
    with pytest.raises(RlcoreError, match="no charts"):
        rlcore.read_charts(tmp_path / "nowhere")
