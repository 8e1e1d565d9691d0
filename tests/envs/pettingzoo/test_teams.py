"""Games of several players: what is learned from, who is on whose side, and who sees what."""

import contextlib

import numpy as np
import pytest
import torch

import rlcore
from rlcore.algorithms.ppo import PPO
from rlcore.envs.builtin import make_env
from rlcore.errors import RlcoreError
from rlcore.export import export
from rlcore.runs.parts import Parts
from rlcore.runs.start import resume_run
from rlcore.storage.folder import RunFolder
from rlcore.tournament import play
from tests.envs.pettingzoo.team_toys import Lopsided
from tests.helpers import assert_same, charts_of, config_of, train

TOYS = "tests.envs.pettingzoo.team_toys"
SMALL = "num_envs=16 algo.rollout_steps=4 compiled=false network.hidden=[16] algo.lr=1e-2"
BRISK = "algo.epochs=2 algo.minibatch_size=128"


def keys(game):
    return f"env=pettingzoo env.id={TOYS}:{game} {SMALL}"


def collected(game, *more, count=7):
    """The distinct (seat, view, reward, next view, terminated) of some rollouts, and the last."""
    config = config_of(keys(game), "env.teams=together num_envs=3", *more)
    moves = set()
    with contextlib.closing(Parts(config, None)) as run:
        run.env.table.deal = run.env.table.deal._replace(blind=0.0)
        run.collector.restart(0)
        for _ in range(3):
            rollout = run.collector.steps(count)
            (view, seat), next_view = rollout.obs.T, rollout.next_obs.T[0]
            fields = seat, view, rollout.reward.T, next_view, rollout.terminated.T
            moves |= set(zip(*(field.ravel().tolist() for field in fields), strict=True))
            goes_on = ~(rollout.terminated | rollout.truncated)
            assert not goes_on[-1].any()
            assert (rollout.next_obs[:-1] == rollout.obs[1:])[goes_on[:-1]].all()
    return moves, rollout


def test_every_move_is_learned_from_through_deaths_late_joins_and_returns():
    moves, rollout = collected("Relay", "env.extras=[round]")
    expected = set()
    for seat, lives in enumerate([[(0, 1)], [range(5)], [(3, 4)], [(0,), (2, 3)]]):
        expected |= {(seat, t, 2**seat, t + 1, t == life[-1]) for life in lives for t in life}
    assert moves == expected
    assert rollout.reward.shape == (7 * 4, 3)
    assert (rollout.extras["round"] == rollout.next_obs[..., 0]).all()


def test_a_turn_gets_all_that_is_paid_until_the_players_next_or_its_end():
    a = {(0, 0, 1 + 2, 2, False), (0, 2, 4, 3, True)}
    b = {(1, 1, 2 + 4 + 8, 4, False), (1, 4, 16 + 32, 6, True)}
    c = {(2, 3, 8 + 16, 5, False), (2, 5, 32, 6, True)}
    assert collected("TurnRelay")[0] == a | b | c


def test_a_replay_gets_runs_of_steps_that_follow_on_across_its_short_rollouts():
    config = config_of(keys("Relay"), "env.teams=together algo=dqn")
    with contextlib.closing(Parts(config, None)) as run:
        pieces = [run.collector.steps(1, 1.0).mapped(np.copy) for _ in range(40)]
    obs, after, ended, cut = (
        np.concatenate([getattr(piece, name) for piece in pieces])
        for name in ("obs", "next_obs", "terminated", "truncated")
    )
    assert (after[:-1] == obs[1:])[~(ended | cut)[:-1]].all()
    assert cut.mean() < 0.05


