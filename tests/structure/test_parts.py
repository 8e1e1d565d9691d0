"""Observations by key: their shapes, their scaling, and who sees them."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Tuple
from torch import nn

from rlcore.algorithms.ppo import PPO
from rlcore.errors import RlcoreError
from tests.helpers import update

SMALL = "num_envs=2 algo.rollout_steps=8 compiled=false"


class Mixed(gymnasium.Env):
    observation_space = Dict(
        a_state=Box(-9, 9, (2,)),
        board=Box(0, 5000, (2, 3)),
        flags=MultiBinary(4),
        kind=Discrete(3),
        picture=Box(0, 255, (8, 8, 3), np.uint8),
        rest=Tuple([Box(10, 20, ())]),
    )
    action_space = Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, False, False, {}


class ByName(nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.layout = layout

    def forward(self, features, *images):
        self.seen = self.layout.parts(features, *images)
        return torch.cat([part.reshape(len(part), -1) for part in self.seen.values()], 1)


def test_a_torso_gets_each_key_in_its_shape_and_flags_stay_flags(build):
    run = build(SMALL, f"network={__name__}.ByName normalize.skip=[board]", factory=Mixed)
    run.agent.after_update(run.collector.steps(50))
    obs = Mixed.observation_space.sample()
    run.agent.act(obs)
    seen = {key: part[0].numpy() for key, part in run.agent.model.actor.torso.seen.items()}
    shapes = {"a_state": (2,), "board": (2, 3), "flags": (4,), "rest.0": (), "kind": (3,)}
    assert {key: part.shape for key, part in seen.items()} == shapes | {"picture": (3, 8, 8)}
    assert (seen["board"] == obs["board"]).all() and (seen["flags"] == obs["flags"]).all()
    assert seen["kind"].argmax() == obs["kind"] and abs(seen["rest.0"]) < 3


@pytest.mark.parametrize(
    "keys",
    [
        "algo=ppo algo.shared_torso=true",
        "algo=a2c network=gru",
        "algo=reinforce algo.max_episode_steps=2",
        "algo=sac algo.learning_starts=0 algo.minibatch_size=8 algo.gradient_steps=1",
    ],
)
def test_only_a_critic_sees_critic_only(build, keys):
    run = build(
        SMALL, keys, "network.hidden=[8] network.critic_only=[a_state,picture]", factory=Mixed
    )
    update(run)
    agent, (obs, other) = run.agent, (Mixed.observation_space.sample() for _ in range(2))
    shown = {key: obs[key] for key in ("board", "flags", "kind", "rest")}
    rows = np.stack([agent.observations.encode(x) for x in (obs, other | shown)])
    mask = np.ones((2, 0), bool)
    first, second = (agent.choose(row[None], mask[:1], None, True)[0] for row in rows)
    assert (first == second).all() and np.ptp(agent.values(rows, mask)) > 0
    assert agent.act(shown, greedy=True) == pytest.approx(first, abs=1e-6)
    with pytest.raises(RlcoreError, match=r"a_state'\] is missing"):
        agent.value(shown)


def test_a_critic_whose_memory_missed_its_keys_gives_no_value(build):
    agent = build(SMALL, "network=gru network.critic_only=[a_state]", factory=Mixed).agent
    obs = Mixed.observation_space.sample()
    at_start = agent.value(obs)
    agent.act({key: part for key, part in obs.items() if key != "a_state"})
    with pytest.raises(RlcoreError, match="earlier steps left out"):
        agent.value(obs)

    agent.reset()
    agent.act(obs)
    assert agent.value(obs) != at_start


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("network.critic_only=[state]", r"state, which is no key .*\[a_state,board,"),
        ("network.critic_only=[a_state,board,flags,kind,picture,rest]", "nothing to see"),
        ("network.critic_onyl=[board]", "nearest real one is network.critic_only"),
        ("normalize.skip=[bored]", "normalize.skip has bored"),
        ("network=units", "needs a Sequence or padded units"),
        ("algo.value_terms=[cost]", "env.extras has cost"),
    ],
)
def test_a_wrong_key_is_refused(build, keys, message):
    with pytest.raises(RlcoreError, match=message):
        update(build(SMALL, keys, factory=Mixed))


def test_critic_only_needs_a_critic_of_its_own(build):
    class Discretely(Mixed):
        action_space = Discrete(2)

    with pytest.raises(RlcoreError, match="dqn has no critic"):
        build(SMALL, "algo=dqn network.critic_only=[board]", factory=Discretely)
    with pytest.raises(RlcoreError, match=r"reads network\.critic_only"):
        build(SMALL, f"algo={__name__}.Peeking network.critic_only=[board]", factory=Mixed)


class Peeking(PPO):
    def build_model(self, observations, actions, make_torso):
        return super().build_model(observations, actions, ByName)
