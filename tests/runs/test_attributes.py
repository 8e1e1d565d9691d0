"""Whatever an algorithm keeps in its attributes is saved, so that resuming is exact."""

import argparse
import collections
import copy
import dataclasses
import enum
import itertools
import random
import threading
from types import SimpleNamespace
from typing import NamedTuple

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn

from rlcore.algorithms.a2c import A2C
from rlcore.algorithms.attributes.keeper import AttributeKeeper
from rlcore.collect.buffer import ReplayBuffer
from rlcore.errors import RlcoreError
from rlcore.interfaces import Extras
from rlcore.runs.build import build_algorithm
from rlcore.runs.start import resume_run, train_run
from rlcore.storage.checkpoint import read_checkpoint, write_checkpoint
from rlcore.storage.folder import RunFolder
from tests.helpers import assert_same, config_of, train

SHORT = "algo=a2c env=cartpole compiled=false num_envs=2 algo.rollout_steps=4 total_steps=96"
SHORT += " network.hidden=[4] eval.times=2 eval.episodes=1 eval.periodic_episodes=1"
SHORT += " eval.greedy=true eval.max_episode_steps=2 log_points=1"
TRACE = []  # what the algorithm at work has seen, in order


class Traced(A2C):
    """Each subclass changes its state in `advance`, and returns numbers that depend on it all."""

    def start(self, agent, setup):
        super().start(agent, setup)
        self.prepare()

    def update(self, rollout, steps):
        super().update(rollout, steps)
        weights = sum(weight.sum().item() for weight in self.agent.model.parameters())
        TRACE.append([weights, *map(float, self.advance(steps, weights))])


class ByHand(Traced):
    def prepare(self):
        self.net, self.log_alpha = nn.Linear(2, 1), torch.zeros(1, requires_grad=True)
        self.optimizer = torch.optim.Adam([*self.net.parameters(), self.log_alpha], 0.1)
        self.schedules = [torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [1, 2])]

    def advance(self, steps, x):
        loss = (self.net(torch.full((2,), x)) + self.log_alpha).square().sum()
        loss.backward()
        if steps % 32 == 0:  # so a checkpoint falls among gradients that are being summed
            self.optimizer.step()
            self.optimizer.zero_grad()
            self.schedules[0].step()
        return [loss.item()]


class Phase(enum.Enum):
    EARLY, LATE = 1, 2


class Point(NamedTuple):
    step: int
    value: np.ndarray


@dataclasses.dataclass(slots=True)
class Controller:
    coefficient: float


class Plain(Traced):
    def prepare(self):
        self.ema, self.counts = torch.zeros(3), np.zeros(4, [("n", int), ("x", float)])
        self.view = self.ema[1:]
        self.controller, self.phase = Controller(1.0), Phase.EARLY
        self.shared = SimpleNamespace(controller=self.controller, owner=self)
        self.options = argparse.Namespace(scale=1.0)
        self.recent, self.seen = collections.deque(maxlen=3), set()
        self.moments = gymnasium.wrappers.utils.RunningMeanStd()
        self.draws = np.random.default_rng(1), random.Random(1), torch.Generator().manual_seed(1)
        self.first, self.second = nn.Linear(1, 1), nn.Linear(1, 1)
        self.gone = nn.Linear(1, 1)

    def advance(self, steps, x):
        self.ema += x
        self.counts[steps % 3] = steps, x
        self.options.scale += 0.5
        self.entropy_coef *= self.options.scale
        self.controller.coefficient *= np.float32(1.1)
        self.recent.append(Point(steps, np.array([x])))
        self.seen.add((steps % 5, b"x"))
        self.moments.update(np.array([x, steps]))
        if steps == 16:
            self.phase, self.first, self.second = Phase.LATE, self.second, self.first
            del self.gone
        numpy, python, pytorch = self.draws
        return [
            *(self.view.sum(), self.counts["x"].sum(), self.shared.controller.coefficient),
            *(self.recent[0].value[0], len(self.seen), self.moments.var, self.phase.value),
            *(numpy.random(), python.random(), torch.rand((), generator=pytorch)),
            *(self.first.weight.item(), hasattr(self, "gone")),
        ]