@pytest.mark.parametrize(
    "algo",
    [f"ppo {BRISK}", "reinforce", "pqn algo.epochs=4 algo.lr=1e-2", "dqn algo.learning_starts=64"],
)
def test_the_known_values_are_learned_and_the_score_is_a_players_mean(tmp_path, algo):
    settings = f"env.teams=together gamma=0.5 total_steps=24000 algo.lr=3e-2 algo={algo}"
    summary = train(
        tmp_path, keys("Relay"), settings, "algo.rollout_steps=2 algo.n_step=4" * ("dqn" in algo)
    )
    assert summary["eval"]["return_mean"] == (2 + 10 + 8 + 24) / 4
    assert "win_rate" not in summary["eval"]
    assert charts_of(tmp_path).Scalars("episode/return")[-1].value == 11
    agent = rlcore.load(tmp_path)
    values = [agent.value(t, player=name) for name, t in (("a", 0), ("c", 3), ("d", 0), ("d", 2))]
    assert values == pytest.approx([1.5, 6, 8, 12], abs=0.8)


@pytest.mark.parametrize(
    ("game", "teams"),
    [
        (f"{TOYS}:Hunt", "together"),
        (f"{TOYS}:Relay", "together"),
        (f"{TOYS}:Rope", "apart"),
        (f"{TOYS}:Race", "apart"),
        (f"{TOYS}:Doubles", [["a", "c"], ["b", "d"]]),
        ("classic/tictactoe_v3", "apart"),
    ],
)
def test_teams_are_found(game, teams):
    assert make_env("pettingzoo", 8, id=game).found_keys()["teams"] == teams


def test_a_game_that_never_pays_says_so():
    assert "Nobody got any reward" in " ".join(
        make_env("pettingzoo", 8, id=f"{TOYS}:Unpaid").audit()
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ({"teams": [["a", "e"], ["b"]]}, "names 'e', who is not in the game.*a, b, c, d"),
        ({"teams": [["a", "c"], ["b"]]}, "'d' in no team"),
        ({"teams": [["a", "c"], ["b", "d", "a"]]}, "'a' 2 times"),
        ({"teams": ["a", "b"]}, "lists of players"),
        ({"teams": "together", "opponent": "random"}, "cooperative.*no opponent"),
        ({"teams": "apart", "side": "e"}, "env.side=e should be"),
    ],
)
def test_wrong_teams_are_refused(typed, message):
    with pytest.raises(RlcoreError, match=message):
        make_env("pettingzoo", 2, id=f"{TOYS}:Doubles", **typed)


def test_a_cooperative_game_is_played_and_scored_with_itself(tmp_path):
    summary = train(tmp_path, keys("Hunt"), BRISK, "total_steps=16000 algo.entropy_coef=0.3")
    assert summary["eval"]["return_mean"] == 1
    assert "is cooperative" in RunFolder(tmp_path).log_file.read_text()
    assert [rlcore.load(tmp_path).act(quarry) for quarry in range(3)] == [0, 1, 2]
    with pytest.raises(RlcoreError, match="cooperative"):
        play([tmp_path, "random"])


def test_seats_that_see_the_same_play_apart_and_must_be_named(tmp_path):
    summary = train(tmp_path, keys("Rope"), BRISK, "total_steps=5000 eval.episodes=200")
    assert summary["eval"]["loss_rate"] < 0.03
    agent = rlcore.load(tmp_path)
    assert [agent.act(0, greedy=True, player=player) for player in "ab"] == [0, 1]
    with pytest.raises(RlcoreError, match=r"call for different play.*player='a'"):
        agent.act(0)
    with pytest.raises(RlcoreError, match="no player 'c'"):
        agent.act(0, player="c")


def test_unlike_seats_learn_a_code_and_export_each_by_itself(tmp_path):
    # With less noise, two secrets often come to share a word, which is a local optimum.
    noisy = "algo.entropy_coef=0.2 algo.lr=3e-2"
    settings = "total_steps=24000 eval.greedy=true eval.episodes=20"
    assert train(tmp_path, keys("Signal"), BRISK, noisy, settings)["eval"]["return_mean"] == 1
    agent = rlcore.load(tmp_path)
    secrets = np.array([[1000.0], [1001], [1002]])
    heard = {
        "heard": agent.act_batch(secrets, player="speaker"),
        "action_mask": np.int8([[1, 1, 1, 0]] * 3),
    }
    assert agent.act_batch(heard, player="listener").tolist() == [10, 11, 12]
    with pytest.raises(RlcoreError, match=r"different spaces.*speaker, listener"):
        agent.act(secrets[0])

    export(agent, tmp_path / "listener.pt2", player="listener")
    listener = torch.export.load(tmp_path / "listener.pt2").module()
    assert listener({key: torch.tensor(heard[key]) for key in sorted(heard)}).tolist() == [
        10,
        11,
        12,
    ]


