"""What real runs see and say."""

import html
import time

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from tensorboard.plugin_util import markdown_to_safe_html

import rlcore
from rlcore.algorithms.a2c import A2C
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv, Step
from rlcore.runs.monitor.observations import ObservationWatch
from rlcore.runs.monitor.rewards import RewardTally
from rlcore.runs.monitor.time_advice import Workload, time_advice
from rlcore.runs.start import train_run
from rlcore.spaces import ObservationCodec
from rlcore.storage.folder import RunFolder
from tests.helpers import Steady, charts_of, config_of, rollout_of, train

SMALL = "compiled=false network.hidden=[8] num_envs=4 algo.rollout_steps=32 log_points=20"
MARKUP = "<b>*goal*</b> ![](x.png)"


class Stale(Steady):
    """One key counts the steps, and one is stuck until the env has taken `wakes_at` of them."""

    observation_space = Dict({"clock": Box(0, 9, (1,)), MARKUP: Discrete(3)})
    taken, wakes_at = 0, np.inf

    def reset(self, *, seed=None, options=None):
        return self.observe(super().reset(seed=seed)), {}

    def step(self, action):
        self.taken += 1
        *_, terminated, truncated, info = answer = super().step(action)
        return self.observe(answer), float(action), terminated, truncated, info

    def observe(self, _):
        return {"clock": np.float32([self.steps]), MARKUP: int(self.taken > self.wakes_at)}


class Waking(Stale):
    wakes_at = 300


def texts(folder, tag):
    """As TensorBoard shows them."""
    sources = [event.tensor_proto.string_val[0] for event in charts_of(folder).Tensors(tag)]
    return [markdown_to_safe_html(source.decode()) for source in sources]


def test_a_finding_stands_in_the_terminal_the_summary_and_tensorboard(tmp_path, capsys):
    config = config_of(f"algo=a2c env=gym total_steps=2048 {SMALL} algo.lr=0.03")
    summary = train_run(config, tmp_path, Stale)
    (finding,) = summary["findings"]
    assert finding.startswith(f"A part of the observation never changed: observation[{MARKUP!r}] ")
    assert rlcore.load(tmp_path).summary["findings"] == [finding]

    said = capsys.readouterr().out
    assert "Finding at step 640. A part of the observation" in said
    assert f"Findings:\n- {finding}\n" in said
    shown = texts(tmp_path, "findings")[-1].removeprefix("<p>").removesuffix("</p>")
    assert "<" not in shown and html.unescape(shown) == finding
    assert "evaluating" in texts(tmp_path, "time")[-1]


def test_a_finding_that_ceases_to_hold_is_taken_back(tmp_path):
    summary = train(tmp_path, f"algo=a2c total_steps=2048 {SMALL} algo.lr=0.03", factory=Waking)
    log = RunFolder(tmp_path).log_file.read_text()
    assert log.count("Finding at step") == log.count("No longer so at step") == 1
    assert summary["findings"] == []


def test_every_kind_of_part_is_watched_on_its_own():
    space = Dict(
        {
            "fixed": Box(1, 1, (1,)),
            "fine": Box(0, 9, (2,), np.float64),
            "long": Box(0, 1, (40,)),
            "moving": Box(0, 255, (36, 36, 1), np.uint8),
            "still": Box(0, 255, (36, 36, 1), np.uint8),
            "turn": Discrete(2),
        }
    )
    codec, first = ObservationCodec(space), space.sample() | {"fine": np.array([0.0, 1.0])}
    second = {key: np.copy(value) for key, value in first.items()}
    second["fine"] = np.array([-0.0, 1 + 1e-12])
    second["long"][39] = 1 - second["long"][39]
    second["moving"][35, 35] ^= 1
    watch = ObservationWatch(codec)
    for obs in (first, second, first):
        rows = codec.encode(obs)[None, None]
        watch.update(rollout_of([0], obs=rows, next_obs=rows))
    expected = {"observation['fine'][0]", "observation['still']", "observation['turn']"}
    assert set(watch.constant_parts()) == expected


