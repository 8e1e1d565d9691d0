"""Each operation, and random graphs of them, against PyTorch's values and gradients."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Categorical, Normal, kl_divergence
from torch.nn import functional as F

from rlcore.compiler.cpu.cost import FEW_ROWS
from rlcore.compiler.function import Compiled, Options
from rlcore.compiler.graph.operations import OPERATIONS
from rlcore.compiler.graph.operations.table import Lowering
from rlcore.errors import RlcoreError
from tests.compiler.compare import assert_agree, normal

SPECIAL = [0.0, -0.0, 1.0, -1.0, 1e-8, 1e-30, 20.0, -20.0, 88.0, 100.0, -100.0, 1e30, -1e30]
SPECIAL += [np.inf, -np.inf, np.nan]

UNARY = {
    **{name: getattr(torch, name) for name in ["abs", "sqrt", "floor", "ceil", "trunc", "sin"]},
    **{name: getattr(torch, name) for name in ["cos", "exp", "expm1", "log", "log1p", "tanh"]},
    **{name: getattr(torch, name) for name in ["erf", "sigmoid", "rsqrt", "reciprocal", "neg"]},
    **{name: getattr(F, name) for name in ["relu", "elu", "selu", "leaky_relu", "softplus"]},
    **{name: getattr(torch, name) for name in ["round", "log10", "exp2"]},
    "square": torch.square,
    "cube": lambda x: x**3,
    "power": lambda x: x**1.7,
    "clamp": lambda x: x.clamp(-0.3, 2.5),
    "isfinite": lambda x: x.isfinite().float(),
}
BINARY = {
    **{name: getattr(torch, name) for name in ["add", "sub", "mul", "div", "maximum", "minimum"]},
    **{name: getattr(torch, name) for name in ["lt", "le", "eq", "ne", "gt", "ge"]},
    "where": lambda x, y: torch.where((x > 0) & ~(y < 1) | (x == y), x, y),
}


def in_place(x):
    y = x.clone()
    y[:, 1:3] = y[:, 1:3] * 2
    y[:, 0] = 5.0
    y += torch.tensor(2.0).add_(1)
    return y.relu_()


def stacked_batches(x, i):
    joined = torch.cat([x, x * 2, x.tanh()])
    joined = (joined - joined.mean(0)).softmax(1)
    return joined.chunk(3)[1] * joined[-len(x) :] + joined[: 2 * len(x)].view(2, -1, 7).sum(0)


def with_a_vector(x, vector):
    return x @ vector * vector.dot(vector.repeat(1, 1)[0])


# Functions of x [B, 7] and an index [B], for which rows are independent or meet only in totals.
BY_BLOCK = {
    "activations": lambda x, i: F.gelu(x) + F.silu(x) + F.gelu(x, approximate="tanh") + F.mish(x),
    "hardtanh": lambda x, i: F.hardtanh(x) + F.logsigmoid(x) * x.sign(),
    "softmax": lambda x, i: x.softmax(1) + x.log_softmax(-1) + x.logsumexp(1, keepdim=True),
    "reductions": lambda x, i: x.sum(1) + x.mean(1) * x.std(1) + x.amax(1) - x.norm(dim=1),
    "max": lambda x, i: x.max(1).values + x.min(1).indices,
    "argmax": lambda x, i: x.floor().argmax(1),
    "cumsum": lambda x, i: x.cumsum(1) + x.cumprod(1) + x.detach().prod(1, keepdim=True),
    "gather": lambda x, i: x.gather(1, torch.stack([i, 6 - i, i], 1)),
    "indexing": lambda x, i: x[torch.arange(len(x)), i],
    "columns": lambda x, i: (
        x.detach().index_select(1, torch.tensor([6, 0, 0, 3, 2])).copysign(x[:, :5].detach())
    ),
    "one hot": lambda x, i: torch.zeros_like(x).scatter_(1, i[:, None], 1.0) * x,
    "slices": lambda x, i: torch.cat([x[:, 4:], x[:, -1:] * 2, x.split([2, 5], 1)[0]], 1),
    "reshapes": lambda x, i: x[:, 1:].reshape(-1, 2, 3).transpose(1, 2).flatten(1),
    "merged rows": lambda x, i: x[:, 1:].reshape(-1, 2).tanh().sum(0),
    "stacked batches": stacked_batches,
    "in place": lambda x, i: in_place(x.detach()),
    "batch totals": lambda x, i: x.mean() + x.sum(0) + x.max() + x.var(0),
    "standardised": lambda x, i: ((x - x.mean(0)) / (x.std(0) + 0.1)).exp(),
    "covariance": lambda x, i: x.T @ x.tanh() / len(x),
    "attention": lambda x, i: (x[:, :, None] @ x[:, None, :]).softmax(2) @ x[:, :, None],
    "losses": lambda x, i: F.mse_loss(x[:, 0], x[:, 1]) + F.huber_loss(x, x * x, delta=0.7),
    "smooth l1": lambda x, i: F.smooth_l1_loss(x[:, 0], x[:, 1]),
    "cross entropy": lambda x, i: (
        F.cross_entropy(x, i, ignore_index=5) + F.nll_loss(x, i, reduction="none")
    ),
    "binary cross entropy": lambda x, i: F.binary_cross_entropy_with_logits(x[:, 0], (i > 3) * 1.0),
    "categorical": lambda x, i: (d := Categorical(logits=x)).log_prob(i) + d.entropy(),
    "normal": lambda x, i: (d := Normal(x, x.exp())).log_prob(d.rsample().tanh()) + d.entropy(),
    "divergence": lambda x, i: kl_divergence(Categorical(logits=x), Categorical(logits=x * x)),
    "samples": lambda x, i: x * Normal(x, 2.0).sample() + Categorical(logits=x).sample()[:, None],
    "table": lambda x, i: x * torch.eye(7)[i] + torch.linspace(0, 1, 7) * x.repeat(1, 2)[:, 3:10],
    "table of masks": lambda x, i: (x + torch.eye(7).log()[i]).softmax(1) * x,
    "vector product": lambda x, i: x[:, 0] @ x,
    "dropout": lambda x, i: F.dropout(x, 0.3) + torch.randn_like(x) * torch.rand(len(x), 1),
    "decomposed": lambda x, i: F.hardswish(x) + F.celu(x) + x.sigmoid().logit().logaddexp(x * x),
    "gates": lambda x, i: F.glu(x.roll(2, 1)[:, 1:]),
    "casts": lambda x, i: (
        (torch.full_like(i, 2.7) + x.detach().sum(1, dtype=torch.int64))[:, None]
        + (x > 0).masked_fill(x < -1, 3) * ((-i).byte() * 7)[:, None]
    ),
    "other reductions": lambda x, i: x.amin(1) + x.norm(1, dim=1) + (x > 1).any(1),
    "other arithmetic": lambda x, i: x.addcdiv(x * x, x.exp(), value=0.7) * ((x > 0) ^ (x < 1)),
    "with a vector": lambda x, i: with_a_vector(x, torch.linspace(0, 1, 7)),
    "a summed loss": lambda x, i: F.mse_loss(x, x * x, reduction="sum"),
    "whole numbers": lambda x, i: ((x * 3).long() + i[:, None] * 2).div(3, rounding_mode="floor"),
}
BY_SIZE = {
    "pairs of rows": lambda x, i: (x @ x.T).softmax(1) @ x,
    "the best of all": lambda x, i: x.argmax(),
    "neighbours": lambda x, i: x[1:] - x[:-1],
    "joined batches": lambda x, i: torch.cat([x, x * 2]).tanh(),
    "half of the pairs": lambda x, i: x[:, 1:].reshape(-1, 3).chunk(2)[1],
    "a shifted part": lambda x, i: torch.cat([x, x * 2])[1 : 1 + len(x)],
    "a part of a table": lambda x, i: x * torch.linspace(0, 1, 99)[: len(x), None],
}


@pytest.mark.parametrize("name", UNARY)
def test_an_instruction_agrees_on_ordinary_and_special_numbers(name):
    x = np.concatenate([SPECIAL, 3 * normal(205)]).astype(np.float32)
    assert_agree(
        lambda b: UNARY[name](b.x).detach(),
        tolerance=2e-6,
        relative=name not in ("sin", "cos"),
        x=x.reshape(17, 13),
    )
    assert_agree(lambda b: UNARY[name](b.x), x=normal(17, 13))


@pytest.mark.parametrize("name", BINARY)
def test_an_instruction_agrees_on_every_pair_of_special_numbers(name):
    x, y = np.meshgrid(*[np.array([*SPECIAL[:5], *SPECIAL[-3:], 2.5], np.float32)] * 2)
    assert_agree(lambda b: BINARY[name](b.x, b.y), x=x, y=y)


@pytest.mark.parametrize("rows", [max(FEW_ROWS), 37])
@pytest.mark.parametrize("name", [*BY_BLOCK, *BY_SIZE])
def test_a_function_agrees(name, rows):
    function = (BY_BLOCK | BY_SIZE)[name]
    index = np.random.default_rng(1).integers(7, size=rows)
    blocked = rows == 37 and name in BY_BLOCK
    assert_agree(lambda b: function(b.x, b.i), blocked=blocked, x=normal(rows, 7), i=index)


@pytest.mark.parametrize("name", ["softmax", "reductions", "argmax", "gather", "batch totals"])
def test_nan_and_infinity_spread_as_in_pytorch(name):
    x = normal(21, 7)
    x[2, 3], x[5, 1], x[9, 0], x[20, 6] = np.nan, np.inf, -np.inf, np.nan
    assert_agree(lambda b: BY_BLOCK[name](b.x, b.i).detach(), x=x, i=np.arange(21) % 7)


@pytest.mark.parametrize(
    "rows, inputs, outputs", [(1, 1, 1), (4, 33, 70), (5, 3, 64), (100, 67, 1), (1001, 130, 97)]
)
def test_a_linear_layer_agrees_at_odd_shapes(rows, inputs, outputs):
    layer = nn.Linear(inputs, outputs)
    assert_agree(lambda b: layer(b.x), layer.parameters(), x=normal(rows, inputs))


@pytest.mark.parametrize("rows", [2, 40])
def test_embeddings_layer_norm_and_a_gru_cell_agree(rows):
    embedding, norm, cell = nn.Embedding(11, 6, padding_idx=2), nn.LayerNorm(6), nn.GRUCell(6, 9)

    def unrolled(batch):
        memory, steps = batch.memory, norm(embedding(batch.i))
        for step in steps.unbind(1):
            memory = cell(step, memory)
        return memory

    parameters = nn.ModuleList([embedding, norm, cell]).parameters()
    index = np.random.default_rng(0).integers(11, size=(rows, 3))
    assert_agree(unrolled, parameters, blocked=rows > 4, memory=normal(rows, 9), i=index)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_graph_agrees(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    rows, width = rng.choice([1, 2, 3, 17, 70, 131]), rng.choice([2, 5, 16, 23, 65])
    layer, norm = nn.Linear(width, width), nn.LayerNorm(width, eps=0.1)
    steps = [
        lambda x, y: layer(x),
        lambda x, y: norm(x),
        lambda x, y: x.tanh() * y,
        lambda x, y: x + F.elu(y),
        lambda x, y: x.softmax(1) - y.mean(1, keepdim=True),
        lambda x, y: torch.where(y > 0.1, x, y.sigmoid()),
        lambda x, y: x - y.mean(0) * x.square().mean().sqrt(),
        lambda x, y: torch.cat([x[:, 1:], y[:, :1]], 1),
        lambda x, y: x.clamp(-0.5, 1).cumsum(1) / width,
    ]
    plan = [(steps[rng.integers(len(steps))], *rng.integers(n + 1, size=2)) for n in range(10)]

    def graph(batch):
        values = [batch.x]
        for step, first, second in plan:
            values.append(step(values[first], values[second]))
        return sum(values[-4:])

    parameters = [*layer.parameters(), *norm.parameters()]
    assert_agree(graph, parameters, tolerance=2e-4, x=normal(rows, width, seed=seed))


@pytest.mark.parametrize("seed", range(12))
def test_random_changes_in_place_agree(seed):
    """As an optimiser makes them. Some read a vector out of order, or through a view of it."""
    rng = np.random.default_rng(seed)
    steps = [
        lambda x, y, views: x.lerp_(y, 0.25),
        lambda x, y, views: x.addcmul_(shared := y.tanh(), shared),
        lambda x, y, views: x.copy_(y.flip(0) * 0.5),
        lambda x, y, views: x.mul_(y[3].cos()),
        lambda x, y, views: x.sub_(y.mean()),
        lambda x, y, views: x.add_(views[0].sin()),
    ]
    plan = [
        (steps[rng.choice(len(steps), p=[0.3, 0.3, 0.1, 0.1, 0.1, 0.1])], *rng.permutation(3)[:2])
        for _ in range(6)
    ]
    start, ends = torch.from_numpy(normal(3, 101, seed=seed)), []
    for compiled in ("auto", False):
        vectors = [row.clone() for row in start]

        def change(batch, terms, vectors=vectors, views=(vectors[0][5],)):
            for step, first, second in plan:
                step(vectors[first], vectors[second], views)
            return ()

        function = Compiled(change, Options(compiled), "it")
        for _ in range(2):
            function(SimpleNamespace(), SimpleNamespace())
        ends.append(torch.stack(vectors))
        assert (
            not (compiled and function.fallback_reason) or "two views" in function.fallback_reason
        )
    torch.testing.assert_close(*ends, rtol=1e-4, atol=1e-4)


def test_a_view_that_is_read_before_and_after_its_tensor_changes_is_left_to_pytorch():
    whole = torch.ones(4)
    part = whole[:2]

    def change(batch, terms):
        before = part.sum()
        whole.mul_(3)
        return (part.sum() - before,)

    function = Compiled(change, Options(), "it")
    assert [function(SimpleNamespace(), SimpleNamespace())[0] for _ in range(2)] == [4, 12]
    assert "two views" in function.fallback_reason


def test_a_counter_goes_on_past_what_float32_can_count():
    count = torch.tensor(2**24 - 3)
    function = Compiled(lambda batch, terms: (count.add_(1) % 2,), Options(), "it")
    reasons = [
        function(SimpleNamespace(), SimpleNamespace()) and function.fallback_reason
        for _ in range(8)
    ]
    assert count == 2**24 + 5
    assert not reasons[1] and "integers" in reasons[-1]


@pytest.mark.parametrize("cpu", ["haswell", "generic"])
def test_the_kernels_agree_on_other_processors(cpu):
    """A sample of this file; `make kernels` runs all of it."""
    if cpu == "haswell" and torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        pytest.skip("this processor cannot run Haswell's instructions")
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "odd_shapes or gru or softmax"]
    done = subprocess.run(
        command, env=os.environ | {"NUMBA_CPU_NAME": cpu}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_auto_compiles_a_large_embedding_and_leaves_many_cosines_to_pytorch():
    table, batch = torch.ones(50_000, 64), SimpleNamespace(i=np.arange(2048 * 8).reshape(-1, 8))
    look_up = Compiled(lambda b, _: (F.embedding(b.i[:, 0], table).sum(1),), Options(), "it")
    cosines = Compiled(lambda b, _: ((b.i[:, :, None] * table[0]).cos().sum(2),), Options(), "it")
    for function in (look_up, cosines):
        function(batch, SimpleNamespace())
    assert not look_up.fallback_reason
    assert "PyTorch is faster" in cosines.fallback_reason


def test_a_scatter_into_some_rows_of_a_matrix_is_refused_and_not_spread_over_all():
    def first_row_only(batch):
        return batch.x.scatter(2, batch.i[:, None, None], 9.0)

    with pytest.raises(RlcoreError, match="a scatter into a part of a tensor"):
        assert_agree(first_row_only, x=normal(20, 3, 7), i=np.arange(20) % 7)


def test_each_lowering_names_its_arguments_as_pytorch_does():
    assert "negative_slope" in OPERATIONS["leaky_relu"].parameters
    for name, lowering in OPERATIONS.items():
        assert hasattr(torch.ops.aten, name) and isinstance(lowering.parameters, set)
    misspelt = Lowering(lambda x, decimal=0: x, ("round",))
    with pytest.raises(NameError, match="round has no argument named decimal"):
        misspelt.lower(None, {"self": None, "decimals": 2})
