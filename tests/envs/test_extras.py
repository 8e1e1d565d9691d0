"""`env.extras`, from each kind of env to the rollout."""

import functools

import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import rlcore
from rlcore.algorithms.ppo import PPO
from rlcore.collect.collector import Collector
from rlcore.envs.builtin import make_env
from rlcore.envs.classic.cartpole import CartPole
from rlcore.envs.lane.state import REWARD_TERMS
from rlcore.errors import RlcoreError
from rlcore.interfaces import Rollout
from tests.envs.gym.test_vector import MODES, Countdown, vector_of
from tests.envs.gym.toys import Costly
from tests.envs.pettingzoo.toys import Scripted

KEYS = "env.extras=[cost,last,pair]"


@pytest.fixture
def build(build):
    """In PyTorch unless a test says otherwise, as compiling would take most of the time."""
    return functools.partial(build, "compiled=false")


def assert_costly(rollout):
    count, action = rollout.next_obs[..., 0], rollout.action[..., 0]
    assert rollout.terminated.any()
    assert {array.dtype for array in rollout.extras.values()} == {np.dtype("float32")}
    np.testing.assert_array_equal(rollout.extras["cost"], count / 2 * action)
    np.testing.assert_array_equal(rollout.extras["last"], rollout.terminated)
    np.testing.assert_array_equal(rollout.extras["pair"], np.stack([count, action], -1))


def assert_collects(run):
    for count in (7, 7, 1 + 2 * 7):
        assert_costly(run.collector.steps(count))
    assert_costly(run.collector.episodes(4, 50))


@pytest.mark.parametrize("workers", [0, 2])
def test_each_step_of_a_gymnasium_env_brings_its_own(build, workers):
    assert_collects(
        build(f"env=gym env.id=tests.envs.gym.toys:Costly num_envs=3 env.workers={workers}", KEYS)
    )


@MODES
def test_a_vector_env_gives_those_of_the_ending_and_none_of_the_reset(build, mode):
    assert_collects(build("num_envs=3", KEYS, factory=vector_of(lambda i: Costly(2 + i), mode)))


def test_a_vector_env_in_subprocesses(build):
    makers = [lambda: Costly(2), lambda: Costly(3)]
    assert_collects(build("num_envs=2", KEYS, factory=lambda: AsyncVectorEnv(makers)))


@MODES
def test_a_native_vector_env_of_tensors(build, mode):
    run = build("num_envs=3 env.extras=[level]", factory=lambda n: Countdown(n, mode.value))
    rollout = run.collector.steps(12)
    np.testing.assert_array_equal(rollout.extras["level"], rollout.next_obs[..., 0])


def test_they_stay_with_their_steps_when_a_backlog_is_shortened(build):
    factory = vector_of(lambda i: Costly(1 + 2 * i), AutoresetMode.NEXT_STEP)
    collector = build("num_envs=2", KEYS, factory=factory).collector
    for _ in range(40):
        assert_costly(collector.steps(5))


@pytest.mark.parametrize("as_vector", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda info: {"other": 1}, r"has cost, but a step's info has the keys \['other'\]"),
        (lambda info: info | {"pair": 1.0}, r"shape of info\['pair'\] changed from \(2,\) to \(\)"),
        (lambda info: info | {"cost": "high"}, r"info\['cost'\] is 'high'. It should be a number"),
        (lambda info: info | {"cost": None}, r"info\['cost'\] is None"),
        (lambda info: info | {"cost": np.nan}, r"info\['cost'\] holds nan"),
    ],
)
def test_one_copys_fault_in_one_step_is_refused(build, as_vector, change, message):
    makers = [Costly, lambda: Costly(change=change)]
    factory = (lambda: SyncVectorEnv(makers)) if as_vector else (lambda: makers.pop()())
    with pytest.raises(RlcoreError, match=message):
        build("num_envs=2", KEYS, factory=factory).collector.steps(3)


def test_a_whole_number_is_never_rounded(build):
    run = build(KEYS, factory=lambda: Costly(change=lambda info: info | {"cost": 2**24 + 1}))
    with pytest.raises(RlcoreError, match="16777217, which float32 would round"):
        run.collector.steps(3)


def test_same_step_autoreset_needs_the_final_info(build):
    class Forgetful(Countdown):
        def step(self, actions):
            *outcome, info = super().step(actions)
            del info["final_info"]
            return *outcome, info

    run = build("env.extras=[level]", factory=lambda n: Forgetful(n, "SameStep"))
    with pytest.raises(RlcoreError, match="extras would be read from the next episode"):
        run.collector.steps(3)


