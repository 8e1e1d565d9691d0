"""What the page holds. test_browser.py checks what it shows."""

import numpy as np
import pytest

from rlcore.app.evaluate import evaluate
from rlcore.envs.lane import constants as c
from rlcore.envs.lane.viewer import moments
from rlcore.errors import RlcoreError
from tests.helpers import train


@pytest.fixture(params=["policy", "dqn"])
def replay(request):
    return request.getfixturevalue(request.param)


def test_the_terms_add_up_to_each_reward_including_the_last(replay):
    total = np.sum(list(replay.data["terms"].values()), axis=0)
    assert total == pytest.approx(replay.episode.rollout.reward[:, 0], abs=1e-4)


def test_the_last_frame_shows_how_the_match_ended(policy):
    own, enemy = policy.data["teams"][1], policy.data["teams"][0]
    steps = len(policy.episode)
    assert len(own["crystal_health"]) == steps + 1
    assert own["crystal_health"][-1] == 0 < enemy["crystal_health"][-1]
    assert {"kind": "win", "step": steps - 1, "side": 0} in policy.data["events"]


def test_each_cast_of_the_ultimate_has_what_if_values_for_every_legal_skill(policy):
    cooldown = np.array(policy.data["teams"][1]["hero"]["ultimate_cooldown"])
    casts = [moment for moment in policy.data["moments"] if moment["kind"] == "ultimate"]
    assert casts
    assert [cast["step"] for cast in casts] == np.flatnonzero(np.diff(cooldown) > 0).tolist()
    for cast in casts:
        choices = cast["whatIf"]["choices"]
        assert len(choices) == policy.episode.legal(cast["step"], "skill").sum()
        assert [choice["name"] for choice in choices if choice["taken"]] == ["ultimate"]


def test_python_gives_the_same_what_if_values_as_the_page(replay):
    shown = replay.data["moments"][-1]["whatIf"]
    again = replay.episode.what_if(
        shown["step"], shown["head"], shown["rollouts"], tail=moments.TAIL
    )
    assert [choice.q for choice in again] == [choice["q"] for choice in shown["choices"]]


def test_peaks_are_apart_ranked_and_finite():
    scores = np.full(10 * moments.APART, -np.inf)
    scores[[5, 6, 4 * moments.APART]] = -1, -1.1, 4
    assert moments.peaks(scores) == [4 * moments.APART, 5]


def test_the_longest_match_would_fit_in_5_megabytes(replay):
    assert replay.file.stat().st_size * c.TIME_LIMIT / len(replay.episode) < 5e6


def test_the_command_writes_the_page(policy, tmp_path, monkeypatch):
    monkeypatch.setattr(moments, "STEP_BUDGET", 0)
    monkeypatch.chdir(policy.run.parent)
    file = tmp_path / "new" / "match.html"
    assert evaluate([f"run={policy.run}", f"replay={file}", "env.opponent=hard"]) == 0
    assert '"names":["hard","agent"]' in file.read_text("utf-8")


def test_a_run_on_another_env_is_refused_before_any_work(tmp_path, capsys):
    run, file = tmp_path / "run", tmp_path / "match.html"
    train(run, "algo=value_iteration env=last_hit")
    capsys.readouterr()
    with pytest.raises(RlcoreError, match=r"trained on last_hit, which has no replay"):
        evaluate([f"run={run}", f"replay={file}"])
    assert not capsys.readouterr().out
    assert not file.exists()
