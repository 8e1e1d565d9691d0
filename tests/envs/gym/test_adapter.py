import signal
import sys
from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import FlattenObservation, FrameStackObservation, TimeLimit

from rlcore.envs import processes
from rlcore.envs.gym import GymEnv
from rlcore.errors import RlcoreError
from rlcore.spaces import ObservationCodec
from tests.envs.gym.toys import Counter, Strict

TOYS = "tests.envs.gym.toys"


def started(num_envs=2, seed=0, **keys):
    env = GymEnv(num_envs, **keys)
    env.reset(seed)
    return env


def counter(num_envs=2, seed=0, workers=0, **kwargs):
    return started(num_envs, seed, id=f"{TOYS}:ToyCounter-v0", kwargs=kwargs, workers=workers)


def step(env, active=None):
    return env.step(np.zeros((env.num_envs, 1), np.float32), active)


@pytest.mark.parametrize("ending", [(True, False), (False, True), (True, True)])
def test_an_ending_keeps_its_observation_and_needs_no_filler_step(ending):
    env = counter(ending=ending)
    for count in [1, 2, 3] * 3:
        result = step(env)
        assert result.reward.tolist() == [1, 1]
        assert result.next_obs[:, 0].tolist() == [count] * 2
        assert env.obs[:, 0].tolist() == [count % 3] * 2
        assert result.terminated.tolist() == [count == 3 and ending[0]] * 2
        assert result.truncated.tolist() == [count == 3 and not ending[0]] * 2


def test_inactive_envs_stand_still():
    env = counter(length=1)
    step(env)
    before = env.obs.copy()
    result = step(env, np.array([False, True]))
    assert (result.reward.tolist(), result.terminated.tolist()) == ([0, 1], [False, True])
    assert (env.obs == before).all(axis=1).tolist() == [True, False]


def test_neighbouring_seeds_share_no_stream():
    draws = [counter(4, seed).obs[:, 1].tolist() for seed in (0, 1, np.int64(0))]
    assert len({*draws[0], *draws[1]}) == 8
    assert draws[0] == draws[2]


@pytest.mark.parametrize("convention", ["info", "method", "observation"])
@pytest.mark.parametrize(
    "wrap", [lambda env: env, FlattenObservation, lambda env: FrameStackObservation(env, 2)]
)
def test_masks_are_found_through_wrappers(convention, wrap):
    inner = Strict(convention)
    env = started(1, factory=lambda: TimeLimit(wrap(inner), 3))
    for _ in range(12):
        assert env.mask[0].tolist() == np.concatenate(inner.masks).tolist()
        env.step(np.float32([[env.mask[0, :3].argmax(), env.mask[0, 3:].argmax()]]))


def test_a_wrapper_may_forbid_more_in_another_convention():
    class NoFirst(gymnasium.Wrapper):
        def action_masks(self):
            return [False] + [True] * 5

    env = started(1, factory=lambda: NoFirst(gymnasium.make("Taxi-v4")))
    assert not env.mask[0, 0]
    assert not env.mask[0, 5]  # Taxi's own info: nobody is on board


@pytest.mark.parametrize("ending", [(True, False), (False, True)])
def test_no_legal_action_is_fine_on_a_last_step(ending):
    env = counter(length=1, ending=ending, fault="empty mask")
    assert step(env).next_mask.all()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("nan obs", "observation holds NaN"),
        ("nan reward", "The reward is NaN"),
        ("two rewards", "should be one number"),
        ("old step", r"step\(\) should return"),
        ("old reset", r"reset\(\) should return"),
        ("short mask", "has 1 entries.*needs 2"),
        ("empty mask", "no legal action"),
    ],
)
def test_a_faulty_env_is_named_with_its_fault(fault, message):
    with pytest.raises(RlcoreError, match=f"^ToyCounter-v0: .*{message}"):
        step(counter(fault=fault))


def test_a_reset_that_takes_no_seed_is_named():
    class Old(Counter):
        def reset(self):
            return self.buffer, {}

    with pytest.raises(RlcoreError, match=r"^Old: .*'seed'. Define reset"):
        started(factory=Old)


