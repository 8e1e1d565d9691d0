import math

import pytest
import torch
from torch.distributions import Categorical, Normal

from rlcore.functional import losses
from rlcore.functional.heads import best_legal, sum_chosen
from rlcore.interfaces import ActionLayout
from rlcore.networks.distribution import ActionDistribution


@pytest.mark.parametrize(
    ("ratio", "advantage", "dual_clip", "objective", "moves"),
    [
        (1.1, 2.0, math.inf, 2.2, True),
        (1.5, 2.0, math.inf, 2.4, False),
        (0.5, 2.0, math.inf, 1.0, True),
        (0.5, -2.0, math.inf, -1.6, False),
        (5.0, -2.0, math.inf, -10.0, True),
        (5.0, -2.0, 3.0, -6.0, False),
    ],
)
def test_the_clip_stops_only_what_would_go_too_far(ratio, advantage, dual_clip, objective, moves):
    ratio = torch.tensor([ratio], requires_grad=True)
    loss = losses.clipped_policy_loss(ratio, torch.tensor([advantage]), 0.2, dual_clip)
    loss.backward()
    assert (-loss.item(), bool(ratio.grad)) == (pytest.approx(objective), moves)


def test_masked_heads_match_pytorchs_own_distributions():
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(50, 7, generator=generator)
    mask = torch.rand(50, 7, generator=generator) < 0.5
    mask[:, 1] = mask[:, 5] = True
    action = torch.tensor([[1.0, 2.0]]).expand(50, 2)
    ours = ActionDistribution(ActionLayout((3, 4)), logits, mask, None)
    log_prob, entropy = ours.log_prob(action), ours.entropy()

    heads = [Categorical(logits=x) for x in logits.masked_fill(~mask, -math.inf).split([3, 4], 1)]
    torch.testing.assert_close(entropy, heads[0].entropy() + heads[1].entropy())
    expected = heads[0].log_prob(action[:, 0]) + heads[1].log_prob(action[:, 1])
    torch.testing.assert_close(log_prob, expected)


def test_the_gaussian_matches_pytorchs_own():
    mean, action = torch.randn(2, 20, 3, generator=torch.Generator().manual_seed(0))
    log_std = torch.tensor([-1.0, 0.0, 0.5])
    theirs = Normal(mean, log_std.exp())
    expected = theirs.log_prob(action).sum(1), theirs.entropy().sum(1)
    ours = ActionDistribution(ActionLayout(continuous=3), mean, None, log_std)
    torch.testing.assert_close((ours.log_prob(action), ours.entropy()), expected)


def test_the_best_of_each_head_is_the_best_of_their_whole_product():
    generator = torch.Generator().manual_seed(0)
    scores = torch.randn(1, 9, generator=generator)
    mask = torch.tensor([[1, 0, 1, 1, 0, 0, 1, 1, 1]], dtype=torch.bool)
    every = torch.cartesian_prod(*(torch.arange(size) for size in (2, 3, 4)))
    legal = every[sum_chosen(mask.float().expand(24, -1), every, (2, 3, 4)) == 3]
    totals = sum_chosen(scores.expand(len(legal), -1), legal, (2, 3, 4))
    assert best_legal(scores, mask, (2, 3, 4))[0].tolist() == legal[totals.argmax()].tolist()
