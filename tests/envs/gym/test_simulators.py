"""A vector env is scored as it is trained, and every step that is learned from is a real one."""

import collections
import json
import os
import signal

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, VectorEnv

import rlcore
from rlcore.app.evaluate import evaluate as evaluate_command
from rlcore.errors import RlcoreError
from rlcore.evaluation.calibration import Calibration
from rlcore.evaluation.episodes import evaluate, trace_episodes
from rlcore.runs.start import resume_run
from tests.envs.gym.toys import Counter
from tests.helpers import train

SHORT = "algo=a2c algo.rollout_steps=5 num_envs=4 total_steps=480 eval.times=2 eval.episodes=10"
SHORT += " compiled=false"  # compiling would take most of so short a run


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(Calibration, "plot", lambda self: np.zeros((1, 1, 3), np.uint8))
    monkeypatch.setattr("gc.freeze", lambda: None)


class Simulator(VectorEnv):
    """Resets within the step. It shows the time, and only one can be open."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012
    single_observation_space, single_action_space = Box(0, 99, (1,)), Discrete(2)
    is_open = False

    def __init__(self, num_envs, length=10):
        assert not Simulator.is_open, "a simulation is running already"
        Simulator.is_open, self.num_envs, self.length = True, num_envs, length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = np.zeros(self.num_envs, np.float32)
        return self.time[:, None], {}

    def step(self, actions):
        reward, last = self.pay(actions), self.time + 1
        cut = last >= self.length
        self.time = np.where(cut, 0, last)
        return self.time[:, None], reward, np.zeros_like(cut), cut, self.info(last[:, None], cut)

    def pay(self, actions):
        return np.ones(self.num_envs)

    def info(self, last, cut):
        return {"final_obs": last} if cut.any() else {}

    def close_extras(self):
        Simulator.is_open = False


class Tasks(Simulator):
    """Copy i has a task of its own, which lasts for 5 * (i + 1) steps."""

    def __init__(self, num_envs):
        super().__init__(num_envs, length=5 * (1 + np.arange(num_envs)))


class Staggered(Simulator):
    """A reset starts each copy part-way."""

    def reset(self, **keys):
        super().reset(**keys)
        self.time += self.np_random.integers(self.length, size=self.num_envs)
        return self.time[:, None], {}


class Undeclared(Simulator):
    """It names no mode, and uses the names that Gymnasium had before 1.0."""

    metadata = {}  # noqa: RUF012

    def pay(self, actions):
        return np.where(self.time == 0, 3.0, 1.0)

    def info(self, last, cut):
        infos = np.array([{"time": time.item(), "who": "me"} for time in last])
        return {"final_observation": last, "final_info": infos} if cut.any() else {}


def charted(folder, tag):
    charts = rlcore.read_charts(folder)
    return {
        value for name, value in zip(charts["tag"], charts["value"], strict=True) if name == tag
    }


@pytest.mark.parametrize(
    ("env", "score"),
    [
        (f"env={__name__}:Tasks", 12.5),
        (f"env=vector env.id={__name__}:Staggered", 10),
        (f"env=vector env.id={__name__}:Undeclared", 12),
    ],
)
def test_every_score_is_of_whole_episodes_from_all_copies_of_one_simulator(tmp_path, env, score):
    summary = train(tmp_path, SHORT, env)
    assert [point["return_mean"] for point in summary["curve"]] == [score] * 2
    assert summary["eval"]["episodes"] == 3 * 4
    assert resume_run(tmp_path, {"total_steps": 500}, quiet=True)["eval"]["return_mean"] == score
    output = tmp_path / "result.json"
    assert evaluate_command([f"run={tmp_path}", "episodes=1", f"output={output}"]) == 0
    assert json.loads(output.read_text())["return_mean"] == score


@pytest.mark.parametrize("kind", ["SyncVectorEnv", "AsyncVectorEnv"])
def test_gymnasiums_vector_envs_of_different_tasks_are_scored_on_all(tmp_path, monkeypatch, kind):
    made = []

    def make(num_envs):
        assert all(env.closed for env in made), "a second one is open"
        makers = [lambda length=2 + 2 * index: Counter(length) for index in range(num_envs)]
        made.append(getattr(gymnasium.vector, kind)(makers))
        return made[-1]

    stock = gymnasium.spec("CartPole-v1").entry_point  # which says nothing of the vector form
    spec = EnvSpec("OwnTasks-v0", stock, vector_entry_point=make)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    for summary in (
        train(tmp_path / "factory", SHORT, factory=make),
        train(tmp_path / "id", SHORT, "env=vector env.id=OwnTasks-v0"),
    ):
        assert [point["return_mean"] for point in summary["curve"]] == [5, 5]
    output = tmp_path / "result.json"
    assert evaluate_command([f"run={tmp_path / 'id'}", "episodes=1", f"output={output}"]) == 0
    assert json.loads(output.read_text())["return_mean"] == 5


def test_the_training_chart_has_no_episode_that_started_part_way(tmp_path):
    train(tmp_path, SHORT, f"env=vector env.id={__name__}:Staggered log_points=24")
    resume_run(tmp_path, {"total_steps": 700}, quiet=True)
    assert charted(tmp_path, "episode/return") == {10}


def test_evaluations_wait_until_training_has_seen_episodes_end(tmp_path):
    summary = train(tmp_path, SHORT, "eval.times=12", factory=lambda n: Simulator(n, length=45))
    assert [point["steps"] for point in summary["curve"]] == [200, 400, 480]
    assert charted(tmp_path, "episode/length") == {45}


def test_a_copy_that_never_ends_is_cut_and_keeps_its_share(build):
    run = build("num_envs=2", factory=lambda n: Simulator(n, length=np.array([3, np.inf])))
    result = evaluate(run.agent, run.env, 6, 0, True, 20)
    assert (result.lengths.tolist(), result.cut) == ([3, 20] * 3, 3)


def test_the_critic_is_judged_on_one_episode_of_each_copy(build):
    run = build("num_envs=4", factory=lambda n: Tasks(n))
    traces = trace_episodes(run.agent, run.env, 1, 0, False, 100, lambda: None)
    assert [len(trace) for trace in traces] == [5, 10, 15, 20]


def test_gymnasiums_own_vector_envs_train_undisturbed_by_evaluation(tmp_path):
    for times in (0, 3):
        train(tmp_path / str(times), SHORT, f"env=vector env.id=CartPole-v1 eval.times={times}")
    alone, evaluated = (rlcore.load(tmp_path / name).value([0.0] * 4) for name in "03")
    assert alone == evaluated


def test_a_stop_in_the_middle_of_a_step_leaves_the_simulator_alone(tmp_path):
    class Interrupted(Simulator):
        resets = 0

        def reset(self, **keys):
            self.resets += 1
            assert self.resets <= 2, "a step is pending"
            return super().reset(**keys)

        def step(self, actions):
            if self.resets == 2:
                signal.raise_signal(signal.SIGTERM)
            return super().step(actions)

    summary = train(tmp_path, SHORT, factory=lambda n: Interrupted(n))
    assert (summary["status"], summary["steps"]) == ("interrupted", 240)


def test_an_undeclared_same_step_env_has_its_true_endings(build):
    run = build("num_envs=2 env.info_stats=[time]", factory=lambda n: Undeclared(n, length=3))
    rollout = run.collector.steps(9)
    assert rollout.reward[:, 0].tolist() == [3, 1, 1] * 3
    assert rollout.next_obs[:, 0, 0].tolist() == [1, 2, 3] * 3
    assert rollout.stats[rollout.truncated].ravel().tolist() == [3] * 6


@pytest.mark.parametrize(("prize", "message"), [(1, "more than reset"), (0, "that a reset gives")])
def test_one_that_leaves_no_final_observation_is_refused(tmp_path, prize, message):
    class Silent(Undeclared):
        def pay(self, actions):
            return prize * actions

        def info(self, last, cut):
            return {}

    with pytest.raises(RlcoreError, match=f"{message}.*autoreset_mode"):
        train(tmp_path, SHORT, factory=lambda n: Silent(n))


def test_an_undeclared_next_step_env_is_taken_as_one(build):
    class Bandit(Simulator):
        """It shows a random context, which stays until the next reset."""

        metadata, over = {}, False

        def reset(self, **keys):
            super().reset(**keys)
            self.context = self.np_random.integers(2, size=(self.num_envs, 1))
            return self.context, {}

        def step(self, actions):
            self.over = not self.over
            ended = np.full(self.num_envs, self.over)
            return self.context if self.over else self.reset()[0], ended * 1.0, ended, ended, {}

    run = build("num_envs=64", factory=lambda n: Bandit(n))
    assert (run.collector.steps(30).reward == 1).all()


def test_statistics_that_would_be_the_next_episodes_are_refused(build):
    class Arcade(Simulator):
        """As ALE's vector env does, it gives only the info from after the reset."""

        def info(self, last, cut):
            return super().info(last, cut) | {"lives": np.where(cut, 5, 1)}

    run = build("env.info_stats=[lives]", factory=lambda n: Arcade(n))
    with pytest.raises(RlcoreError, match=r"final_info.*next episode"):
        run.collector.steps(10)


