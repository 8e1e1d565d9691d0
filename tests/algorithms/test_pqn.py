import numpy as np
import pytest
import torch
from gymnasium.spaces import MultiDiscrete

import rlcore
from rlcore.errors import RlcoreError
from rlcore.networks.torsos import ChannelNorm
from tests.algorithms.test_memory import SMALL_GRU, Recall
from tests.helpers import Dial, Steady, rollout_of, train, update

PLAIN = "algo=pqn normalize.observations=false normalize.rewards=false compiled=false num_envs=1"


class TwoHeads(Steady):
    action_space = MultiDiscrete([2, 3])


def with_q_values(build, factory, q, *overrides):
    """A PQN whose Q-values are `q` times the observation."""
    run = build(PLAIN, "network.hidden=[] algo.dueling=false", *overrides, factory=factory)
    run.agent.model.head.weight.data[:, 0] = torch.tensor(q)
    return run.algorithm


def column(values):
    return np.array(values, np.float32).reshape(-1, 1, 1)


@pytest.mark.parametrize(
    ("q_lambda", "ending", "targets"),
    [
        (0, {}, [3, 6, 12]),
        (1, {}, [5, 8, 12]),
        (0.5, {}, [3.75, 7, 12]),
        (0.5, {"terminated": [0, 1, 0]}, [2.5, 2, 12]),
        (0.5, {"truncated": [0, 1, 0]}, [3.5, 6, 12]),
    ],
)
def test_targets_worked_out_by_hand(build, q_lambda, ending, targets):
    """The best Q of the three next states is 4, 8 and 16."""
    pqn = with_q_values(build, Steady, [1, 2], f"gamma=0.5 algo.q_lambda={q_lambda}")
    rollout = rollout_of([1, 2, 4], **ending, obs=column([1, 2, 4]), next_obs=column([2, 4, 8]))
    assert pqn.targets(rollout).ravel().tolist() == targets


def test_the_target_and_the_charts_honour_each_heads_mask(build):
    pqn = with_q_values(build, TwoHeads, [1, 2, 10, 100, 30], "gamma=0.5")
    mask, next_mask = np.array([[[[1, 1, 1, 0, 1]]], [[[1, 0, 1, 0, 0]]]], bool)
    action = np.zeros((1, 1, 2), np.float32)
    states = {"obs": column([1]), "next_obs": column([2]), "mask": mask, "next_mask": next_mask}
    rollout = rollout_of([3], action=action, **states)

    estimates = pqn.estimate(rollout)
    assert estimates.value.tolist() == [1 + 10]
    assert estimates.advantage.tolist() == [(1 + 10) - (2 + 30)]
    assert estimates.target.tolist() == [3 + 0.5 * (2 + 20)]

    pqn.update(rollout, pqn.total_steps)  # by then the learning rate is 0
    assert pqn.metrics()["loss/value"] == (14 - 11) ** 2


def test_exploration_falls_over_its_share_of_the_run(build):
    keys = "total_steps=1000 algo.epsilon_end=0.2 algo.epsilon_fraction=0.5"
    pqn = build(PLAIN, keys, factory=Steady).algorithm
    assert [pqn.epsilon(steps) for steps in (0, 250, 900)] == pytest.approx([1, 0.6, 0.2])


@pytest.mark.parametrize(("unit", "scale"), [("return", 5), ("reward", 4)])
def test_the_unit_of_its_values(build, unit, scale):
    keys = f"normalize.rewards=true gamma=1 algo.value_unit={unit}"
    agent = build(PLAIN, keys, factory=Steady).agent
    agent.before_update(rollout_of([4, 1] + [0] * 998))
    assert agent.scaler.scale == pytest.approx(scale, rel=1e-3)


def test_it_learns_to_remember_with_masks_and_composite_actions(tmp_path):
    keys = "algo=pqn num_envs=8 algo.rollout_steps=8 total_steps=4000 algo.lr=0.01"
    keys += " algo.epsilon_fraction=0.5 eval.episodes=20"
    summary = train(tmp_path, SMALL_GRU, keys, factory=Recall)
    assert (summary["eval"]["return_mean"], summary["learner"]) == (2, "compiled")

    agent, env = rlcore.load(tmp_path), Recall()
    obs = env.reset(seed=0)[0]
    assert agent.value(obs, env.action_masks()) == pytest.approx(2, abs=0.3)


def test_it_plays_itself_with_a_network_of_the_users_own(build):
    keys = "algo=pqn env=lane env.opponent=self num_envs=4 algo.rollout_steps=4 compiled=false"
    run = build(keys, "network=examples.residual.Residual network.width=8 network.blocks=1")
    before = run.agent.model.head.weight.clone()
    update(run)
    assert run.algorithm.is_finite()
    assert not run.agent.model.head.weight.equal(before)


def test_continuous_actions_are_refused(build):
    with pytest.raises(RlcoreError, match="PQN needs discrete actions"):
        build(PLAIN, factory=Dial)


def test_channel_norm_treats_each_pixel_apart():
    image = torch.tensor([[[[1.0, 30.0]], [[3.0, 10.0]]]])  # two channels of 1 x 2
    expected = torch.tensor([[[[-1.0, 1.0]], [[1.0, -1.0]]]])
    torch.testing.assert_close(ChannelNorm(2)(image), expected, atol=1e-4, rtol=0)
