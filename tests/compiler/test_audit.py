"""The audit, which catches what the guards miss and changes nothing else."""

from types import SimpleNamespace

import numpy as np
import pytest
from torch import nn

import rlcore
from rlcore.compiler import audit
from rlcore.compiler.cpu.program import Program
from rlcore.compiler.function import Compiled, Options
from rlcore.compiler.guards.checker import Checker
from rlcore.runs.start import resume_run
from tests.compiler.edited import EDITED, Edited
from tests.helpers import train, update, weights_of

CONSTANT = "algo.lr_schedule=constant algo.target_kl=null"


@pytest.fixture
def no_guards(monkeypatch):
    monkeypatch.setattr(Checker, "__call__", lambda self: True)


@pytest.fixture
def stale_coefficient(monkeypatch, no_guards):
    """It changes a little in the third update. The loss's 16th call is the last of the fourth."""
    monkeypatch.setattr(Edited, "between", lambda s, n: setattr(s, "weight", 0.7 + 0.05 * (n > 1)))
    monkeypatch.setattr(Edited, "extra", lambda self, batch, value: self.weight * value.mean())


def test_it_alone_catches_a_stale_coefficient_and_gives_the_step(tmp_path, stale_coefficient):
    summary = train(tmp_path, EDITED, CONSTANT, "total_steps=240")
    verdict = "PyTorch (the loss differed from PyTorch in the audit at step 120)"
    assert summary["learner"] == verdict
    assert f"Learner: {verdict}" in (tmp_path / "train.log").read_text()


def test_what_it_moved_to_pytorch_stays_there_after_a_resume(tmp_path, stale_coefficient):
    whole = train(tmp_path / "whole", EDITED, CONSTANT, "total_steps=320")
    train(tmp_path / "parts", EDITED, CONSTANT, "total_steps=200")
    resumed = resume_run(tmp_path / "parts", {"total_steps": 320}, quiet=True)
    assert resumed["learner"] == whole["learner"]
    first, second = (weights_of(rlcore.load(tmp_path / name)) for name in ("whole", "parts"))
    assert first.equal(second)


class Gain(nn.Module):
    def __init__(self, layout, **_):
        super().__init__()
        self.gain = 0.7

    def forward(self, features):
        return self.gain * features


@pytest.mark.parametrize("env", ["env=cartpole", "env=gym env.id=CartPole-v1"])
def test_it_catches_a_stale_policy(build, no_guards, env):
    run = build(env, f"network._target_={__name__}.Gain")
    run.collector.steps(2)
    run.agent.model.actor.torso.gain = 70.0
    for _ in range(3):
        run.collector.steps(2)
    assert "the policy differed from PyTorch" in run.algorithm.describe_backend()
    resumed = build(env, f"network._target_={__name__}.Gain")
    resumed.algorithm.load_state_dict(run.algorithm.state_dict())
    assert resumed.algorithm.describe_backend() == run.algorithm.describe_backend()


def test_a_faulty_kernel_never_touches_the_weights(both_ways, monkeypatch):
    run = Program.run

    def faulty(self, *arguments):
        results = run(self, *arguments)
        return results and [1.01 * results[0], *results[1:]]

    monkeypatch.setattr(Program, "run", faulty)
    assert "the loss differed from PyTorch" in both_ways().backend


def test_a_kernel_that_varies_by_itself_does_not_pass_for_rounding(monkeypatch):
    run, rng = Program.run, np.random.default_rng(0)

    def reading_stale_memory(self, *arguments):
        return [result * rng.uniform(0.5, 1.5) for result in run(self, *arguments)]

    monkeypatch.setattr(Program, "run", reading_stale_memory)
    function = Compiled(lambda batch, _: (batch.x.tanh(),), Options(), "it")
    function(SimpleNamespace(x=np.full(64, 0.5, np.float32)), SimpleNamespace())
    assert "differed from PyTorch" in function.reason


@pytest.mark.parametrize(
    "settings",
    [
        "algo=ppo env=lane algo.minibatch_size=32",
        "algo=dqn env=cartpole algo.learning_starts=0 algo.gradient_steps=8",
        "algo=sac env=pendulum algo.learning_starts=0 algo.gradient_steps=8",
    ],
)
def test_auditing_every_call_raises_no_alarm_and_changes_no_bit(build, monkeypatch, settings):
    weights = []
    for always in (False, True):
        monkeypatch.setattr(audit, "is_due", lambda calls, always=always: always)
        run = build(settings, "num_envs=4 algo.rollout_steps=16")
        for index in range(3):
            update(run, 64 * index)
        assert run.algorithm.describe_backend() == "compiled"
        weights.append(weights_of(run.agent))
        run.close()
    assert weights[0].equal(weights[1])


def test_rounding_that_tips_a_comparison_is_no_alarm():
    """The two sides are equal but for rounding, which differs between the backends."""
    x = np.random.default_rng(0).normal(size=(64, 50)).astype(np.float32)

    def larger(batch, terms):
        return ((batch.x.tanh().sum(1) > batch.x.flip(1).tanh().sum(1)).float(),)

    ours, theirs = (Compiled(larger, Options(compiled), "it") for compiled in ("auto", False))
    results = [function(SimpleNamespace(x=x), SimpleNamespace())[0] for function in (ours, theirs)]
    assert (results[0] != results[1]).any() and not ours.fallback_reason


def test_a_metric_that_is_all_rounding_is_no_alarm():
    def kl(batch, terms):
        return ((batch.x.exp() - batch.x).mean() - 1,)

    x = np.random.default_rng(0).normal(0, 0.005, 50_000).astype(np.float32)
    function = Compiled(kl, Options(), "it")
    function(SimpleNamespace(x=x), SimpleNamespace())
    assert function.variants.kept and not function.fallback_reason


def test_it_goes_on_for_the_whole_run_and_ever_more_rarely_at_first():
    due = np.flatnonzero([audit.is_due(calls) for calls in range(1, 100_000)])
    assert due[0] < 10 and np.diff(due).max() <= 2048 and len(due) < 60
