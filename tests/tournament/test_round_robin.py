import json

import numpy as np
import pytest
from rich.console import Console

from rlcore.app.evaluate import evaluate
from rlcore.envs.lane.rules import STAT_NAMES
from rlcore.errors import RlcoreError
from rlcore.tournament import play, round_robin
from tests.helpers import train


def test_the_scripts_rank_by_skill_and_every_match_counts_once():
    result = play(["easy", "hard", "normal"], matches=41)
    assert result.ratings.rating[0] < result.ratings.rating[2] == 0 < result.ratings.rating[1]
    assert (result.draws >= 0).all()
    assert (result.wins + result.wins.T + result.draws == 41 * (1 - np.eye(3))).all()
    assert result.to_dict() == play(["easy", "hard", "normal"], matches=41).to_dict()
    assert result.to_dict() != play(["easy", "hard", "normal"], matches=41, seed=1).to_dict()


def test_swapping_sides_cancels_an_edge_for_blue(monkeypatch):
    seeds = []

    def blue_wins(game, player, matches, seed, greedy, max_steps):
        seeds.append(seed)
        return np.tile(np.array(STAT_NAMES) == "win_rate", (matches, 1))

    monkeypatch.setattr(round_robin, "play_out", blue_wins)
    assert play(["easy", "hard"], matches=5000).wins.tolist() == [[0, 2500], [2500, 0]]
    assert len(set(seeds)) == len(seeds)
    assert play(["easy", "hard"], matches=1).wins.sum() == 1


def test_the_command_rates_a_run_that_loses_everything(tmp_path, capsys):
    run, output = tmp_path / "run", tmp_path / "result.json"
    train(run, "total_steps=64 num_envs=2 algo.rollout_steps=32 compiled=false")
    assert evaluate([f"players=[{run},normal]", "matches=6", f"output={output}"]) == 0
    result = json.loads(output.read_text())
    assert result["wins"] == [[0, 0], [6, 0]]
    assert result["rating_bounded"] == [False, True]
    assert -3000 < result["rating_ci95"][0][0] < result["rating"][0] < 0
    printed = capsys.readouterr().out
    assert "6-0-0" in printed
    assert "clean sweep" in printed


def test_a_name_is_printed_as_text():
    result = play(["easy", "hard"], matches=2)
    result.players[0] = "runs/[bold]x[/]"
    console = Console(record=True, width=80)
    console.print(result.table())
    assert console.export_text().count("runs/[bold]x[/]") == 2


@pytest.mark.parametrize("name", ["Hard", "self", "", "runs/missing"])
def test_an_unknown_player_is_named(name):
    with pytest.raises(RlcoreError, match=f"'{name}' is not easy, normal, hard"):
        play(["normal", name])
