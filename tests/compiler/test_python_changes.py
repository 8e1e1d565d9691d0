"""Whatever Python does around a loss or a policy, a run learns what `compiled=false` learns."""

import gc
import math
import os
import random
import signal
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from rlcore.agents.base import Agent
from rlcore.algorithms.ppo import PPO
from rlcore.compiler.cpu.threads import together
from rlcore.errors import RlcoreError
from rlcore.learners.batches import PolicyTerms
from rlcore.networks.normalizers import ObservationNormalizer
from tests.compiler.edited import EDITED, Edited
from tests.helpers import update, weights_of

WEIGHT = 0.0


class Noisy(nn.Module):
    def __init__(self, layout, kind, **_):
        super().__init__()
        middle = {"dropout": nn.Dropout(0.3), "batch_norm": nn.BatchNorm1d(8)}
        middle["convolution"] = nn.Sequential(
            nn.Unflatten(1, (1, 8)), nn.Conv1d(1, 1, 3, 1, 1), nn.Flatten()
        )
        self.layers = nn.Sequential(nn.Linear(layout.features, 8), middle[kind], nn.Tanh())

    def forward(self, features):
        return self.layers(features)


class Box:
    __slots__ = ("weight",)


def set_global(self, n):
    globals()["WEIGHT"] = 0.7 * n


def in_a_container(self, n):
    vars(self).setdefault("settings", {"weights": [0.0]})["weights"][0] = 0.7 * n


def in_an_array(self, n):
    vars(self).setdefault("array", np.zeros(2, np.float32))[1] = 0.7 * n


def in_a_tensor(self, n):
    vars(self).setdefault("tensor", torch.zeros(())).fill_(0.7 * n)


def in_a_slot(self, n):
    vars(self).setdefault("box", Box()).weight = 0.7 * n


def in_a_buffer(self, n):
    self.agent.model.register_buffer("factor", torch.tensor(0.7 * n))


class Settings(dict):
    pass


def on_a_dict(self, n):
    vars(self).setdefault("settings", Settings()).weight = 0.7 * n


class Strict:
    def __init__(self):
        self.values = {}

    def __getattr__(self, name):
        return self.values[name]


def behind_getattr(self, n):
    vars(self).setdefault("strict", Strict()).values["weight"] = 0.7 * n


def closure():
    weight = 0.0

    def between(self, n):
        nonlocal weight
        weight = 0.7 * n

    return between, lambda self, batch, value: weight * value.mean()


def freeze(self, n):
    self.agent.model.actor.requires_grad_(n == 0)


def hook(self, n):
    if n == 2:
        self.agent.model.critic.head.register_forward_hook(lambda module, _, output: 3 * output)
        self.agent.model.actor.head.bias.register_hook(lambda gradient: -5 * gradient)


def swap_a_layer(self, n):
    self.agent.model.actor.torso.layers[1] = (nn.Tanh, nn.ReLU, nn.Sigmoid, nn.ELU)[n]()


def attribute(self, n):
    self.weight, self.n = 0.7 * n, n


COMPILED = {
    "an attribute": (attribute, lambda self, batch, value: self.weight * value.mean()),
    "an attribute by name": (
        attribute,
        lambda self, b, value: getattr(self, "weight", 0) * value.mean(),
    ),
    "a name that is put together": (
        lambda self, n: vars(self).update(kind="extra", extra_coef=0.7 * n),
        lambda self, batch, value: getattr(self, f"{self.kind}_coef") * value.mean(),
    ),
    "all attributes at once": (
        lambda self, n: vars(vars(self).setdefault("coefs", SimpleNamespace())).update(a=0.7 * n),
        lambda self, batch, value: sum(vars(self.coefs).values()) * value.mean(),
    ),
    "a text among them": (
        lambda self, n: vars(vars(self).setdefault("names", SimpleNamespace())).update(a="x" * n),
        lambda self, batch, value: len("".join(vars(self.names).values())) * value.mean(),
    ),
    "a tensor's new data": (
        lambda self, n: setattr(
            vars(self).setdefault("t", torch.ones(())), "data", torch.tensor(0.7 * n)
        ),
        lambda self, batch, value: self.t.data * value.mean(),
    ),
    "a replaced buffer": (in_a_buffer, lambda self, b, v: self.agent.model.factor * v.mean()),
    "a dict's attribute": (on_a_dict, lambda self, b, v: self.settings.weight * v.mean()),
    "a strict __getattr__": (behind_getattr, lambda self, b, v: self.strict.weight * v.mean()),
    "a new tensor": (attribute, lambda self, b, value: torch.tensor(self.weight) * value.mean()),
    "a function of one": (attribute, lambda self, b, value: math.exp(-self.n) * value.mean()),
    "a global": (set_global, lambda self, batch, value: WEIGHT * value.mean()),
    "a container": (in_a_container, lambda self, b, v: self.settings["weights"][0] * v.mean()),
    "an array": (in_an_array, lambda self, batch, value: float(self.array[1]) * value.mean()),
    "a tensor": (in_a_tensor, lambda self, batch, value: self.tensor * value.mean()),
    "a slot": (in_a_slot, lambda self, batch, value: self.box.weight * value.mean()),
    "a closure": closure(),
    "a term that starts later": (attribute, lambda self, b, v: v.mean() if self.n > 1 else 0),
    "a branch on a tensor": (None, lambda self, b, v: v.mean() if b.action.mean() > 0.5 else 0),
    "a frozen network": (freeze, None),
    "a hook": (hook, None),
    "a replaced layer": (swap_a_layer, None),
    "random noise": (None, lambda self, batch, value: (value * torch.randn_like(value)).mean()),
    "a reduction": (None, lambda self, b, v: ((v - v.mean()) / (v.std() + 1) * b.advantage).mean()),
    "the batch's size": (None, lambda self, batch, value: value.sum() / (len(value) - 1)),
}


