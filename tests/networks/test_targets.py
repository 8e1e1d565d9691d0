import torch
from torch import nn

from rlcore.networks.targets import frozen_copy, soft_update


def test_a_soft_update_moves_each_weight_once_and_copies_the_buffers():
    shared, tied = nn.Linear(2, 2), nn.Linear(2, 2, bias=False)
    tied.weight = shared.weight
    source = nn.Sequential(shared, nn.Sequential(nn.BatchNorm1d(2), shared), tied)
    target = frozen_copy(source)
    with torch.no_grad():
        for tensor in source.parameters():
            tensor.add_(1)
    source(torch.randn(4, 2))

    soft_update(target, source, 0.25)

    for follower, leader in zip(target.parameters(), source.parameters(), strict=True):
        torch.testing.assert_close(follower, leader - 0.75)
    assert all(map(torch.equal, target.buffers(), source.buffers()))
