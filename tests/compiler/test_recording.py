"""Recording a function has no effect that its user can see."""

import signal
import sys
import time

import numpy as np
import pytest
import torch
from torch import nn

import rlcore
from rlcore.algorithms.ppo import PPO
from rlcore.compiler import notices
from rlcore.compiler.cpu import backend
from rlcore.learners.batches import PolicyTerms
from rlcore.runs.start import resume_run
from tests.compiler.edited import EDITED, Edited
from tests.helpers import train, update, weights_of


def asserts_its_shape(self, batch, value):
    if value.shape != (self.minibatch_size,):
        raise AssertionError(value.shape)
    return value.mean()


SIZED = {
    "groups": lambda self, batch, value: value.view(-1, 4).var(1).mean(),
    "steps and envs": lambda self, batch, value: value.view(5, 4)[0].mean(),
    "halves": lambda self, batch, value: torch.mul(*value.chunk(2)).mean(),
    "the config's size": lambda self, b, v: (v - torch.ones(self.minibatch_size)).square().mean(),
    "an assertion": asserts_its_shape,
}


@pytest.mark.parametrize("case", SIZED)
def test_code_for_one_batch_size_never_hears_of_another(both_ways, case):
    assert both_ways(extra=SIZED[case], updates=2).backend == "compiled"


def log_when_it_drifts(self, batch, value):
    log_prob = self.agent.model(batch.inputs, batch.mask, batch.action)[0]
    drift = (log_prob - batch.log_prob).square().mean()
    if drift > 1e-9:
        self.seen.append(drift.item())
    return 0.0


def note_a_new_size(self, batch, value):
    if len(value) not in self.seen:
        self.seen.append(len(value))
    return 0.0


def count_and_fail_to_compile(self, batch, value):
    self.seen.append(1.0)
    self.agent.normalizer.scaling.mul_(0.9)
    return (value + torch.randn_like(value)).median()


@pytest.mark.parametrize("extra", [log_when_it_drifts, note_a_new_size, count_and_fail_to_compile])
def test_a_side_effect_happens_as_often_as_in_pytorch(both_ways, extra):
    run = both_ways(between=lambda self, n: vars(self).setdefault("seen", [20]), extra=extra)
    assert run.algorithm.seen == pytest.approx(run.twin.algorithm.seen, rel=1e-2)


def test_what_only_a_recording_cannot_do_runs_in_pytorch(both_ways):
    def slope(self, batch, value):
        direction = torch.ones_like(batch.inputs)
        return torch.func.jvp(self.agent.model.critic, (batch.inputs,), (direction,))[1].mean()

    assert both_ways(extra=slope, updates=2).backend.startswith("PyTorch")


def test_the_users_own_error_is_raised_as_it_is(build, monkeypatch):
    monkeypatch.setattr(Edited, "extra", lambda self, batch, value: {}["missing"])
    with pytest.raises(KeyError, match="missing") as raised:
        update(build(EDITED))
    assert raised.value.__context__ is None


def test_a_signal_during_a_recording_is_handled_once(both_ways):
    received = []
    before = signal.signal(signal.SIGINT, lambda *_: received.append(time.time()))
    original = backend.Recorder.dispatch

    def dispatch(*arguments):
        if not received:
            signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(backend.Recorder, "dispatch", dispatch)
            assert both_ways(updates=1).backend == "compiled"
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(received) == 1


def test_a_debugger_and_the_built_ins_are_as_they_were(build):
    def debugger(*_):
        return None

    run, before = build(EDITED), (sys.gettrace(), getattr, vars)
    sys.settrace(debugger)
    try:
        update(run)
        assert (sys.gettrace(), getattr, vars) == (debugger, *before[1:])
    finally:
        sys.settrace(before[0])


def test_the_model_is_in_training_mode_within_the_loss_alone(both_ways):
    def batch(self, rollout, estimates):
        vars(self).setdefault("modes", []).append(self.agent.model.training)
        return PPO.batch(self, rollout, estimates)

    def extra(self, batch, value):
        return {True: 0.0}[self.agent.model.critic.training]

    run = both_ways(batch=batch, extra=extra)
    assert run.backend == "compiled"
    assert run.algorithm.modes == run.twin.algorithm.modes == [False] * 4