@pytest.mark.parametrize("case", COMPILED)
def test_it_stays_compiled_with(both_ways, case):
    between, extra = COMPILED[case]
    assert both_ways(between=between, extra=extra).backend == "compiled"


def count_calls(self, batch, value):
    self.calls = getattr(self, "calls", 0) + 1
    return value.mean() * (self.calls > 5)


def draw_in_numpy(self, batch, value):
    return self.rng.random() * value.mean()


def replace_data(self, batch, value):
    average = self.agent.normalizer.scaling
    average.data = 0.5 * average.data + batch.target.mean()
    return average.mean() * value.mean()


def read_a_module(self, batch, value):
    from tests.compiler.test_python_changes import WEIGHT

    return WEIGHT * value.mean()


IN_PYTORCH = {
    "a call into torch": lambda self, b, v: (
        torch.manual_seed(1) and (v * torch.randn_like(v)).mean()
    ),
    "an assignment to .data": replace_data,
    "import": read_a_module,
    "print": lambda self, batch, value: print("a step") or 0,
    "item": lambda self, batch, value: value.mean().item() * value.mean(),
    "numpy": lambda self, batch, value: float(value.detach().numpy().max()) * value.mean(),
    "tensors taken as numbers": lambda self, b, v: torch.tensor([b.target.mean()]).sum() * v.mean(),
    "read into Python by __float__": lambda self, b, v: (
        torch.Tensor([b.target.mean()]).sum() * v.mean()
    ),
    "_foreach_mul_": lambda self, b, v: (
        torch._foreach_mul_([v.detach() + 1], 2)[0].mean() * v.mean()
    ),
    "side effect": count_calls,
    "a Random": lambda self, batch, value: (random.random() > 0.7) * value.mean(),
    "Generator": draw_in_numpy,
    "time": lambda self, batch, value: (time.time() > 0) * value.mean(),
    "integers": lambda self, b, v: ((b.action[:, 0].long() * (2**24 + 1)) % 2 * v).mean(),
    "aten.median": lambda self, batch, value: value.median(),
}


@pytest.mark.parametrize("reason", IN_PYTORCH)
def test_it_falls_to_pytorch_and_says_why(both_ways, capsys, reason):
    backend = both_ways(extra=IN_PYTORCH[reason]).backend
    assert backend.startswith("PyTorch (the loss has") and reason in backend
    assert capsys.readouterr().out.count("a step") == (reason == "print") * 2 * 16


def test_metrics_may_be_floats_and_may_come_and_go(both_ways):
    def more_metrics(self, value):
        return {"mine/weight": self.weight} | ({"mine/value": value.mean()} if self.n % 2 else {})

    run = both_ways(between=attribute, more_metrics=more_metrics)
    assert run.backend == "compiled" and run.metrics["mine/weight"] == pytest.approx(0.7 * 1.5)
    assert "mine/value" in run.metrics


@pytest.mark.parametrize(
    ("kind", "backend"),
    [("dropout", "compiled"), ("batch_norm", "compiled"), ("convolution", "compiled")],
)
def test_a_layer_that_depends_on_the_mode_or_is_unknown(both_ways, kind, backend):
    assert (
        backend in both_ways(f"network._target_={__name__}.Noisy", f"+network.kind={kind}").backend
    )


