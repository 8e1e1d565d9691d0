"""Envs and games in PyTorch: compiled as they are written, seeded, resumed, and refused."""

import contextlib

import numpy as np
import pytest
import torch

import rlcore
from rlcore.envs.builtin import make_env
from rlcore.envs.pytorch import PyTorchEnv, Random
from rlcore.errors import RlcoreError
from rlcore.runs.parts import Parts
from rlcore.runs.start import resume_run
from rlcore.storage.folder import RunFolder
from tests.helpers import assert_same, config_of, train

TOYS = "tests.envs.pytorch.toys"


def started(name, count, seed=0, **kwargs):
    env = make_env("pytorch", count, id=f"{TOYS}:{name}", kwargs=kwargs)
    env.reset(seed)
    return env


def rewards(env, steps=8, active=None):
    actions = np.ones((env.num_envs, 1))
    return np.array([env.step(actions, active).reward for _ in range(steps)])


def test_each_copy_has_its_own_luck_which_follows_the_seed_however_it_is_run():
    compiled, eager = started("Gamble", 40), started("Gamble", 3)
    eager.matches.compile(False)
    paid = rewards(compiled)
    assert compiled.describe_backend() == "compiled"
    assert (paid[:, :3] == rewards(eager)).all()
    assert paid.mean() == pytest.approx(1.5, abs=0.3) and len(np.unique(paid, axis=1).T) > 30
    assert (paid != rewards(started("Gamble", 40, seed=1))).any()


def test_copies_that_stand_still_keep_their_state_and_their_luck():
    env, active = started("Gamble", 6), np.arange(6) % 2 == 1
    assert not rewards(env, 3, active)[:, ~active].any()
    assert (rewards(env)[:, ~active] == rewards(started("Gamble", 6))[:, ~active]).all()


def test_the_time_limit_truncates_and_an_attribute_can_be_set():
    env = started("Gamble", 40)
    steps = [env.step(np.ones((40, 1))) for _ in range(8)]
    assert [step.truncated.all() for step in steps] == [False, False, False, True] * 2
    assert not any(step.terminated.any() for step in steps)
    env.set_attr("prize", 7.0)
    assert set(rewards(env).ravel()) == {0, 7}


def test_random_numbers_have_their_distributions():
    random = Random(lambda count: torch.rand(20_000, count, generator=generator))
    generator = torch.Generator().manual_seed(0)
    normal = random.normal(2)
    assert normal.mean() == pytest.approx(0, abs=0.02) and normal.std() == pytest.approx(
        1, abs=0.02
    )
    assert (random.integers(3).bincount() / 20_000).tolist() == pytest.approx([1 / 3] * 3, abs=0.02)


def test_images_and_continuous_actions_become_the_rows_that_an_agent_makes_of_them():
    env = started("Dot", 4)
    step = env.step(np.array([[-1.0], [-0.5], [0], [5]]))
    assert step.reward.tolist() == [-1, 0, -1, -3]
    image, place = np.zeros((8, 8, 3), np.uint8), env.record()["place"]
    image[place] = 255
    row = env.matches.seats.observations.encode({"image": image, "place": np.float32([place])})
    assert (env.obs[0] == row).all()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("reward shape", r"The reward has shape \[13, 1\] .* should have \[13\]"),
        ("observation shape", r"observation has shape \[13, 1\]"),
        ("dtype", "state.luck from step is torch.bool, and should be torch.float32"),
        ("double", "state.luck from step is float64"),
        ("reward", "The reward holds NaN"),
        ("state", "state.luck holds NaN"),
        ("category", r"A discrete observation lies outside Discrete\(1\)"),
        ("mask", "The action mask leaves no legal action"),
    ],
)
def test_a_wrong_result_is_refused_by_name(fault, message):
    with pytest.raises(RlcoreError, match=f"^Faulty: {message}"):
        rewards(started("Faulty", 8, fault=fault))


