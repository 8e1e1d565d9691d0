"""On a GPU, a graph learns what PyTorch learns there, to the last bit."""

import pytest
import torch
from torch import nn

import rlcore
from rlcore.compiler.guards.checker import Checker
from rlcore.runs.start import resume_run
from tests.compiler.edited import Edited
from tests.helpers import needs_gpu, train, update, weights_of

pytestmark = needs_gpu
SMALL = "device=cuda num_envs=4 algo.rollout_steps=16 network.hidden=[16]"
EDITED = (
    f"env=cartpole algo._target_={Edited.__module__}.Edited algo.minibatch_size=32 algo.epochs=2"
)


@pytest.fixture
def changing_weight(monkeypatch):
    monkeypatch.setattr(Edited, "between", lambda self, n: setattr(self, "weight", 0.3 * (n // 3)))


class Layers(nn.Module):
    def __init__(self, layout, kind, **_):
        super().__init__()
        self.first = nn.Linear(layout.features, 8)
        self.middle = {
            "dropout": nn.Dropout(0.3),
            "batch_norm": nn.BatchNorm1d(2),
            "convolution": nn.Conv1d(2, 2, 3, padding=1),
            "lstm": nn.LSTM(4, 4, batch_first=True),
            "attention": nn.TransformerEncoderLayer(4, 2, 8, 0.0, batch_first=True),
        }[kind]

    def forward(self, features):
        result = self.middle(self.first(features).unflatten(1, (2, 4)))
        return (result[0] if isinstance(result, tuple) else result).flatten(1).tanh()


@pytest.fixture
def both_ways(build):
    """Checks that the two backends end with equal weights, and returns which `auto` took."""

    def compare(*overrides):
        ends = []
        for compiled in ("false", "auto"):
            run = build(SMALL, *overrides, f"compiled={compiled}")
            for index in range(6):
                update(run, 64 * index)
            ends.append(run.agent.model.state_dict())
            run.close()
        torch.testing.assert_close(*ends, rtol=0, atol=0)
        return run.algorithm.describe_backend()

    return compare


@pytest.mark.parametrize(
    "settings",
    [
        "algo=ppo env=lane",
        "algo=a2c env=cartpole",
        "algo=reinforce env=cartpole",
        "algo=dqn env=lane algo.learning_starts=0",
        "algo=sac env=pendulum algo.learning_starts=0",
        "algo=ppo env=pendulum network=gru",
    ],
)
def test_each_algorithm_is_captured(both_ways, settings):
    assert both_ways(settings) == "CUDA graph"


@pytest.mark.parametrize("kind", ["dropout", "batch_norm", "convolution", "lstm", "attention"])
def test_a_users_layers_are_captured(both_ways, kind):
    layers = f"env=cartpole network._target_={__name__}.Layers +network.kind={kind}"
    assert both_ways(layers) == "CUDA graph"


def validated(self, batch, value):
    return -torch.distributions.Normal(value, torch.ones_like(value)).log_prob(batch.target).mean()


@pytest.mark.parametrize(
    ("extra", "backend"),
    [
        (lambda self, b, v: self.weight * v.mean(), "CUDA graph"),
        (lambda self, b, v: (v * torch.randn_like(v)).sort().values[:5].mean(), "CUDA graph"),
        (lambda self, b, v: v.mean() if b.action.mean() > 0.5 else 0, "a wait for the GPU"),
        (lambda self, b, v: v[b.advantage > 0].sum(), "a wait for the GPU"),
        (lambda self, b, v: torch.rand(()) * v.mean(), "a tensor on the CPU"),
        (lambda self, b, v: torch.tensor(0.5, device="cuda") * v.mean(), "a copy from the CPU"),
        (validated, "validate_args=False"),
    ],
)
@pytest.mark.usefixtures("changing_weight")
def test_a_users_loss_is_captured_or_the_log_says_why(both_ways, monkeypatch, extra, backend):
    monkeypatch.setattr(Edited, "extra", extra)
    assert backend in both_ways(EDITED)


@pytest.mark.usefixtures("changing_weight")
def test_the_audit_catches_a_stale_graph(build, monkeypatch):
    monkeypatch.setattr(Edited, "extra", lambda self, batch, value: self.weight * value.mean())
    monkeypatch.setattr(Checker, "__call__", lambda self: True)
    run = build(SMALL, EDITED, "algo.target_kl=null")
    for index in range(5):
        update(run, 64 * index)
    assert "differed from PyTorch in the audit" in run.algorithm.describe_backend()


def test_a_resumed_run_matches_an_unbroken_one(tmp_path):
    settings = f"{SMALL} env=cartpole network._target_={__name__}.Layers +network.kind=dropout"
    settings += " algo.lr_schedule=constant"
    train(tmp_path / "whole", settings, "total_steps=640")
    train(tmp_path / "halves", settings, "total_steps=320")
    resume_run(tmp_path / "halves", {"total_steps": 640}, quiet=True)
    whole, halves = (weights_of(rlcore.load(tmp_path / name)) for name in ("whole", "halves"))
    assert whole.equal(halves)
