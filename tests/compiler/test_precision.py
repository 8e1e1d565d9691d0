"""`precision=bfloat16` in a run, in PyTorch and in the audit. test_bfloat16.py has the kernels."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import rlcore
from rlcore.compiler import audit, eager, machine, notices
from rlcore.compiler.capture.dry_run import dry_run
from rlcore.compiler.capture.journal import Journal
from rlcore.compiler.cpu import backend
from rlcore.compiler.function import Compiled, Options
from rlcore.compiler.guards.checker import Checker
from rlcore.compiler.invocation import Invocation
from rlcore.runs.start import resume_run
from tests.helpers import train, weights_of

needs_instructions = pytest.mark.usefixtures("in_bfloat16")
NO_TERMS = SimpleNamespace()
RUN = (
    "env=cartpole precision=bfloat16 num_envs=4 algo.rollout_steps=16 algo.minibatch_size=32 "
    "algo.lr_schedule=constant total_steps=128"
)


class Remarks(list):
    wants_profiles = False

    def chose(self, precision, remark):
        self.append(f"{precision}: {remark}")


@pytest.fixture
def remarks():
    with notices.reporting_to(heard := Remarks()):
        yield heard


@pytest.fixture
def any_processor(monkeypatch):
    """PyTorch can work in bfloat16 everywhere, if slowly."""
    monkeypatch.setattr(eager, "has_bfloat16", lambda device: True)


class Regression:
    """A gradient step, which also returns its model's outputs."""

    def __init__(self, model, shape):
        self.model, self.scale = model, 1.0
        self.batch = SimpleNamespace(x=np.random.default_rng(0).random(shape, np.float32))

    def step(self, batch, terms):
        outputs = self.model(batch.x)
        loss = self.scale * (outputs - 1).square().mean()
        return outputs.detach(), *torch.autograd.grad(loss, list(self.model.parameters()))

    def compiled(self, compiled, precision, training=True):
        options = Options(compiled, precision=precision)
        return Compiled(self.step, options, "it", training, weights=list(self.model.parameters()))

    def results(self, compiled, precision):
        return self.compiled(compiled, precision)(self.batch, NO_TERMS)


def dense(width, rows):
    torch.manual_seed(0)
    layers = nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 2)
    return Regression(nn.Sequential(*layers), (rows, width))


def error(ours, theirs):
    return max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(ours, theirs, strict=True))


@needs_instructions
def test_a_run_says_so_and_resumes_exactly_with_no_alarm(tmp_path, monkeypatch):
    monkeypatch.setattr(audit, "is_due", lambda calls: True)
    whole = train(tmp_path / "whole", RUN, "network.hidden=[16,16]")
    assert (whole["precision"], whole["learner"]) == ("bfloat16", "compiled")
    assert "Precision: bfloat16" in (tmp_path / "whole" / "train.log").read_text()
    monkeypatch.undo()
    train(tmp_path / "parts", RUN, "network.hidden=[16,16] total_steps=64")
    resume_run(tmp_path / "parts", {"total_steps": 128}, quiet=True)
    first, second = (weights_of(rlcore.load(tmp_path / name)) for name in ("whole", "parts"))
    assert first.equal(second)


def test_a_run_that_would_not_gain_says_so_and_learns_as_in_float32(tmp_path, any_processor):
    asked = train(tmp_path / "asked", RUN, "compiled=false")
    train(tmp_path / "plain", RUN, "compiled=false precision=float32")
    log = (tmp_path / "asked" / "train.log").read_text()
    assert asked["precision"] == "float32"
    assert log.count("Precision: float32 (the loss has no layer large enough") == 1
    assert "Precision" not in (tmp_path / "plain" / "train.log").read_text()
    first, second = (weights_of(rlcore.load(tmp_path / name)) for name in ("asked", "plain"))
    assert first.equal(second)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_processor_without_the_instructions_keeps_float32(compiled, monkeypatch, remarks):
    monkeypatch.setattr(machine, "HAS_BFLOAT16", False)
    monkeypatch.setattr(eager, "has_bfloat16", lambda device: False)
    task = dense(32, 64) if compiled else dense(128, 256)
    assert error(task.results(compiled, "bfloat16"), task.results(compiled, "float32")) == 0
    assert remarks == [f"float32: {notices.NO_INSTRUCTIONS}"]


def test_autocast_rounds_a_wide_layer_and_spares_the_head(any_processor, remarks):
    task = dense(128, 256)
    rounded = task.results(False, "bfloat16")
    assert 1e-4 < error(rounded, task.results(False, "float32")) < 2e-2
    outputs = torch.from_numpy(rounded[0])
    assert (outputs != outputs.bfloat16().float()).float().mean() > 0.9
    assert remarks == ["bfloat16: autocast, for the large layers of it"]


def test_only_gradient_steps_are_rounded(any_processor):
    layer = nn.Linear(128, 128)
    batch = dense(128, 256).batch
    options = Options(False, precision="bfloat16")
    acting = Compiled(lambda batch, _: (layer(batch.x),), options, "it", weights=[layer.weight])
    assert torch.from_numpy(acting(batch, NO_TERMS)[0]).equal(layer(torch.from_numpy(batch.x)))


def test_the_guards_accept_autocast_as_a_cuda_graph_has_it(any_processor, remarks):
    task = dense(128, 256)
    call = Invocation(task.step, task.batch, NO_TERMS, None, "cpu", training=True)
    call = dataclasses.replace(call, precision="bfloat16", weights=[*task.model.parameters()])
    with eager.fastest_forms(call):
        recording = dry_run(call, lambda columns, _: Journal(columns.values()))
    assert recording.journal.results[0].numpy().tobytes() == eager.run(call)[0].tobytes()
    assert remarks[0].startswith("bfloat16")


class Viewing(nn.Conv2d):
    def forward(self, images):
        return super().forward(images).view(len(images), -1)


def test_channels_last_never_reaches_the_users_view():
    task = Regression(Viewing(4, 32, 8, 4), (12, 4, 84, 84))
    layouts = []

    class Spy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.conv2d:
                layouts.append(args[0].is_contiguous(memory_format=torch.channels_last))
            return function(*args, **(kwargs or {}))

    with Spy():
        ours = task.results(False, "float32")
    plain = task.step(SimpleNamespace(x=torch.from_numpy(task.batch.x)), NO_TERMS)
    assert layouts == [True] and error(ours, [x.numpy() for x in plain]) < 1e-4


@needs_instructions
def test_the_audit_catches_a_stale_value_that_rounding_would_hide(monkeypatch):
    monkeypatch.setattr(Checker, "__call__", lambda self: True)
    task = dense(32, 64)
    function = task.compiled("auto", "bfloat16")
    for _ in range(3):
        function(task.batch, NO_TERMS)
    assert not function.reason
    task.scale = 1.01
    function(task.batch, NO_TERMS)
    assert "differed from PyTorch" in function.reason


@needs_instructions
def test_the_audit_catches_a_faulty_bfloat16_kernel(monkeypatch):
    rewrite = backend.in_bfloat16

    def faulty(graph):
        """Each pair holds its first factor twice."""
        graph = rewrite(graph)
        for node in graph.nodes():
            if node.detail == "pack":
                node.args = node.args[0], node.args[0]
        return graph

    monkeypatch.setattr(backend, "in_bfloat16", faulty)
    monkeypatch.setattr(backend, "_code", backend._code.__wrapped__)
    task = dense(32, 64)
    function = task.compiled("auto", "bfloat16")
    assert error(function(task.batch, NO_TERMS), task.results(False, "float32")) == 0
    assert "differed from PyTorch" in function.reason
