import pytest
import torch

from tests.helpers import update, weights_of

SETTINGS = "env=cartpole algo.rollout_steps=16 algo.epochs=2 algo.adam_eps=1e-3 algo.lr=0.01"


@pytest.mark.parametrize("compiled", ["true", "false"])
def test_it_matches_pytorchs_adam_under_clipping_and_a_schedule(build, compiled):
    ours, theirs = (build(SETTINGS, f"compiled={compiled} total_steps=1000") for _ in range(2))
    parameters = theirs.algorithm.parameters()
    theirs.algorithm.learner.optimizer = torch.optim.Adam(parameters, lr=0.01, eps=1e-3)
    start = weights_of(ours.agent)
    for run in (ours, theirs):
        for steps in (0, 300, 600):
            update(run, steps)
    moved = weights_of(ours.agent) - start
    assert (weights_of(theirs.agent) - start - moved).norm() < 1e-3 * moved.norm()


def test_an_own_optimiser_reaches_the_rate_that_it_was_given_after_a_warm_up(build):
    run = build(SETTINGS, "algo.max_grad_norm=1e9")
    learner = run.algorithm.learner
    learner.optimizer = torch.optim.SGD(run.algorithm.parameters(), lr=0.5)
    rollout = run.algorithm.collect(run.collector, 0)
    batch = run.algorithm.batch(rollout, run.algorithm.estimate(rollout))
    for scheduled, expected in [(0.0, 0.0), (1e-4, 0.005), (0.01, 0.5)]:
        before = learner.flat.weights.clone()
        learner.minimize(batch, run.algorithm.terms(0), scheduled)
        step = (learner.flat.weights - before).norm() / learner.flat.gradient.norm()
        assert step == pytest.approx(expected, rel=1e-2)
