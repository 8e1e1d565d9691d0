"""`init` in an env whose observations or rewards are unlike those that the agent was trained on."""

import functools
import shutil
import signal

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn

import rlcore
from rlcore.runs.start import resume_run
from rlcore.runs.trainer import Trainer
from tests.helpers import assert_same, train

PPO = "algo=ppo num_envs=4 algo.rollout_steps=64 algo.epochs=4 algo.lr=0.01 network.hidden=[16]"
UNTRAINED = "algo=a2c num_envs=4 compiled=false total_steps=128 algo.lr=1e-12"


class Aim(gymnasium.Env):
    """Pays for an action near the first number, in units of `spread`. The second is no help."""

    observation_space, action_space = Box(-1e4, 1e4, (2,)), Box(-1, 1, (1,))

    def __init__(self, level=1.0, spread=1.0, centre=0.0, pay=1.0):
        self.level, self.spread, self.centre, self.pay = level, spread, centre, pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = self.np_random.uniform(-0.8, 0.8)
        return np.array([self.centre + self.spread * self.target, self.level], np.float32), {}

    def step(self, action):
        return np.zeros(2, np.float32), -self.pay * abs(action[0] - self.target), True, False, {}


def aim(**keys):
    return functools.partial(Aim, **keys)


def actions(folder, **keys):
    env = Aim(**keys)
    return rlcore.load(folder).act_batch(np.stack([env.reset(seed=i)[0] for i in range(8)]))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    train(folder, PPO, "total_steps=2560", factory=aim(pay=100))
    return folder


@pytest.mark.parametrize("keys", [{}, {"level": 2}, {"centre": 2}, {"spread": 0.01}])
def test_only_learning_changes_what_the_agent_does(saved, tmp_path, keys):
    train(tmp_path, UNTRAINED, f"init={saved}", factory=aim(**keys))
    assert actions(tmp_path, **keys) == pytest.approx(actions(saved, **keys), abs=1e-4)


@pytest.mark.parametrize("level", [5, 1000])
def test_a_number_that_never_varied_may_move_far(saved, tmp_path, level):
    train(tmp_path, UNTRAINED, f"init={saved}", factory=aim(level=level))
    assert actions(tmp_path, level=level) == pytest.approx(actions(saved), abs=1e-4)
    assert actions(tmp_path) == pytest.approx(actions(saved), abs=1e-4)


@pytest.mark.parametrize(
    "keys", [{"spread": 0.001}, {"spread": 1000, "centre": 500}, {"spread": -1, "pay": 0.001}]
)
def test_it_learns_in_other_units(saved, tmp_path, keys):
    settings = "total_steps=4096 eval.episodes=20 eval.greedy=true"
    summary = train(tmp_path, PPO, settings, f"init={saved}", factory=aim(**keys))
    assert summary["eval"]["return_mean"] / keys.get("pay", 1) > -0.15  # -0.4 without looking


def test_values_stand_if_only_a_loss_that_the_agent_avoids_made_the_scale_large(build, tmp_path):
    class Pit(Aim):
        action_space = Discrete(2)

        def step(self, action):
            return np.zeros(2, np.float32), -100.0 if action else 1.0, True, False, {}

    dqn = "algo=dqn network.hidden=[] algo.learning_starts=64 algo.lr=0.01 total_steps=2000"
    train(tmp_path, dqn, factory=Pit)
    agent = build(dqn, f"init={tmp_path}", factory=Pit).agent
    assert agent.q_values([0, 1]) == pytest.approx(rlcore.load(tmp_path).q_values([0, 1]))


class Recurrent(nn.Module):
    memory_size = 8

    def __init__(self, layout):
        super().__init__()
        self.cell = nn.GRUCell(layout.features, 8)

    def forward(self, features, memory):
        memory = self.cell(features.flip(1), memory)
        return memory, memory


class Skipping(nn.Module):
    """No change of weights can make up for other units."""

    def __init__(self, layout):
        super().__init__()
        self.layer = nn.Linear(layout.features, 8)

    def forward(self, features):
        return torch.cat([self.layer(features), features.sin()], 1)


