"""At discount 1, every form of REINFORCE estimates the gradient of the exact start value."""

import numpy as np
import pytest
import torch

from benchmarks.reinforce_forms import gradients
from tests.helpers import rollout_of

# Episodes last one to three steps, and pay along the way.
MDP = """
start: a
terminal: end
states:
  a:
    x: [{to: b, p: 0.7, reward: 3}, {to: end, p: 0.3, reward: 1}]
    y: [{to: b, p: 0.4, reward: 5}, {to: c, p: 0.6, reward: 2}]
  b:
    x: {to: c, reward: 2}
    y: [{to: c, p: 0.5, reward: 4}, {to: end, p: 0.5}]
  c:
    x: {to: end, reward: 1}
    y: {to: end, reward: 3}
"""


@pytest.fixture(params=["true", "false"])
def run(request, build, tmp_path):
    (file := tmp_path / "mdp.yaml").write_text(MDP)
    keys = f"compiled={request.param} network.hidden=[4] num_envs=64 normalize.rewards=false"
    run = build(f"algo=reinforce gamma=1 env=mdp env.file={file} {keys}")
    with torch.no_grad():  # an uneven policy, and a critic that is roughly right
        run.algorithm.learner.flat.weights.normal_(
            0, 0.5, generator=torch.Generator().manual_seed(0)
        )
        run.agent.model.critic.head.bias.fill_(4)
    return run


def exact_gradient(run):
    """By autograd through the Bellman equation, with no episode played."""
    mdp, actor = run.env.mdp, run.agent.model.actor
    policy = actor(torch.eye(mdp.num_states)).double().softmax(1)
    transitions = torch.tensor(mdp.transitions.toarray()).view(*policy.shape, -1)
    chain = (policy[..., None] * transitions).sum(1)
    rewards = (policy * torch.tensor(mdp.rewards)).sum(1)
    values = torch.linalg.solve(torch.eye(mdp.num_states) - chain, rewards)
    return torch.cat(
        [g.ravel() for g in torch.autograd.grad(values[0], actor.parameters())]
    ).numpy()


def every_episode(run, state=0, chance=1.0, steps=()):
    policy = run.agent.action_probabilities(np.float32([[state]]), np.ones((1, 2), bool))[0]
    for action, outcomes in run.env.mdp.to_gymnasium_table()[state].items():
        for probability, reached, reward, ends in outcomes:
            longer = (
                chance * policy[action] * probability,
                (*steps, (state, action, reached, reward)),
            )
            if ends:
                yield longer
            else:
                yield from every_episode(run, reached, *longer)


def test_over_every_episode_the_forms_agree_and_each_is_less_noisy_than_the_last(run):
    chances, estimates = [], []
    for chance, steps in every_episode(run):
        obs, action, next_obs, reward = np.float32(steps).T.reshape(4, -1, 1, 1).copy()
        last = np.arange(len(steps)) == len(steps) - 1
        rollout = rollout_of(reward, last, obs=obs, action=action, next_obs=next_obs)
        chances.append(chance)
        estimates.append(gradients(run.algorithm, rollout))
    assert sum(chances) == pytest.approx(1)
    means = np.average(estimates, axis=0, weights=chances)
    for mean in means:
        np.testing.assert_allclose(mean, exact_gradient(run), atol=1e-5)
    variances = np.average((estimates - means) ** 2, axis=0, weights=chances).sum(1)
    assert variances[0] > variances[1] > variances[2]


@pytest.mark.parametrize("run", ["true"], indirect=True)
def test_so_do_the_batches_that_it_collects(run):
    run.algorithm.rollout_steps = 4  # each env plays a random number of episodes
    sums, episodes = [], 0
    for _ in range(150):
        rollout = run.algorithm.collect(run.collector, 0)
        sums.append(gradients(run.algorithm, rollout))
        episodes += rollout.terminated.sum()
    exact = exact_gradient(run)
    errors = np.sum(sums, axis=0) / episodes - exact
    noise = np.std(sums, axis=0) * np.sqrt(len(sums)) / episodes
    assert (np.abs(errors) <= 4 * noise + 1e-6).all()
    assert np.linalg.norm(errors[-1]) < 0.1 * np.linalg.norm(exact)
