"""Lists of units, and heads that point at one."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

import rlcore
from rlcore.errors import RlcoreError
from rlcore.export import export
from rlcore.spaces.units import units_by_name
from tests.helpers import train
from tests.structure.toys import SLOTS, Weakest

SMALL = "num_envs=8 compiled=false env.max_items=16"


def units_of(count, seed=0):
    return np.random.default_rng(seed).uniform(0, 100, (count, 3)).astype(np.float32)


@pytest.mark.parametrize(
    ("form", "keys"),
    [
        ("sequence", "env.max_items=20"),
        ("stacked", "network=gru"),
        ("items", "algo=dqn"),
        ("padded", "normalize.observations=false"),
        ("column", "env.units={obs:3}"),
    ],
)
def test_neither_order_nor_padding_changes_the_policy(build, form, keys):
    run = build(SMALL, keys, factory=lambda: Weakest(form))
    agent, env, units, order = run.agent, Weakest(form), units_of(6), [3, 0, 5, 1, 4, 2]
    agent.after_update(run.collector.steps(20))
    for weight in agent.model.parameters():
        torch.nn.init.normal_(weight, std=0.2 if keys.startswith("normalize") else 0.3)

    def answers(rows, padding):
        obs, info = env.show(rows / (100 if keys.startswith("normalize") else 1), padding)
        scores = agent.q_values if agent.value_based else agent.probabilities
        return scores(obs, info["action_mask"])[:6], agent.value(obs, info["action_mask"])

    (scores, value), (shuffled, same_value) = answers(units, 0), answers(units[order], 77)
    assert np.ptp(scores) > 1e-3
    assert shuffled == pytest.approx(scores[order], abs=1e-5)
    assert same_value == pytest.approx(value, rel=1e-4)


def test_all_slots_share_the_statistics_of_the_units_that_were_present(build):
    run, seen = build(SMALL, factory=Weakest), []
    for _ in range(3):
        rollout = run.collector.steps(5)
        run.agent.after_update(rollout)
        parts = run.agent.layout.parts(torch.tensor(rollout.obs).flatten(0, 1))
        seen.append(parts["units"][parts["units.present"] > 0])
    std, mean = torch.std_mean(torch.cat(seen), 0, correction=0)
    scaling = run.agent.layout.parts(run.agent.normalizer.scaling)["units"]
    torch.testing.assert_close(scaling[0], mean.expand(SLOTS, 3))
    torch.testing.assert_close(scaling[2], 1 / std.expand(SLOTS, 3))


def test_a_pointer_picks_the_weakest_of_more_units_than_it_has_met(tmp_path):
    keys = "compiled=true env.max_items=16 total_steps=16000 algo.rollout_steps=64 algo.lr=3e-3"
    train(tmp_path, keys, "algo.epochs=4 algo.target_kl=null", factory=Weakest)
    agent, env = rlcore.load(tmp_path), Weakest(least=16, most=16)
    lists = [units_of(16, seed) for seed in range(300)]
    batch = {"units": tuple(env.show(units)[0]["units"] for units in lists)}
    picks = agent.act_batch(batch, np.ones((300, SLOTS)), greedy=True)
    assert np.mean(picks == np.argmin(lists, 1)[:, 0]) >= 0.95

    export(agent, tmp_path / "policy.pt2", greedy=True)
    present = torch.ones(300, SLOTS, dtype=torch.int8)
    padded = {"units": {"items": torch.tensor(np.array(lists)), "present": present}}
    policy = torch.export.load(tmp_path / "policy.pt2").module()
    assert policy(padded, present.bool()).tolist() == picks.tolist()
    with pytest.raises(RlcoreError, match=r"17 items, more than env\.max_items=16.*max_items=17"):
        agent.act({"units": tuple(units_of(17))}, np.ones(SLOTS))


def test_a_vector_env_may_give_sequences(build):
    def make(num_envs):
        return gymnasium.vector.SyncVectorEnv([lambda: Weakest("items")] * num_envs)

    run = build(SMALL, factory=make)
    assert run.config["network"]["pointers"] == {"action": "units.health"}
    assert run.collector.steps(5).reward.any()


ROWS, FLAGS = Box(0, 9, (4, 2)), MultiBinary(4)


@pytest.mark.parametrize(
    ("parts", "found"),
    [
        (
            {"foes": ROWS, "present": FLAGS, "me": Box(0, 9, (4,)), "t": Box(0, 9)},
            {"foes": "present"},
        ),
        ({"enemies": ROWS, "enemy_mask": Box(0, 1, (4,))}, {"enemies": "enemy_mask"}),
        ({"a": Dict(hp=Box(0, 9, (4,)), present=FLAGS), "b": ROWS}, {"a.hp": "a.present"}),
        ({"actions": ROWS, "action_mask": FLAGS, "mask": FLAGS}, {}),
        ({"foes": ROWS, "foes_present": MultiBinary(5)}, {}),
    ],
)
def test_padded_units_are_found_by_their_keys(parts, found):
    assert units_by_name(Dict(parts)) == found


class Walker(gymnasium.Env):
    """Four moves, which have nothing to do with its four slots."""

    observation_space, action_space = Dict(foes=ROWS, present=FLAGS), Discrete(4)

    def __init__(self, masks):
        self.masks = masks

    def reset(self, *, seed=None, options=None):
        info = {"action_mask": np.int8([1, 0, 1, 1])} if self.masks else {}
        return self.observation_space.sample(), info

    def step(self, action):
        return *self.reset()[:1], 0.0, False, False, self.reset()[1]


def test_a_head_with_a_lists_size_by_chance_is_no_pointer(build):
    assert build(SMALL, factory=lambda: Walker(True)).config["network"]["pointers"] == {}
    with pytest.raises(RlcoreError, match=r"'network.pointers=\{action:foes\}' if it does"):
        build(SMALL, factory=lambda: Walker(False))
    assert not build(
        SMALL, "network.pointers={}", factory=lambda: Walker(False)
    ).agent.model.actor.pointers


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("env.units={fows:present}", "fows, which is no array .* foes, present"),
        ("env.units={foes:2}", r"foes has the shape \[4, 2\]"),
        ("network.pointers={aim:foes}", "aim, which is no head .* action"),
        ("network.pointers={action:friends}", "no such list .* foes"),
        ("network.critic_only=[present]", "without which the policy cannot read foes"),
    ],
)
def test_a_wrong_key_is_refused(build, keys, message):
    with pytest.raises(RlcoreError, match=message):
        build(SMALL, keys, factory=lambda: Walker(True))


class TwoLists(gymnasium.Env):
    """Its head is "nobody", the foes, "home", and the friends."""

    observation_space = Dict(foes=ROWS, foes_mask=FLAGS, friends=ROWS, friends_mask=FLAGS)
    action_space = Discrete(10)

    def reset(self, *, seed=None, options=None):
        obs = self.observation_space.sample()
        return obs, {"action_mask": np.r_[1, obs["foes_mask"], 1, obs["friends_mask"]]}

    def step(self, action):
        obs, info = self.reset()
        return obs, 0.0, False, False, info


def test_a_head_may_point_at_several_lists_among_other_values(build):
    run = build(SMALL, factory=TwoLists)
    assert run.config["network"]["pointers"] == {"action": [1, "foes", 1, "friends"]}
    obs = TwoLists().reset()[0] | {"foes_mask": [1, 0, 0, 1], "friends_mask": [0, 1, 0, 0]}
    assert np.flatnonzero(run.agent.probabilities(obs)).tolist() == [0, 1, 4, 5, 7]
