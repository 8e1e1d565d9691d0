"""Training, loading and rating agents of PettingZoo games."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.classic.tictactoe import tictactoe
from PIL import Image

import rlcore
from rlcore.app.config.compose import compose_config
from rlcore.app.evaluate import evaluate
from rlcore.envs.builtin import make_env
from rlcore.errors import RlcoreError
from rlcore.runs.start import resume_run
from rlcore.storage.checkpoint import read_checkpoint
from rlcore.storage.folder import RunFolder
from rlcore.tournament import play
from tests.helpers import assert_same, charts_of, train

TOYS = "tests.envs.pettingzoo.toys"
BRIEF = (
    "env=pettingzoo num_envs=8 algo.rollout_steps=16 total_steps=256 env.pool.snapshot_steps=100"
)
BRIEF += " compiled=false"  # compiling would take most of so short a run
CONNECT_FOUR = "env.id=pettingzoo.classic.connect_four_v3"


@pytest.fixture(scope="module")
def noughts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noughts")
    train(folder, BRIEF, "env.id=pettingzoo.classic.tictactoe_v3 eval.episodes=20")
    return folder


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("discs") for _ in range(3)]
    for algo, folder in zip(["ppo", "a2c", "dqn algo.learning_starts=64"], folders, strict=True):
        train(folder, BRIEF, CONNECT_FOUR, f"algo={algo}")
    return folders


def test_a_run_charts_its_results_against_random_and_earlier_versions(noughts):
    summary = RunFolder(noughts).summary()
    assert list(summary["eval_against"]) == ["random", "earlier"]
    scores = summary["eval"]
    assert scores["win_rate"] + scores["loss_rate"] + scores["draw_rate"] == pytest.approx(1)
    assert scores["return_mean"] == pytest.approx(scores["win_rate"] - scores["loss_rate"])
    for tag in ("eval_random/win_rate", "eval_earlier/win_rate", "episode/win_rate"):
        assert charts_of(noughts).Scalars(tag)


def test_a_loaded_agent_takes_the_games_own_observations(noughts):
    agent, game = rlcore.load(noughts), tictactoe.env()
    game.reset()
    for _ in game.agent_iter():
        obs, _, over, _, _ = game.last()
        action = None if over else agent.act(obs)
        assert over or obs["action_mask"][action]
        game.step(action)


def test_the_agent_gets_both_seats():
    env = make_env("pettingzoo", 60, id="classic/tictactoe-v3", opponent="random")
    env.reset(0)
    assert sorted(set(env.mask.sum(1))) == [8, 9]
    assert 20 < (env.mask.sum(1) == 9).sum() < 40


def test_a_simultaneous_game_is_learned_within_the_mask_of_its_infos(tmp_path):
    settings = f"env.id={TOYS} total_steps=3000 algo.lr=1e-2 eval.episodes=100 eval.greedy=true"
    train(tmp_path, BRIEF, settings, "compiled=auto env.pool.snapshot_steps=1000")
    assert rlcore.load(tmp_path).act(0, [1, 1, 1, 0]) == 2
    assert RunFolder(tmp_path).summary()["eval"]["return_mean"] == pytest.approx(4 / 3, abs=0.25)


@pytest.mark.parametrize("opponent", ["self", "random"])
def test_a_game_that_opens_only_once_is_scored_on_successive_matches(tmp_path, opponent):
    settings = f"env.id={TOYS}:Exclusive env.opponent={opponent} env.side=second num_envs=1"
    settings += " env.teams=apart"
    summary = train(tmp_path, BRIEF, settings, "total_steps=64 eval.times=2 eval.episodes=11")
    assert summary["eval"]["return_mean"] == 5


@pytest.mark.parametrize(
    ("game", "opponent", "mixes"),
    [
        ("pettingzoo.classic.rps_v2", "self", True),
        ("pettingzoo.classic.rps_v2", "random", False),
        (TOYS, "self", True),
        (f"{TOYS}:Dealt", "self", True),
        ("pettingzoo.classic.tictactoe_v3", "self", False),
        ("pettingzoo.classic.connect_four_v3", "self", False),
    ],
)
def test_only_self_play_with_chance_or_hidden_moves_needs_mixed_play(game, opponent, mixes):
    env = make_env("pettingzoo", 1, id=game, opponent=opponent, teams="apart")
    assert env.needs_mixed_play() == mixes


def test_an_agent_of_rock_paper_scissors_varies_its_move_even_after_a_resume(tmp_path):
    train(tmp_path, BRIEF, "env.id=pettingzoo.classic.rps_v2")
    resume_run(tmp_path, {"total_steps": 512}, quiet=True)
    agent = rlcore.load(tmp_path)
    assert {int(agent.act(3)) for _ in range(200)} == {0, 1, 2}


def test_a_resumed_run_keeps_its_pool(noughts, tmp_path):
    def versions(folder):
        state = read_checkpoint(RunFolder(folder).last)["training"]["collector"]["env"]
        return state["opponent"]["versions"]

    folder = shutil.copytree(noughts, tmp_path / "run")
    resume_run(folder, {"total_steps": 512}, quiet=True)
    before, after = versions(noughts), versions(folder)
    assert 1 < len(before) < len(after)
    assert_same(before, after[: len(before)])


def test_one_seed_gives_one_result(noughts, tmp_path):
    train(tmp_path, BRIEF, "env.id=pettingzoo.classic.tictactoe_v3 eval.episodes=20")
    assert_same(rlcore.load(tmp_path).state_dict(), rlcore.load(noughts).state_dict())


def test_a_match_can_be_filmed(noughts, tmp_path):
    video = tmp_path / "match.gif"
    assert evaluate([f"run={noughts}", f"video={video}", "+env.kwargs.screen_height=120"]) == 0
    assert Image.open(video).n_frames >= 3


def test_a_tournament_rates_three_runs_and_random(discs, tmp_path):
    output, players = tmp_path / "result.json", ",".join([*map(str, discs), "random"])
    assert evaluate([f"players=[{players}]", "matches=40", f"output={output}"]) == 0
    result = json.loads(output.read_text())
    wins = np.array(result["wins"])
    assert result["anchor"] == "random" and np.isfinite(result["rating"]).all()
    assert (wins + wins.T + result["draws"] == 40 * (1 - np.eye(4))).all()
    assert (wins[:3, :3] % 20).any(), "greedy agents would have repeated one match on each side"


def test_an_agent_from_before_seats_were_shown_plays_a_new_one(noughts, tmp_path):
    old = Path(__file__).parents[2] / "runs" / "format_2" / "tictactoe"
    assert play([old, noughts], matches=10).wins.sum() > 0
    game = "env.id=pettingzoo.classic.tictactoe_v3"
    assert train(tmp_path / "against", BRIEF, game, f"env.opponent={old}")["status"] == "finished"


def test_agents_of_different_games_are_refused(noughts, discs, tmp_path):
    with pytest.raises(RlcoreError, match=r"plays \S+tictactoe_v3, and .* plays \S+four_v3"):
        play([noughts, discs[0]])
    with pytest.raises(RlcoreError, match="'hard' is not random, or a run folder"):
        play([noughts, "hard"])
    with pytest.raises(RlcoreError, match=r"cannot play \S+four_v3: .* on \S+tictactoe_v3"):
        train(tmp_path / "run", BRIEF, CONNECT_FOUR, f"env.opponent={noughts}")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("game", "kwargs", "message"),
    [
        (f"{TOYS}:Scripted", {"turns": [], "players": "aa"}, "from 1 to 1,000 different players"),
        ("classic/chequers_v1", {}, "not in PettingZoo's registry"),
        (f"{TOYS}:Box", {}, "no subclass of PettingZoo's"),
        (TOYS, {"size": 3}, "cannot be made with the arguments.*size"),
        ("tests.helpers", {}, r"no env\(\) or parallel_env\(\)"),
        ("no_such_game", {}, "Cannot import no_such_game"),
    ],
)
def test_a_game_that_cannot_be_played_is_refused_with_the_cause(game, kwargs, message):
    with pytest.raises(RlcoreError, match=message):
        make_env("pettingzoo", 2, id=game, kwargs=kwargs)


def test_a_missing_id_is_asked_for():
    with pytest.raises(RlcoreError, match=r"env\.id.*a game's module"):
        compose_config(["env=pettingzoo"])