def test_batches_that_vary_in_size(both_ways, monkeypatch):
    def extra(self, batch, value):
        return value.sum() / len(value) * (2.5 if len(value) > 21 else -1.5)

    monkeypatch.setattr(
        Edited, "collect", lambda _, collector, steps: collector.steps((9, 12, 10, 15)[steps // 40])
    )
    assert both_ways("algo.minibatch_size=30", extra=extra).backend == "compiled"


def test_an_edit_to_acting_is_what_runs(both_ways, monkeypatch):
    choose = Agent.choose
    monkeypatch.setattr(Agent, "choose", lambda *arguments: 0 * choose(*arguments))
    assert not both_ways().collector.steps(5).action.any()


def test_an_edit_to_the_normaliser_is_what_runs_even_halfway(both_ways, monkeypatch):
    def between(self, n):
        call = nn.Module.__call__
        edited = (lambda self, obs: 5 * call(self, obs).flip(1)) if n in (1, 2) else call
        monkeypatch.setattr(ObservationNormalizer, "__call__", edited)

    assert both_ways(between=between).backend == "compiled"


def test_an_optimiser_that_is_assigned_is_what_steps(both_ways):
    def between(self, n):
        if n == 0:
            self.learner.optimizer = torch.optim.SGD(self.parameters(), lr=0.3, momentum=0.5)

    run = both_ways(between=between)
    assert run.backend.startswith("compiled") and run.algorithm.learner.optimizer.state


def test_a_value_that_changes_at_every_step_goes_to_pytorch_in_the_end(both_ways, build):
    between, extra = COMPILED["an attribute"]
    run = both_ways("algo.epochs=1 algo.lr=1e-4", between=between, extra=extra, updates=50)
    assert "`weight`, which keeps changing, at compiler/test_python_changes.py" in run.backend
    resumed = build(EDITED)
    resumed.algorithm.load_state_dict(run.algorithm.state_dict())
    update(resumed)
    assert resumed.algorithm.describe_backend() == run.backend


@pytest.mark.parametrize(("term", "backend"), [(np.float32(0.5), "compiled"), ([0.5], "PyTorch")])
def test_a_term_of_ones_own(both_ways, term, backend):
    def terms(self, steps):
        return PolicyTerms(**vars(PPO.terms(self, steps)), mine=term)

    def loss(self, batch, terms):
        loss, metrics = PPO.loss(self, batch, terms)
        return loss * (terms.mine[0] if backend == "PyTorch" else terms.mine), metrics

    assert both_ways(terms=terms, loss=loss).backend.startswith(backend)


def test_stray_finalisers_are_no_part_of_a_loss(both_ways):
    class Litter:
        def __del__(self):
            time.time()

    def between(self, n):
        litter = Litter()
        litter.itself = litter
        gc.set_threshold(10)

    thresholds = gc.get_threshold()
    try:
        assert both_ways(between=between, updates=1).backend == "compiled"
    finally:
        gc.set_threshold(*thresholds)


def test_compiled_true_refuses_what_it_cannot_compile(build, monkeypatch):
    monkeypatch.setattr(Edited, "extra", IN_PYTORCH["aten.median"])
    with pytest.raises(RlcoreError, match=r"compiled=true.*aten\.median"):
        update(build(EDITED, "compiled=true"))


@pytest.mark.parametrize(
    "sizes",
    ["algo.minibatch_size=1536", "algo.minibatch_size=128 network.hidden=[256,256]"],
    ids=["several blocks in a part", "one block in a part"],
)
def test_the_result_does_not_depend_on_the_threads(build, sizes):
    settings = f"env=lane num_envs=96 algo.rollout_steps=16 algo.epochs=1 {sizes}"
    settings += " compiled=true"  # `auto` may choose PyTorch, which threads do change
    weights, start = [], None
    for threads in (1, 2, 5):
        run = build(settings, f"threads={threads}")
        run.agent.load_state_dict(start := start or run.agent.state_dict())
        update(run)
        weights.append(weights_of(run.agent))
    assert all(map(weights[0].equal, weights[1:]))


def test_a_failure_on_another_thread_reaches_the_caller_once_all_calls_have_ended():
    both, ended = threading.Barrier(2, timeout=30), []

    def call():
        both.wait()
        ended.append(threading.current_thread())
        if ended[-1] is not threading.main_thread():
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        together([call, call], 2)
    assert len(set(ended)) == 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_work_after_a_fork():
    together([int, int], 2)
    if not (child := os.fork()):
        signal.alarm(10)
        together([int, int], 2)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
