"""Parameters behave as PyTorch's do, though a learner keeps them in one vector."""

import dataclasses

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from rlcore.algorithms.ppo import PPO
from rlcore.errors import RlcoreError
from rlcore.runs.build import build_algorithm
from tests.compiler.edited import EDITED, Edited
from tests.helpers import update, weights_of


def in_place(self, *_):
    for parameter in self.agent.model.parameters():
        parameter.data.mul_(0.9)


def with_new_data(self, *_):
    for parameter in self.agent.model.parameters():
        parameter.data = 0.9 * parameter.data


def through_a_vector(self, *_):
    parameters = list(self.agent.model.parameters())
    vector_to_parameters(0.9 * parameters_to_vector(parameters), parameters)


def weights_after(build, *overrides):
    run = build(EDITED, *overrides)
    for index in range(3):
        update(run, 40 * index)
    run.close()
    return weights_of(run.agent)


@pytest.mark.parametrize("compiled", ["auto", "false"])
@pytest.mark.parametrize("shrink", [with_new_data, through_a_vector])
def test_new_data_is_trained_on(build, monkeypatch, compiled, shrink):
    monkeypatch.setattr(Edited, "between", in_place)
    expected = weights_after(build, f"compiled={compiled}")
    monkeypatch.setattr(Edited, "between", shrink)
    assert weights_after(build, f"compiled={compiled}").equal(expected)


def test_the_loss_itself_may_give_new_data(build, monkeypatch):
    ends = []
    for shrink, compiled in ((in_place, "false"), (with_new_data, "auto")):
        monkeypatch.setattr(Edited, "loss", lambda *all, f=shrink: f(*all) or PPO.loss(*all))
        ends.append(weights_after(build, f"compiled={compiled}"))
    torch.testing.assert_close(*ends, rtol=1e-3, atol=1e-4)


def test_data_of_another_shape_is_refused(build):
    run = build(EDITED)
    run.agent.model.actor.torso.layers[0].bias.data = torch.zeros(1)
    with pytest.raises(RlcoreError, match=r"shape \[8\] was given data of shape \[1\]"):
        update(run)


@pytest.mark.parametrize("change", ["noise", "flip"])
def test_a_change_to_the_batch_reaches_a_device(build, monkeypatch, change):
    """`cpu:0` takes each branch that a GPU takes."""

    def batch(self, rollout, estimates):
        batch = PPO.batch(self, rollout, estimates)
        if change == "noise":
            batch.obs += np.random.default_rng(0).normal(size=batch.obs.shape)
        else:
            batch.obs = batch.obs[:, ::-1]
        return batch

    monkeypatch.setattr(Edited, "batch", batch)
    ends = []
    for device in ("cpu", "cpu:0"):
        run = build(EDITED, "compiled=false")
        algorithm, setup = (
            build_algorithm(run.config),
            dataclasses.replace(run.setup, device=device),
        )
        agent = algorithm.build_agent(setup)
        algorithm.begin_training(agent, setup)
        agent.before_update(rollout := run.collector.steps(10))
        algorithm.update(rollout, 0)
        ends.append(weights_of(agent))
        run.close()
    assert ends[0].equal(ends[1])