@pytest.mark.parametrize("name", ["Gamble", "Fickle"])
def test_a_rollout_in_one_compiled_call_is_that_of_single_steps(name, monkeypatch):
    def rollouts():
        config = config_of(f"env={TOYS}.{name} num_envs=70 network=gru network.memory_size=4")
        with contextlib.closing(Parts(config, None)) as run:
            has_kernel.append(run.env.batch_kernel() is not None)
            played = [run.collector.steps(6).mapped(np.copy) for _ in range(2)]
            return played, run.env.state_dict()["arrays"]

    has_kernel = []
    at_once = rollouts()
    monkeypatch.setattr(PyTorchEnv, "batch_kernel", lambda self: None)
    assert_same(at_once, rollouts())
    assert has_kernel == [True, False]


def test_a_compiled_rollout_refuses_nan_too(tmp_path):
    with pytest.raises(RlcoreError, match="Faulty: The reward holds NaN"):
        train(tmp_path, f"env={TOYS}.Faulty +env.kwargs.fault=reward")


def test_an_env_that_cannot_be_compiled_runs_in_pytorch_and_the_log_names_the_line(tmp_path):
    settings = "+env.kwargs.fault=python algo=q_learning total_steps=64"
    train(tmp_path, f"env={TOYS}.Faulty", settings)
    line = next(x for x in RunFolder(tmp_path).log_file.read_text().splitlines() if "Env:" in x)
    assert "PyTorch" in line and "toys.py:" in line


def test_what_if_values_are_the_exact_ones_and_go_past_the_time_limit(tmp_path):
    train(tmp_path, f"env={TOYS}.Gamble algo=q_learning gamma=0.5 total_steps=2000")
    episode = rlcore.play_episode(tmp_path)
    assert len(episode) == 4 and len(set(episode.states["luck"])) == 4
    stop, gamble = episode.what_if(3, rollouts=2000).choices
    assert stop.q == 1 and gamble.q == pytest.approx(1.5 / (1 - 0.5), abs=0.1)


def test_seats_of_a_game_die_join_late_and_are_cut():
    config = config_of(f"env={TOYS}.Shifts num_envs=2 compiled=false")
    with contextlib.closing(Parts(config, None)) as run:
        run.env.table.deal = run.env.table.deal._replace(blind=0.0)
        run.collector.restart(0)
        rollout = run.collector.episodes(1, 100).mapped(lambda field: field[:9, 0])
    state, view, seat = rollout.obs.T
    assert seat.tolist() == [0] * 2 + [1] * 5 + [2] * 2
    assert view.tolist() == [0, 1, 0, 1, 2, 3, 4, 3, 4]
    assert (state == 10 * view).all() and (rollout.reward == view + 1).all()
    assert (rollout.next_obs[:, 1] == view + 1).all()
    assert np.flatnonzero(rollout.terminated).tolist() == [1]
    assert np.flatnonzero(rollout.truncated).tolist() == [6, 8]


@pytest.mark.parametrize(
    "settings",
    [
        f"env={TOYS}.Dot algo.epochs=1",
        "env=connect_four env.pool.mirror=0.5 env.pool.snapshot_steps=50 algo.reference_coef=0.1"
        " algo.epochs=1",
        f"env={TOYS}.Shifts algo=dqn algo.learning_starts=16 algo.epsilon_fraction=0",
        "env.opponent=self env.pool.mirror=0.5 algo.epochs=1 eval.max_episode_steps=5",
    ],
)
def test_a_resume_is_exact(tmp_path, settings):
    common = "num_envs=4 algo.rollout_steps=4 algo.lr_schedule=constant compiled=false"
    common += " network.hidden=[8] eval.greedy=true"
    whole, parts = tmp_path / "whole", tmp_path / "parts"
    train(whole, common, settings, "total_steps=192 stop_at=null")
    train(
        parts,
        common,
        settings,
        "total_steps=192 stop_at=-1e9 eval.times=2 eval.periodic_episodes=1",
    )
    assert RunFolder(parts).summary()["steps"] < 192
    resume_run(parts, {"stop_at": None}, quiet=True)
    assert_same(rlcore.load(whole).state_dict(), rlcore.load(parts).state_dict())
