"""Sorting, top-k, buckets and one-hot rows against PyTorch."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from rlcore.compiler.function import Compiled, Options
from tests.compiler.compare import assert_agree, normal

SHAPES = [(2, 7), (19, 1), (19, 7), (37, 45)]


def with_ties(*shape):
    values = np.array([-np.inf, -1, -0.0, 0, 1, 2.5, np.inf, np.nan], np.float32)
    return np.random.default_rng(0).choice(values, shape)


@pytest.mark.parametrize("rows, width", SHAPES)
def test_values_indices_and_gradients_agree(rows, width):
    def orders(batch):
        x = batch.x
        best = x.topk(min(3, width), 1)
        gates = torch.zeros_like(x).scatter(1, best.indices, best.values.softmax(1))
        least = x.topk(max(width - 2, 1), 1, largest=False).values
        parts = [x.sort(1).values, x.argsort(1, descending=True), gates, least]
        return torch.cat(parts, 1).flatten(1)

    assert_agree(orders, blocked=rows > 2, x=normal(rows, width, 2))


@pytest.mark.parametrize("rows, width", SHAPES)
def test_ties_and_nan_are_ordered_as_in_pytorch(rows, width):
    def orders(batch):
        x = batch.x.detach()
        stable = [x.argsort(stable=True, descending=way) for way in (False, True)]
        return torch.cat([*stable, x.sort().values, x.topk(min(3, width)).values], 1)

    assert_agree(orders, x=with_ties(rows, width))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.argsort(),
        lambda x: x.topk(2).indices,
        lambda x: x.scatter(1, x.topk(3).values.long(), x[:, :3].cumsum(1)),
    ],
)
def test_a_call_whose_result_hangs_on_how_pytorch_breaks_a_tie_is_left_to_it(function):
    distinct = np.random.default_rng(0).permuted(np.tile(np.arange(40.0), (19, 1)), axis=1)
    tied = distinct.copy()
    tied[7] = np.where(tied[7] == 39, 39, tied[7] % 2)
    compiled = Compiled(lambda b, _: (function(b.x),), Options(True), "it")
    for x, runs_compiled in ((distinct, True), (tied, False)):
        batch = SimpleNamespace(x=x.astype(np.float32))
        (result,) = compiled(batch, SimpleNamespace())
        np.testing.assert_array_equal(result, function(torch.from_numpy(batch.x)))
        (variant,) = compiled.variants.kept.values()
        assert (variant.run(None, 1) is not None) == runs_compiled


@pytest.mark.parametrize("rows", [2, 19])
def test_buckets_and_one_hot_rows_agree(rows):
    edges = torch.tensor([-1, 0, 0, 2.5])

    def encode(batch):
        x = batch.x.detach()
        buckets = [torch.bucketize(x, edges, right=right) for right in (False, True)]
        found = torch.searchsorted(batch.i.cumsum(1).float(), x, side="right")
        rows = F.one_hot(batch.i, 5), F.one_hot(batch.i * 9, num_classes=np.int64(40))
        return torch.cat([*buckets, found, *(one.flatten(1) for one in rows)], 1)

    index = np.random.default_rng(0).integers(5, size=(rows, 3))
    assert_agree(encode, blocked=rows > 2, x=with_ties(rows, 9), i=index)


@pytest.mark.parametrize("bad", [-1, 5])
def test_one_hot_raises_pytorchs_error_for_a_class_that_is_not_there(bad):
    function = Compiled(lambda b, _: (F.one_hot(b.i, 5),), Options(True), "it")
    batch = SimpleNamespace(i=np.arange(19) % 5)
    function(batch, SimpleNamespace())
    batch.i[11] = bad
    with pytest.raises(RuntimeError, match="Class values must be"):
        function(batch, SimpleNamespace())
