"""The truth charts, for agents whose errors are known."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rlcore import tabular
from rlcore.tabular.truth import Truth, bias_by_group, exact_summary, variance_by_group
from tests.helpers import charts_of, train

TAGS = ["value_error", "advantage_error", "advantage_bias", "advantage_variance", "regret"]
UNIFORM = np.full((3, 2), 0.5)


def measure(run, steps=0):
    rollout = run.algorithm.collect(run.collector, steps)
    gae_lambda = run.config["algo"].get("gae_lambda", 1)
    truth = Truth(run.env.mdp, run.agent, run.agent.gamma, gae_lambda)
    scalars = truth.scalars(rollout, run.algorithm.estimate(rollout))
    return {tag.removeprefix("truth/"): value for tag, value in scalars.items()}, rollout


def uniform_agent(build, critic_error, *overrides):
    """A2C on last_hit with a uniform policy, and a critic that is off by `critic_error` [S]."""
    keys = "algo=a2c env=last_hit gamma=0.9 network.hidden=[] num_envs=400 algo.rollout_steps=100"
    run = build(keys, "compiled=false", *overrides)
    values = tabular.evaluate_policy(run.env.mdp, UNIFORM, 0.9)
    with torch.no_grad():
        run.algorithm.learner.flat.weights.zero_()
        run.agent.model.critic.head.weight[0] = torch.tensor(values + critic_error)
    return run, values


def test_an_exact_critic_has_noise_but_no_error_or_bias(build):
    run, values = uniform_agent(build, 0, "algo.gae_lambda=0")
    truth, rollout = measure(run)
    assert (truth["value_error"], truth["advantage_bias"]) == pytest.approx((0, 0), abs=1e-5)
    assert truth["regret"] == pytest.approx(6.1350 - values[0], abs=1e-4)
    # Only a last hit has two outcomes, and two outcomes have a variance of p (1 - p) gap^2.
    safe = 0.7 * 0.3 * (0.9 * (values[0] - values[1])) ** 2
    danger = 0.05 * 0.95 * (11 + 0.9 * values[1]) ** 2
    variance = np.mean(np.where(rollout.obs, danger, safe) * (rollout.action == 0))
    assert truth["advantage_variance"] == pytest.approx(variance, rel=0.15)
    assert truth["advantage_error"] ** 2 == pytest.approx(variance, rel=0.15)


def test_errors_count_as_often_as_states_are_visited(build):
    truth, rollout = measure(uniform_agent(build, np.array([0, 2, 50]))[0])
    assert truth["value_error"] == pytest.approx(2 * np.sqrt(np.mean(rollout.obs == 1)), rel=1e-4)


def test_lambda_trades_bias_for_variance(build):
    sweep = [measure(uniform_agent(build, 2, f"algo.gae_lambda={x}")[0])[0] for x in (0, 0.7, 1)]
    bias, variance = ([truth[f"advantage_{x}"] for truth in sweep] for x in ("bias", "variance"))
    assert bias[0] == pytest.approx(0.9 * 2, rel=0.02)  # one step's discount times the error
    assert bias[0] > bias[1] > 2 * bias[2]
    assert variance[0] < variance[1] < variance[2]


def test_q_learning_is_held_against_the_optimum_and_sarsa_against_its_own_policy(build):
    keys = "env=last_hit gamma=0.9 algo.epsilon_start=1"
    q_learning, sarsa = build(f"algo=q_learning {keys}"), build(f"algo=sarsa {keys}")
    mdp = sarsa.env.mdp
    optimal, own = tabular.value_iteration(mdp, 0.9), tabular.evaluate_policy(mdp, UNIFORM, 0.9)
    q_learning.agent.q[:], sarsa.agent.q[:] = optimal.q, tabular.q_from_v(mdp, own, 0.9)
    for run, regret in (q_learning, 0), (sarsa, optimal.values[0] - own[0]):
        truth, _ = measure(run)
        measured = truth["value_error"], truth["advantage_error"], truth["regret"]
        assert measured == pytest.approx((0, 0, regret), abs=1e-9)


def test_noise_is_not_taken_for_bias():
    rng = np.random.default_rng(0)
    groups, noise = rng.integers(2000, size=20_000), rng.normal(0, 2, 20_000)
    assert bias_by_group(groups, noise) < 0.3  # the groups' means are about 0.63 from zero
    assert bias_by_group(groups, noise + (-1) ** groups) == pytest.approx(1, abs=0.06)
    assert variance_by_group(groups, noise + groups) == pytest.approx(4, rel=0.05)


def test_a_value_that_is_not_finite_is_left_out(build):
    run = build("algo=q_learning env=cliff_walking gamma=1")  # at first, it walks into a wall
    assert "regret" not in measure(run)[0]
    exact = exact_summary(run.env.mdp, run.agent, 1)
    assert (exact["v_start"], exact["v_star_start"]) == (None, pytest.approx(-13))


@pytest.mark.parametrize("algo", ["ppo", "a2c", "reinforce", "dqn", "q_learning", "sarsa"])
def test_every_learner_gets_the_charts(tmp_path, algo):
    train(tmp_path, f"algo={algo} env=last_hit total_steps=1200 compiled=false")
    assert {f"truth/{tag}" for tag in TAGS} <= set(charts_of(tmp_path).Tags()["scalars"])


@pytest.mark.parametrize(
    ("first", "later", "points"), [(1, 1e-4, [100]), (0.004, 0.004, range(9, 15))]
)
def test_only_a_lasting_cost_thins_the_points(build, monkeypatch, first, later, points):
    run = build("algo=q_learning env=last_hit")
    clock = SimpleNamespace(now=0.0)
    costs = iter([first, first, *[later] * 98])

    def timed_measure(*_):
        clock.now += next(costs)
        return {"regret": 0.0}

    monkeypatch.setattr(
        "rlcore.tabular.truth.time", SimpleNamespace(process_time=lambda: clock.now)
    )
    monkeypatch.setattr(Truth, "_measure", timed_measure)
    truth, charted = Truth(run.env.mdp, run.agent, 0.9), 0
    for _ in range(100):
        clock.now += 0.01
        charted += bool(truth.scalars(None, None))
    assert charted in points
