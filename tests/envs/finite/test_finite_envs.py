import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from rlcore.envs.builtin import make_env
from rlcore.errors import RlcoreError
from rlcore.tabular import evaluate_policy, value_iteration

each_env = pytest.mark.parametrize(
    "name", ["last_hit", "maze", "frozen_lake", "cliff_walking", "taxi"]
)


def random_actions(env, rng):
    return (env.mask * rng.random(env.mask.shape)).argmax(1)


@each_env
def test_simulated_returns_match_the_solved_values(name):
    env, rng, gamma = make_env(name, 4000), np.random.default_rng(0), 0.9
    mdp = env.mdp
    uniform = mdp.legal / np.maximum(mdp.legal.sum(1, keepdims=True), 1)
    best = value_iteration(mdp, gamma).policy
    policy = 0.2 * uniform + 0.8 * np.eye(mdp.num_actions)[best]
    env.reset(0)
    returns, playing = np.zeros(env.num_envs), np.ones(env.num_envs, bool)
    for t in range(90):
        explore = rng.random(env.num_envs) < 0.2
        actions = np.where(explore, random_actions(env, rng), best[env.obs[:, 0].astype(int)])
        step = env.step(actions, playing)
        returns += gamma**t * step.reward
        playing &= ~step.terminated
    exact = mdp.start @ evaluate_policy(mdp, policy, gamma)
    assert returns.mean() == pytest.approx(exact, abs=4 * returns.std() / np.sqrt(len(returns)))


@each_env
def test_a_restored_env_carries_on_exactly_and_draws_the_same(name):
    env, twin, rng = make_env(name, 3), make_env(name, 3), np.random.default_rng(0)
    env.reset(1)
    for _ in range(7):
        env.step(random_actions(env, rng))
    twin.load_state_dict(env.state_dict())
    frames = set()
    for t in range(250):
        actions = random_actions(env, rng)
        np.testing.assert_equal(tuple(env.step(actions)), tuple(twin.step(actions)))
        if t < 12:
            np.testing.assert_array_equal(env.render(), twin.render())
            frames.add(env.render().tobytes())
    assert len(frames) > 1


def test_the_time_limit_is_a_truncation_and_the_goal_an_ending():
    env = make_env("maze", 2, layout="S.G", slip=0, max_steps=2)
    env.reset(0)
    env.step([1, 1])
    step = env.step([1, 0])
    assert (step.terminated.tolist(), step.truncated.tolist()) == ([True, False], [False, True])
    assert (step.next_obs[:, 0].tolist(), env.obs[:, 0].tolist()) == ([2, 1], [0, 0])
    assert (env.stat_names, step.stats[:, 0].tolist()) == (("goal_rate",), [1, 0])


@pytest.mark.parametrize("action", [1, 2, -1, np.nan])
def test_an_illegal_action_is_an_error(action):
    env = make_env("mdp", 1, text="start: a\nstates: {a: {x: {to: a}}, b: {y: {to: a}}}")
    env.reset(0)
    with pytest.raises(ValueError, match="not legal"):
        env.step([action])


def test_a_maze_move_slips_sideways_and_stops_at_walls():
    mdp = make_env("maze", 1, layout=[".T.", ".SG", ".#."], slip=0.2).mdp
    moves = mdp.to_gymnasium_table()[mdp.state_names.index("1,1")][mdp.action_names.index("right")]
    assert {mdp.state_names[to]: (p, reward, ends) for p, to, reward, ends in moves} == {
        "1,2": (0.8, 1, True),
        "0,1": (0.1, -1, True),
        "1,1": (0.1, -0.01, False),
    }


@pytest.mark.parametrize("env_id", ["rlcore/LastHit-v0", "rlcore/Maze-v0"])
def test_gymnasium_accepts_the_env(env_id):
    check_env(gymnasium.make(env_id, render_mode="rgb_array").unwrapped)


def test_gymnasium_kwargs_are_passed_on_or_refused():
    assert make_env("frozen_lake", 1, kwargs={"map_name": "8x8"}).mdp.num_states == 64
    with pytest.raises(RlcoreError, match="slipery"):
        make_env("frozen_lake", 1, kwargs={"slipery": False})
