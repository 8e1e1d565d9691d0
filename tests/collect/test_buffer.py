import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlcore.collect.buffer import ReplayBuffer
from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout, ImageLayout, ObservationLayout
from tests.helpers import Steady, rollout_of

TWO_ACTIONS = ActionLayout((2,))


@given(st.integers(1, 3), st.integers(1, 5), st.integers(1, 30), st.integers(0, 99))
def test_a_transition_follows_one_env_and_stops_at_endings_and_the_newest_step(
    num_envs, n_step, steps, seed
):
    rng = np.random.default_rng(seed)
    terminated, truncated = rng.random((2, steps, num_envs)) < 0.15
    labels = np.arange(steps * num_envs, dtype=np.float32).reshape(steps, num_envs, 1)
    rollout = rollout_of(np.ones((steps, num_envs)), terminated, truncated)
    replay = ReplayBuffer(20, num_envs, ObservationLayout(1), TWO_ACTIONS)
    replay.add(rollout._replace(obs=labels, next_obs=labels))

    batch = replay.transitions(np.arange(len(replay)), n_step, 0.5, 1.0)
    obs, reward, discount, next_obs = batch.obs, batch.reward, batch.discount, batch.next_obs
    assert sorted(obs[:, 0]) == labels.ravel()[-len(replay) :].tolist()
    for row in range(len(obs)):
        (first, env), (last, same_env) = (divmod(int(x[row, 0]), num_envs) for x in (obs, next_obs))
        ended = (terminated | truncated)[first : last + 1, env]
        assert env == same_env and not ended[:-1].any()
        assert len(ended) == n_step or ended[-1] or last == steps - 1
        assert reward[row] == 2 - 2 * 0.5 ** len(ended)
        assert discount[row] == (0 if terminated[last, env] else 0.5 ** len(ended))


def test_stacked_frames_are_stored_once_and_come_back_whole():
    layout = ObservationLayout(0, images=(ImageLayout((4, 20, 20), "uint8", 0, 255),))
    frames = np.random.default_rng(0).integers(256, size=(54, 400), dtype=np.uint8)
    stacks = np.stack([frames[t : t + 4].reshape(1, -1) for t in range(51)])
    replay, restored = (ReplayBuffer(100, 1, layout, TWO_ACTIONS) for _ in range(2))
    replay.add(rollout_of([0] * 50, obs=stacks[:-1], next_obs=stacks[1:]))

    assert replay.state_dict()["frames"]["bytes"].nbytes == frames.nbytes
    restored.load_state_dict(replay.state_dict())
    batch = restored.transitions(np.arange(50), 1, 0.9, 1.0)
    assert (batch.obs == stacks[:-1, 0]).all() and (batch.next_obs == stacks[1:, 0]).all()


def test_no_filler_step_is_stored(build):
    run = build("algo=dqn num_envs=2 algo.rollout_steps=9", factory=lambda: Steady(3, True))
    run.algorithm.absorb(run.algorithm.collect(run.collector, 0))
    stored = run.algorithm.replay.state_dict()
    assert stored["reward"].tolist() == [1] * 18
    assert stored["terminated"][::2].tolist() == [False, False, True] * 3


def test_a_replay_larger_than_memory_is_refused(build):
    with pytest.raises(RlcoreError, match=r"algo.buffer_size.*GB"):
        build("algo=dqn env=cartpole algo.buffer_size=1e13")
