"""Batch, group, instance and weight norm against PyTorch."""

import copy
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from rlcore.compiler.function import Compiled, Options
from tests.compiler.compare import assert_agree, normal, perturbed


@pytest.mark.parametrize("rows", [2, 37])
@pytest.mark.parametrize("training", [True, False])
def test_each_norm_agrees(rows, training):
    layers = [
        nn.BatchNorm2d(6, eps=0.1),
        nn.Sequential(nn.Flatten(), nn.BatchNorm1d(36, eps=0.1, affine=False)),
        nn.GroupNorm(2, 6),
        nn.InstanceNorm2d(6, affine=True),
        nn.utils.parametrizations.weight_norm(nn.Linear(3, 5)),
    ]
    network = perturbed(nn.ModuleList(layers)).train(training)

    def side_by_side(batch):
        return torch.cat([layer(batch.x).flatten(1).tanh() for layer in network], 1)

    x = 1 + normal(rows, 6, 2, 3)
    assert_agree(side_by_side, network.parameters(), 1e-4, blocked=rows > 2, x=x)


def test_running_statistics_follow_batches_of_any_size_as_in_pytorch():
    network = perturbed(
        nn.Sequential(
            nn.BatchNorm1d(3, momentum=0.3),
            nn.Flatten(),
            nn.Tanh(),
            nn.BatchNorm1d(12, momentum=None),
            nn.Tanh(),
            nn.BatchNorm1d(12, track_running_stats=False),
            nn.Tanh(),
        )
    )
    twin = copy.deepcopy(network)

    def step(batch, terms):
        return torch.autograd.grad(network(batch.x).sum(), list(network.parameters()))

    compiled = Compiled(step, Options(True), "it", training=True)
    for seed, rows in enumerate([40, 33, 48, 40, 35]):
        x = 2 * normal(rows, 3, 4, seed=seed) + seed
        compiled(SimpleNamespace(x=x), SimpleNamespace())
        twin(torch.from_numpy(x))
    assert len(compiled.variants.kept) == 1 and network[3].num_batches_tracked == 5
    torch.testing.assert_close(network.state_dict(), twin.state_dict())
