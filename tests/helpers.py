"""Shared by the tests of the algorithms and of runs."""

import copy
import functools
import pickle
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlcore.app.config import compose as composing
from rlcore.interfaces import Rollout
from rlcore.runs.start import train_run

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEEP = ["ppo", "a2c", "reinforce", "dqn"]  # those that take discrete actions, but for PQN
ALL_DEEP = [*DEEP, "pqn", "sac"]
QUICK = ["preset=null", "threads=1", "eval.times=0", "eval.episodes=2", "log_points=4"]


def config_of(*overrides):
    """Each argument may hold several overrides, and a later one replaces an earlier."""
    words = [*QUICK, *" ".join(overrides).split()]
    words = {word.partition("=")[0]: word for word in words}.values()
    return copy.deepcopy(_composed(Path.cwd(), *words))


@functools.cache
def _composed(working_directory, *words):
    with mock.patch.object(composing, "_load", _load_quickly):
        return composing.compose_config(list(words))


def _load_quickly(arguments):
    """Hydra takes a tenth of a second, so it composes each choice of files only once.

    tests/app leaves it to Hydra, and checks that this gives the same.
    """
    keys = [argument for argument in arguments if argument.startswith("++")]
    cfg = pickle.loads(_loaded(*(argument for argument in arguments if argument not in keys)))
    for override in OverridesParser.create().parse_overrides(keys):
        OmegaConf.update(cfg, override.key_or_group, override.value(), force_add=True)
    return cfg


@functools.cache
def _loaded(*arguments, load=composing._load):
    return pickle.dumps(load(list(arguments)))


def train(folder, *overrides, factory=None):
    config = config_of(*overrides, *(["env=gym"] if factory else []))
    return train_run(config, folder, factory, quiet=True)


def update(run, steps=0):
    """One round of collecting and learning, with nothing charted."""
    run.algorithm.update(run.algorithm.absorb(run.algorithm.collect(run.collector, steps)), steps)


def weights_of(agent):
    return torch.cat([weight.detach().flatten() for weight in agent.model.parameters()])


def rollout_of(reward, terminated=None, truncated=None, **fields):
    """A rollout from lists [T] or arrays [T, N]. Whatever is not given is zero."""
    reward = np.array(reward, np.float32).reshape(len(reward), -1)
    shape = reward.shape

    def flags(given):
        return np.zeros(shape, bool) if given is None else np.array(given, bool).reshape(shape)

    rows, mask = np.zeros((*shape, 1), np.float32), np.ones((*shape, 2), bool)
    ends = flags(terminated), flags(truncated)
    stats = np.zeros((*shape, 0), np.float32)
    rollout = Rollout(rows, mask, rows, 0 * reward, reward, *ends, rows, mask, stats, stats, stats)
    return rollout._replace(**fields)


def assert_same(first, second, where="state"):
    """Bit for bit, through nested states."""
    if isinstance(first, dict):
        assert first.keys() == second.keys(), where
        for key in first:
            assert_same(first[key], second[key], f"{where}.{key}")
    elif isinstance(first, list | tuple):
        for index, pair in enumerate(zip(first, second, strict=True)):
            assert_same(*pair, f"{where}[{index}]")
    elif isinstance(first, np.ndarray | torch.Tensor):
        assert np.asarray(first).tobytes() == np.asarray(second).tobytes(), where
    else:
        assert first == second, where


def charts_of(folder):
    return EventAccumulator(str(folder), size_guidance={"scalars": 0, "histograms": 0}).Reload()


class Steady(gymnasium.Env):
    """One constant observation and a reward of 1, until a cut or a true ending."""

    observation_space = Box(0, 1, (1,))
    action_space = Discrete(2)

    def __init__(self, length=3, terminates=False):
        self.length, self.terminates = length, terminates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        over = self.steps == self.length
        return np.ones(1, np.float32), 1.0, over and self.terminates, over, {}


class Dial(Steady):
    action_space = Box(2, 6, (1,))


def steady_for(algo):
    """`Steady`, with actions that the algorithm can take."""
    return Dial if algo == "sac" else Steady
