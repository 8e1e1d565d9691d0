"""Known values, and identities over random MDPs."""

import itertools
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlcore import tabular
from rlcore.envs.builtin import make_env
from rlcore.errors import RlcoreError
from rlcore.tabular import FiniteMDP, Outcome
from rlcore.tabular.bellman import values_or_nan

SOLVERS = [tabular.value_iteration, tabular.policy_iteration]
each_solver = pytest.mark.parametrize("solve", SOLVERS)


def over_random_mdps(test):
    quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)
    return quick(given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 0.9, 0.99]))(test))


def random_mdp(seed):
    """An MDP with illegal actions and a terminal state, its dense arrays, and a random policy."""
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(2, 9), rng.integers(1, 4)
    transitions = rng.dirichlet(np.full(states, 0.3), (states, actions))
    rewards = rng.normal(size=transitions.shape)
    legal = rng.random((states, actions)) < 0.7
    legal[np.arange(states), rng.integers(actions, size=states)] = True
    policy = legal * rng.random(legal.shape)
    mdp = FiniteMDP.from_arrays(transitions, rewards, legal, terminal=[states - 1])
    return mdp, transitions, rewards, policy / policy.sum(1, keepdims=True)


def test_discounted_returns():
    assert tabular.discounted_return([1, 1, 1, 1, 1], 0.9) == pytest.approx(4.0951)
    assert tabular.discounted_return([2, 0, 0, 10], 0.8) == pytest.approx(7.12)
    assert tabular.discounted_return([3, 4], 0) == 3


def test_reward_process():
    values = tabular.reward_process_values([[0.7, 0.3], [0.4, 0.6]], [5, -1], 0.9)
    assert values == pytest.approx([27.80822, 19.58904], abs=1e-5)
    assert tabular.reward_process_values([[0.5, 0.5], [0, 1]], [1, 0], 1) == pytest.approx([2, 0])
    with pytest.raises(RlcoreError, match="State 0 has no finite value"):
        tabular.reward_process_values([[0.7, 0.3], [0.4, 0.6]], [5, -1], 1)
    with pytest.raises(RlcoreError, match=r"State 1: probabilities add up to 0\.9"):
        tabular.reward_process_values([[0.7, 0.3], [0.4, 0.5]], [5, -1], 0.9)


@pytest.mark.parametrize(
    ("env_id", "gamma", "expected"),
    [
        ("FrozenLake-v1", 0.99, 0.542026),
        ("FrozenLake-v1", 1, 14 / 17),
        ("CliffWalking-v1", 1, -13),
        ("CliffWalking-v1", 0.99, -12.247898),
        ("Taxi-v4", 0.99, 6.327464),
    ],
)
def test_optimal_start_values(env_id, gamma, expected):
    mdp = tabular.mdp_from_gymnasium(gymnasium.make(env_id))
    for solve in SOLVERS:
        solution = solve(mdp, gamma)
        assert mdp.start @ solution.values == pytest.approx(expected, abs=1e-6)
        achieved = tabular.evaluate_policy(mdp, solution.policy, gamma)
        assert mdp.start @ achieved == pytest.approx(expected, abs=1e-6)


@each_solver
def test_last_hit(solve):
    mdp = make_env("last_hit", 1).mdp
    for gamma, q in {
        0.5: [[1.5294, 0.7647], [0.8571, 0.7647]],
        0.9: [[6.1350, 5.5215], [5.1709, 5.5215]],
        0.99: [[59.0667, 58.4761], [55.4468, 58.4761]],
    }.items():
        np.testing.assert_allclose(solve(mdp, gamma).q[:2], q, atol=5e-5)
    assert [solve(mdp, gamma).policy[1] for gamma in (0.5935, 0.5937)] == [0, 1]


@over_random_mdps
def test_v_q_and_advantages_are_consistent(seed, gamma):
    mdp, transitions, rewards, policy = random_mdp(seed)
    values = tabular.evaluate_policy(mdp, policy, gamma)
    q = tabular.q_from_v(mdp, values, gamma)
    one_step = (transitions * (rewards + gamma * values)).sum(2)
    np.testing.assert_allclose(q[mdp.legal], one_step[mdp.legal], atol=1e-9)
    np.testing.assert_allclose(tabular.v_from_q(mdp, q, policy), values, atol=1e-9)
    mean_advantage = tabular.v_from_q(mdp, tabular.advantages(mdp, policy, gamma), policy)
    np.testing.assert_allclose(mean_advantage, 0, atol=1e-9)
    iterated = tabular.evaluate_policy_iteratively(mdp, policy, gamma, tolerance=1e-6)
    assert np.abs(iterated - values).max() <= 1e-6
    assert values[-1] == 0


@over_random_mdps
def test_improvement_never_lowers_a_value(seed, gamma):
    mdp, *_, policy = random_mdp(seed)
    values = tabular.evaluate_policy(mdp, policy, gamma)
    improved = tabular.greedy_policy(tabular.q_from_v(mdp, values, gamma))
    assert (tabular.evaluate_policy(mdp, improved, gamma) >= values - 1e-9).all()


@over_random_mdps
def test_the_solvers_agree_on_a_fixed_point(seed, gamma):
    mdp, *_ = random_mdp(seed)
    by_values, by_policies = (solve(mdp, gamma) for solve in SOLVERS)
    np.testing.assert_allclose(by_values.values, by_policies.values, atol=1e-9)
    np.testing.assert_allclose(by_values.q.max(1), by_values.values, atol=1e-9)


