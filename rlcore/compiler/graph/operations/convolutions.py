"""Convolutions and padding. A convolution is a sum of products over windows.

Shapes are for images [B, C, *lengths], weights [N, C, *sizes] and feature maps [B, N, *counts].
"""

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import BETWEEN_ROWS, Node, Operand, Shape, apply, expand, where
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import concat, narrow, permute, reshape, unsqueeze
from rlcore.compiler.graph.products import contract, inner_product, sum_out
from rlcore.compiler.graph.windows import Slide, fold, pad, slides_of, unfold

MOST_GROUPS = 64  # each has kernels of its own


@lowers("convolution")
def convolution(
    context: Context,
    input: Node,
    weight: Node,
    bias: Node | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    groups: int,
) -> Node:
    _require_shared_weights(input, weight)
    slides = _slides(input.shape, weight, context.out.shape, stride, dilation, padding, transposed)
    convolve = _spread if transposed else _convolved
    pairs = zip(_groups(input, 1, groups), _groups(weight, 0, groups), strict=True)
    result = concat([convolve(x, w, slides) for x, w in pairs], 1)
    if bias is None:
        return result
    return result + _with_ones(bias, len(slides))


@lowers("convolution_backward")
def convolution_backward(
    grad_output: Node,
    input: Node,
    weight: Node,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    groups: int,
) -> list[Node]:
    """The gradients of the input, the weight and the bias."""
    slides = _slides(input.shape, weight, grad_output.shape, stride, dilation, padding, transposed)
    inputs, gradients = _groups(input, 1, groups), _groups(grad_output, 1, groups)
    reverse = _convolved if transposed else _spread
    pairs = zip(gradients, _groups(weight, 0, groups), strict=True)
    of_input = [reverse(gradient, w, slides) for gradient, w in pairs]
    images, maps = (gradients, inputs) if transposed else (inputs, gradients)
    of_weight = [_correlated(*pair, slides) for pair in zip(images, maps, strict=True)]
    of_bias = sum_out(grad_output, [0, *range(2, len(input.shape))])
    return [concat(of_input, 1), concat(of_weight, 0), of_bias]


@lowers("constant_pad_nd")
def constant_pad(x: Node, pad: list[int], value: Operand) -> Node:
    """PyTorch gives two amounts for each axis, the last axis first. A negative one crops."""
    amounts = list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    for axis, (before, after) in enumerate(amounts, len(x.shape) - len(amounts)):
        start, stop = max(-before, 0), x.shape[axis] + min(after, 0)
        if stop <= start:
            raise Unsupported("padding that crops a whole axis away")
        x = narrow(x, axis, start, stop - start)
    return _padded(x, [(max(before, 0), max(after, 0)) for before, after in amounts], value)


def _padded(x: Node, amounts: list[tuple[int, int]], value: Operand) -> Node:
    if not isinstance(value, Node):
        return pad(x, amounts, value)
    is_inside = pad(expand(1, x.shape, x.axis), amounts)
    return where(is_inside, pad(x, amounts), value)


def _convolved(images: Node, weight: Node, slides: list[Slide]) -> Node:
    """Each feature is the sum of the weights times a window of the images."""
    windows = unsqueeze(unfold(images, slides), 1)
    if not images.varies:
        weight = _side_by_side(weight)
    return contract(windows, _with_ones(weight, len(slides)), range(2, 3 + len(slides)))


def _spread(maps: Node, weight: Node, slides: list[Slide]) -> Node:
    """The reverse of `_convolved`: each feature adds the weights, times itself, to its window."""
    for _ in range(1 + len(slides)):
        maps = unsqueeze(maps, 2)
    return fold(contract(maps, _with_ones(weight, len(slides)), [1]), slides)


def _correlated(images: Node, maps: Node, slides: list[Slide]) -> Node:
    """The weights' gradient: the sum of each feature times its window, over all the rows."""
    sizes = range(2, 2 + len(slides))
    counts = range(2 + len(slides), 2 + 2 * len(slides))
    windows = permute(unfold(images, slides), [1, *sizes, 0, *counts])
    total = inner_product(windows, permute(maps, [0, *sizes, 1]))  # [C, *sizes, N]
    return permute(total, [-1, *range(1 + len(slides))])


def _side_by_side(weight: Node) -> Node:
    """A copy in which the features lie side by side. With few rows, vectors run along those."""
    others = range(1, len(weight.shape))
    stored = apply("copy", permute(weight, [*others, 0]))
    return permute(stored, [-1, *range(len(others))])


def _slides(
    input: Shape,
    weight: Node,
    output: Shape,
    stride: list[int],
    dilation: list[int],
    padding: list[int],
    transposed: bool,
) -> list[Slide]:
    """The windows of a transposed convolution slide over its output."""
    images, maps = (output, input) if transposed else (input, output)
    return slides_of(images[2:], weight.shape[2:], maps[2:], stride, dilation, padding)


def _groups(x: Node, dim: int, count: int) -> list[Node]:
    if count > MOST_GROUPS:
        raise Unsupported(f"a convolution of more than {MOST_GROUPS} groups")
    size = x.shape[dim] // count
    return [narrow(x, dim, group * size, size) for group in range(count)]


def _with_ones(x: Node, count: int) -> Node:
    return reshape(x, (*x.shape, *[1] * count), None)


def _require_shared_weights(input: Node, weight: Node) -> None:
    if input.axis not in (None, 0) or weight.axis is not None:
        raise Unsupported(BETWEEN_ROWS)