def test_a_critic_remembers_the_states_that_act_was_given(build):
    agent = build("env=pettingzoo", f"env.id={TOYS}:Veiled network=gru compiled=false").agent
    values = set()
    for earlier in (0, 2):
        agent.reset()
        agent.act(0, player="a", state=[earlier])
        values.add(agent.value(0, player="a", state=[1]))
    assert len(values) == 2

    agent.act(0, player="a")
    with pytest.raises(RlcoreError, match="earlier steps left out"):
        agent.value(0, player="a", state=[1])


def test_only_the_critic_sees_the_state(tmp_path):
    summary = train(tmp_path, keys("Veiled"), BRISK, "total_steps=4000 eval.episodes=300")
    assert summary["eval"]["return_mean"] == pytest.approx(1 + 1 / 3, abs=0.2)
    agent = rlcore.load(tmp_path)
    chances = agent.probabilities(0, player="a")
    values = [agent.value(0, player="a", state=[secret]) for secret in range(3)]
    assert values == pytest.approx(np.arange(3) + chances, abs=0.25)

    rows, masks = agent.view("a").rows(0).repeat(3, 0), np.ones((3, 3), bool)
    agent.seats.state_columns(rows)[:, 0] = range(3)
    assert np.allclose(agent.action_probabilities(rows, masks), chances)
    with pytest.raises(RlcoreError, match="critic sees the game's state"):
        agent.value(0)


class Peeking(PPO):
    def build_model(self, observations, actions, make_torso):
        return super().build_model(observations, actions, lambda layout: torch.nn.Identity())


def test_a_policy_that_would_see_the_state_is_refused(tmp_path):
    with pytest.raises(RlcoreError, match="reads the game's state"):
        train(tmp_path, keys("Veiled"), f"algo={__name__}.Peeking")


def test_teams_have_pools_saved_opponents_and_tournaments(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    settings = "total_steps=4000 env.pool.snapshot_steps=1500 network=gru eval.episodes=40"
    against = train(first, keys("Doubles"), BRISK, settings)["eval_against"]
    assert against["random"]["win_rate"] > 0.7 and against["earlier"]["loss_rate"] < 0.1
    assert resume_run(first, {"total_steps": 4200}, quiet=True)["status"] == "finished"
    summary = train(
        second,
        keys("Doubles"),
        f"total_steps=64 env.opponent={first} env.side=d",
        "eval.episodes=40 eval.greedy=false algo.lr=1e-9",
    )
    assert summary["eval"]["loss_rate"] > 0.5
    standings = play([first, "random"], matches=60)
    assert standings.points[0, 1] > 0.8


def test_workers_and_a_game_that_reseeds_itself_give_the_same_run(tmp_path):
    for workers in (0, 2):
        settings = f"total_steps=256 env.workers={workers} env.extras=[round]"
        train(tmp_path / str(workers), keys("Signal"), BRISK, settings)
    assert_same(*(rlcore.load(tmp_path / name).state_dict() for name in "02"))


def test_a_table_cannot_train_seats_with_numbers(tmp_path):
    with pytest.raises(RlcoreError, match="tabular algorithm needs discrete"):
        train(tmp_path, f"env=pettingzoo env.id={TOYS}:Signal algo=q_learning")


def test_the_pull_towards_a_reference_settles_on_the_mixed_strategy(tmp_path):
    settings = "num_envs=64 total_steps=120_000 algo.lr=1e-2 algo.epochs=1"
    settings += " algo.reference_coef=0.5 algo.reference_lag=0.15"
    train(tmp_path, keys("Lopsided"), settings, "algo.minibatch_size=1024 env.pool.mirror=1")
    mix = rlcore.load(tmp_path).probabilities(0, player="a")
    assert (Lopsided.payoffs @ mix).max() < 0.08
