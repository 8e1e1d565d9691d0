import numpy as np
import pytest
import torch
from torch import nn

from rlcore.agents.neural import TorchForward
from rlcore.networks.tracing import with_numpy_for_few_rows

ROWS = np.random.default_rng(0).normal(size=(4, 3)).astype(np.float32)


def test_a_plain_network_runs_in_numpy_and_follows_its_weights():
    network = nn.Sequential(nn.Linear(3, 5), nn.Tanh(), nn.Linear(5, 5, bias=False), nn.ReLU())
    forward = with_numpy_for_few_rows(network, lambda _: pytest.fail("PyTorch was called"))
    network[0].weight.data.mul_(3)
    np.testing.assert_allclose(forward(ROWS), TorchForward(network)(ROWS), atol=1e-6)


class Edited(nn.Module):
    def __init__(self, edit):
        super().__init__()
        self.layer, self.squash, self.edit = nn.Linear(3, 3), nn.Tanh(), edit

    def forward(self, inputs):
        return self.edit(self, inputs)


def hooked():
    network = nn.Sequential(nn.Linear(3, 3))
    network[0].register_forward_hook(lambda _, inputs, outputs: 2 * outputs)
    return network


@pytest.mark.parametrize(
    "network",
    [
        Edited(lambda self, x: self.layer(x) + x),
        Edited(lambda self, x: (self.layer(x), self.squash(x))[0]),
        Edited(lambda self, x: self.layer(x) if x.sum() > 0 else x),
        Edited(lambda self, x: torch.sin(self.layer(x))),
        nn.Sequential(nn.Linear(3, 3), nn.ELU()),
        hooked(),
    ],
)
def test_anything_else_is_left_to_pytorch(network):
    forward = TorchForward(network)
    assert with_numpy_for_few_rows(network, forward) is forward
