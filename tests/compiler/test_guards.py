"""State that changes between updates is either watched, or sends the function to PyTorch."""

import collections
import dataclasses
import functools
import inspect
import io
import multiprocessing
import operator
import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from rlcore.compiler import audit
from rlcore.learners.batches import minibatches


@pytest.fixture(autouse=True)
def guards_alone(monkeypatch):
    """The audit would put a stale value right, and so hide what the guards miss."""
    monkeypatch.setattr(audit, "is_due", lambda calls: False)


@dataclasses.dataclass(frozen=True, slots=True)
class Settings:
    weight: float


class Early:
    weight = 0.7


class Late:
    weight = -0.7


class Reversed(torch.autograd.Function):
    strength = 0.0

    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        return -Reversed.strength * gradient


def weighted(value, weight=0.0):
    return weight * value.mean()


def once(self, name, make):
    if name not in vars(self):
        setattr(self, name, make())
    return getattr(self, name)


def warm_up_the_critic(self, n):
    actor = self.agent.model.actor.parameters()
    handles = once(self, "handles", lambda: [p.register_hook(lambda g: 0 * g) for p in actor])
    for handle in handles if n == 2 else ():
        handle.remove()


def ramp_a_hook(self, n):
    if n == 0:
        self.ramp = ramp = SimpleNamespace()
        for parameter in self.agent.model.actor.parameters():
            parameter.register_hook(lambda gradient: gradient * ramp.share)
    self.ramp.share = 0.7 * n


def clear_the_hooks(self, n):
    head = self.agent.model.critic.head
    if n == 0:
        head.register_forward_hook(lambda module, _, output: 3 * output)
    if n == 2:
        head._forward_hooks = collections.OrderedDict()


def reorder(kind):
    def between(self, n):
        tasks = once(self, "tasks", lambda: kind(up=0.7, down=-0.7))
        first = next(iter(tasks))
        tasks.move_to_end(first) if kind is not dict else tasks.update({first: tasks.pop(first)})

    return between, lambda self, batch, value: next(iter(self.tasks.values())) * value.mean()


def change_class(self, n):
    once(self, "phase", Early).__class__ = Late if n > 1 else Early


def change_defaults(self, n):
    weighted.__defaults__ = (0.7 * n,)


def transpose_in_place(self, n):
    once(self, "table", lambda: torch.tensor([[0.0, 0.7], [-0.7, 0.0]])).t_()


def shrink_in_place(self, n):
    once(self, "table", lambda: torch.tensor([0.7, 0.1, -2.0])).resize_(3 if n < 2 else 1)


def follow_the_critic(self, batch, value):
    weight = self.agent.model.critic.head.weight
    self.average.lerp_(weight.detach(), self.rate)
    return (weight - self.average).square().sum() * 100


def set_the_rate(self, n):
    once(self, "average", lambda: torch.zeros(1, 8))
    self.rate = 0.07 * (n + 1)


def scale_a_gradient(self, batch, value):
    value.register_hook(lambda gradient: self.settings.weight * gradient)
    return value.mean()


def replace_settings(self, n):
    self.settings = Settings(0.7 * (n + 1))


def divergence(self, batch, value):
    prior = torch.distributions.Normal(self.settings.weight, 1.0)
    own = torch.distributions.Normal(value, 1.0)
    return torch.distributions.kl_divergence(own, prior).mean()


def set_weight(self, n):
    once(self, "plain", Plain).ramp = 0.7 * n


class Plain:
    pass


def read_by_format(self, batch, value):
    return float("{0.ramp}".format(self.plain)) * value.mean()  # noqa: UP030, UP032


WATCHED = {
    "a gradient hook that is removed": (warm_up_the_critic, None),
    "a gradient hook's closure": (ramp_a_hook, None),
    "hooks that are cleared": (clear_the_hooks, None),
    "a hook within the loss": (replace_settings, scale_a_gradient),
    "a field of a format string": (set_weight, read_by_format),
    "a dict's order": reorder(dict),
    "an ordered dict's order": reorder(collections.OrderedDict),
    "an object's class": (change_class, lambda self, b, value: self.phase.weight * value.mean()),
    "a function's defaults": (change_defaults, lambda self, batch, value: weighted(value)),
    "a tensor's layout": (transpose_in_place, lambda self, b, v: self.table[0, 1] * v.mean()),
    "a tensor's shape": (shrink_in_place, lambda self, b, v: self.table.sum() * v.mean()),
    "a dataclass": (
        replace_settings,
        lambda s, b, v: weighted(v, **dataclasses.asdict(s.settings)),
    ),
    "an average of weights": (set_the_rate, follow_the_critic),
    "a function by its name": (
        lambda self, n: setattr(self, "name", "tanh" if n < 2 else "sigmoid"),
        lambda self, batch, value: getattr(torch, self.name)(value).mean(),
    ),
    "a distribution": (replace_settings, divergence),
    "an autograd function": (
        lambda self, n: setattr(Reversed, "strength", 0.7 * (n + 1)),
        lambda self, batch, value: Reversed.apply(value).mean(),
    ),
}


