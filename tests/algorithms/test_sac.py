import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from torch import distributions

import rlcore
from rlcore.algorithms.attributes.keeper import AttributeKeeper
from rlcore.errors import RlcoreError
from rlcore.functional.distributions import sample_squashed
from tests.helpers import Dial, Steady, charts_of, rollout_of, train, update

BRISK = (
    "algo=sac num_envs=4 network.hidden=[16] algo.lr=0.01 algo.lr_schedule=linear algo.tau=0.1"
    " algo.learning_starts=16 algo.minibatch_size=32 algo.rollout_steps=2 algo.gradient_steps=2"
)
NO_ENTROPY = "algo.initial_temperature=1e-20"


class Aim(Dial):
    """One step, which pays the more the nearer the action is to 3 or 5, as the coin says."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coin = self.np_random.integers(2, size=1).astype(np.float32)
        return self.coin, {}

    def step(self, action):
        assert action in self.action_space
        return self.coin, -abs(action - 3 - 2 * self.coin).item(), True, False, {}


class Ledge(Dial):
    """Staying home pays 0.3. Two careful steps along the ledge pay 1, and a careless one -10."""

    observation_space, action_space = Discrete(4), Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        if self.steps == 1:
            reward = 0.0 if action[0] > 0 else 0.3
        else:
            reward = -10.0 if abs(action[0]) > 0.3 else float(self.steps == 3)
        return self.steps, reward, reward != 0, False, {}


def test_the_squashed_gaussian_has_the_density_of_pytorchs():
    mean, log_std, noise = torch.randn(3, 50, 2, generator=torch.manual_seed(0)).double() / 2
    action, log_prob = sample_squashed(mean, log_std, noise)
    normal = distributions.Normal(mean, log_std.exp())
    squashed = distributions.TransformedDistribution(normal, distributions.TanhTransform())
    torch.testing.assert_close(log_prob, squashed.log_prob(action).sum(1))
    assert sample_squashed(mean + 100, log_std, noise)[1].isfinite().all()


def test_the_target_takes_the_lower_critic_and_stops_at_the_episodes_end(build):
    plain = "num_envs=1 normalize.observations=false normalize.rewards=false network.hidden=[]"
    sac = build(BRISK, NO_ENTROPY, plain, "gamma=0.5 algo.n_step=3", factory=Dial).algorithm
    for critic, slope in zip(sac.target_critics.children(), (2.0, 1.0), strict=True):
        critic.head.weight.data.copy_(torch.tensor([[0, slope]]))  # of the action and the state
    obs = np.array([8, 16, 100, 200], np.float32).reshape(4, 1, 1)
    no_mask = np.ones((4, 1, 0), bool)
    ends = {"truncated": [0, 1, 0, 0], "terminated": [0, 0, 0, 1]}
    rollout = rollout_of([1] * 4, **ends, next_obs=obs, mask=no_mask, next_mask=no_mask)
    targets = sac.estimate(sac.absorb(rollout)).target
    assert targets == pytest.approx([1.5 + 16 / 4, 1 + 16 / 2, 1.5, 1])


def test_it_learns_within_the_bounds_and_holds_its_entropy(tmp_path):
    settings = "total_steps=4000 algo.target_entropy=-1 algo.initial_temperature=0.1"
    settings += " algo.lr_schedule=constant"
    summary = train(tmp_path, BRISK, settings, factory=Aim)
    agent, charts = rlcore.load(tmp_path), charts_of(tmp_path)
    assert summary["learner"] == "compiled"
    assert [agent.act([coin]).item() for coin in (0, 1)] == pytest.approx([3, 5], abs=0.25)
    assert charts.Scalars("policy/entropy")[-1].value == pytest.approx(-1, abs=0.25)
    assert charts.Scalars("loss/value") and charts.Scalars("advantage/std")


def test_its_own_exploration_does_not_scare_it_off_the_best_path(tmp_path):
    summary = train(tmp_path, "algo=sac total_steps=12000 eval.greedy=true", factory=Ledge)
    assert summary["eval"]["return_mean"] == 1


def test_with_init_it_goes_on_at_the_temperature_that_it_had(tmp_path):
    settings = BRISK, "algo.lr_schedule=constant algo.target_entropy=-0.5 algo.learning_starts=200"
    old, new = tmp_path / "old", tmp_path / "new"
    train(old, *settings, "total_steps=4000 algo.initial_temperature=0.1", factory=Aim)
    train(new, *settings, f"total_steps=208 init={old}", factory=Aim)
    before, after = (charts_of(run).Scalars("policy/temperature")[-1].value for run in (old, new))
    assert before > 0.03  # and so unlike that of an untrained agent
    assert after == pytest.approx(before, rel=0.3)


def test_compiled_updates_are_pytorchs(build):
    runs = [build(BRISK, f"env=pendulum compiled={flag}") for flag in ("true", "false")]
    for run in runs:
        for steps in range(0, 40, 8):
            update(run, steps)
    first, second = (
        [*run.algorithm.parameters(), *run.algorithm.target_critics.parameters()] for run in runs
    )
    torch.testing.assert_close(first, second, atol=1e-3, rtol=0)


@pytest.mark.parametrize("compiled", ["compiled=true", "compiled=false"])
def test_exploration_lasts_over_several_steps(build, compiled):
    settings = "algo=sac env=pendulum num_envs=8 algo.rollout_steps=200 algo.noise_persistence=0.9"
    run = build(settings, compiled)
    action = run.algorithm.collect(run.collector, 0).action[20:, :, 0]
    assert np.corrcoef(action[1:].ravel(), action[:-1].ravel())[0, 1] > 0.8
    assert action.std() == pytest.approx(3**-0.5, abs=0.06)  # still uniform on -1..1


@pytest.mark.parametrize(
    ("env", "lasts"),
    [("env=MountainCarContinuous-v0", True), ("env=pendulum", False), (Dial, True), (Aim, False)],
)
def test_by_default_it_lasts_only_where_rewards_say_nothing_of_the_state(build, env, lasts):
    settings, factory = ("", env) if callable(env) else (env, None)
    run = build("algo=sac num_envs=8 algo.rollout_steps=200", settings, factory=factory)
    resumed = build("algo=sac num_envs=8 algo.rollout_steps=200", settings, factory=factory)
    keepers = [
        AttributeKeeper(one.algorithm, one.setup, lambda text: False, print)
        for one in (run, resumed)
    ]
    run.algorithm.absorb(run.algorithm.collect(run.collector, 0))
    keepers[1].load_state_dict(keepers[0].state_dict())
    action = resumed.algorithm.collect(resumed.collector, 1600).action[20:, :, 0]
    correlation = np.corrcoef(action[1:].ravel(), action[:-1].ravel())[0, 1]
    assert correlation == pytest.approx(0.9 * lasts, abs=0.1)


@pytest.mark.parametrize("terminates", [False, True])
def test_it_lasts_until_there_is_something_to_learn_from(build, terminates):
    settings = "algo=sac compiled=false num_envs=8 algo.rollout_steps=125 algo.persistence_steps=0"
    run = build(settings, factory=lambda: Dial(3, terminates))
    for steps in (0, 1000, 2000):
        action = run.algorithm.absorb(run.algorithm.collect(run.collector, steps)).action
    correlation = np.corrcoef(action[1:].ravel(), action[:-1].ravel())[0, 1]
    assert correlation == pytest.approx(0 if terminates else 0.9, abs=0.1)


@pytest.mark.parametrize(
    ("space", "advice", "algos"),
    [
        (Discrete(2), "discrete ones. Use algo=dqn or ppo", ["dqn", "ppo"]),
        (Dict(a=Discrete(2), b=Box(0, 1)), "algo=ppo, a2c or reinforce", ["a2c", "reinforce"]),
        (Box(-np.inf, np.inf), "has none.* use algo=ppo", ["ppo"]),
    ],
)
def test_actions_that_it_cannot_take_get_advice_that_works(build, space, advice, algos):
    env = type("Other", (Steady,), {"action_space": space})
    with pytest.raises(RlcoreError, match=advice):
        build("algo=sac", factory=env)
    for algo in algos:
        assert build(f"algo={algo} compiled=false", factory=env).collector.steps(2).reward.all()