class Latecomers(Traced):
    def prepare(self):
        self.ready, self.pool, self.scale = False, [], torch.ones(1, requires_grad=True)

    def advance(self, steps, x):
        if not self.ready:
            self.ready, self.noise = True, np.random.default_rng(3)
            self.optimizer = torch.optim.SGD([self.scale], 0.1, momentum=0.9)
            self.schedule = torch.optim.lr_scheduler.ExponentialLR(self.optimizer, 0.9)
            self.tallies = collections.defaultdict(list)
            self.best = self.also_best = Controller(torch.zeros(2))
            self.agent.model.critic.requires_grad_(False)
        self.pool.append(copy.deepcopy(self.agent.model.actor).requires_grad_(False))
        self.tallies[steps % 3].append(x)
        self.best.coefficient = self.best.coefficient + self.noise.random()
        self.scale.grad = torch.tensor([x])
        self.optimizer.step()
        self.schedule.step()
        oldest = sum(weight.sum() for weight in self.pool[0].parameters())
        return oldest, sum(self.tallies[0]), self.also_best.coefficient[0], self.scale.item()


class WarmUp(Traced):
    def prepare(self):
        actor = self.agent.model.actor.parameters()
        self.handles = [weight.register_hook(torch.zeros_like) for weight in actor]

    def advance(self, steps, x):
        while steps == 16 and self.handles:
            self.handles.pop().remove()
        return []


class SavesItsOwn(Traced):
    def prepare(self):
        self.history, self.resumed = [], False

    def advance(self, steps, x):
        self.history.append(x)
        return [sum(self.history)]

    def state_dict(self):
        return super().state_dict() | {"past": self.history}

    def load_state_dict(self, state):
        super().load_state_dict(state)
        self.history.extend(state["past"])


class Hoarder(Traced):
    def prepare(self):
        layouts = self.agent.observations.layout, self.agent.actions.layout
        self.buffer, self.first = ReplayBuffer(20, 2, *layouts), None

    def absorb(self, rollout):
        rollout = rollout._replace(extras=Extras(speed=rollout.obs[..., 1].copy()))
        self.buffer.add(rollout)
        self.first = self.first or copy.deepcopy(rollout)
        return rollout

    def advance(self, steps, x):
        return self.buffer.extras["speed"].sum(), self.first.extras["speed"].sum()


class Guarded(Traced):
    unsaved = ("lock",)

    def prepare(self):
        self.lock, self.ticks = threading.Lock(), itertools.count()
        self.opened, self.calls = False, 0

    def advance(self, steps, x):
        if not self.opened:
            self.opened, self.stream = True, itertools.repeat(1)
        self.calls += next(self.stream)
        return [self.calls]


def settings_of(cls):
    return SHORT, f"algo._target_={__name__}.{cls.__name__}"


def traced(work, *arguments):
    TRACE.clear()
    work(*arguments)
    return list(TRACE)


def in_two_parts(folder, cls, changes=None):
    train(folder, *settings_of(cls), "stop_at=-1e9")
    resume_run(folder, {"stop_at": None} | (changes or {}), quiet=True)


class Namesakes(Traced):
    """Its attributes share their names with the sections of `Algorithm.state_dict`."""

    def prepare(self):
        self.modules = self.dropped = self.learners = self.compiled = 0

    def advance(self, steps, x):
        self.modules += 1
        self.dropped += 2
        self.learners += 3
        self.compiled += 4
        return [self.modules, self.dropped, self.learners, self.compiled]


@pytest.mark.parametrize(
    "cls", [ByHand, Plain, Latecomers, WarmUp, SavesItsOwn, Hoarder, Guarded, Namesakes]
)
def test_resuming_is_exact(tmp_path, cls):
    whole = traced(train, tmp_path / "whole", *settings_of(cls))
    assert traced(in_two_parts, tmp_path / "parts", cls) == whole and len(whole) == 12
    log = RunFolder(tmp_path / "parts").log_file.read_text()
    assert "Resuming from step 48" in log
    if cls is Guarded:
        assert "self.ticks (count)" in log and "self.stream (repeat)" in log
        assert "self.lock" not in log
    else:
        assert "cannot hold" not in log


