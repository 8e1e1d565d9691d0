import itertools

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from rlcore.envs.finite.picture import draw_map
from rlcore.evaluation.calibration import Calibration, Trace
from rlcore.evaluation.episodes import evaluate
from rlcore.evaluation.intervals import mean_interval, proportion_interval
from rlcore.evaluation.table import cut_notice
from rlcore.evaluation.video import record
from tests.helpers import DEEP, Steady


@pytest.mark.parametrize("algo", DEEP)
def test_short_episodes_are_not_favoured(build, algo):
    lengths = itertools.cycle([1, 100])
    run = build(f"algo={algo} num_envs=2", factory=lambda: Steady(next(lengths), True))
    summary = evaluate(run.agent, run.env, 10, 0, True, 1000).summary()
    assert (summary["episodes"], summary["return_mean"]) == (10, 50.5)


def test_an_env_that_never_ends_is_cut_and_says_so(build):
    run = build("num_envs=2", factory=lambda: Steady(-1))
    summary = evaluate(run.agent, run.env, 3, 0, True, 150).summary()
    assert summary["length_mean"] == 150
    assert cut_notice(summary, 150).startswith("3 of 3 episodes were cut at 150 steps")


def test_predictions_are_paired_with_the_returns_that_followed(build):
    run = build("gamma=0.5 num_envs=1", factory=lambda: Steady(3, True))
    calibration = Calibration.of(evaluate(run.agent, run.env, 1, 0, True, 10).traces, 0.5)
    assert calibration.realised.tolist() == [1.75, 1.5, 1]
    assert calibration.predicted == pytest.approx([run.agent.value([1.0])] * 3)


def test_an_exact_critic_shows_no_bias_where_a_time_limit_cuts_some_episodes():
    """Each step pays 1, and is the last with a chance of 0.02, until a cut at 40."""
    gamma, lengths = 0.9, np.random.default_rng(0).geometric(0.02, 4000)
    value = 1 / (1 - 0.98 * gamma)
    traces = [
        Trace([np.full(min(n, 40), value)], [np.ones(min(n, 40))], [], value if n > 40 else None)
        for n in lengths
    ]
    assert abs(Calibration.of(traces, gamma).scalars()["value/realised_bias"]) < 0.1


def test_soft_returns_count_the_entropy_of_later_steps():
    trace = Trace([np.zeros(3)], [np.ones(3)], [np.array([-9.0, -2.0, -4.0])])
    assert Calibration.of([trace], 0.5, temperature=0.5).realised.tolist() == [2.75, 2.5, 1]


def test_intervals_cover_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    means = [mean_interval(rng.normal(3, 2, 5)) for _ in range(2000)]
    rates = [proportion_interval(wins, 200) for wins in rng.binomial(200, 0.9, 2000)]
    for intervals, truth in ((means, 3), (rates, 0.9)):
        covered = np.mean([low <= truth <= high for low, high in intervals])
        assert covered == pytest.approx(0.95, abs=0.015)
    assert mean_interval([1.0]) is None
    assert proportion_interval(20, 20) == (pytest.approx(0.839, abs=1e-3), 1)


def test_videos_hold_a_frame_a_step(build, tmp_path):
    run = build("env=pendulum num_envs=1")
    for name in ("play.gif", "play.mp4"):
        assert record(run.agent, run.env, tmp_path / name, 0, True, 12) == 12
    assert Image.open(tmp_path / "play.gif").n_frames == 12
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "play.mp4")[0] == 12


def test_a_video_ends_on_the_state_that_ended_the_episode(build, tmp_path):
    run = build("algo=q_learning env=maze num_envs=1 env.layout=S..G env.slip=0")
    grid, right = run.env.mdp.grid, run.env.mdp.action_names.index("right")
    run.agent.chosen[:, right] = True
    assert record(run.agent, run.env, tmp_path / "play.gif", 0, True, 100) == 4
    video = Image.open(tmp_path / "play.gif")
    video.seek(3)
    at_goal = draw_map(grid, int(np.flatnonzero(grid.marks == "G")[0]))
    np.testing.assert_allclose(video.convert("RGB"), at_goal, atol=8)


def test_an_endless_env_is_not_played_round_after_round(build, monkeypatch):
    monkeypatch.setattr("rlcore.evaluation.episodes.STEPS_TO_CALL_ENDLESS", 300)
    run = build("num_envs=2", factory=lambda: Steady(-1))
    summary = evaluate(run.agent, run.env, 1000, 0, True, 100).summary()
    assert (summary["episodes"], summary["episodes_cut"], summary["return_mean"]) == (4, 4, 100)
