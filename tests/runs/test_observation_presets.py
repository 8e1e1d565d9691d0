"""An env without a preset gets the one that suits its observation."""

import contextlib
import functools
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

from rlcore.algorithms.ppo import PPO
from rlcore.app.config.built_in import keys_of_preset, options
from rlcore.app.config.compose import compose_config
from rlcore.keys.observation_presets import WAITING, as_comments
from rlcore.keys.tree import flattened
from rlcore.runs.observation_preset import with_observation_preset
from rlcore.runs.parts import Parts
from rlcore.runs.start import resume_run, train_run
from rlcore.spaces.kinds import kind_of
from rlcore.storage.folder import RunFolder
from tests.envs.gym.toys import Cue

GRID = Box(0, 1, (10, 10, 4), bool)
SCREEN = Box(0, 255, (4, 84, 84), np.uint8)


@dataclass(kw_only=True)
class PatientPPO(PPO):
    epochs: int = 7


@functools.cache
def composed(typed):
    return compose_config(["env=gym", *typed.split()])


def keys_for(observations, typed):
    env = SimpleNamespace(observation_space=observations, kind_of_task=lambda: None)
    return flattened(with_observation_preset(composed(typed), env)[0])


@pytest.mark.parametrize(
    ("space", "kind"),
    [
        (GRID, "grid"),
        (SCREEN, "screen"),
        (Dict(map=GRID, view=SCREEN, speed=Box(0, 1)), "screen"),
        (Box(0, 1, (400,), bool), "flags"),
        (Dict(keys=MultiBinary(3), room=Discrete(4)), "flags"),
        (Dict(keys=MultiBinary(3), speed=Box(0, 9)), None),
        (Box(0, 1, (400,)), None),
        (Discrete(4), None),
    ],
)
def test_kinds(space, kind):
    assert kind_of(space) == kind


def test_it_is_the_preset_that_could_have_been_typed():
    assert keys_for(GRID, "") == flattened(composed("preset=any_grid/ppo"))
    assert keys_for(Box(0, 1), "") == flattened(composed("preset=none")) != keys_for(GRID, "")
    assert "a screen: network.hidden=[512] algo.rollout_steps=128" in as_comments(composed(""))


def test_what_is_typed_wins_even_if_it_is_the_general_default():
    keys = keys_for(SCREEN, "algo.epochs=10 network.hidden=[8]")
    assert (keys["algo.epochs"], keys["network.hidden"], keys["algo.clip"]) == (10, [8], 0.1)


def test_a_users_classes_keep_their_own_defaults():
    network = "network=examples.residual.Residual network.width=8 network.blocks=1"
    keys = keys_for(SCREEN, f"algo={__name__}.PatientPPO {network}")
    assert "algo.epochs" not in keys and "network.hidden" not in keys
    assert keys["algo.clip"] == 0.1


def test_they_set_only_keys_that_are_read_after_the_env_is_built():
    for name in options("preset"):
        if name.startswith("any_"):
            parts = {key.partition(".")[0] for key in keys_of_preset(name)}
            assert parts <= {"algo", "network", "normalize", "gamma", "total_steps", "defaults"}, (
                name
            )


def test_a_run_stores_its_keys_and_keeps_them(tmp_path):
    quick = "total_steps=16 compiled=false threads=1 eval.times=0 eval.episodes=1 log_points=1"
    config, factory = composed(quick), functools.partial(Cue, "picture")
    epochs = keys_of_preset("any_grid/ppo")["algo.epochs"]
    with contextlib.closing(Parts(config, factory)) as run:
        assert run.algorithm.epochs == epochs != config["algo"]["epochs"]

    train_run(config, tmp_path / "new", factory, quiet=True)
    stored = RunFolder(tmp_path / "new").config()
    assert stored["algo"]["epochs"] == epochs and WAITING not in stored

    # A run that began with the general defaults goes on with those.
    train_run(composed(f"{quick} preset=none"), tmp_path / "plain", factory, quiet=True)
    assert resume_run(tmp_path / "plain", {"total_steps": 32}, factory, quiet=True)["steps"] == 32
    assert RunFolder(tmp_path / "plain").config()["algo"] == config["algo"]
