"""Runs that the first release stored, on envs that are now read differently."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rlcore
from rlcore.storage.migrations.envs import config_from_1
from tests.envs.gym.toys import Timed

STORED = Path(__file__).parent / "format_1"
# What each agent answered, when it was stored, to the first observations of seeds 0 to 3.
ANSWERS = json.loads((STORED / "answers.json").read_bytes())


@pytest.mark.parametrize("name", ANSWERS)
def test_it_acts_as_it_did_and_resumes(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / "run")
    agent, seen = rlcore.load(folder), [Timed().reset(seed=seed)[0] for seed in range(4)]
    np.testing.assert_allclose(list(map(agent.act, seen)), ANSWERS[name]["actions"], rtol=1e-4)
    np.testing.assert_allclose(list(map(agent.value, seen)), ANSWERS[name]["values"], rtol=1e-4)
    assert rlcore.train(resume=folder, total_steps=128).summary["steps"] >= 128


def test_an_atari_limit_in_frames_becomes_one_in_steps():
    kwargs = {"max_episode_steps": 1000}
    env = {"id": "ALE/Pong-v5", "atari_preprocessing": "auto", "wrappers": [], "kwargs": kwargs}
    config_from_1({"env": env})
    config_from_1({"env": env | {"id": "CartPole-v1"}})
    assert kwargs == {"max_episode_steps": 250}