@pytest.mark.parametrize(
    ("episode", "waits"),
    [
        ([0] * 19 + [1], {"wait/news": 20}),
        ([-0.01] * 9 + [5] + [-0.01] * 10, {"wait/news": 10}),
        ([1] + [0] * 19, {"wait/news": 2}),  # and nothing is waited for after it
        ([1] * 20, {}),
    ],
)
def test_the_wait_is_that_which_leads_up_to_a_reward(episode, waits):
    tally = RewardTally(num_envs=1, gamma=0.9)
    tally.update(rollout_of(episode * 3, terminated=([0] * 19 + [1]) * 3))
    assert tally.take_waits() == waits | {"wait/termination": 20}


class Faulty(A2C):
    """From step 256 on, it has the fault that a test sets."""

    fault = None

    def update(self, rollout, steps):
        self.is_due = steps >= 256
        if self.is_due and self.fault == "weights before":
            self.spoil()
        super().update(rollout, steps)
        if self.is_due and self.fault == "weights after":
            self.spoil()

    def spoil(self):
        next(self.agent.model.parameters()).data[0] = torch.nan

    def loss(self, batch, terms):
        loss, metrics = super().loss(batch, terms)
        zero = 0 * loss
        if self.is_due and self.fault == "loss":
            return loss + zero / zero, metrics | {"loss/mine": zero / zero}
        if self.is_due and self.fault == "log":
            return loss + (zero - 1).log(), metrics
        if self.is_due and self.fault == "gradient":
            return loss + zero.sqrt(), metrics
        if self.fault == "no actor":
            return metrics["loss/value"], metrics
        return loss, metrics


class OwnOptimizer(Faulty):
    def start(self, agent, setup):
        super().start(agent, setup)
        self.learner.optimizer = torch.optim.SGD(self.parameters(), lr=0.01)


@pytest.mark.parametrize("algo", ["Faulty", "OwnOptimizer"])
def test_a_module_without_a_gradient_is_named(tmp_path, monkeypatch, algo):
    monkeypatch.setattr(Faulty, "fault", "no actor")
    summary = train(tmp_path, f"algo={__name__}.{algo} env=cartpole total_steps=512 {SMALL}")
    assert summary["findings"][0].startswith("Some parameters get no gradient: for actor it")


@pytest.mark.parametrize(
    ("algo", "fault", "more", "message"),
    [
        ("Faulty", "loss", "", "in the loss, which was nan.* either: loss/mine"),
        ("Faulty", "loss", "compiled=true", "in the loss, which was nan"),
        ("OwnOptimizer", "loss", "", "in the loss, which was nan"),
        ("Faulty", "gradient", "", "in the gradient of the loss"),
        ("Faulty", "weights before", "", "in the weights, while the loss"),
        ("Faulty", "weights after", "checkpoint_seconds=1e-9", "in the weights, at actor"),
        ("Faulty", None, "env=pendulum algo.lr=100", "in the weights, whose norm had grown"),
    ],
)
def test_a_nan_in_learning_is_traced(tmp_path, monkeypatch, algo, fault, more, message):
    monkeypatch.setattr(Faulty, "fault", fault)
    with pytest.raises(RlcoreError, match=f"It began {message}") as error:
        train(tmp_path, f"algo={__name__}.{algo} env=cartpole total_steps=1024", SMALL, more)
    assert ("algo.lr" in str(error.value)) == (fault in (None, "weights before"))
    assert all(weights.isfinite().all() for weights in rlcore.load(tmp_path).model.parameters())


def test_a_nan_loss_that_has_a_gradient_is_a_finding(tmp_path, monkeypatch):
    monkeypatch.setattr(Faulty, "fault", "log")
    summary = train(tmp_path, f"algo={__name__}.Faulty env=cartpole total_steps=512 {SMALL}")
    assert (
        "The loss is not finite: it first was NaN or infinite by step 384" in summary["findings"][0]
    )


