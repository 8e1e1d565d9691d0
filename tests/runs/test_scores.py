"""The score that a run reports is one that its agent has."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import rlcore
from rlcore.errors import RlcoreError
from rlcore.evaluation.episodes import Evaluation
from rlcore.evaluation.greedy import greedy_trial
from rlcore.evaluation.table import format_metric
from rlcore.runs.loading import open_run
from rlcore.runs.start import resume_run, train_run
from rlcore.storage.folder import RunFolder
from tests.helpers import assert_same, config_of, train
from tests.runs import toys

SHORT = "algo=a2c total_steps=256 compiled=false"


def test_evaluation_does_not_replay_the_first_episodes(tmp_path):
    days = train(tmp_path / "days", SHORT, "eval.episodes=100", factory=toys.Days)
    assert days["eval"]["return_mean"] == 49.5
    tape = train(tmp_path / "tape", SHORT, "eval.episodes=20", factory=toys.Tape)
    assert tape["eval"]["return_mean"] == sum(range(1, 61)) / 20


@pytest.mark.parametrize("algo", ["a2c", "dqn algo.learning_starts=8 algo.n_step=3"])
def test_with_one_env_a_second_copy_is_never_open(tmp_path, algo):
    keys = f"algo={algo} algo.rollout_steps=8 num_envs=1 total_steps=96 eval.times=4"
    summary = train(tmp_path, keys, "log_points=12", factory=toys.OnlyOne)
    assert [point["return_mean"] for point in summary["curve"]] == [5] * 4
    charts = rlcore.read_charts(tmp_path)
    # A training episode that an evaluation cut off is not joined to the next.
    lengths = {v for tag, v in zip(charts["tag"], charts["value"], strict=True) if "length" in tag}
    assert lengths == {5}


def test_lending_the_env_does_not_rewind_its_data(tmp_path):
    keys = "num_envs=1 algo.rollout_steps=8 eval.times=4 eval.periodic_episodes=1"
    train(tmp_path, SHORT, keys, factory=toys.Tape)
    charts = rlcore.read_charts(tmp_path)
    rows = zip(charts["tag"], charts["value"], strict=True)
    returns = [value for tag, value in rows if tag == "episode/return"]
    assert returns == sorted(set(returns))


@pytest.mark.parametrize(("env", "least"), [(toys.Aliased, -25), (toys.Guessed, 1)])
def test_a_policy_that_needs_chance_is_scored_and_loaded_as_sampling(tmp_path, env, least):
    keys = "total_steps=1024 eval.episodes=20 eval.times=2"
    summary = train(tmp_path, SHORT, keys, factory=env)
    assert min(point["return_mean"] for point in summary["curve"]) > least
    assert summary["eval"]["greedy"] is False
    assert "samples its actions" in RunFolder(tmp_path).log_file.read_text()
    for path in (tmp_path, RunFolder(tmp_path).best):
        agent = rlcore.load(path)
        assert {int(agent.act([1.0])) for _ in range(40)} == {0, 1}


def test_greedy_stays_where_it_is_no_worse_or_was_asked_for(tmp_path):
    keys = "total_steps=1024 algo.lr=0.01 eval.episodes=20"
    assert train(tmp_path / "a", SHORT, keys, factory=toys.Bandit)["eval"]["greedy"] is True
    asked = train(tmp_path / "b", SHORT, "eval.greedy=true", factory=toys.Aliased)
    assert asked["eval"]["return_mean"] == -100
    assert rlcore.load(tmp_path / "a").greedy and rlcore.load(tmp_path / "b").greedy


@pytest.mark.parametrize(("loops", "least", "most"), [(0, 0, 0.07), (0.15, 0.9, 1)])
def test_how_often_the_trial_picks_sampling(loops, least, most):
    """Equal policies, and a greedy one that scores nothing in some episodes."""
    rng = np.random.default_rng(0)

    def play(_, count, greedy):
        returns = rng.normal(0.95, 0.02, count) * (rng.random(count) >= loops * greedy)
        return Evaluation(returns, *[None] * 6)

    assert least <= np.mean([not greedy_trial(play, 100)[0] for _ in range(300)]) <= most


def test_runs_in_threads_give_what_they_give_alone(tmp_path):
    def run(name, seed):
        config = config_of(SHORT, f"env=gym seed={seed}")
        summary = train_run(config, tmp_path / name, toys.Bandit, quiet=True)
        return summary["eval"]["return_mean"]

    alone = [run(f"alone{seed}", seed) for seed in (0, 1)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, ["a", "b"], [0, 1])) == alone
    assert_same(*(rlcore.load(tmp_path / name).state_dict() for name in ("b", "alone1")))


def test_loading_leaves_every_generator_alone(tmp_path, monkeypatch):
    train(tmp_path, SHORT, "env=cartpole")
    for name in ("manual_seed", "manual_seed_all"):  # they would take effect when CUDA starts
        monkeypatch.setattr(torch.cuda, name, lambda _: torch.cuda.is_initialized() or 1 / 0)
    before = torch.get_rng_state(), np.random.get_state()
    open_run(tmp_path)
    assert_same(before, (torch.get_rng_state(), np.random.get_state()))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("times", [0, 2], ids=["final", "periodic"])
def test_a_signal_stops_an_evaluation_at_once(tmp_path, monkeypatch, name, times):
    if not hasattr(signal, name) or signal.getsignal(getattr(signal, name)) == signal.SIG_IGN:
        pytest.skip(f"{name} does not reach this process")
    for key, value in {"made": 0, "number": getattr(signal, name), "steps_after": 0}.items():
        monkeypatch.setattr(toys.Signalling, key, value)
    summary = train(tmp_path, SHORT, f"num_envs=2 eval.times={times}", factory=toys.Signalling)
    assert (summary["status"], summary["signal"]) == ("interrupted", name)
    assert (summary["steps"], toys.Signalling.steps_after) == (128 if times else 256, 0)
    resumed = resume_run(tmp_path, {}, toys.Signalling, quiet=True)
    assert [point["steps"] for point in resumed["curve"]] == [128, 256][not times :]


@pytest.mark.parametrize("key", ["eval.episodes=1e11", "eval.periodic_episodes=1e9", "threads=1e6"])
def test_sizes_have_limits(key):
    with pytest.raises(RlcoreError, match=key.partition("=")[0]):
        config_of(key)


def test_rates_are_percentages_that_never_round_to_always():
    shown = [format_metric("win_rate", value) for value in (0, 0.987, 0.9999, 1)]
    assert shown == ["0.0%", "98.7%", "99.990%", "100.0%"]
    assert (format_metric("heart_rate", 80), format_metric("kills", 0.5)) == ("80", "0.5")
