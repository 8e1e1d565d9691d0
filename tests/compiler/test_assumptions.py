"""Indices and integers: once compiled on harmless numbers, a function meets others."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import rlcore
from rlcore.algorithms.ppo import PPO
from rlcore.compiler.function import Compiled, Options
from tests.compiler.compare import assert_agree

TERMS = SimpleNamespace()
LOG_PROBS = []


def outcome(function, **columns):
    try:
        return function(SimpleNamespace(**columns), TERMS)[0]
    except (IndexError, RuntimeError) as error:
        return type(error)


def assert_same_outcomes(function, harmless, *later):
    """Machine code, made for the first columns, and PyTorch give the same or raise the same."""
    fast, slow = (Compiled(lambda b, _: (function(b),), Options(c), "it") for c in ("auto", False))
    outcome(fast, **harmless)
    (variant,) = fast.variants.kept.values()
    assert variant.run(None, 1) is not None
    for columns in later:
        np.testing.assert_equal(outcome(fast, **columns), outcome(slow, **columns))


def rows_of(x):
    return torch.arange(len(x))


# Functions of x [B, N], an index [B] and a table [N, 3].
INDEXING = {
    "gather": lambda x, i, table: x.gather(1, i[:, None]),
    "unused": lambda x, i, table: (x.gather(1, i[:, None]), x + 1)[1],
    "scatter": lambda x, i, table: x.scatter(1, i[:, None], 2.0),
    "scatter values": lambda x, i, table: x.scatter(1, i[:, None], x[:, :1] * 2),
    "scatter_add": lambda x, i, table: x.scatter_add(1, torch.stack([i, i], 1), x[:, :2]),
    "totals by class": lambda x, i, table: table[:, 0].scatter_add(0, i, x[:, 0]),
    "embedding": lambda x, i, table: F.embedding(torch.stack([i, i // 2], 1), table, 1),
    "table": lambda x, i, table: table[i],
    "vector": lambda x, i, table: table[:, 0][i.int()],
    "index_select": lambda x, i, table: table.index_select(0, i),
    "columns": lambda x, i, table: x[:, torch.stack([i.max(), i.min()])],
    "index_add": lambda x, i, table: table.index_add(0, i, x[:, :3]),
    "index_put": lambda x, i, table: table.index_put((i,), x[:, :3], accumulate=True),
    "own column": lambda x, i, table: x[rows_of(x), i],
    "nll_loss": lambda x, i, table: F.nll_loss(x, i, reduction="none", ignore_index=-2),
}


@pytest.mark.parametrize("rows, size", [(2, 40), (21, 5), (21, 40)])
@pytest.mark.parametrize("name", INDEXING)
def test_an_index_is_followed_or_raises_as_in_pytorch(name, rows, size):
    rng = np.random.default_rng(0)
    x, i = rng.integers(9, size=(rows, size)).astype(np.float32), rng.integers(size, size=rows)
    table = torch.arange(size * 3.0).view(size, 3).requires_grad_()

    def function(batch):
        return INDEXING[name](batch.x, batch.i, table)

    assert_agree(function, [table], blocked=rows > 2, x=x, i=i)
    others = [size - 1, size, -1, -2, -size, -size - 1, 2**32, 0]
    later = [{"x": x, "i": np.append(i[1:], other)} for other in others]
    assert_same_outcomes(lambda b: function(b).detach(), {"x": x, "i": i}, *later)


def test_a_bad_index_changes_nothing():
    weights = torch.ones(40)

    def step(batch, terms):
        weights.sub_(0.5 * weights[batch.i].mean())
        return ()

    function = Compiled(step, Options(True), "it")
    function(SimpleNamespace(i=np.arange(20)), TERMS)
    with pytest.raises(IndexError):
        function(SimpleNamespace(i=np.arange(20) + 21), TERMS)
    assert weights.tolist() == [0.5] * 40


def test_binary_cross_entropy_takes_only_probabilities():
    def loss(batch):
        return F.binary_cross_entropy(batch.p, (batch.p > 0.3).float(), reduction="none")

    chances = np.linspace(0, 1, 20, dtype=np.float32)
    assert_agree(loss, p=chances)
    assert_same_outcomes(loss, {"p": chances}, {"p": chances + 0.1})


def test_an_infinite_row_of_an_embedding_spoils_no_other():
    table = torch.eye(4).log()
    assert_agree(lambda b: F.embedding(b.i, table), i=np.arange(20) % 4)


INTEGERS = {
    "remainder": lambda a, b: a % 1000 + b,
    "comparison": lambda a, b: a == b,
    "copy": lambda a, b: a.clone(),
    "product": lambda a, b: a * b % 7,
    "scaled difference": lambda a, b: torch.sub(a, b, alpha=4099),
    "division": lambda a, b: a // b + a.div(b, rounding_mode="trunc") + a % b + a.fmod(b),
    "sums": lambda a, b: torch.stack([a, a, b, -a, -a], 1).sum(1),
    "total": lambda a, b: a.sum() % 2,
    "power": lambda a, b: a ** (b % 5 - (b < 0) * 9),
    "int32": lambda a, b: a.int() * b.int(),
    "bytes": lambda a, b: a.byte() ** 2 - b.byte(),
    "byte and number": lambda a, b: a.byte() < b.max(),
    "from floats": lambda a, b: (a / b).long(),
    "no negative zero": lambda a, b: 1 / (-a * b).float(),
}


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_are_exact(name):
    pairs = [(-7, 2), (7, -2), (0, 3), (200, 300), (4099, 4099), (2**24 - 1, 4097), (2**23 + 1, 1)]
    pairs += [(2**24 + 1, 2**24), (-(2**40) - 1, 3), (5, 0)]
    harmless = {"a": np.arange(20), "b": np.arange(20) % 3 + 1}
    for a, b in pairs:
        later = {"a": np.append(harmless["a"][1:], a), "b": np.append(harmless["b"][1:], b)}
        assert_same_outcomes(lambda batch: INTEGERS[name](batch.a, batch.b), harmless, later)


def test_a_large_constant_is_exact():
    function = Compiled(lambda batch, _: (batch.a + (2**24 + 1),), Options(), "it")
    assert outcome(function, a=np.full(20, -6)).tolist() == [2**24 - 5] * 20


def test_a_large_integer_that_is_only_used_as_a_float_stays_compiled():
    function = Compiled(lambda batch, _: (batch.steps / 4,), Options(True), "it")
    for steps in [8, *[2**30] * 50]:
        assert outcome(function, steps=np.full(20, steps)).tolist() == [steps / 4] * 20


class Hashing(nn.Module):
    """A torso that looks up a number that it holds, modulo the size of its table or not."""

    def __init__(self, layout):
        super().__init__()
        self.table = nn.Embedding(7, layout.features)
        self.register_buffer("key", torch.tensor(0))
        self.register_buffer("modulus", torch.tensor(7))

    def forward(self, features):
        return features + 100 * self.table(((features[:, 0] > 0) + self.key) % self.modulus)


class Rekeyed(PPO):
    """The second rollout has a key too large for float32, and the third a bad index."""

    def update(self, rollout, steps):
        LOG_PROBS.append(rollout.log_prob.copy())
        torso = self.agent.model.actor.torso
        torso.key.fill_(2**24 + 1)
        torso.modulus.fill_(1000 if steps else 7)


@pytest.mark.parametrize("env", ["cartpole", "CartPole-v1"])
def test_a_rollout_is_exact_and_raises_on_a_bad_index(env, tmp_path):
    LOG_PROBS.clear()
    for compiled in ("auto", False):
        keys = {"preset": "none", "threads": 1, "num_envs": 4, "algo.rollout_steps": 8}
        with pytest.raises(IndexError):
            rlcore.train(
                Rekeyed,
                env,
                network=Hashing,
                overrides=keys | {"eval.times": 0, "total_steps": 200},
                compiled=compiled,
                quiet=True,
                run_dir=tmp_path / str(compiled),
            )
    assert len(LOG_PROBS) == 4
    np.testing.assert_allclose(LOG_PROBS[:2], LOG_PROBS[2:], atol=1e-4)