class Unchecked(BatchEnv):
    """Nothing stands between this kind of env and the trainer."""

    name, observation_space, action_space = "unchecked", Box(-9, 9, (3,)), Discrete(2)

    def __init__(self, num_envs: int, spoils: str):
        self.num_envs, self.spoils, self.steps = num_envs, spoils, 0
        self.obs, self.mask = np.zeros((num_envs, 3), np.float32), np.ones((num_envs, 2), bool)

    def reset(self, seed):
        pass

    def step(self, actions, active=None):
        self.steps += 1
        self.obs[-1, 1] = np.inf if (self.steps, self.spoils) == (40, "obs") else 0
        step = Step.blank(self.obs, self.mask, statistics=0)
        step.reward[-1] = np.nan if (self.steps, self.spoils) == (40, "reward") else 0
        return step


@pytest.mark.parametrize("algo", ["a2c", "dqn"])
@pytest.mark.parametrize(
    ("spoils", "where"),
    [("obs", r"observation of unchecked, at observation\[1\]"), ("reward", "reward of unchecked")],
)
def test_a_nan_from_the_env_is_traced(tmp_path, algo, spoils, where):
    env = f"env._target_={__name__}.Unchecked +env.spoils={spoils}"
    with pytest.raises(RlcoreError, match=f"by step 256. It began in the {where}"):
        train(tmp_path, f"algo={algo} {env} total_steps=5000", SMALL)


def test_the_charted_norm_is_the_gradients_before_clipping(build):
    run = build("algo=a2c env=cartpole compiled=false algo.max_grad_norm=1e-3")
    run.algorithm.update(run.algorithm.collect(run.collector, 0), 0)
    expected = torch.nn.utils.get_total_norm([one.grad for one in run.agent.model.parameters()])
    assert run.algorithm.metrics()["gradient/norm"] == pytest.approx(expected.item(), rel=1e-4)
    assert expected > 1e-2


class Slow(gymnasium.Wrapper):
    def step(self, action):
        time.sleep(0.001)
        return super().step(action)


def test_the_time_goes_to_a_slow_env(tmp_path):
    keys = f"algo=a2c total_steps=384 {SMALL} eval.greedy=true"
    shares = train(tmp_path, keys, factory=lambda: Slow(Steady()))["time"]
    del shares["advice"]
    assert max(shares, key=shares.get) == "env" and sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize("env", ["env=lane", "env=connect_four network=mlp"])
def test_compiled_loops_time_acting_and_the_env_apart(build, env):
    collector = build(env, "num_envs=64").collector
    collector.steps(4)
    assert collector.laps.take() == (0, 0)
    collector.laps.switch(True)
    began = time.perf_counter()
    collector.steps(4)
    acting, in_env = collector.laps.take()
    assert acting > 0 and in_env > 0 and acting + in_env < time.perf_counter() - began


@pytest.mark.parametrize(
    ("keys", "largest", "step_seconds", "advice"),
    [
        ("env=CartPole-v1", "env", 1e-2, "env.workers=4 "),
        ("env=CartPole-v1", "env", 1e-5, "No key"),
        ("env=lane num_envs=8", "acting", 0, "num_envs=16 "),
        ("env=lane algo.epochs=4", "learning", 0, "algo.epochs=2 "),
        ("env=lane compiled=false", "learning", 0, "compiled=auto "),
        ("env=lane eval.times=10 eval.episodes=20", "evaluating", 0, "eval.times=2 "),
        ("env=lane eval.episodes=100", "evaluating", 0, "eval.episodes=20 "),
    ],
)
def test_the_advice_follows_the_largest_share(keys, largest, step_seconds, advice):
    shares = dict.fromkeys(("env", "acting", "learning", "evaluating"), 0.02) | {largest: 0.94}
    work = Workload(shares, 60, step_seconds, cores=4, has_fast_bfloat16=False)
    assert time_advice(config_of(keys), work).startswith(advice)
