"""A convolution is a sum of products over windows.

Shapes are for images [B, C, *lengths], weights [N, C, *sizes] and feature maps [B, N, *counts].
"""

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import BETWEEN_ROWS, Node, Shape, apply
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import concat, narrow, permute, reshape, unsqueeze
from rlcore.compiler.graph.products import contract, inner_product, sum_out
from rlcore.compiler.graph.windows import Slide, fold, slides_of, unfold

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