@over_random_mdps
def test_the_optimality_operator_contracts(seed, gamma):
    mdp, *_ = random_mdp(seed)
    u, v = np.random.default_rng(seed).normal(0, 10, (2, mdp.num_states))
    after = tabular.q_from_v(mdp, u, gamma).max(1) - tabular.q_from_v(mdp, v, gamma).max(1)
    assert np.abs(after).max() <= gamma * np.abs(u - v).max() + 1e-12


def test_at_discount_1_solvers_match_trying_every_policy():
    """These MDPs are full of free loops, costly loops and ties."""
    rng, solved = np.random.default_rng(0), 0
    for _ in range(80):
        outcomes = [
            Outcome(state, action, 1 / len(targets), target, reward)
            for state, action in np.ndindex(3, 2)
            for targets, reward in [
                (rng.integers(4, size=rng.integers(1, 3)), rng.choice([-2, -1, 0, 0, 0, 1]))
            ]
            for target in targets
        ]
        mdp = FiniteMDP(4, 2, outcomes, terminal=[3])
        policies = itertools.product(range(2), range(2), range(2), [0])
        best = np.fmax.reduce([values_or_nan(mdp, policy, 1) for policy in policies])
        infinite = np.abs(tabular.policy_iteration(mdp, 1 - 1e-6).values).max() > 1000
        for solve in SOLVERS:
            if infinite or np.isnan(best).any():
                with pytest.raises(RlcoreError, match="no finite value"):
                    solve(mdp, 1)
            else:
                np.testing.assert_allclose(solve(mdp, 1).values, best, atol=1e-9)
                solved += 1
    assert 60 < solved < 150


@each_solver
def test_at_discount_1_a_reward_that_must_be_paid_back_is_declined(solve):
    # Sweeps from zero settle on 1 for state 0: they can always put off the debt by waiting.
    outcomes = [Outcome(0, 0, 1, 0, 0), Outcome(0, 1, 1, 1, 1), Outcome(1, 0, 1, 2, -2)]
    assert solve(FiniteMDP(3, 2, outcomes, terminal=[2]), 1).values.tolist() == [0, -2, 0]


@pytest.mark.parametrize("evaluate", [tabular.evaluate_policy, tabular.evaluate_policy_iteratively])
def test_a_policy_that_never_ends(evaluate):
    mdp = make_env("last_hit", 1).mdp
    assert evaluate(mdp, [1, 1, 0], 1).tolist() == [0, 0, 0]
    assert evaluate(mdp, [0, 0, 0], 1) == pytest.approx([9 + 1 / 0.7, 9, 0])
    with pytest.raises(RlcoreError, match="State 'safe' has no finite value"):
        evaluate(mdp, [0, 1, 0], 1)


def test_an_ending_too_rare_for_floating_point_is_not_given_a_wrong_value():
    with pytest.raises(RlcoreError, match="no finite value"):
        tabular.evaluate_policy(make_env("last_hit", 1).mdp, [[1, 0], [1e-15, 1], [0, 0]], 1)


@each_solver
def test_a_discount_close_to_1_is_solved_exactly(solve):
    mdp = FiniteMDP(1, 2, [Outcome(0, 0, 1, 0, 1e-3), Outcome(0, 1, 1, 0, 900, ends=True)])
    assert solve(mdp, 1 - 1e-6).values == pytest.approx([1000])


def test_a_large_tangled_mdp_is_solved():
    """A factorisation of this one would fill in to gigabytes."""
    rng, states = np.random.default_rng(0), 20_000
    table = np.zeros((states, 2, 4), tabular.mdp.OUTCOME)
    table["state"], table["action"], _ = np.indices(table.shape)
    table["probability"], table["reward"] = 0.25, rng.normal(size=table.shape)
    table["next_state"] = rng.integers(states, size=table.shape)
    solution = tabular.policy_iteration(FiniteMDP(states, 2, table.ravel()), 0.99)
    np.testing.assert_allclose(solution.q.max(1), solution.values, atol=1e-9)


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(0, 0, 0.9, 1, 0)], r"State 'a', action 'go': probabilities add up to 0\.9,"),
        ([(0, 0, 0.0, 1, 0)], "State 'a', action 'go': probabilities add up to 0,"),
        ([(0, 0, 1.5, 1, 0), (0, 0, -0.5, 0, 0)], r"action 'go': -0\.5 is not a probability"),
        ([(0, 0, np.nan, 1, 0)], "action 'go': nan is not a probability"),
        ([(0, 0, 1, 1, np.inf)], "action 'go': the reward is inf"),
        ([(0, 0, 1, 2, 0)], "action 'go': there is no next state 2"),
        ([(0, 1, 1, 1, 0)], "An action is 1"),
        ([(-1, 0, 1, 1, 0)], "state is -1"),
        ([], "State 'a' has no action"),
    ],
)
def test_a_bad_table_is_refused(outcomes, message):
    with pytest.raises(RlcoreError, match=message):
        FiniteMDP(["a", "end"], ["go"], outcomes, terminal=[1])


def test_a_bad_policy_or_discount_is_refused():
    mdp = FiniteMDP(["a"], ["go", "stop"], [Outcome(0, 0, 1, 0, 1)])
    for policy, gamma, message in (
        ([1], 0.9, "action 'stop': the policy takes it, but it is illegal"),
        ([[0.5, 0]], 0.9, "add up to 1"),
        ([2], 0.9, "needs an action"),
        ([0], 1.5, "between 0 and 1"),
    ):
        with pytest.raises(RlcoreError, match=message):
            tabular.evaluate_policy(mdp, policy, gamma)


def test_the_library_does_not_import_pytorch():
    code = "import sys, rlcore.tabular; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
