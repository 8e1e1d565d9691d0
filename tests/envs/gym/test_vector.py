"""Gymnasium vector envs, in each autoreset mode."""

import functools

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

import rlcore
from rlcore.envs.gym import GymEnv, GymVectorEnv
from rlcore.errors import RlcoreError
from rlcore.evaluation.episodes import evaluate
from tests.envs.gym.toys import Counter, Strict
from tests.helpers import DEEP, Steady, train

MODES = pytest.mark.parametrize("mode", list(AutoresetMode), ids=lambda mode: mode.value)


@pytest.fixture
def build(build):
    """In PyTorch, as compiling would take most of the time."""
    return functools.partial(build, "compiled=false")


def vector_of(make, mode):
    """A factory of vector envs, in which env i is `make(i)`."""

    def factory(num_envs):
        makers = [lambda index=index: make(index) for index in range(num_envs)]
        return SyncVectorEnv(makers, autoreset_mode=mode)

    return factory


class Countdown(VectorEnv):
    """A native env of tensors. Env i counts to i + 2, and is paid its action at each step."""

    single_observation_space, single_action_space = Box(0, 9, (1,)), Discrete(3)

    def __init__(self, num_envs, mode="NextStep", cut=False, claimed=None):
        self.num_envs, self.mode, self.cut = num_envs, AutoresetMode(mode), cut
        self.metadata = {"autoreset_mode": AutoresetMode(claimed or mode)}
        self.count, self.over = torch.zeros(num_envs), torch.zeros(num_envs, dtype=torch.bool)

    def reset(self, *, seed=None, options=None):
        which = options["reset_mask"] if options else torch.ones_like(self.over)
        self.count[which], self.over[which] = 0, False
        return self.count[:, None], self.mask()

    def step(self, actions):
        assert (self.mask()["action_mask"][range(self.num_envs), actions]).all()
        reward = torch.where(self.over, 0, actions).double()
        self.count = torch.where(self.over, 0, self.count + 1)
        self.over = ended = self.count == torch.arange(self.num_envs) + 2
        info = {"level": self.count.clone()}
        if self.mode == AutoresetMode.SAME_STEP:
            info |= {"final_obs": self.count[:, None].clone(), "final_info": self.mask() | info}
            self.count, self.over = torch.where(ended, 0, self.count), torch.zeros_like(ended)
        flags = ended & (not self.cut), ended & self.cut
        return self.count[:, None], reward, *flags, info | self.mask()

    def mask(self):
        return {"action_mask": self.count[:, None] % 3 != torch.arange(3)}


@MODES
@pytest.mark.parametrize("algo", [*DEEP, "pqn"])
@pytest.mark.parametrize(("length", "terminates", "value"), [(3, False, 10), (1, True, 1)])
def test_a_time_limit_is_no_ending_and_an_ending_is(build, mode, algo, length, terminates, value):
    """Under a critic that is right, every step's error is zero."""

    def make(index):  # of unequal lengths, so that their filler steps do not coincide
        return Steady(length + index * (not terminates), terminates)

    settings = f"algo={algo} gamma=0.9 num_envs=3 network.hidden=[] normalize.rewards=false"
    run = build(settings, "algo.rollout_steps=12", factory=vector_of(make, mode))
    with torch.no_grad():
        for name, parameter in run.agent.model.named_parameters():
            parameter.fill_(value * (name.endswith("bias") and "actor" not in name))
    rollout = run.algorithm.collect(run.collector, 0)
    if algo == "dqn":
        run.algorithm.sync_target()
        run.algorithm.replay.add(rollout)
    estimates = run.algorithm.estimate(rollout)
    assert (rollout.terminated | rollout.truncated).sum() >= 6
    assert estimates.target == pytest.approx(np.full(len(estimates.target), value), rel=1e-4)


