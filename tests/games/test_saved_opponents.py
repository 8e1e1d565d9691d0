"""A run keeps its saved opponent, whatever becomes of that one's folder."""

import json
import shutil
from pathlib import Path

import pytest

import rlcore
from rlcore.app.evaluate import evaluate
from rlcore.errors import RlcoreError
from rlcore.runs.start import resume_run
from rlcore.storage.folder import RunFolder
from tests.helpers import assert_same, train

HERE = Path(__file__).parent
BRIEF = "num_envs=4 algo.rollout_steps=16 total_steps=64 algo.lr=0.03 eval.episodes=4"
# What is checked is which weights play, and compiling a dozen agents would take most of the time.
BRIEF += " compiled=false eval.greedy=false eval.max_episode_steps=150"
GAMES = ["env=lane", "env=pettingzoo env.id=pettingzoo.classic.tictactoe_v3"]


def score(run, *settings):
    output = run.parent.parent / "score.json" if run.is_file() else run.parent / "score.json"
    assert evaluate([f"run={run}", f"output={output}", *settings]) == 0
    return json.loads(output.read_text())


@pytest.mark.parametrize("game", GAMES, ids=["lane", "tictactoe"])
def test_scores_and_resumes_stay_the_same_when_the_opponent_trains_on_or_goes(tmp_path, game):
    rival, pupil, twin = tmp_path / "rival", tmp_path / "pupil", tmp_path / "twin"
    train(rival, game, BRIEF, "network.hidden=[8] seed=1")
    train(pupil, game, BRIEF, f"env.opponent={rival}")
    shutil.copytree(pupil, twin)
    before, expected = score(pupil), resume_run(twin, {"total_steps": 128}, quiet=True)

    resume_run(rival, {"total_steps": 320}, quiet=True)
    assert score(pupil) == before != score(pupil, f"env.opponent={rival}")

    shutil.rmtree(rival)
    moved = pupil.rename(tmp_path / "moved")
    assert score(moved, "env.side=random") == score(RunFolder(moved).best) == before
    assert resume_run(moved, {"total_steps": 128}, quiet=True)["eval"] == expected["eval"]
    assert_same(rlcore.load(moved).state_dict(), rlcore.load(twin).state_dict())

    alone = shutil.copy(RunFolder(moved).best, tmp_path / "alone.pt")
    with pytest.raises(RlcoreError, match=r"has no copy.*env\.opponent=NAME"):
        evaluate([f"run={alone}"])


def test_a_run_of_format_1_plays_the_weights_that_it_kept(tmp_path, monkeypatch):
    """Its stored `env.opponent` is "rival", which was a copy of the stored self-play run."""
    monkeypatch.chdir(tmp_path)
    rival = shutil.copytree(HERE.parent / "runs/format_1/lane_self_play", tmp_path / "rival")
    pupil = shutil.copytree(HERE / "format_1_pupil", tmp_path / "pupil")
    original = rlcore.load(rival).state_dict()
    resume_run(rival, {"total_steps": 512}, quiet=True)
    assert resume_run(pupil, {"total_steps": 64}, quiet=True)["status"] == "finished"
    shutil.rmtree(rival)
    assert_same(rlcore.load(pupil / "checkpoints/opponent").state_dict(), original)
    assert score(pupil)["episodes"] == 4