def test_one_that_was_not_asked_for_names_the_key(build):
    rollout = build("env.extras=[last]", factory=Costly).collector.steps(1)
    with pytest.raises(RlcoreError, match=r"extras are \['last'\].*env.extras=\[cost\]"):
        rollout.extras["cost"]


def test_they_are_copied_sliced_and_joined_as_any_field_is(build):
    collector = build("num_envs=2", KEYS, factory=Costly).collector
    kept = [[field.copy() for field in collector.steps(2)] for _ in range(3)]
    whole = Rollout(*map(np.concatenate, zip(*kept, strict=True)))
    part = Rollout(*(field[1:, :1] for field in whole))
    assert part.extras["pair"].shape == (5, 1, 2)
    assert_costly(part)


class Telling(Scripted):
    def step(self, action):
        super().step(action)
        self.infos = {name: {"turn": self.turn + 10 * (name == "b")} for name in self.agents}


@pytest.mark.parametrize(("side", "turns"), [("first", [2, 4]), ("second", [13, 14])])
def test_a_pettingzoo_player_gets_its_info_at_its_next_turn(build, side, turns):
    keys = f"env.id={__name__}:Telling +env.kwargs.turns=[[a,0,0],[b,0,0],[a,0,0],[b,0,0]]"
    alone = "env.teams=apart env.pool.mirror=0"
    run = build(f"env=pettingzoo num_envs=1 env.side={side} env.extras=[turn]", keys, alone)
    assert run.collector.steps(4).extras["turn"][:, 0].tolist() == turns * 2


@pytest.mark.parametrize(
    "keys", ["compiled=true", "compiled=false", "compiled=true env.opponent=self"]
)
def test_lanes_reward_terms_add_up_to_its_reward(build, keys):
    terms = f"env.extras=[{','.join(reversed(REWARD_TERMS))}]"
    collector = build("algo=ppo env=lane num_envs=2", keys, terms).collector
    rollout = collector.episodes(1, 5000)
    np.testing.assert_allclose(sum(rollout.extras.values()), rollout.reward, atol=1e-5)
    ended = rollout.terminated | rollout.truncated
    charted = rollout.stats[ended][:, -len(REWARD_TERMS) :].sum(axis=0)
    totals = [rollout.extras[term].sum() for term in REWARD_TERMS]
    assert np.count_nonzero(totals) >= (1 if "self" in keys else 3)  # two novices never meet
    np.testing.assert_allclose(totals, charted, atol=1e-3)


def test_lane_names_its_terms_and_an_env_without_extras_refuses_the_key():
    with pytest.raises(RlcoreError, match="one of the reward terms kill, death"):
        make_env("lane", 1, extras=["cost"])
    with pytest.raises(RlcoreError, match="no key extras"):
        make_env("cartpole", 1, extras=["cost"])


class Tilted(CartPole):
    def step(self, actions, active=None):
        step = super().step(actions, active)
        return step._replace(extras=self.make_extras(step))


def test_a_batch_env_of_ones_own_supplies_them(build):
    agent, env = build("env=cartpole num_envs=2").agent, Tilted(2, 500)
    env.make_extras = lambda step: {"left": step.next_obs[:, 2] < 0}
    collector = Collector(env, agent, 0)
    rollout = collector.steps(30)
    np.testing.assert_array_equal(rollout.extras["left"], rollout.next_obs[..., 2] < 0)
    env.make_extras = lambda step: {}
    with pytest.raises(RlcoreError, match="Its extras changed"):
        collector.steps(1)


class Checking(PPO):
    def absorb(self, rollout):
        assert_costly(rollout)
        return super().absorb(rollout)


def test_a_run_has_them_after_resuming_and_evaluates_without_them(tmp_path):
    built = []

    def factory():  # the copies after the two of training are for evaluation
        built.append(Costly(change=(lambda info: {}) if len(built) >= 2 else None))
        return built[-1]

    keys = {"env.extras": ["cost", "last", "pair"], "algo.rollout_steps": 8, "eval.episodes": 2}
    keys |= {"num_envs": 2, "compiled": False, "eval.times": 0, "quiet": True}
    rlcore.train(Checking, factory, total_steps=16, run_dir=tmp_path, overrides=keys)
    assert len(built) > 2
    built.clear()
    assert rlcore.train(env=factory, resume=tmp_path, total_steps=32).summary["steps"] == 32
