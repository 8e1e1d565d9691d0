"""Users' envs through the real trainer, with each deep algorithm."""

import numpy as np
import pytest
from PIL import Image

import rlcore
from rlcore.app.evaluate import evaluate
from rlcore.errors import RlcoreError
from rlcore.evaluation.calibration import Calibration
from rlcore.evaluation.video import record
from rlcore.runs.loading import open_run
from rlcore.runs.trainer import Trainer
from tests import helpers
from tests.envs.gym.toys import Counter, Cue, Strict
from tests.helpers import DEEP, weights_of


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Trains on a toy's name or a factory, with the default settings, and returns `eval`.

    A run of a few hundred steps would spend most of its time compiling, and so stays in PyTorch.
    """
    # Drawing the final plot would take longer than most of these runs.
    monkeypatch.setattr(Calibration, "plot", lambda self: np.zeros((1, 1, 3), np.uint8))

    def run(algo, env, *overrides, steps, folder=tmp_path):
        keys = f"algo={algo} total_steps={steps} eval.episodes=20 log_points=1"
        if steps <= 1000:
            keys += " compiled=false"
            if algo == "dqn":
                keys += " algo.learning_starts=0"
        if callable(env):
            return helpers.train(folder, keys, *overrides, factory=env)["eval"]
        named = f"env=gym env.id=tests.envs.gym.toys:{env}"
        return helpers.train(folder, keys, named, *overrides)["eval"]

    return run


@pytest.fixture
def rollouts(monkeypatch):
    """Copies of all the experience that training gathers."""
    seen, iterate = [], Trainer.iterate

    def spy(trainer):
        update = type(trainer.algorithm).update

        def noted(rollout, steps):
            seen.append(type(rollout)(*(field.copy() for field in rollout)))
            update(trainer.algorithm, rollout, steps)

        trainer.algorithm.update = noted
        iterate(trainer)

    monkeypatch.setattr(Trainer, "iterate", spy)
    return seen


@pytest.mark.parametrize("algo", DEEP)
def test_learns_a_masked_composite_action_from_a_nested_observation(train, algo):
    assert train(algo, "Strict", steps=4096)["return_mean"] > 0.85  # random play gets 0.55


@pytest.mark.parametrize("algo", DEEP)
@pytest.mark.parametrize("convention", ["info", "method", "observation"])
def test_no_phase_takes_an_illegal_action(train, tmp_path, algo, convention):
    # `Strict` raises on one. DQN's 300 steps span warm-up, exploration and exploitation.
    short = "algo.learning_starts=100" if algo == "dqn" else "algo.rollout_steps=16"
    keys = f"+env.kwargs.convention={convention} eval.times=2 eval.periodic_episodes=2"
    if convention == "info":  # past the env, every convention gives the same rows
        keys += " compiled=auto"
    score = train(algo, "Strict", keys, short, "eval.episodes=4", steps=300)
    assert score["length_mean"] == Strict.length

    run = open_run(tmp_path)
    env = run.make_env(1, render_mode="rgb_array")
    assert record(run.agent, env, tmp_path / "play.gif", 0, False, 100) == Strict.length + 1
    theirs = Strict(convention)
    obs, _ = theirs.reset(seed=0)
    for greedy in [True, False] * 10:
        mask = None if convention == "observation" else theirs.masks
        obs, *_ = theirs.step(run.agent.act(obs, mask, greedy=greedy))


@pytest.mark.parametrize("algo", DEEP)
@pytest.mark.parametrize(("look", "prize"), [("huge", 1e6), ("tiny", 1e-5)])
def test_learns_far_from_unit_scale(train, tmp_path, algo, look, prize):
    score = train(algo, lambda: Cue(look, prize), steps=4100)
    assert score["return_mean"] == pytest.approx(prize)

    agent, env = rlcore.load(tmp_path), Cue(look, prize)  # the normalisers came with the weights
    for seed in range(6):
        obs, _ = env.reset(seed=seed)
        assert 0.3 * prize < agent.value(obs) < 1.5 * prize
        assert env.step(agent.act(obs))[1] == prize


@pytest.mark.parametrize(
    ("algo", "look"), [("a2c", "grid"), ("a2c", "picture"), ("dqn", "picture")]
)
def test_learns_from_grids_and_pictures(train, algo, look):
    score = train(algo, "Cue", f"+env.kwargs.look={look}", "network.hidden=[16]", steps=1500)
    assert score["return_mean"] == 1


@pytest.mark.parametrize("algo", ["ppo", "a2c", "reinforce"])
def test_learns_a_box_action_far_from_unit_scale(train, algo):
    # Under wide noise, the best mean lies past the target, where clipping limits the loss.
    score = train(algo, "Dial", "algo.initial_log_std=-2 algo.rollout_steps=16", steps=4000)
    assert score["return_mean"] > -60  # from -200


@pytest.mark.parametrize("algo", DEEP)
@pytest.mark.parametrize("ending", [(True, False), (False, True)])
def test_no_filler_step_is_stored_or_counted(train, rollouts, algo, ending):
    score = train(algo, lambda: Counter(ending=ending), "algo.rollout_steps=7", steps=100)
    assert (score["return_mean"], score["length_mean"]) == (3, 3)
    assert sum(rollout.reward.size for rollout in rollouts) >= 100
    for rollout in rollouts:
        assert (rollout.reward == 1).all()
        assert (rollout.next_obs[..., 0] == rollout.obs[..., 0] + 1).all()
        assert ((rollout.next_obs[..., 0] == 3) == (rollout.terminated | rollout.truncated)).all()


@pytest.mark.parametrize("algo", DEEP)
def test_no_legal_action_stops_a_live_episode_only(train, tmp_path, algo):
    short = "algo.learning_starts=8" if algo == "dqn" else "algo.rollout_steps=4"
    score = train(algo, lambda: Counter(length=1, fault="empty mask"), short, steps=64)
    assert score["return_mean"] == 1
    with pytest.raises(RlcoreError, match=r"Counter.*no legal action"):
        train(algo, lambda: Counter(fault="empty mask"), steps=64, folder=tmp_path / "stuck")


def test_runs_with_neighbouring_seeds_share_no_env_stream(train, tmp_path):
    seeds = []

    class Noted(Counter):
        def reset(self, *, seed=None, options=None):
            seeds.extend([] if seed is None else [seed])
            return super().reset(seed=seed)

    for seed in (0, 1):
        keys = f"seed={seed}", "num_envs=4", "algo.rollout_steps=2", "eval.greedy=true"
        train("ppo", Noted, *keys, steps=16, folder=tmp_path / str(seed))
    assert len(set(seeds)) == len(seeds) > 8  # those of evaluation included


def test_the_command_films_a_gymnasium_env(train, tmp_path, monkeypatch):
    monkeypatch.setattr("gc.freeze", lambda: None)
    train("a2c", "Strict", steps=64)
    assert evaluate([f"run={tmp_path}", f"video={tmp_path / 'play.gif'}"]) == 0
    with Image.open(tmp_path / "play.gif") as film:
        assert film.n_frames == Strict.length + 1


def test_workers_train_the_same_agent(train, tmp_path):
    for workers in (0, 2):
        train("a2c", "Strict", f"env.workers={workers}", steps=200, folder=tmp_path / str(workers))
    assert weights_of(rlcore.load(tmp_path / "0")).equal(weights_of(rlcore.load(tmp_path / "2")))


def test_evaluation_cuts_episodes_that_never_end(train):
    score = train("a2c", lambda: Counter(length=-1), "eval.max_episode_steps=50", steps=64)
    assert (score["episodes_cut"], score["length_mean"]) == (20, 50)


@pytest.mark.parametrize(
    ("algo", "env", "key", "message"),
    [
        ("dqn", "Dial", "seed=0", "DQN needs discrete actions.*algo=sac"),
        ("dqn", "Counter", "algo.buffer_size=1e12", "buffer_size.*GB"),
        ("ppo", "Chat", "seed=0", "Chat.*observation is Text, which is not supported"),
        ("ppo", "Counter", "network=cnn", "needs an image"),
    ],
)
def test_a_misfit_is_refused_before_anything_is_written(train, tmp_path, algo, env, key, message):
    with pytest.raises(RlcoreError, match=message):
        train(algo, env, key, steps=100)
    assert not list(tmp_path.iterdir())