@MODES
@pytest.mark.parametrize(
    ("ending", "count"), [((True, False), 1), ((False, True), 7), ((True, True), 5)]
)
def test_rollouts_hold_every_real_step_in_order_and_no_filler(build, mode, ending, count):
    run = build("num_envs=3", factory=vector_of(lambda i: Counter(2 + i, ending), mode))
    rollouts = [[field.copy() for field in run.collector.steps(count)] for _ in range(35 // count)]
    whole = type(run.collector.steps(1))(*map(np.concatenate, zip(*rollouts, strict=True)))
    lengths = np.array([2, 3, 4])
    np.testing.assert_array_equal(whole.obs[..., 0], np.arange(35)[:, None] % lengths)
    np.testing.assert_array_equal(whole.next_obs, whole.obs + np.array([1, 0]))
    np.testing.assert_array_equal(whole.terminated, (whole.next_obs[..., 0] == lengths) & ending[0])
    assert ((whole.next_obs[..., 0] == lengths) == (whole.terminated ^ whole.truncated)).all()
    assert (whole.reward == 1).all()


@pytest.mark.parametrize("longest", [3, 500])
def test_an_env_that_meets_fewer_fillers_does_not_fall_behind(build, longest):
    envs = [Counter(1), Counter(longest)]
    run = build("num_envs=2", factory=vector_of(envs.__getitem__, AutoresetMode.NEXT_STEP))
    expected = 0
    for _ in range(60):
        rollout = run.collector.steps(5)
        ended = (rollout.terminated | rollout.truncated)[:, 1]
        for count, is_last in zip(rollout.obs[:, 1, 0], ended, strict=True):
            assert expected in (None, count)  # a trace never runs across a gap
            expected = (None if longest == 500 else 0) if is_last else count + 1
    assert run.collector._backlog._lengths.max() <= 32


@MODES
@pytest.mark.parametrize("cut", [False, True])
def test_a_native_env_of_tensors_with_masks_and_statistics(build, mode, cut):
    keys = f"env.id={__name__}:Countdown +env.kwargs.mode={mode.value} +env.kwargs.cut={cut}"
    run = build("env=vector num_envs=3 env.info_stats=[level]", keys)
    rollout = run.collector.steps(12)
    np.testing.assert_array_equal(rollout.reward, rollout.action[..., 0])
    np.testing.assert_array_equal(rollout.next_obs, rollout.obs + 1)
    np.testing.assert_array_equal(rollout.mask, rollout.obs % 3 != np.arange(3))
    ended = rollout.truncated if cut else rollout.terminated
    assert ended.sum(axis=0).tolist() == [6, 4, 3]
    np.testing.assert_array_equal(rollout.stats[ended], rollout.next_obs[ended])
    if cut:
        np.testing.assert_array_equal(rollout.next_mask, rollout.next_obs % 3 != np.arange(3))

    # The copies with short episodes give no more than the others.
    result = evaluate(run.agent, run.env, 8, 0, False, 100)
    assert result.lengths.tolist() == [2, 3, 4] * 3


@MODES
@pytest.mark.parametrize("convention", ["info", "method", "observation"])
def test_masks_hold_in_every_convention(build, mode, convention):
    def make(index):  # `Strict` raises on an illegal action
        return gymnasium.wrappers.TimeLimit(Strict(convention), 3 + index)

    run = build("algo=reinforce num_envs=3 algo.rollout_steps=6", factory=vector_of(make, mode))
    for rollout in (run.collector.steps(20), run.algorithm.collect(run.collector, 0)):
        assert not rollout.mask.all() and np.isfinite(rollout.reward).all()
        assert not rollout.next_mask[rollout.truncated].all()


def test_a_cut_whose_mask_is_lost_is_refused_where_the_target_needs_it(build):
    class Asked(Countdown):
        def step(self, actions):
            *outcome, info = super().step(actions)
            return *outcome, {key: info[key] for key in info.keys() & {"final_obs"}}

        def action_masks(self):
            return self.mask()["action_mask"]

    def collect(algo):
        def factory(num_envs):
            return Asked(num_envs, mode=AutoresetMode.SAME_STEP.value, cut=True)

        return build(f"algo={algo} num_envs=2", factory=factory).collector.steps(5)

    assert collect("ppo").truncated.any()
    with pytest.raises(RlcoreError, match="without the last step's mask"):
        collect("dqn")


def test_last_observations_that_a_reset_overwrote_in_a_subprocess_are_refused(build):
    def factory(num_envs):
        makers = [lambda: Counter(ending=(False, True))] * num_envs
        return gymnasium.vector.AsyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP)

    with pytest.raises(RlcoreError, match="reuses one array"):
        build("num_envs=2", factory=factory).collector.steps(40)


def test_a_factory_with_a_size_of_its_own_trains_and_resumes(tmp_path):
    def factory():
        return gymnasium.make_vec("CartPole-v1", 3)

    keys = {"overrides": {"eval.episodes": 4, "eval.times": 0}, "threads": 1}
    rlcore.train("a2c", factory, run_dir=tmp_path, total_steps=150, **keys)
    assert "num_envs is 3" in (tmp_path / "train.log").read_text()
    agent = rlcore.train(env=factory, resume=tmp_path, total_steps=300)
    assert agent.summary["steps"] >= 300 and agent.summary["eval"]["episodes"] == 2 * 3


def test_an_id_gives_the_native_env_if_there_is_one_and_each_seed_its_own_episodes():
    assert type(GymVectorEnv(2, "CartPole-v1").stepper.env).__name__ == "CartPoleVectorEnv"
    env, starts = GymVectorEnv(2, "Pendulum-v1", wrappers=["RecordEpisodeStatistics"]), []
    for seed in (0, 1, 0):
        env.reset(seed)
        starts += env.obs[:, 0].tolist()
    assert len(set(starts)) == 4


def test_a_factory_that_asks_for_a_seed_gets_the_runs(build):
    seeds = []

    def factory(num_envs, seed):
        seeds.append(seed)
        return Countdown(num_envs)

    for seed in (0, 1, 0):
        build(f"seed={seed}", factory=factory)
    assert seeds[0] == seeds[2] != seeds[1]


def test_a_wrongly_declared_mode_is_named(tmp_path):
    with pytest.raises(RlcoreError, match=r"Countdown: .*same-step.*autoreset_mode"):
        train(tmp_path, factory=lambda n: Countdown(n, "SameStep", claimed="NextStep"))

    class Undeclared(Countdown):  # it resets at once, and keeps no last observation
        def step(self, actions):
            self.metadata = {}
            return *super().step(actions)[:4], self.mask()

    with pytest.raises(RlcoreError, match=r"did more than reset.*autoreset_mode"):
        train(tmp_path / "b", factory=lambda n: Undeclared(n, "SameStep", claimed="NextStep"))
    with pytest.raises(RlcoreError, match="workers does not apply"):
        GymEnv(2, workers=1, factory=lambda n: Countdown(n))
