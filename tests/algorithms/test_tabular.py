"""The solvers, Q-learning and SARSA, through whole runs."""

import csv

import numpy as np
import pytest
from gymnasium.spaces import Discrete

import rlcore
from rlcore.errors import RlcoreError
from rlcore.runs.hooks import Hooks
from rlcore.runs.start import resume_run, train_run
from tests.helpers import Steady, assert_same, charts_of, config_of, train

SOLVERS, LEARNERS = ["value_iteration", "policy_iteration"], ["q_learning", "sarsa"]


class SteadyState(Steady):
    observation_space = Discrete(1)

    def reset(self, *, seed=None, options=None):
        return 0, super().reset(seed=seed)[1]

    def step(self, action):
        return 0, *super().step(action)[1:]


@pytest.mark.parametrize("algo", SOLVERS)
@pytest.mark.parametrize(
    ("gamma", "choice", "q"),
    [(0.5, "last-hit", [0.8571, 0.7647]), (0.9, "retreat", [5.1709, 5.5215])],
)
def test_a_solver_leaves_a_run_like_any_other(tmp_path, algo, gamma, choice, q):
    exact = train(tmp_path, f"algo={algo} env=last_hit gamma={gamma}")["exact"]
    assert exact["policy_by_name"] == {"safe": "last-hit", "danger": choice}
    assert exact["v_start"] == pytest.approx(exact["v_star_start"])
    agent = rlcore.load(tmp_path)
    assert agent.q_values(1) == pytest.approx(q, abs=1e-4)
    assert (agent.act(1), agent.value(1)) == (np.argmax(q), pytest.approx(max(q), abs=1e-4))
    assert charts_of(tmp_path).Scalars("truth/value_error")[-1].value < 1e-9


def test_total_steps_does_not_cut_a_solver_short(tmp_path):
    summary = train(tmp_path, "algo=value_iteration env=gym env.id=FrozenLake-v1 total_steps=20")
    assert summary["exact"]["v_start"] == pytest.approx(0.542026, abs=1e-6)
    assert (tmp_path / "values.png").exists()


def test_at_discount_1_the_saved_policy_reaches_the_goal(tmp_path):
    """Standing still is worth as much as moving on, so Q alone does not say what to do."""
    keys = "env=maze env.layout=S..G env.slip=0 env.step_reward=0 gamma=1"
    assert train(tmp_path, "algo=value_iteration", keys)["eval"]["goal_rate"] == 1
    assert [rlcore.load(tmp_path).act(state) for state in range(3)] == [1, 1, 1]


def test_names_are_printed_and_saved_as_text(tmp_path):
    text = 'start: 安全\nstates: {安全: {"=1+1": {to: "\\e[2J", reward: 2}}}\nterminal: "\\e[2J"'
    (tmp_path / "mdp.yaml").write_text(text, "utf-8")
    train(run := tmp_path / "run", f"algo=policy_iteration env=mdp env.file={tmp_path}/mdp.yaml")
    (tmp_path / "mdp.yaml").unlink()
    assert rlcore.load(run).value(0) == 2
    rows = list(csv.reader((run / "values.csv").read_text("utf-8-sig").splitlines()))
    assert rows[1] == ["安全", "'=1+1", "2.0", "2.0"]
    assert "安全   =1+1    2.0000" in next(run.glob("*.log")).read_text("utf-8")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("algo=value_iteration env=last_hit gamma=1", "'safe' has no finite value"),
        ("algo=policy_iteration env=gym env.id=Blackjack-v1", "needs the env's table"),
        ("algo=q_learning env=cartpole", "needs discrete observations"),
    ],
)
def test_what_cannot_be_done_is_refused(tmp_path, keys, message):
    with pytest.raises(RlcoreError, match=message):
        train(tmp_path, keys)


@pytest.mark.parametrize("algo", LEARNERS)
@pytest.mark.parametrize(("length", "terminates", "value"), [(3, False, 10), (1, True, 1)])
def test_a_time_limit_is_no_ending(tmp_path, algo, length, terminates, value):
    keys = f"algo={algo} gamma=0.9 total_steps=3000 algo.rollout_steps=1 algo.lr_half_life=null"
    train(tmp_path, keys, factory=lambda: SteadyState(length, terminates))
    assert rlcore.load(tmp_path).value(0) == pytest.approx(value, rel=1e-3)


def test_on_the_cliff_q_learning_takes_the_edge_and_sarsa_keeps_clear(tmp_path):
    lengths = []
    for algo in LEARNERS:
        keys = f"algo={algo} env=cliff_walking preset=cliff_walking/{algo} total_steps=150_000"
        lengths.append(train(tmp_path / algo, keys)["eval"]["length_mean"])
    assert lengths[0] == 13
    assert lengths[1] in (15, 17)


@pytest.mark.parametrize("algo", SOLVERS + LEARNERS)
def test_a_resumed_run_ends_like_an_unbroken_one(tmp_path, algo):
    """Taxi also has masks, and raises on an illegal action."""
    keys = f"algo={algo} env=taxi total_steps=2000"
    steps = train(tmp_path / "whole", keys)["steps"]
    seen = [0]
    hooks = Hooks(on_progress=lambda s, _: seen.append(s), interrupt=lambda: seen[-1] > steps / 3)
    stopped = train_run(config_of(keys), tmp_path / "broken", quiet=True, hooks=hooks)
    assert stopped["status"] == "interrupted"
    assert resume_run(tmp_path / "broken", {}, quiet=True)["steps"] == steps
    whole, broken = (rlcore.load(tmp_path / name).state_dict() for name in ("whole", "broken"))
    assert_same(whole, broken)