@pytest.mark.parametrize("case", WATCHED)
def test_it_is_watched_and_stays_compiled(both_ways, case):
    between, extra = WATCHED[case]
    assert both_ways(between=between, extra=extra).backend == "compiled"


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = 0.0

    def forward(self, x):
        return self.weight * x


def change_everything(self, n):
    self.weight = 0.7 * n
    self.settings = Settings(self.weight)
    once(self, "shared", lambda: multiprocessing.RawValue("d")).value = self.weight
    once(self, "cached", lambda: functools.cache(lambda: self.weight)).cache_clear()
    once(self, "record", lambda: np.zeros(1, [("weight", float)])[0])["weight"] = self.weight
    once(self, "objects", lambda: np.array([[0.0], None], object))[0][0] = self.weight
    once(self, "tensor", lambda: torch.zeros(1)).fill_(self.weight)


def script(self, n):
    once(self, "holder", lambda: SimpleNamespace(it=torch.jit.script(Scaled()))).it.weight = 0.7 * n


def store(self, n):
    torch.save(torch.tensor(0.7 * n), file := io.BytesIO())
    self.stored = file.getvalue()


def matched(self, batch, value):
    match self.settings:
        case Settings(weight=weight):
            return weight * value.mean()


def read_in_a_hook(self, batch, value):
    value.register_hook(lambda gradient: gradient * self.tensor.tolist()[0])
    return value.mean()


REFUSED = {
    "c_double": (change_everything, lambda self, batch, value: self.shared.value * value.mean()),
    "lru_cache": (change_everything, lambda self, batch, value: self.cached() * value.mean()),
    "void": (change_everything, lambda self, b, v: float(self.record["weight"]) * v.mean()),
    "ndarray": (change_everything, lambda self, batch, value: self.objects[0][0] * value.mean()),
    "attrgetter": (change_everything, lambda s, b, v: operator.attrgetter("weight")(s) * v.mean()),
    "__repr__": (change_everything, lambda self, b, v: len(str(self.tensor)) * v.mean()),
    "class pattern": (change_everything, matched),
    "tolist": (change_everything, read_in_a_hook),
    "tensor_split": (None, lambda s, b, v: v.tensor_split(b.action.long().sum()[None])[0].sum()),
    "a slice with a step": (None, lambda self, b, v: v.mean() * (b.obs + 1)[:, ::2].add_(1).mean()),
    "Script": (script, lambda self, batch, value: self.holder.it(value).mean()),
    "BytesIO": (store, lambda self, b, v: torch.load(io.BytesIO(self.stored)) * v.mean()),
}


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("culprit", REFUSED)
def test_it_runs_in_pytorch_and_the_log_names_the_line(both_ways, culprit):
    between, extra = REFUSED[culprit]
    backend = both_ways(between=between, extra=extra, updates=3).backend
    pattern = rf"PyTorch \(the loss has .*{culprit}.* at compiler/test_guards.py:(\d+); \w+ .+\)"
    lines, first = inspect.getsourcelines(extra)
    assert int(re.fullmatch(pattern, backend)[1]) in range(first, first + len(lines))


def test_a_generator_of_minibatches_may_set_an_attribute(both_ways):
    def update(self, rollout, steps):
        def announced():
            for index, rows in enumerate(minibatches(self.rng, 40, 2)):
                self.weight = 0.7 * (index + 1)
                yield rows

        batch = self.batch(rollout, self.estimate(rollout))
        self.learner.minimize(batch, self.terms(steps), self.lr, announced())

    run = both_ways(update=update, extra=lambda self, batch, value: self.weight * value.mean())
    assert run.backend == "compiled"


def test_an_attribute_that_the_loss_does_not_read_may_change_freely(both_ways):
    """It has the names of a term and of a tensor's method, both of which the loss does read."""

    def between(self, n):
        self.clip, self.mean = 0.2 / (n + 1), np.random.default_rng(n)

    run = both_ways(between=between)
    assert run.backend == "compiled" and run.algorithm.learner.step.budget.debt == 0


class Gain(nn.Module):
    value = 1.0

    def __init__(self, layout, **_):
        super().__init__()

    def forward(self, features):
        return Gain.value * features


def test_the_policy_sees_what_an_env_changes_within_a_rollout(build, monkeypatch):
    log_probs = []
    for compiled in ("auto", "false"):
        run = build(f"env=gym env.id=CartPole-v1 network._target_={__name__}.Gain {compiled=!s}")
        monkeypatch.setattr(Gain, "value", 1.0)

        def step(*arguments, step=run.env.step):
            Gain.value += 300
            return step(*arguments)

        monkeypatch.setattr(run.env, "step", step)
        log_probs.append(run.collector.steps(4).log_prob)
    np.testing.assert_allclose(*log_probs, rtol=1e-3, atol=1e-5)
