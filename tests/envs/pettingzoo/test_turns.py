"""Every case of turns, on tiny games whose rewards and values are known."""

import numpy as np
import pytest

import rlcore
from rlcore.envs.builtin import make_env
from rlcore.errors import RlcoreError
from tests.helpers import train

TOYS = "tests.envs.pettingzoo.toys"
# b moves twice in a row, each is paid on the other's moves, and b makes the last.
TURNS = [["a", 1, 10], ["b", 2, 20], ["b", 4, 40], ["a", 8, 80], ["b", 16, 160]]


def one_match(side, turns=TURNS, **kwargs):
    """The last step, and (turn, reward, next turn) for each of the agent's, as it is evaluated."""
    keys = {"kwargs": {"turns": turns, **kwargs}, "teams": "apart", "show_seat": False}
    env = make_env("pettingzoo", 1, id=f"{TOYS}:Scripted", opponent="random", side=side, **keys)
    env.reset(0)
    steps = []
    while True:
        turn = env.obs[0, -1]
        step = env.step(np.ones((1, 1)))
        steps.append((turn, step.reward[0], step.next_obs[0, -1]))
        if step.terminated[0] or step.truncated[0]:
            return step, steps


def test_rewards_on_the_opponents_moves_go_to_the_move_before_and_so_does_the_ending():
    last, steps = one_match("first")
    assert steps == [(0, 1 + 2 + 4, 3), (3, 8 + 16, 5)]
    assert last.terminated[0] and not last.truncated[0]
    assert last.stats[0].tolist() == [0, 1, 0]


def test_a_player_who_moves_twice_takes_two_steps_and_is_scored_on_what_came_before_too():
    last, steps = one_match("second")
    assert steps == [(1, 10 + 20, 2), (2, 40 + 80, 4), (4, 160, 5)]
    assert last.stats[0].tolist() == [1, 0, 0]


@pytest.mark.parametrize("side", ["first", "second"])
def test_a_truncation_on_either_move_is_no_termination_and_leaves_a_legal_action(side):
    last, steps = one_match(side, ending="truncations")
    assert last.truncated[0] and not last.terminated[0]
    assert steps[-1][2] == 5 and last.next_mask.any()


def test_a_match_that_ends_before_the_agents_turn_is_scored_but_not_learned_from(tmp_path):
    last, steps = one_match("second", [["a", -1, 1]])
    assert [reward for _, reward, _ in steps] == [1] and last.stats[0, 0] == 1
    game = f"env=pettingzoo env.id={TOYS}:Scripted +env.kwargs.turns=[[a,-1,1]] compiled=false"
    with pytest.raises(RlcoreError, match="end before the agent gets a turn"):
        train(tmp_path, game, "env.side=second env.opponent=random num_envs=1")


def test_the_result_waits_for_a_player_who_plays_on_alone():
    turns = [["a", 3, 0], ["b", 0, 2], ["b", 0, 2]]
    last, steps = one_match("first", turns, leaves=0)
    assert steps == [(0, 3, 1)] and last.stats[0].tolist() == [0, 1, 0]
    assert one_match("second", turns, leaves=0)[1] == [(1, 2, 2), (2, 2, 3)]


def test_a_game_whose_two_accounts_of_the_rewards_differ_is_refused():
    with pytest.raises(RlcoreError, match=r"Scripted: .*paid b 20 .*last\(\) reports 30"):
        one_match("first", forgetful=True)


def learned(tmp_path, game, kwargs):
    settings = "gamma=0.5 total_steps=6000 num_envs=16 algo.rollout_steps=8 algo.epochs=4"
    settings += " env.teams=apart algo.lr=1e-2"
    train(tmp_path, f"env=pettingzoo env.id={TOYS}:{game} {kwargs}", settings)
    agent = rlcore.load(tmp_path)
    return lambda turn, mask: agent.value({"observation": turn, "action_mask": np.int8(mask)})


def test_self_play_learns_the_known_values_of_both_seats(tmp_path):
    value = learned(tmp_path, "Scripted", f"+env.kwargs.turns={TURNS}".replace(" ", ""))
    exact = [7 + 24 / 2, 20 + 120 / 2 + 160 / 4, 120 + 160 / 2, 24, 160]
    assert [value(turn, [0, 1]) for turn in range(5)] == pytest.approx(exact, rel=0.03)


def test_a_truncation_bootstraps(tmp_path):
    """The first seat is paid once a step, so its value is 1 / (1 - gamma)."""
    value = learned(tmp_path, "Endless", "+env.kwargs.turns=4 env.side=first env.pool.mirror=0")
    assert value(0, [1, 1]) == pytest.approx(2, abs=0.05)
