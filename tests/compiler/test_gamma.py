"""The gamma function's logarithm and derivatives, and the distributions that use them."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.distributions import Beta, Dirichlet, kl_divergence

from rlcore.compiler.function import Compiled, Options
from tests.compiler.compare import assert_agree, normal


def derivatives(x):
    return x.lgamma(), x.digamma(), x.polygamma(1)


def test_each_is_exact_to_float32_over_its_whole_range():
    function = Compiled(lambda b, _: derivatives(b.x), Options(True), "it")

    def check(x, atol, exact=torch.float64, count=3):
        x = torch.tensor(x, dtype=torch.float32)
        results = function(SimpleNamespace(x=x.numpy()), SimpleNamespace())
        for ours, theirs in zip(results[:count], derivatives(x.to(exact)), strict=False):
            np.testing.assert_allclose(ours, theirs.float(), rtol=2e-6, atol=atol)

    rng = np.random.default_rng(0)
    check(10 ** rng.uniform(-38, 38, 1000), atol=5e-7)
    check(rng.uniform(0, 12, 1000), atol=5e-7)
    check(1 + rng.integers(2, size=1000) + normal(1000) / 1000, atol=0, count=1)  # lgamma's zeros
    check(rng.uniform(-30, 0, 1000), atol=3e-6)
    check(-(10 ** rng.uniform(-38, 0, 1000)), atol=3e-6)
    poles = [0.0, -0.0, -1, -2, -1e30, np.inf, -np.inf, np.nan]
    check(np.resize(poles, 1000), atol=0, exact=torch.float32, count=2)


def test_beta_and_dirichlet_agree():
    def terms(batch):
        policy = Beta(*batch.x[:, :4].exp().chunk(2, 1))
        divergence = kl_divergence(policy, Beta(torch.tensor(2.0), torch.tensor(3.0)))
        log_prob = policy.log_prob(batch.x[:, 4:].sigmoid())
        return log_prob + divergence + Dirichlet(batch.x.exp()).entropy()[:, None]

    assert_agree(terms, tolerance=1e-4, blocked=True, x=normal(37, 6))


@pytest.mark.parametrize("rows", [2, 37])
def test_a_beta_sample_is_the_one_that_pytorch_draws(rows):
    def act(batch, terms):
        policy = Beta(*batch.x.exp().chunk(2, 1))
        action = policy.sample()
        return action, policy.log_prob(action)

    outcomes = []
    for compiled in (True, False):
        torch.manual_seed(0)
        function = Compiled(act, Options(compiled), "it", by_row=True, few_rows=True)
        batches = [SimpleNamespace(x=normal(rows, 6, seed=seed) / 2) for seed in range(3)]
        outcomes.append(([function(x, SimpleNamespace()) for x in batches], torch.rand(1)))
    torch.testing.assert_close(*outcomes, rtol=1e-4, atol=1e-4)


def test_a_sample_is_left_to_pytorch_if_running_twice_would_repeat_a_change():
    total = torch.zeros(())

    def step(batch, terms):
        return (total.add_(1) + Dirichlet(batch.x.exp()).sample(),)

    function = Compiled(step, Options(), "it")
    function(SimpleNamespace(x=normal(19, 3)), SimpleNamespace())
    assert total == 1 and "Dirichlet" in function.fallback_reason
