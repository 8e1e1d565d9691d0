"""A loss can hand back a value for each row, and gets each row's extras."""

import numpy as np
import pytest
import torch

from rlcore.algorithms.ppo import PPO
from rlcore.algorithms.sac import SAC
from rlcore.errors import RlcoreError
from rlcore.learners.batches import minibatches
from tests.helpers import update, weights_of

SMALL = "env=cartpole num_envs=4 algo.rollout_steps=10 network.hidden=[8]"
REPORTING = f"{SMALL} algo._target_={__name__}.Reporting"


class Reporting(PPO):
    def loss(self, batch, terms):
        loss, metrics = super().loss(batch, terms)
        value = self.agent.model.critic(batch.inputs)[:, 0]
        return loss, metrics, {"value": value, "index": batch.index, "pair": batch.extras["pair"]}


def batch_of(run):
    """With each step's index as a field, and its observation's first two numbers as an extra."""
    algorithm = run.algorithm
    rollout = algorithm.collect(run.collector, 0)
    rollout = rollout._replace(extras={"pair": rollout.obs[..., :2]})
    estimates = algorithm.estimate(rollout)
    batch = algorithm.batch(rollout, estimates)
    batch.index = np.arange(len(batch))
    return algorithm.learner.upload(batch, rollout), estimates


@pytest.mark.parametrize(
    "way", ["compiled=true", "compiled=false", "generator", "own optimiser", "network=gru"]
)
def test_values_come_back_for_each_minibatch_in_turn(build, way):
    settings = way if "=" in way else "compiled=true"
    if way == "network=gru":
        settings += " network.memory_size=4 network.sequence_length=5 compiled=true"
    run = build(REPORTING, settings)
    algorithm = run.algorithm
    if way == "own optimiser":
        algorithm.learner.optimizer = torch.optim.SGD(algorithm.parameters(), lr=0.1)
    batch, estimates = batch_of(run)
    shares = minibatches(algorithm.rng, len(batch), 3)  # of unequal sizes

    given = iter(shares) if way == "generator" else shares
    values = algorithm.learner.minimize(batch, algorithm.terms(0), 0.0, given)

    index = values["index"]
    assert index.tolist() == batch.index[np.concatenate(shares)].ravel().tolist()
    assert sorted(index) == list(range(40))
    assert values["value"] == pytest.approx(estimates.value[index], abs=1e-5)
    assert values["pair"].tolist() == estimates.obs[index, :2].tolist()


def test_they_are_from_before_each_step_and_change_nothing_that_is_learned(build):
    plain, reporting = build(SMALL, "compiled=true"), build(REPORTING, "compiled=true")
    results = []
    for run in (plain, reporting):
        batch, estimates = batch_of(run)
        terms = run.algorithm.terms(0)
        results.append(run.algorithm.learner.minimize(batch, terms, 0.01, [None, None]))

    first, second = np.split(results[1]["value"], 2)
    assert first == pytest.approx(estimates.value, abs=1e-5)
    assert np.square(second - batch.target).mean() < np.square(first - batch.target).mean()
    assert results[0] == {}
    torch.testing.assert_close(weights_of(plain.agent), weights_of(reporting.agent))


def test_a_single_number_is_no_row_value(build):
    run = build(SMALL)
    algorithm = run.algorithm
    algorithm.learner.loss = lambda *given: (*algorithm.loss(*given), {"kl": torch.zeros(())})
    with pytest.raises(RlcoreError, match="row value 'kl' must be a tensor with a row"):
        update(run)


def test_steps_that_give_other_names_are_refused(build):
    run = build(SMALL, "compiled=false")
    algorithm, names = run.algorithm, iter("ab")
    algorithm.learner.loss = lambda batch, terms: (
        *algorithm.loss(batch, terms),
        {next(names): batch.target},
    )
    with pytest.raises(RlcoreError, match="same names at every step"):
        algorithm.learner.minimize(batch_of(run)[0], algorithm.terms(0), 0.0, [None, None])


class ChoosySAC(SAC):
    def sample_slots(self, count):
        return np.arange(count)[::-1] % len(self.replay)

    def critic_loss(self, batch, terms):
        return *super().critic_loss(batch, terms), {"obs": batch.obs}

    def update_priorities(self, slots, row_values):
        self.told = slots, row_values["obs"]


def test_sac_learns_from_the_slots_that_it_is_given_and_hands_their_values_on(build):
    settings = "algo=sac env=pendulum algo.learning_starts=0 algo.rollout_steps=5 compiled=false"
    settings += f" algo.minibatch_size=4 algo.gradient_steps=3 algo._target_={__name__}.ChoosySAC"
    run = build(settings)
    update(run)
    slots, obs = run.algorithm.told
    assert slots.tolist() == list(range(11, -1, -1))
    assert obs.tolist() == run.algorithm.replay.obs[slots].tolist()
