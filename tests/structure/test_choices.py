"""Masks that depend on another head."""

import itertools

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

import rlcore
from rlcore.errors import RlcoreError
from rlcore.export import export
from rlcore.functional.choices import Choices, random_action
from rlcore.games import RandomPlayer
from rlcore.interfaces import ActionLayout
from rlcore.native.random import streams
from rlcore.spaces import ActionCodec, Structure
from tests.helpers import train, update
from tests.structure.toys import Caster, Kings, require_legal

LAYOUTS = [
    ActionLayout((3, 4), parents=(None, 0)),
    ActionLayout((2, 3, 2), parents=(2, 0, None)),  # a chain, in no order
    ActionLayout((3, 2, 2, 3), parents=(None, 0, None, 0)),
]
SMALL = "num_envs=2 algo.rollout_steps=16 compiled=false network.hidden=[8]"


def random_mask(layout, seed):
    mask = np.random.default_rng(seed).random(layout.mask_width) < 0.5
    for head, parent in enumerate(layout.parents):
        if parent is None:
            mask[layout.mask_columns(head).stop - 1] = True
    return torch.tensor(mask)


def listed(layout, logits, mask):
    """Every legal action with its probability, worked out one head at a time."""
    found = {}
    for action in itertools.product(*map(range, layout.heads)):
        chance = logits.sum() * 0 + 1
        for head, own in enumerate(logits.split(layout.heads)):
            table, parent = mask[layout.mask_columns(head)].view(-1, len(own)), layout.parents[head]
            legal = table[0 if parent is None else action[parent]]
            if legal.any():
                chance = (
                    chance * legal[action[head]] * own[action[head]].exp() / own[legal].exp().sum()
                )
            else:
                chance = chance * (action[head] == 0)
        if chance > 0:
            found[action] = chance
    return torch.tensor(list(found)).float(), torch.stack(list(found.values()))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(4))
def test_it_equals_a_list_of_every_legal_action(layout, seed):
    generator, mask = torch.Generator().manual_seed(seed), random_mask(layout, seed)
    logits = torch.randn(sum(layout.heads), generator=generator).double().requires_grad_()
    actions, chances = listed(layout, logits, mask)

    def choices(count):
        return Choices(layout, logits.expand(count, -1), mask.expand(count, -1))

    weights = torch.randn(len(actions), generator=generator)
    values = [
        actions[:, n] == value for n, size in enumerate(layout.heads) for value in range(size)
    ]
    pairs = [
        (choices(len(actions)).log_prob(actions) * weights, chances.log() * weights),
        (choices(1).entropy()[0], -(chances * chances.log()).sum()),
        (choices(1).probabilities()[0], torch.stack(values).double() @ chances),
    ]
    for pair in pairs:
        torch.testing.assert_close(*pair)
        slopes = (torch.autograd.grad(x.square().sum(), logits, retain_graph=True) for x in pair)
        torch.testing.assert_close(*slopes)

    uniform = torch.rand(4000, len(layout.heads), generator=generator)
    shares = (choices(4000).sample(uniform)[:, None] == actions).all(2).double().mean(0)
    assert shares.sum() == pytest.approx(1)
    torch.testing.assert_close(shares, chances, atol=0.03, rtol=0)
    masks = mask.expand(4000, -1)
    player = RandomPlayer(layout).choose(uniform, masks.numpy(), streams(0, 4000), False)
    for rows in (random_action(layout, masks, uniform), torch.tensor(player)):
        assert torch.equal(rows.unique(dim=0), actions)
    assert choices(1).greedy()[0].tolist() in actions.tolist()


def test_an_unused_head_gets_no_gradient():
    logits = torch.randn(1, 7, generator=torch.Generator().manual_seed(0)).requires_grad_()
    mask = torch.tensor([[1, 1, 0, *[0] * 8, *[1] * 4]]).bool()  # only the illegal skill uses it
    choices = Choices(LAYOUTS[0], logits, mask)
    (choices.log_prob(torch.tensor([[1.0, 0]])) + choices.entropy()).backward()
    assert logits.grad[0, :2].all() and not logits.grad[0, 2:].any()


def vector_of(make):
    return lambda num_envs: gymnasium.vector.SyncVectorEnv([make] * num_envs)


@pytest.mark.parametrize(
    ("algo", "make"),
    [
        ("ppo", Kings),
        ("ppo", vector_of(Kings)),
        ("a2c", lambda: Caster("method")),
        ("a2c", vector_of(Caster)),
        ("reinforce", lambda: Caster("observation")),
    ],
)
def test_no_illegal_action_is_taken(build, algo, make):
    """The envs assert that."""
    run = build(f"algo={algo}", SMALL, factory=make)
    update(run)
    assert run.agent.actions.layout.parents[:2] == (None, 0)


