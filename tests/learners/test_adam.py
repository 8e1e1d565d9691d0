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