class Torso(nn.Module):
    def __init__(self, layout, kind, **_):
        super().__init__()
        self.kind, self.layer = kind, nn.Linear(layout.features, 8)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, features):
        x = 30 * self.layer(features)
        if self.kind == "centred":
            return x - x.mean(0)
        if self.kind == "sized":
            return x if len(x) < 80 else -x
        if self.kind == "counting":
            return x * self.calls.add_(1).cos()
        return x + torch.randn_like(x)


@pytest.mark.parametrize("kind", ["centred", "sized", "counting", "noisy"])
def test_a_policy_gets_all_its_envs_in_one_call_a_step(build, kind):
    settings = f"env=cartpole num_envs=100 network._target_={__name__}.Torso +network.kind={kind}"
    log_probs = [
        build(settings, f"compiled={compiled}").collector.steps(3).log_prob
        for compiled in ("true", "false")
    ]
    np.testing.assert_allclose(*log_probs, atol=1e-4)


def test_a_policy_that_draws_resumes_exactly(tmp_path):
    settings = f"{EDITED} network._target_={__name__}.Torso +network.kind=noisy"
    settings += " algo.lr_schedule=constant"
    assert train(tmp_path / "whole", settings, "total_steps=160")["learner"] == "compiled"
    train(tmp_path / "halves", settings, "total_steps=80")
    resume_run(tmp_path / "halves", {"total_steps": 160}, quiet=True)
    whole, halves = (weights_of(rlcore.load(tmp_path / name)) for name in ("whole", "halves"))
    assert whole.equal(halves)


@pytest.fixture
def compilations(monkeypatch):
    """The machine codes that a test asks for, once for each recording."""
    codes, original = [], backend._code
    monkeypatch.setattr(backend, "_code", lambda *key: codes.append(original(*key)) or codes[-1])
    return codes


def test_a_counter_among_the_terms_is_not_recorded_for_ever(both_ways, compilations):
    def terms(self, steps):
        return PolicyTerms(**vars(PPO.terms(self, steps)), step=steps)

    run = both_ways("algo.epochs=1 algo.lr=1e-4", terms=terms, updates=30)
    assert "a whole number among its terms" in run.backend
    assert len(compilations) < 25 and not run.algorithm.learner.step.variants.kept


def test_ever_other_sizes_are_not_compiled_for_ever(both_ways, compilations):
    def collect(self, collector, steps):
        return collector.steps(5 + steps // 40)

    def smoothness(self, batch, value):
        return (value[1:] - value[:-1]).square().mean()

    settings = "algo.epochs=1 algo.minibatch_size=100"
    run = both_ways(settings, collect=collect, extra=smoothness, updates=8)
    assert "batches of ever other sizes" in run.backend
    assert len(set(compilations)) <= 6  # three for the loss, and the rest for acting and values


def test_a_long_compilation_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(notices, "PATIENCE", 0.0)
    train(tmp_path, EDITED, "total_steps=40")
    assert "Still compiling the loss" in (tmp_path / "train.log").read_text()


def test_training_time_counts_all_recording_after_the_first(tmp_path, monkeypatch):
    """Each piece of machine code for the loss takes an hour, on a clock that is moved by hand."""
    hours, clock, original = [], time.perf_counter, backend.CpuBackend.compile

    def slowly(self, call, block):
        hours.extend([3600] * call.training)
        return original(self, call, block)

    monkeypatch.setattr(backend.CpuBackend, "compile", slowly)
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + sum(hours))
    monkeypatch.setattr(Edited, "between", lambda self, n: setattr(self, "weight", 0.7 * n))
    monkeypatch.setattr(Edited, "extra", lambda self, batch, value: self.weight * value.mean())
    summary = train(tmp_path, EDITED, "total_steps=120")
    assert len(hours) == 3 and summary["train_seconds"] // 3600 == 2