SHARED = Counter()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs an id"),
        ({"id": "cartpol-v1"}, "nearest is CartPole-v1"),
        ({"id": "no_such_module:Env-v0"}, "no_such_module"),
        ({"id": f"{TOYS}:Box"}, "Box is not a subclass of .*Env"),
        ({"id": "CartPole-v1", "kwargs": {"size": 8}}, "unexpected keyword argument 'size'"),
        ({"id": "CartPole-v1", "wrappers": ["NoSuchWrapper"]}, "NoSuchWrapper"),
        ({"id": "CartPole-v1", "wrappers": ["TimeLimit"]}, "TimeLimit failed.*max_episode_steps"),
        ({"factory": gymnasium.Env}, "Env needs an observation_space"),
        ({"factory": lambda: SHARED}, "same env twice"),
        ({"factory": lambda: "CartPole-v1"}, "should return a gymnasium.Env"),
    ],
)
def test_bad_keys_name_their_cause(keys, message):
    with pytest.raises(RlcoreError, match=message):
        GymEnv(2, **keys)


@pytest.mark.parametrize(
    ("env_id", "package", "extra"),
    [
        ("LunarLander-v3", "Box2D", "box2d"),
        ("Hopper-v5", "mujoco", "mujoco"),
        ("ALE/Pong-v5", "ale_py", "atari"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, env_id, package, extra):
    for name in [name for name in sys.modules if f"envs.{extra}" in name or package in name]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(RlcoreError, match=rf"rlcore\[{extra}\]"):
        GymEnv(1, env_id)


class Broken(Counter):
    def __init__(self):
        assert self is None


class BrokenWrapper(gymnasium.Wrapper):
    def __init__(self, env):
        {}["size"]


@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_an_envs_own_failure_keeps_its_traceback():
    with pytest.raises(AssertionError) as caught:
        GymEnv(1, f"{__name__}:Broken")
    assert caught.traceback[-1].name == "__init__"
    with pytest.raises(KeyError, match="size"):
        GymEnv(1, "CartPole-v1", wrappers=[f"{__name__}.BrokenWrapper"])
    with pytest.raises(RlcoreError, match="cannot draw itself: it has no render mode 'rgb_array'"):
        GymEnv(1, "ToyCounter-v0", render_mode="rgb_array")


def test_copies_are_closed_when_a_later_one_fails():
    closed = []

    class Scarce(Counter):
        ports = iter(range(2))

        def __init__(self):
            self.port = next(self.ports)

        def close(self):
            closed.append(self.port)

    with pytest.raises(StopIteration):
        GymEnv(3, factory=Scarce)
    assert sorted(closed) == [0, 1]


@pytest.mark.parametrize(
    ("wrapper", "space"),
    [
        ({"_target_": "RescaleAction", "min_action": [0], "max_action": [3]}, "action_space"),
        (
            {"_target_": "RescaleObservation", "min_obs": [0] * 3, "max_obs": [3] * 3},
            "observation_space",
        ),
    ],
)
def test_lists_are_taken_as_bounds(wrapper, space):
    assert set(getattr(GymEnv(1, "Pendulum-v1", wrappers=[wrapper]), space).high) == {3}


def test_wrappers_apply_in_order_with_lists_as_tuples():
    wrappers = [
        {"_target_": "FrameStackObservation", "stack_size": 3},
        {"_target_": "gymnasium.wrappers.ReshapeObservation", "shape": [6, 1]},
    ]
    assert GymEnv(1, f"{TOYS}:Counter", wrappers=wrappers).observation_space.shape == (6, 1)


def test_only_gymnasiums_own_envs_are_evaluated_side_by_side():
    def copies(env_id, *wrappers):
        return GymEnv.evaluation_copies({"id": env_id, "wrappers": wrappers})

    assert copies("CartPole-v1", {"_target_": "ClipReward"}) == 10
    assert copies("CartPole-v1", "mine.Days") == copies("ToyCounter-v0") == copies(None) == 1


def test_last_info_becomes_a_statistic():
    env = started(id="ToyCounter", kwargs={"length": 1}, info_stats=["is_success"])
    assert env.step(np.float32([[0], [1]])).stats.tolist() == [[0], [1]]
    with pytest.raises(RlcoreError, match=r"has success, but.*is_success"):
        step(started(id="ToyCounter", kwargs={"length": 1}, info_stats=["success"]))


def test_an_exposed_table_is_used_only_while_it_describes_the_env():
    assert GymEnv(1, "FrozenLake-v1").mdp.num_states == 16
    clipped = [{"_target_": "ClipReward", "max_reward": 0.5}]
    assert GymEnv(1, "FrozenLake-v1", wrappers=clipped).mdp is None
    assert GymEnv(1, "CartPole-v1").mdp is None


def test_small_float_pictures_become_visible_bytes():
    env = started(1, id=f"{TOYS}:Strict", render_mode="rgb_array")
    env.step(np.float32([[env.mask[0, :3].argmax(), env.mask[0, 3:].argmax()]]))
    np.testing.assert_array_equal(env.render(), np.full((160, 160, 3), 63, np.uint8), strict=True)
    with pytest.raises(RlcoreError, match="cannot draw"):
        counter().render()


@pytest.mark.parametrize("workers", [0, 2])
def test_an_episodes_last_picture_outlives_the_reset(workers):
    with closing(started(id=f"{TOYS}:Strict", render_mode="rgb_array", workers=workers)) as env:
        for _ in range(Strict.length):
            assert env.render_ending() is None and env.render().max() < 255
            env.step(np.float32([env.mask[:, :3].argmax(1), env.mask[:, 3:].argmax(1)]).T)
        assert env.render_ending().min() == 255 and env.render().max() == 0


def test_atari_gets_the_usual_preprocessing():
    pytest.importorskip("ale_py", reason="needs the atari extra")
    env = started(1, id="ALE/Pong-v5")
    (image,) = ObservationCodec(env.observation_space).layout.images
    assert (image.shape, image.dtype) == ((4, 84, 84), "uint8")
    before = env.obs.reshape(image.shape).copy()
    np.testing.assert_array_equal(step(env).next_obs.reshape(image.shape)[:3], before[1:])


def test_atari_counts_its_limit_in_steps_and_takes_ram():
    pytest.importorskip("ale_py", reason="needs the atari extra")
    env = started(1, id="ALE/Pong-v5", kwargs={"max_episode_steps": 40})
    assert [step(env).truncated[0] for _ in range(40)] == [False] * 39 + [True]
    ram = started(1, id="ALE/Pong-v5", kwargs={"obs_type": "ram"}, atari_preprocessing=True)
    assert step(ram).next_obs.shape == (1, 128)


def test_workers_repeat_an_env_that_draws_from_global_generators():
    def draws(seed):
        np.random.seed(0)  # as a run does
        with closing(started(2, seed, id=f"{TOYS}:GlobalDice", workers=2)) as env:
            return step(env).next_obs.tolist()

    first, again, other = draws(0), draws(0), draws(1)
    assert first == again != other
    assert len(np.unique(first)) == 6


def test_workers_outlast_the_signals_that_stop_a_job(monkeypatch):
    monkeypatch.setenv("SUBMITIT_PREEMPT_SIGNAL", "XCPU")
    launch = processes._launch

    def signalled_as_it_starts():
        process = launch()
        process.send_signal(signal.SIGTERM)
        return process

    monkeypatch.setattr(processes, "_launch", signalled_as_it_starts)
    with closing(counter(workers=1)) as env:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR2, signal.SIGXCPU):
            env.stepper.pool.processes[0].send_signal(number)
            assert step(env).reward.tolist() == [1, 1]


def test_workers_give_the_same_steps_for_a_lambda_over_a_local_registration():
    def factory():
        return gymnasium.make("ToyCounter-v0", fault="chatty", disable_env_checker=True)

    local, rng = started(3, factory=factory), np.random.default_rng(0)
    with closing(started(3, factory=factory, workers=2)) as remote:
        for active in rng.random((12, 3)) < 0.7:
            np.testing.assert_equal(step(remote, active), step(local, active))
            np.testing.assert_equal(remote.obs, local.obs)
    assert [process.returncode for process in remote.stepper.pool.processes] == [0, 0]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("exit", "worker died.*exited with code 3"), ("raise", "worker.*KeyError.*broken")],
)
def test_a_failing_worker_is_named(fault, message):
    with closing(counter(fault=fault, workers=1)) as env, pytest.raises(RlcoreError, match=message):
        step(env)
