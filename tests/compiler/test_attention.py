"""PyTorch's attention and transformer layers, in training and on their fast path for inference."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from rlcore.compiler.function import Compiled, Options
from tests.compiler.compare import assert_agree, normal, perturbed

pytestmark = pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
TOKENS, WIDTH = 5, 8


def tokens_and_padding(rows):
    """Only the first token of each row is sure to be there."""
    padding = np.random.default_rng(1).random((rows, TOKENS)) < 0.4
    padding[:, 0], padding[0, 1:3] = False, (True, False)
    return {"x": normal(rows, TOKENS, WIDTH), "padding": padding}


def layer(**settings):
    return nn.TransformerEncoderLayer(WIDTH, 2, 12, **{"batch_first": True} | settings)


@pytest.mark.parametrize("rows", [2, 19])
def test_scaled_dot_product_attention_agrees_with_each_kind_of_mask(rows):
    def attend(batch):
        x, allowed, attention = batch.x, batch.allowed, F.scaled_dot_product_attention
        x = attention(x, x.tanh(), x, is_causal=True)
        x = x + attention(x, x[:, :2], x[:, 2:], allowed, scale=0.3, enable_gqa=True)
        return x + attention(x, x, x, torch.where(allowed, x[..., :1], -torch.inf), dropout_p=0.3)

    allowed = np.random.default_rng(1).random((rows, 1, TOKENS, TOKENS)) < 0.6
    allowed[1, 0, 3] = False  # this query gets zeros
    x = normal(rows, 4, TOKENS, 3)
    assert_agree(attend, tolerance=1e-4, blocked=rows > 2, x=x, allowed=allowed)


def test_transformer_layers_train_with_masks_and_dropout():
    encoder = perturbed(nn.TransformerEncoder(layer(), 1))
    decoder = perturbed(nn.TransformerDecoderLayer(WIDTH, 1, 12, norm_first=True))
    causal, start = nn.Transformer.generate_square_subsequent_mask(3), torch.ones(1, 1, WIDTH)

    def translate(batch):
        memory = encoder(batch.x, src_key_padding_mask=batch.padding).transpose(0, 1)
        target = torch.cat([start.repeat(1, len(batch.x), 1), memory[:2]])
        return decoder(target, memory, causal, memory_key_padding_mask=batch.padding).mean(0)

    parameters = [*encoder.parameters(), *decoder.parameters()]
    assert_agree(translate, parameters, 1e-4, blocked=True, **tokens_and_padding(19))


@pytest.mark.parametrize("rows", [2, 19])
def test_the_fast_path_is_followed_where_it_differs_from_training(rows):
    """There a mask of floats counts as booleans, and a row that is all padding gives NaN."""
    attention = perturbed(nn.MultiheadAttention(WIDTH, 2, batch_first=True)).eval()
    block = perturbed(layer(activation="gelu", norm_first=True)).eval()
    bias = torch.linspace(0.1, 1, TOKENS**2).reshape(TOKENS, TOKENS).triu(1)

    @torch.no_grad()
    def act(batch):
        x = block(batch.x, bias)
        return torch.cat(attention(x, x, x, key_padding_mask=batch.padding), 2)

    columns = tokens_and_padding(rows)
    columns["padding"][1] = True
    assert_agree(act, tolerance=1e-4, blocked=rows > 2, **columns)


def test_an_encoder_gives_zeros_for_padding_just_when_pytorchs_does(monkeypatch):
    encoder = perturbed(nn.TransformerEncoder(layer(), 2)).eval()

    def act(batch, terms):
        return (encoder(batch.x, src_key_padding_mask=batch.padding),)

    def has_zeros(x, padding):
        batch = SimpleNamespace(x=x, padding=padding)
        ours, theirs = (function(batch, SimpleNamespace())[0] for function in functions)
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
        return not ours[padding].any()

    functions = [Compiled(act, Options(compiled), "it") for compiled in (True, False)]
    x, scattered = tokens_and_padding(19).values()
    at_the_end = scattered.cumsum(1) > 0
    assert not has_zeros(x, scattered)
    assert has_zeros(x, at_the_end)
    monkeypatch.setattr(torch.backends.mha, "_is_fastpath_enabled", False)
    assert not has_zeros(x, at_the_end)


@pytest.mark.parametrize(
    "function, blocked",
    [
        (lambda x: x.transpose(0, 1).flatten(0, 1).tanh().view(3, -1, 2).sum(0), True),
        (lambda x: x.transpose(0, 1).flatten(0, 1).tanh().view(-1, 3, 2), False),
        (lambda x: x.transpose(0, 1).flatten(0, 1), False),
        (lambda x: (x.transpose(0, 1).flatten(0, 1) * x.flatten(0, 1)).sum(0), False),
    ],
)
def test_tokens_may_come_before_the_batch_as_long_as_no_rows_are_mixed(function, blocked):
    assert_agree(lambda b: function(b.x), blocked=blocked, x=normal(19, 3, 2))
