"""What the agent sees and does, on small envs with known answers."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn

import rlcore
from rlcore.errors import RlcoreError
from tests.helpers import Steady, train, update, weights_of


class Coin(gymnasium.Env):
    """Each step shows a coin and the time, and pays 1 for naming the coin."""

    length, observation_space, action_space = 10, Box(0, 10, (2,)), Discrete(2)

    def show(self):
        return [self.coin, self.time]

    def pays(self):
        return True

    def observe(self):
        self.coin = int(self.np_random.integers(2))
        return np.array(self.show(), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def step(self, action):
        reward = float(action == self.coin and self.pays())
        self.time += 1
        return self.observe(), reward, self.time >= self.length, False, {}


class RareCoin(Coin):
    """The coin shows only on the last of 500 steps, as 1 or 2."""

    length = 500

    def show(self):
        return [(1 + self.coin) * self.pays(), 7]

    def pays(self):
        return self.time == self.length - 1


class RareDebt(RareCoin):
    """Likewise once in 300 steps, far below a reading that is otherwise noise."""

    length = 300

    observation_space = Box(-np.inf, np.inf, (2,))

    def show(self):
        return [-1e6 * (1 + self.coin) * self.pays() + self.np_random.normal(), 7]


@pytest.mark.parametrize("env", [RareCoin, RareDebt])
def test_rare_extreme_values_stay_distinct(tmp_path, env):
    settings = "gamma=0 total_steps=1e5 eval.episodes=20 eval.greedy=true"
    assert train(tmp_path, settings, factory=env)["eval"]["return_mean"] == 1


def test_no_value_is_too_extreme_for_the_network(build):
    run = build(factory=Coin)
    run.agent.after_update(run.collector.steps(50))
    features = run.agent.normalizer(torch.tensor([[3e38, -3e38]]))
    assert features[0].tolist() == pytest.approx([100, -100])


class BatchNormed(nn.Module):
    def __init__(self, layout, **_):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(layout.features, 32), nn.BatchNorm1d(32), nn.ReLU())

    def forward(self, features):
        return self.layers(features)


@pytest.mark.parametrize("algo", ["algo=dqn algo.learning_starts=0", "algo=a2c"])
def test_only_the_learning_pass_runs_in_training_mode(build, algo):
    run = build(algo, f"network._target_={__name__}.BatchNormed", factory=Coin)
    for steps in (0, 64):
        update(run, steps)
        run.algorithm.estimate(run.collector.steps(4))
    norms = [module for module in run.agent.model.modules() if isinstance(module, nn.BatchNorm1d)]
    assert {int(norm.num_batches_tracked) for norm in norms} == {2}


def test_double_dqn_with_batch_norm_learns_the_true_value(tmp_path):
    settings = f"algo=dqn network._target_={__name__}.BatchNormed total_steps=12000"
    train(tmp_path, settings, "algo.target_sync_steps=200 algo.lr=3e-3", factory=Coin)
    assert rlcore.load(tmp_path).value([1, 0]) == pytest.approx(9.56, abs=0.7)


@pytest.mark.parametrize(
    "settings",
    [
        "algo=dqn env=taxi total_steps=1100",
        "algo=ppo env=lane total_steps=64",
        "algo=value_iteration env=taxi",
    ],
)
def test_an_agent_that_met_masks_asks_for_one(tmp_path, settings):
    train(tmp_path, settings, "truth=false eval.episodes=1 eval.max_episode_steps=5 compiled=false")
    agent = rlcore.load(tmp_path)
    obs = agent.observations.space.sample()
    with pytest.raises(RlcoreError, match="action_mask"):
        agent.act(obs)
    assert agent.actions.space.contains(agent.act(obs, np.ones(sum(agent.heads), bool)))


@pytest.mark.parametrize("algo", ["algo=dqn env=cartpole", "algo=sac env=pendulum"])
def test_a_run_that_would_learn_nothing_is_refused(tmp_path, algo):
    with pytest.raises(RlcoreError, match=r"algo\.learning_starts"):
        train(tmp_path, algo, "total_steps=500")


@pytest.mark.parametrize(
    ("algo", "total", "taken"), [("ppo", 100, 104), ("ppo", 2100, 2104), ("a2c", 8, 8)]
)
def test_a_run_fits_its_budget_to_one_step_of_each_env(tmp_path, algo, total, taken):
    assert (
        train(tmp_path, f"algo={algo} env=cartpole total_steps={total} compiled=false")["steps"]
        == taken
    )


def test_state_from_a_run_with_other_envs_loads(build):
    few, many = (build(f"algo=a2c num_envs={count}", factory=Steady) for count in (1, 64))
    many.agent.load_state_dict(few.agent.state_dict())
    assert weights_of(many.agent).equal(weights_of(few.agent))
    many.agent.before_update(rollout := many.collector.steps(3))
    assert many.agent.scaler.running_return.shape == (64,)
    with pytest.raises(ValueError):
        few.agent.before_update(rollout)


@pytest.mark.parametrize("width", [3, 5])
def test_rows_of_the_wrong_width_never_reach_compiled_code(build, width):
    agent, mask = build("env=cartpole").agent, np.ones((20, 2), bool)
    agent.values(np.zeros((20, 4), np.float32), mask)
    with pytest.raises(RuntimeError):
        agent.values(np.zeros((20, width), np.float32), mask)


@pytest.mark.parametrize("hidden", ["[1000000,1000000]", "[20000,20000]", "[1e12]"])
def test_a_network_that_cannot_fit_is_refused(build, hidden):
    with pytest.raises(RlcoreError, match=r"network\.hidden"):
        build(f"env=cartpole network.hidden={hidden}")


def test_a_batch_of_observations_gets_the_actions_that_each_would(build):
    run = build("env=lane num_envs=12")
    run.algorithm.learner.flat.weights.normal_(0, 0.2)
    agent, obs, mask = run.agent, run.env.obs, run.env.mask
    assert agent.act_batch(obs, mask).tolist() == [
        agent.act(*pair).tolist() for pair in zip(obs, mask, strict=True)
    ]
    chances = agent.probabilities(obs[0], mask[0])
    assert [head.argmax() for head in agent.split(chances)] == agent.act(obs[0], mask[0]).tolist()
    assert not chances[~mask[0]].any()
