"""Scaled dot-product attention. Queries are [B, H, L, D], and keys and values [B, H, S, D]."""

import math

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import Node, Operand, apply, expand, where
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.operations.views import transpose
from rlcore.compiler.graph.primitives import positions, reduce, reshape, squeeze, unsqueeze
from rlcore.compiler.graph.products import matmul


@lowers("_safe_softmax")
def safe_softmax(x: Node, dim: int) -> Node:
    """A softmax that gives zeros where every entry is masked."""
    weights, total, _ = _unnormalised(x, dim)
    return weights * (1 / total)


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    context: Context,
    query: Node,
    key: Node,
    value: Node,
    is_causal: bool,
    attn_mask: Node | None,
    scale: Operand | None,
) -> list[Node]:
    """The result, and the logsumexp of each query's scores. With dropout, PyTorch spells it out."""
    key, value = _for_each_head(key, query), _for_each_head(value, query)
    weights, total, top = _unnormalised(_scores(query, key, is_causal, attn_mask, scale), -1)
    logsumexp = squeeze(top + apply("log", total), -1)
    context.saved[logsumexp] = weights * (1 / total)
    return [matmul(weights, value) * (1 / total), logsumexp]


@lowers("_scaled_dot_product_flash_attention_for_cpu_backward")
def attention_backward(
    context: Context,
    grad_out: Node,
    query: Node,
    key: Node,
    value: Node,
    out: Node,
    logsumexp: Node,
    scale: Operand | None,
) -> list[Node]:
    """The gradients of the queries, the keys and the values."""
    if logsumexp not in context.saved:
        raise Unsupported("the gradient of attention that was computed elsewhere")
    weights = context.saved[logsumexp]
    keys, values = _for_each_head(key, query), _for_each_head(value, query)
    of_weights = matmul(grad_out, transpose(values, -2, -1))
    expected = reduce("add", grad_out * out, -1)
    of_products = weights * (of_weights - expected) * _scale(query, scale)
    return [
        matmul(of_products, keys),
        _over_shared_heads(matmul(transpose(of_products, -2, -1), query), key),
        _over_shared_heads(matmul(transpose(weights, -2, -1), grad_out), value),
    ]


def _scores(
    query: Node, key: Node, is_causal: bool, mask: Node | None, scale: Operand | None
) -> Node:
    """[B, H, L, S]. PyTorch has already turned a mask of booleans into one to add."""
    scores = matmul(query, transpose(key, -2, -1)) * _scale(query, scale)
    if is_causal:
        scores = where(positions(scores, -1) <= positions(scores, -2), scores, -math.inf)
    return scores if mask is None else scores + mask


def _scale(query: Node, scale: Operand | None) -> Operand:
    return 1 / math.sqrt(query.shape[-1]) if scale is None else scale


def _unnormalised(scores: Node, dim: int) -> tuple[Node, Node, Node]:
    """A softmax's weights, what to divide them by, and what was taken off the scores."""
    top = reduce("max", scores, dim)
    all_are_masked = apply("eq", top, -math.inf)
    top = where(all_are_masked, 0, top)
    weights = apply("exp", scores - top)
    return weights, where(all_are_masked, 1, reduce("add", weights, dim)), top


def _for_each_head(x: Node, query: Node) -> Node:
    """With `enable_gqa`, several heads of queries share one of keys or values."""
    rows, groups, *rest = x.shape
    heads = query.shape[1]
    if heads == groups:
        return x
    repeated = expand(unsqueeze(x, 2), (rows, groups, heads // groups, *rest), x.axis)
    return reshape(repeated, (rows, heads, *rest), x.axis)


def _over_shared_heads(gradient: Node, x: Node) -> Node:
    """The reverse of `_for_each_head`."""
    rows, heads, *rest = gradient.shape
    groups = x.shape[1]
    if heads == groups:
        return gradient
    grouped = reshape(gradient, (rows, groups, heads // groups, *rest), gradient.axis)
    return reduce("add", grouped, 2)