@pytest.mark.parametrize(("where", "greedy"), [("info", False), ("observation", True)])
def test_an_exported_file_is_legal_and_has_no_critic_only_input(build, tmp_path, where, greedy):
    agent = build(SMALL, "network.critic_only=[secret]", factory=lambda: Caster(where)).agent
    export(agent, tmp_path / "policy.onnx", greedy)
    session, env = onnxruntime.InferenceSession(tmp_path / "policy.onnx"), Caster(where)
    for seed in range(50):
        obs, _ = env.reset(seed=seed)
        inputs = {"obs.cue": np.array([obs["cue"]])}
        if where == "info":
            inputs["mask"] = agent.actions.encode_mask(env.mask)[None]
        else:
            inputs |= {f"obs.action_mask.{name}": x[None] for name, x in env.mask.items()}
        skill, target = session.run(None, inputs)
        require_legal(env.mask, {"skill": skill[0], "target": target[0]})
        if greedy:
            assert agent.act(obs, greedy=True) == {"skill": skill, "target": target}
    assert {one.name for one in session.get_inputs()} == inputs.keys()


def test_it_is_learned_compiled_with_a_value_for_each_term(tmp_path):
    keys = "compiled=true gamma=0.5 total_steps=6000 algo.rollout_steps=32 algo.lr=3e-3"
    summary = train(tmp_path, keys, "algo.value_terms=[cost] eval.episodes=50", factory=Caster)
    assert summary["eval"]["return_mean"] > 0.9  # 1.25 at best, as it cannot see the table
    agent, (obs, info) = rlcore.load(tmp_path), Caster().reset(seed=0)
    parts = agent.value_terms(obs)
    assert parts["cost"] == pytest.approx(-0.25 / (1 - 0.5), abs=0.05)
    assert sum(parts.values()) == pytest.approx(agent.value(obs))
    assert agent.probabilities(obs, info["action_mask"]).sum() == pytest.approx(2)


def structure_for(space, mask, depends_on="auto"):
    spaces = Box(0, 1), space
    found = Structure(depends_on=depends_on).found_in([spaces], lambda _: [mask])
    return ActionCodec(found.noted_on(*spaces)[1])


def ones(*shape):
    return np.ones(shape, np.int8)


@pytest.mark.parametrize(
    ("sizes", "mask", "depends_on", "message"),
    [
        ([3, 6], (ones(3), ones(4, 6)), "auto", r"\[4, 6\], which fits no .* \[3, 6\] for 0"),
        ([3, 6], (ones(3), ones(6, 3)), "auto", r"\[6, 3\], which fits no"),
        ([3, 3, 6], (ones(3), ones(3), ones(3, 6)), "auto", r"0 and 1.*'env.depends_on=\{2:0\}'"),
        ([3, 6], (ones(6, 3), ones(3, 6)), "auto", "circle: 0 on 1 on 0"),
        ([3, 6], None, {"1": "1"}, "circle: 1 on 1"),
        ([3, 6], None, {"1": "skill"}, "skill, which is no head .* 0, 1"),
        ([3, 6], (ones(3), ones(3, 6)), None, r"'env.depends_on=\{1:HEAD\}'"),
        ([3, 2, 6], (ones(3), ones(2), ones(3, 6)), {"2": "1"}, r"should have \[2, 6\]"),
    ],
)
def test_a_table_that_cannot_be_placed_is_refused(sizes, mask, depends_on, message):
    with pytest.raises(RlcoreError, match=message):
        structure_for(MultiDiscrete(sizes), mask, depends_on).encode_mask(mask)


def test_a_table_may_be_lists_or_a_vector_or_joined():
    space = Dict(amount=Box(0, 1), skill=Discrete(2), target=Discrete(3))
    mask = {"skill": [1, 1], "target": [[0, 1, 1], [0, 1, 1]]}
    codec, joined = structure_for(space, mask), [1, 1, 0, 1, 1, 0, 1, 1]
    for form in (mask, mask | {"target": [0, 1, 1]}, joined, joined[:5]):
        assert codec.encode_mask(form).tolist() == joined


@pytest.mark.parametrize("algo", ["dqn", "pqn"])
def test_an_algorithm_with_independent_heads_refuses_a_table(build, algo):
    with pytest.raises(RlcoreError, match=r"target depends on skill.*Type algo=ppo"):
        build(f"algo={algo}", SMALL, factory=Caster)
