"""An MLP's forward and backward passes, a block of rows at a time so that they stay in cache."""

from typing import Any, NamedTuple

import numpy as np
from torch import nn

from rlcore.compiled import elementwise
from rlcore.compiled.matmul import add_transposed_product, affine
from rlcore.interfaces import Array
from rlcore.native.jit import jit, jit_inline
from rlcore.native.kernel import copy
from rlcore.networks.flat import trainable
from rlcore.networks.torsos import MLP

BLOCK = 128


class Unsupported(Exception):
    """Why the compiled learner does not apply."""


class Net(NamedTuple):
    """A view of a PyTorch network's weights, with working memory for one thread."""

    weights: Array  # the whole model's flat buffer
    layers: Array  # [L, 4] int64: inputs, outputs, and where the matrix and the bias start
    relu: bool  # or else tanh
    dueling_heads: Array  # int64 sizes; empty without a dueling head
    # Row l holds the block's input to layer l, and row L its output. Then a spare row, a row of
    # zeros, and space for the transposed matrices.
    scratch: Array


def view_network(model: nn.Module, network: Any) -> Net:
    """Describe `network`, a part of a `model` whose parameters have been flattened."""
    if network.layout.images or type(network.torso) is not MLP:
        raise Unsupported("it covers only the built-in MLP, without images")
    hidden: list[Any] = list(network.torso.layers)
    linears, activations = [*hidden[::2], network.head], {type(layer) for layer in hidden[1::2]}
    if not (activations <= {nn.Tanh} or activations == {nn.ReLU}):
        raise Unsupported("it covers only tanh and relu activations")
    for layer in linears:
        if not isinstance(layer, nn.Linear) or len(trainable(layer)) != 2:
            raise Unsupported("it covers only trainable linear layers with biases")

    first = trainable(model)[0].detach()
    weights = first.new_empty(0).set_(first.untyped_storage()).numpy()
    layers = np.array(
        [
            (*x.weight.shape[::-1], x.weight.storage_offset(), x.bias.storage_offset())
            for x in linears
        ],
        np.int64,
    )
    if (layers[1:, 0] != layers[:-1, 1]).any() or layers[0, 0] != network.layout.features:
        raise Unsupported("the network's layers do not feed one another")
    row = max(BLOCK * layers[:, :2].max(), (layers[1:, 0] * layers[1:, 1]).max(initial=0))
    heads = network.heads if getattr(network, "dueling", False) else ()
    scratch = _aligned_zeros(2 * len(layers) + 2, int(row))
    return Net(weights, layers, nn.ReLU in activations, np.array(heads, np.int64), scratch)


def _aligned_zeros(rows: int, width: int) -> Array:
    """Float32 rows that start on cache lines, so that no vector straddles two."""
    width += -width % 16 + 80  # the extra keeps rows from competing for the same cache sets
    memory = np.zeros(rows * width + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + rows * width].reshape(rows, width)


@jit_inline
def _matrix(vector: Array, start: int, rows: int, columns: int) -> Array:
    return vector[start : start + rows * columns].reshape(rows, columns)


@jit_inline
def inputs_of(net: Net, count: int) -> Array:
    """Where to put a block's inputs, [count, inputs]."""
    return _matrix(net.scratch[0], 0, count, net.layers[0, 0])


@jit_inline
def spare_of(net: Net) -> Array:
    """Memory that is free between the passes, as large as any layer's block."""
    return net.scratch[len(net.layers) + 1]


@jit_inline
def outputs_of(net: Net, count: int) -> Array:
    """Where `forward` leaves a block's outputs. A dueling head's last column is left over."""
    return _matrix(net.scratch[len(net.layers)], 0, count, net.layers[-1, 1])


@jit
def forward_rows(net: Net, inputs: Array, rows: Array) -> None:
    """`forward` on `inputs[rows]`, at most a block of them."""
    block = inputs_of(net, len(rows))
    for index in range(len(rows)):
        copy(inputs[rows[index]], block[index])
    forward(net, len(rows))


