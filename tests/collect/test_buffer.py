import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlcore.collect.buffer import ReplayBuffer
from rlcore.errors import RlcoreError
from rlcore.layouts import ActionLayout, ImageLayout, ObservationLayout
from rlcore.native.jit import Repeated
from rlcore.storage.checkpoint import read_checkpoint, write_checkpoint
from rlcore.storage.migrations.learning import checkpoint_from_2
from tests.helpers import Steady, assert_same, rollout_of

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

    assert sum(map(len, replay.state_dict()["frames"]["blocks"].values())) == frames.nbytes
    restored.load_state_dict(replay.state_dict())
    batch = restored.transitions(np.arange(50), 1, 0.9, 1.0)
    assert (batch.obs == stacks[:-1, 0]).all() and (batch.next_obs == stacks[1:, 0]).all()


def add_frames(replay, frames, first, last):
    """Steps of two envs. Each row is a channel that never changes and then one of `frames`."""
    for t in range(first, last):
        obs, next_obs = (np.concatenate([frames[0], frames[t + n]], 1)[None] for n in (0, 1))
        replay.add(rollout_of([[0, 0]], obs=obs, next_obs=next_obs))


def test_a_ring_of_frames_frees_the_old_ones_and_goes_on_as_it_was_saved(monkeypatch, tmp_path):
    monkeypatch.setattr("rlcore.collect.frames.BLOCK_BYTES", 1000)
    layout = ObservationLayout(0, images=(ImageLayout((2, 10, 10), "uint8", 0, 255),))
    frames = np.random.default_rng(0).integers(256, size=(401, 2, 100), dtype=np.uint8)
    whole, resumed = (ReplayBuffer(100, 2, layout, TWO_ACTIONS) for _ in range(2))
    add_frames(whole, frames, 0, 273)
    write_checkpoint(tmp_path / "replay.pt", whole.state_dict())
    resumed.load_state_dict(read_checkpoint(tmp_path / "replay.pt"))
    for replay in (whole, resumed):
        add_frames(replay, frames, 273, 400)

    assert_same(whole.state_dict(), resumed.state_dict())
    assert sum(map(len, whole.state_dict()["frames"]["blocks"].values())) < 1.3 * 100 * 100
    seen = resumed.transitions(resumed.newest(), 1, 0.9, 1.0).next_obs.reshape(50, 2, 2, 100)
    assert (seen[:, :, 0] == frames[0]).all() and (seen[:, :, 1] == frames[351:]).all()


def test_saving_frames_makes_no_copy_of_them(tmp_path):
    layout = ObservationLayout(0, images=(ImageLayout((2, 48, 48), "uint8", 0, 255),))
    frames = np.random.default_rng(0).integers(256, size=(1001, 2, 48 * 48), dtype=np.uint8)
    replay = ReplayBuffer(2000, 2, layout, TWO_ACTIONS)
    add_frames(replay, frames, 0, 1000)
    tracemalloc.start()
    write_checkpoint(tmp_path / "replay.pt", replay.state_dict())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frames.nbytes / 4


def test_frames_stored_in_format_2_come_back():
    layout = ObservationLayout(0, images=(ImageLayout((2, 4, 4), "uint8", 0, 255),))
    planes = np.random.default_rng(0).integers(256, size=(1502, 16), dtype=np.uint8)
    stacks = np.arange(1501)[:, None] + [0, 1]
    rows, ends = np.concatenate([stacks[:-1], stacks[1:]]), 16 * np.arange(1, 1503)
    replay = ReplayBuffer(1500, 1, layout, TWO_ACTIONS)
    frames = {"bytes": planes.ravel(), "ends": ends, "rows": rows}
    state = replay.steps._asdict() | {"added": 1500, "frames": frames}
    checkpoint_from_2({"training": {"algorithm": {"replay": state}}, "other_ranks": []})
    replay.load_state_dict(state)
    batch = replay.transitions(np.arange(1500), 1, 0.9, 1.0)
    assert (np.concatenate([batch.obs, batch.next_obs]) == planes[rows].reshape(-1, 32)).all()


def test_no_filler_step_is_stored(build):
    run = build("algo=dqn num_envs=2 algo.rollout_steps=9", factory=lambda: Steady(3, True))
    run.algorithm.absorb(run.algorithm.collect(run.collector, 0))
    stored = run.algorithm.replay.state_dict()
    assert stored["reward"].tolist() == [1] * 18
    assert stored["terminated"][::2].tolist() == [False, False, True] * 3


def test_a_replay_larger_than_memory_is_refused(build):
    with pytest.raises(RlcoreError, match=r"algo.buffer_size.*GB"):
        build("algo=dqn env=cartpole algo.buffer_size=1e13")


@given(st.integers(1, 3), st.lists(st.integers(1, 9), min_size=1, max_size=5))
def test_extras_stay_with_their_steps_through_laps_and_a_checkpoint(num_envs, lengths):
    replay, added = ReplayBuffer(7, num_envs, ObservationLayout(1), TWO_ACTIONS), 0
    for length in lengths:
        labels = added + np.arange(length * num_envs, dtype=np.float32).reshape(length, -1, 1)
        extras = {"cost": -labels[..., 0], "pair": labels * np.float32([2, 3])}
        replay.add(rollout_of(labels[..., 0], obs=labels, extras=extras))
        added += labels.size
        state = replay.state_dict()
        replay = ReplayBuffer(7, num_envs, ObservationLayout(1), TWO_ACTIONS)
        replay.load_state_dict(state)

    batch = replay.transitions(replay.newest(), 2, 0.5, 1.0)
    assert batch.extras["cost"].tolist() == (-batch.obs[:, 0]).tolist()
    assert batch.extras["pair"].tolist() == (batch.obs * [2, 3]).tolist()


def test_a_rollout_with_other_extras_is_refused_whole():
    replay = ReplayBuffer(8, 1, ObservationLayout(1), TWO_ACTIONS)
    replay.add(rollout_of([1], extras={"cost": np.ones((1, 1), np.float32)}))
    with pytest.raises(
        RlcoreError, match=r"holds the extras \['cost'\], but this rollout has \[\]"
    ):
        replay.add(rollout_of([2]))
    assert len(replay) == 1 and replay.steps.reward.sum() == 1


@pytest.mark.parametrize("width", [3, 9])
def test_a_rollout_that_comes_again_and_again_is_stored_and_read_as_any_other(width):
    """Its types are then no longer looked up, and a rollout of other types must still be."""
    replay = ReplayBuffer(8, 1, ObservationLayout(width), TWO_ACTIONS)
    obs = np.zeros((1, 1, width), np.float32)
    usual = rollout_of([0.0], obs=obs, next_obs=obs)
    for step in range(2 * Repeated.CALLS_WORTH_AN_ENTRY):
        obs[...], usual.reward[...] = step + np.arange(width), step
        replay.add(usual)
        batch = replay.transitions(replay.newest(1), 1, 0.9, 1.0)
        assert batch.reward == [step] and (batch.obs == obs[0]).all()
    replay.add(usual._replace(reward=np.full((1, 1), 0.5, np.float64)))
    assert replay.transitions(replay.newest(1).astype(np.int32), 1, 0.9, 1.0).reward == [0.5]
    with pytest.raises(IndexError):
        replay.transitions(np.array([8]), 1, 0.9, 1.0)