@pytest.mark.parametrize(("torso", "refitted"), [("Recurrent", True), ("Skipping", False)])
def test_a_torso_of_the_users_computes_what_it_did(tmp_path, torso, refitted):
    network, old, new = f"network={__name__}.{torso}", tmp_path / "old", tmp_path / "new"
    train(old, UNTRAINED, network, "algo.lr=0.1", factory=Aim)
    train(new, UNTRAINED, network, f"init={old}", factory=aim(centre=2))
    assert actions(new, centre=2) == pytest.approx(actions(old, centre=2), abs=1e-4)
    centre = rlcore.load(new).normalizer(torch.tensor([[2.0, 1.0]]))[0, 0]
    assert (abs(centre) < 0.2) == refitted


def test_sacs_target_critics_read_the_refitted_inputs(build, tmp_path):
    sac = "algo=sac compiled=false network.hidden=[8] algo.learning_starts=64 total_steps=128"
    train(tmp_path, sac, factory=Aim)
    run = build(sac, f"init={tmp_path}", factory=aim(centre=2))
    inputs = run.agent.normalizer(torch.tensor([[2.0, 1.0]]))
    q = min(run.algorithm.target_critics(inputs, torch.tensor(run.agent.act([2, 1]))[None]))
    assert abs(inputs[0, 0]) < 0.2
    expected = rlcore.load(tmp_path).value([2, 1])
    assert q.item() * run.agent.scaler.scale == pytest.approx(expected, rel=1e-3)


def test_a_number_that_leaves_its_range_later_is_standardised_again(saved, tmp_path):
    class Promoted(Aim):
        episodes = 0

        def reset(self, **arguments):
            self.episodes += 1
            self.level = 1 if self.episodes < 300 else 1000
            return super().reset(**arguments)

    train(tmp_path, UNTRAINED, "total_steps=640", f"init={saved}", factory=Promoted)
    assert 0.5 < rlcore.load(tmp_path).normalizer(torch.tensor([[0, 1000.0]]))[0, 1] < 3


@pytest.mark.parametrize(("brightest", "read_as"), [(60, 1.5), (200, 1)])
def test_images_keep_their_scale_unless_they_outgrow_it(tmp_path, brightest, read_as):
    class Screen(Aim):
        observation_space = Box(0, 255, (8, 8, 1), np.uint8)

        def reset(self, **arguments):
            super().reset(**arguments)
            return np.eye(8, dtype=np.uint8)[..., None] * np.uint8(self.level), {}

        def step(self, action):
            return self.reset()[0], 0.0, True, False, {}

    old, new = tmp_path / "old", tmp_path / "new"
    train(old, UNTRAINED, "network=mlp", factory=lambda: Screen(40))
    train(new, UNTRAINED, f"init={old}", factory=lambda: Screen(brightest))
    (image,) = rlcore.load(new).normalizer.scaled(torch.full((1, 1, 8, 8), float(brightest)))
    assert image.max() == pytest.approx(read_as)


def test_resume_is_exact_and_needs_the_old_run_no_more(tmp_path, monkeypatch):
    sac = "algo=sac env=pendulum compiled=false network.hidden=[8] algo.learning_starts=100"
    train(tmp_path / "old", sac, "total_steps=104")
    keys = sac, f"total_steps=160 init={tmp_path / 'old'}"
    train(tmp_path / "whole", *keys)

    def iterate_and_stop(trainer, iterate=Trainer.iterate):
        iterate(trainer)
        if trainer.steps in (40, 120):
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Trainer, "iterate", iterate_and_stop)
    statuses = [train(tmp_path / "parts", *keys)["status"]]
    shutil.rmtree(tmp_path / "old")
    statuses += [resume_run(tmp_path / "parts", {}, quiet=True)["status"] for _ in range(2)]
    assert statuses == ["interrupted", "interrupted", "finished"]
    assert_same(*(rlcore.load(tmp_path / name).state_dict() for name in ("whole", "parts")))