@jit
def forward_all(net: Net, inputs: Array, outputs: Array) -> None:
    """Fill outputs [B, O] from inputs [B, F]."""
    for start in range(0, len(inputs), BLOCK):
        count = min(BLOCK, len(inputs) - start)
        block = inputs_of(net, count)
        for index in range(count):
            copy(inputs[start + index], block[index])
        forward(net, count)
        result = outputs_of(net, count)
        for index in range(count):
            copy(result[index, : outputs.shape[1]], outputs[start + index])


@jit
def forward(net: Net, count: int) -> None:
    """Fill `outputs_of` from `inputs_of`."""
    below = inputs_of(net, count)
    for layer in range(len(net.layers)):
        inputs, outputs, matrix, bias = net.layers[layer]
        above = _matrix(net.scratch[layer + 1], 0, count, outputs)
        affine(below, _matrix(net.weights, matrix, inputs, outputs), net.weights[bias:], above)
        if layer + 1 < len(net.layers):
            if net.relu:
                elementwise.relu(net.scratch[layer + 1, : above.size])
            else:
                elementwise.tanh(net.scratch[layer + 1, : above.size])
        below = above
    if len(net.dueling_heads):
        for index in range(count):
            _centre_heads(
                below[index], net.dueling_heads, below[index, -1] / len(net.dueling_heads)
            )


@jit
def _centre_heads(scores: Array, heads: Array, shift: float) -> float:
    """Give each head's scores the mean `shift`, and return the sum that they all had."""
    start, grand_total = 0, 0.0
    for h in range(len(heads)):
        head, total = scores[start : start + heads[h]], 0.0
        for index in range(len(head)):
            total += head[index]
        for index in range(len(head)):
            head[index] += shift - total / len(head)
        start += heads[h]
        grand_total += total
    return grand_total


@jit
def begin_backward(net: Net, gradient: Array) -> None:
    """Zero this network's part of `gradient`, and transpose its matrices for `backward`."""
    depth = len(net.layers)
    for layer in range(depth):
        inputs, outputs, matrix, bias = net.layers[layer]
        elementwise.fill_zero(gradient[matrix : matrix + inputs * outputs])
        elementwise.fill_zero(gradient[bias : bias + outputs])
        if layer:
            source = _matrix(net.weights, matrix, inputs, outputs)
            _transpose(source, _matrix(net.scratch[depth + 2 + layer], 0, outputs, inputs))


@jit
def _transpose(source: Array, target: Array) -> None:
    for start in range(0, len(source), 8):  # in bands, so that both sides are read by cache line
        band = source[start : start + 8]
        for column in range(len(target)):
            destination = target[column, start:]
            for row in range(len(band)):
                destination[row] = band[row, column]


@jit
def backward(net: Net, count: int, gradient: Array) -> None:
    """Add a block to `gradient`. The loss must have replaced `outputs_of` by its gradient."""
    depth = len(net.layers)
    above = outputs_of(net, count)
    if len(net.dueling_heads):
        for index in range(count):
            total = _centre_heads(above[index], net.dueling_heads, 0.0)
            above[index, -1] = total / len(net.dueling_heads)
    for layer in range(depth - 1, -1, -1):
        inputs, outputs, matrix, bias = net.layers[layer]
        below = _matrix(net.scratch[layer], 0, count, inputs)
        add_transposed_product(below, above, _matrix(gradient, matrix, inputs, outputs))
        elementwise.add_rows(above, gradient[bias : bias + outputs])
        if layer:
            transposed = _matrix(net.scratch[depth + 2 + layer], 0, outputs, inputs)
            zeros = net.scratch[depth + 2]
            affine(above, transposed, zeros, _matrix(spare_of(net), 0, count, inputs))
            if net.relu:
                elementwise.relu_backward(net.scratch[layer, : below.size], spare_of(net))
            else:
                elementwise.tanh_backward(net.scratch[layer, : below.size], spare_of(net))
        above = below