def test_a_wrapper_that_keeps_state_sees_whole_episodes(build):
    keys = "env=vector env.id=FrozenLake-v1 num_envs=4 env.wrappers=[RecordEpisodeStatistics]"
    run = build(keys)
    rollout = run.collector.steps(100)
    ended = rollout.terminated | rollout.truncated
    lengths = [n for column in ended.T for n in np.diff([-1, *np.flatnonzero(column)])]
    recorded = run.env.stepper.env.length_queue
    assert len(lengths) > 20
    assert collections.Counter(lengths) <= collections.Counter(recorded)


def test_an_autoreset_that_outlasts_a_reset_is_no_step(build):
    def factory(num_envs):
        makers = [lambda length=2 + index: Counter(length) for index in range(num_envs)]
        return AsyncVectorEnv(makers, shared_memory=False)

    run = build("algo=reinforce num_envs=2", factory=factory)
    for steps in (1, 2, 3, 1, 4):
        rollout = run.collector.episodes(steps, 100)
        assert (rollout.reward == 1).all()
        assert (rollout.next_obs[..., 0] == rollout.obs[..., 0] + 1).all()
    for seed in range(3):
        assert evaluate(run.agent, run.env, 4, seed, True, 100).lengths.tolist() == [2, 3] * 2


def test_workers_are_started_once_and_end_with_the_run(tmp_path):
    (folder := tmp_path / "processes").mkdir()
    keys = f"env=tests.envs.gym.toys:Diary +env.kwargs.folder={folder} env.workers=1 eval.times=4"
    summary = train(tmp_path / "run", SHORT, keys)
    # Each evaluation still meets a new env, which starts from its first day.
    assert [point["return_mean"] for point in summary["curve"]] == [4.5] * 4
    workers = {int(file.name) for file in folder.iterdir()} - {os.getpid()}
    assert len(workers) == 2  # one for training, and one for all evaluations
    assert not any(map(psutil.pid_exists, workers))