class Budgeted(Traced):
    def prepare(self):
        updates = self.total_steps // 8
        self.plan = {"half": self.total_steps / 2, "done": 0}
        self.rates, self.log = np.linspace(1, 0, updates), np.zeros(updates)
        self.anchor = torch.from_numpy(np.random.default_rng().random(2))  # other each time
        self.optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
        self.schedule = torch.optim.lr_scheduler.LinearLR(self.optimizer, total_iters=updates)

    def advance(self, steps, x):
        self.plan["done"] += 1
        self.log[steps // 8] = 1
        self.optimizer.step()
        self.schedule.step()
        budgets = self.total_steps, self.plan["half"], len(self.rates), self.schedule.total_iters
        counts = self.plan["done"], self.log.sum(), self.schedule.last_epoch
        return *budgets, *counts, self.anchor[0]


def test_what_start_works_out_from_a_changed_key_is_worked_out_again(tmp_path):
    first, *_, last = traced(in_two_parts, tmp_path, Budgeted, {"total_steps": 160})
    assert last[1:] == [160, 80, 20, 20, 20, 20, 20, first[-1]]


def test_a_secret_is_left_out_and_takes_no_other_attribute_with_it(build):
    said = []
    first, second = (build("algo=reinforce env=cartpole compiled=false") for _ in range(2))
    saving, loading = (
        AttributeKeeper(run.algorithm, run.setup, lambda text: "usual" in text, said.append)
        for run in (first, second)
    )
    first.algorithm.usual_size, first.algorithm.token = 7.0, "my usual key"
    state = saving.state_dict()
    loading.load_state_dict(state)
    assert second.algorithm.usual_size == 7.0 and "my usual key" not in str(state["attributes"])
    assert "self.token (a secret)" in said[0]


class Reader(Traced):
    def prepare(self):
        self.data = np.random.default_rng().random(1000)

    def advance(self, steps, x):
        return []


def test_a_large_array_that_never_changes_is_checked_and_not_stored(tmp_path, monkeypatch):
    monkeypatch.setattr("rlcore.algorithms.attributes.saving.LARGE_BYTES", 8000)
    in_two_parts(tmp_path, Reader)
    assert "self.data is not what `start` made" in RunFolder(tmp_path).log_file.read_text()


class Deep(ByHand):
    def prepare(self):
        super().prepare()
        self.deep = {"controller": Controller((torch.ones(2),))}


def test_tensors_are_moved_to_the_device_and_stay_the_same_objects(build):
    run = build(*settings_of(Deep))
    algorithm, setup = build_algorithm(run.config), dataclasses.replace(run.setup, device="meta")
    algorithm.begin_training(algorithm.build_agent(setup), setup)
    assert algorithm.deep["controller"].coefficient[0].is_meta and algorithm.log_alpha.is_meta
    assert algorithm.optimizer.param_groups[0]["params"][-1] is algorithm.log_alpha


def test_resuming_is_exact_on_a_device(tmp_path):
    """`cpu:0` takes the branches that a GPU takes."""
    config = config_of(*settings_of(Latecomers)) | {"device": "cpu:0", "quiet": True}
    whole = traced(train_run, config, tmp_path / "whole")
    first = traced(train_run, config | {"stop_at": -1e9}, tmp_path / "parts")
    assert first + traced(resume_run, tmp_path / "parts", {"stop_at": None}) == whole


def test_a_state_that_lacks_a_module_is_refused(tmp_path):
    train(tmp_path, SHORT, "algo=dqn algo.learning_starts=0")
    folder = RunFolder(tmp_path)
    assert "cannot hold" not in folder.log_file.read_text()
    saved = read_checkpoint(folder.last)
    saved["training"]["algorithm"]["modules"].clear()
    write_checkpoint(folder.last, saved)
    with pytest.raises(RlcoreError, match="lacks the algorithm's target_network"):
        resume_run(tmp_path, {"total_steps": 200}, quiet=True)
    assert_same(read_checkpoint(folder.last), saved)


def test_a_checkpoint_cannot_make_an_object_of_a_library(tmp_path):
    train(tmp_path, *settings_of(Latecomers))
    saved = read_checkpoint(RunFolder(tmp_path).last)
    for record in saved["training"]["attributes"]["records"].values():
        if record.get("recipe") == ("object", f"{__name__}:Controller"):
            record["recipe"] = "object", "pathlib:Path"
    write_checkpoint(RunFolder(tmp_path).last, saved)
    with pytest.raises(RlcoreError, match="pathlib:Path, which is no class of its code"):
        resume_run(tmp_path, {}, quiet=True)
