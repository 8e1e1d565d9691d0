"""Whatever modules an algorithm or its model holds are trained and saved."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn

import rlcore
from rlcore.algorithms.a2c import A2C
from rlcore.errors import RlcoreError
from rlcore.functional import losses
from rlcore.learners.batches import Batch, Terms
from rlcore.learners.learner import Learner
from rlcore.runs.start import resume_run
from tests.helpers import train, update

SETTINGS = f"algo=a2c env=cartpole algo._target_={__name__}.Holder algo.lr=0.05 total_steps=640"


class Holder(A2C):
    # In a class that is no dataclass, these are plain attributes.
    held: nn.Module
    goal: float = 3.0
    lr: float

    def start(self, agent, setup):
        super().start(agent, setup)
        agent.model.added = nn.Linear(4, 1)
        self.held, self.listed = nn.Linear(4, 1), [nn.Linear(4, 1)]
        self.lone, self.apart = nn.Parameter(torch.ones(1)), nn.Parameter(torch.ones(1))
        self.second = Learner(lambda *_: ((self.apart - self.goal).square().sum(), {}), self.apart)

    def loss(self, batch, terms):
        loss, metrics = super().loss(batch, terms)
        layers = self.agent.model.added, self.held, *self.listed
        extra = sum(layer(batch.inputs).square().mean() for layer in layers)
        return loss + extra + (self.lone + self.apart).sum(), metrics

    def update(self, rollout, steps):
        super().update(rollout, steps)
        self.second.minimize(Batch(), Terms(), 0.1)


@pytest.mark.parametrize("compiled", ["true", "false"])
def test_each_is_trained_by_the_learner_that_it_belongs_to(build, compiled):
    run = build(SETTINGS, f"compiled={compiled}")
    before = [parameter.clone() for parameter in run.algorithm.parameters()]
    update(run)
    assert len(before) == 12 + 3 * 2 + 2
    assert not any(map(torch.equal, before, run.algorithm.parameters()))
    assert (run.algorithm.lone.item(), run.algorithm.apart.item()) == pytest.approx(
        (0.95, 1.1), 1e-3
    )


def test_such_a_run_loads_and_resumes(tmp_path):
    train(tmp_path, SETTINGS, "compiled=false")
    assert rlcore.load(tmp_path).act([0, 0, 0, 0]) in (0, 1)
    assert resume_run(tmp_path, {"total_steps": 704}, quiet=True)["steps"] == 704


def test_a_module_that_comes_too_late_is_not_silently_left_untrained(build):
    run = build(SETTINGS)
    run.algorithm.late = nn.Linear(1, 1)
    with pytest.raises(RlcoreError, match="nothing would train it"):
        run.algorithm.metrics()


def test_fields_of_unequal_length_and_rows_outside_them_are_refused(build):
    algorithm = (run := build("algo=a2c env=cartpole")).algorithm
    rollout = run.collector.steps(8)
    batch = algorithm.batch(rollout, algorithm.estimate(rollout))
    algorithm.learner.minimize(batch, algorithm.terms(0), 0.0, [np.arange(20)])
    with pytest.raises(IndexError):
        algorithm.learner.minimize(batch, algorithm.terms(0), 0.0, [np.arange(50, 70)])
    batch.target = batch.target[:3]
    with pytest.raises(RlcoreError, match="target has 3"):
        algorithm.learner.minimize(batch, algorithm.terms(0), 0.0, [np.arange(20)])


class Hasty(A2C):
    def start(self, agent, setup):
        super().start(agent, setup)
        self.learner.minimize(Batch(), Terms(), 0.1)


class Idle(A2C):
    def start(self, agent, setup):
        super().start(agent, setup)
        self.everything = self.make_learner(self.loss, agent.model)


class Valueless(A2C):
    def build_model(self, observations, actions, make_torso):
        model = nn.Linear(1, 1)
        model.act = None
        return model


class Flat(A2C):
    def build_model(self, *arguments):
        model = super().build_model(*arguments)
        model.act = lambda inputs, mask, memory, noise: (inputs[:, 0], inputs[:, 0], memory)
        return model


class Brief(A2C):
    def build_model(self, *arguments):
        model = super().build_model(*arguments)
        model.act = lambda inputs, mask, memory, noise: inputs[:, :1]
        return model


class Forgetful(A2C):
    def start(self, agent, setup):
        self.learner = self.make_learner(self.loss)


class Undecorated(A2C):
    lr: float = 0.5


@dataclass(kw_only=True)
class Untyped(A2C):
    gae_lambda = 0.5


class Upright(A2C):
    def loss(self, batch, terms):
        return losses.value_loss(self.agent.model.critic(batch.inputs), batch.target), {}


class Terse(A2C):
    def loss(self, batch, terms):
        return super().loss(batch, terms)[0]


class Curious(A2C):
    def loss(self, batch, terms):
        return batch.extras["cost"].mean(), {}


@pytest.mark.parametrize(
    ("cls", "message"),
    [
        (Hasty, "only once `start` has returned"),
        (Idle, "algorithm's learner has nothing to train"),
        (Valueless, r"Linear has no method value\(inputs"),
        (Flat, r"actions of shape \[\d+\] for \d+ observations. This env needs \[\d+, 1\]"),
        (Brief, "must return `action, log_prob, memory`"),
        (Forgetful, r"Forgetful.start must begin with super\(\).start"),
        (Undecorated, "gives lr a default.*@dataclass"),
        (Untyped, "gives gae_lambda a default.*with its type"),
        (Upright, r"shapes \[64, 1\] and \[64\]"),
        (Terse, "must return `loss, metrics`"),
        (Curious, r"no extra 'cost'.*env.extras=\[cost\]"),
    ],
)
def test_a_broken_contract_is_named(build, cls, message):
    with pytest.raises(RlcoreError, match=message):
        update(build(f"algo=a2c env=cartpole algo._target_={__name__}.{cls.__name__}"))


def test_a_module_with_an_optimiser_of_its_own_is_left_to_it(build):
    algorithm = build(SETTINGS).algorithm
    algorithm.late = nn.Linear(1, 1)
    algorithm.by_hand = torch.optim.SGD(algorithm.late.parameters())
    assert algorithm.metrics() == {} and len(algorithm.parameters()) == 20
