"""An exported file takes the action that `agent.act` takes."""

import sys

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector.utils import batch_space
from torch import nn

from rlcore.errors import RlcoreError
from rlcore.export import export

COUNT = 50
NESTED = Dict(
    picture=Box(0, 255, (9, 10, 3), np.uint8),
    time=Box(0, 2e9, (1,), np.float64),
    rest=Tuple([Discrete(3, start=-1), Box(1e6, 1e6 + 9, (2,))]),
)
MIXED = Dict(
    amount=Box(0, 9, (2,), np.int32), kind=MultiDiscrete([2, 3], start=[1, -1]), turn=Box(-5, 3, ())
)


def sample(space, count=COUNT):
    batched = batch_space(space, count)
    batched.seed(0)
    obs = batched.sample()
    if space == NESTED:  # these differ by less than float32 can hold
        obs["time"] = 1.7e9 + obs["time"] / 1e8
    return obs


@pytest.fixture
def agent_for(build):
    """An agent whose actions vary, and whose normaliser has seen the samples."""

    def make(observations, actions, *overrides):
        class Still(gymnasium.Env):
            observation_space, action_space = observations, actions

            def reset(self, *, seed=None, options=None):
                return observations.sample(), {}

        agent = build("num_envs=1 compiled=false", *overrides, factory=Still).agent
        if hasattr(agent, "model"):
            for name, weight in agent.model.named_parameters():
                if name.endswith("head.weight"):
                    nn.init.normal_(weight, std=weight.shape[1] ** -0.5)
            rows = agent.observations.encode_batch(sample(observations))
            agent.normalizer.update(rows, agent.all_gather)
        return agent

    return make


def session(agent, folder, **keys):
    export(agent, folder / "policy.onnx", **keys)
    assert b"rlcore/" not in (folder / "policy.onnx").read_bytes()  # no path of this machine
    return onnxruntime.InferenceSession(folder / "policy.onnx")


def test_onnx_takes_nested_observations_and_masks_to_mixed_actions(agent_for, tmp_path):
    agent, obs = agent_for(NESTED, MIXED, "network.hidden=[16]"), sample(NESTED)
    agent.met_masks = True
    mask = np.random.default_rng(0).random((COUNT, 5)) < 0.6
    mask[:, [0, 2]] = True
    inputs = {"obs.picture": obs["picture"], "obs.time": obs["time"], "mask": mask}
    inputs |= {"obs.rest.0": obs["rest"][0], "obs.rest.1": obs["rest"][1]}
    names = [f"action.{key}" for key in MIXED]
    answers, expected = session(agent, tmp_path).run(names, inputs), agent.act_batch(obs, mask)
    for answer, key in zip(answers, MIXED, strict=True):
        assert len(np.unique(answer)) > 2
        np.testing.assert_allclose(answer, expected[key], atol=1e-4, strict=True)


def test_onnx_carries_memory_and_takes_a_batch_of_one(agent_for, tmp_path):
    space = Box(-1, 1, (3,))
    agent = agent_for(space, Box(0, 10, (2,)), "network=gru")
    file, memory = session(agent, tmp_path), agent.new_memory(1)
    assert [(i.name, i.shape[0]) for i in file.get_inputs()] == [
        ("obs", "batch"),
        ("memory", "batch"),
    ]
    for obs in sample(space, 6) * [[1], [1], [40], [-40], [1], [1]]:  # two lie far out
        action, memory = file.run(
            ["action", "next_memory"], {"obs": np.float32([obs]), "memory": memory}
        )
        np.testing.assert_allclose(action[0], agent.act(obs), atol=1e-3)


def test_an_agent_that_samples_is_exported_sampling(agent_for, tmp_path):
    agent, obs = agent_for(Discrete(2), Discrete(3), "network.hidden=[]"), np.ones(20_000, np.int64)
    agent.greedy = False
    (actions,) = session(agent, tmp_path).run(None, {"obs": obs})
    assert np.bincount(actions) / len(obs) == pytest.approx(agent.probabilities(1), abs=0.02)


@pytest.mark.parametrize(
    ("algo", "observations", "actions"),
    [
        ("dqn", Dict(action_mask=MultiBinary(4), place=Box(0, 1, (2,))), Discrete(4, start=3)),
        ("sac", Box(0, 1, (1, 8, 8)), Box(-3, 9, (2, 1), np.float64)),
        ("q_learning", MultiDiscrete([3, 4]), Discrete(5)),
    ],
)
def test_an_archive_acts_as_the_agent_does(agent_for, tmp_path, algo, observations, actions):
    agent, obs = agent_for(observations, actions, f"algo={algo}"), sample(observations)
    if algo == "dqn":
        obs["action_mask"][:, 0] = 1
    elif algo == "q_learning":
        agent.q[...] = np.random.default_rng(0).normal(size=agent.q.shape)
    export(agent, tmp_path / "policy.pt2")
    tensors = {k: torch.tensor(v) for k, v in obs.items()} if algo == "dqn" else torch.tensor(obs)
    action = torch.export.load(tmp_path / "policy.pt2").module()(tensors)
    np.testing.assert_allclose(action.numpy(), agent.act_batch(obs), atol=1e-4, strict=True)


class Branching(nn.Module):
    def __init__(self, layout):
        super().__init__()

    def forward(self, features):
        return features if features.sum() > 0 else -features


def test_an_export_that_cannot_be_made_names_its_cause(agent_for, tmp_path, monkeypatch):
    agent = agent_for(Box(0, 1, (2,)), Discrete(2), f"network={__name__}.Branching")
    (tmp_path / "old.pt2").write_text("kept")
    (tmp_path / "folder.onnx").mkdir()
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    for name, message in [
        ("policy.pt", "should end in .onnx or .pt2"),
        ("folder.onnx", "it is a folder"),
        ("policy.onnx", r"rlcore\[export\]"),
        ("old.pt2/policy.pt2", "Cannot write"),
        ("old.pt2", "network cannot be exported: .*data-dependent"),
    ]:
        with pytest.raises(RlcoreError, match=message):
            export(agent, tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["folder.onnx", "old.pt2"]
    assert (tmp_path / "old.pt2").read_text() == "kept"
