"""The maximum or the mean of each window of an image [..., H, W]. 1-D pooling is one of these."""

import math

from rlcore.compiler.fallback import Unsupported
from rlcore.compiler.graph.nodes import Node, Operand, Shape, apply, expand, where
from rlcore.compiler.graph.operations.table import Context, lowers
from rlcore.compiler.graph.primitives import positions, reduce, unsqueeze
from rlcore.compiler.graph.windows import Slide, fold, pad, slides_of, unfold

_WITHIN = (-4, -3)  # the axes along a window, in windows [..., *sizes, *counts]


@lowers("max_pool2d_with_indices")
def max_pool(
    context: Context,
    x: Node,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> list[Node]:
    return _maxima(x, _slides(x, context.out.shape, kernel_size, stride, padding, dilation))


@lowers("max_pool2d_with_indices_backward")
def max_pool_backward(
    grad_output: Node,
    x: Node,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    indices: Node,
) -> Node:
    slides = _slides(x, grad_output.shape, kernel_size, stride, padding, dilation)
    return _to_maxima(grad_output, indices, slides)


@lowers("adaptive_max_pool2d")
def adaptive_max_pool(context: Context, x: Node) -> list[Node]:
    return _maxima(x, _even_slides(x, context.out.shape))


@lowers("adaptive_max_pool2d_backward")
def adaptive_max_pool_backward(grad_output: Node, x: Node, indices: Node) -> Node:
    return _to_maxima(grad_output, indices, _even_slides(x, grad_output.shape))


@lowers("avg_pool2d")
def mean_pool(
    context: Context,
    x: Node,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    count_include_pad: bool,
    divisor_override: int | None,
) -> Node:
    slides = _slides(x, context.out.shape, kernel_size, stride, padding, [1])
    totals = reduce("add", unfold(x, slides), _WITHIN)
    return totals / (divisor_override or _entries(slides, count_include_pad))


@lowers("avg_pool2d_backward")
def mean_pool_backward(
    grad_output: Node,
    x: Node,
    kernel_size: list[int],
    stride: list[int],
    padding: list[int],
    count_include_pad: bool,
    divisor_override: int | None,
) -> Node:
    slides = _slides(x, grad_output.shape, kernel_size, stride, padding, [1])
    return _shared_out(grad_output, divisor_override or _entries(slides, count_include_pad), slides)


@lowers("_adaptive_avg_pool2d")
def adaptive_mean_pool(context: Context, x: Node) -> Node:
    slides = _even_slides(x, context.out.shape)
    return reduce("add", unfold(x, slides), _WITHIN) / _entries(slides, with_padding=False)


@lowers("_adaptive_avg_pool2d_backward")
def adaptive_mean_pool_backward(grad_output: Node, x: Node) -> Node:
    slides = _even_slides(x, grad_output.shape)
    return _shared_out(grad_output, _entries(slides, with_padding=False), slides)


def _maxima(x: Node, slides: list[Slide]) -> list[Node]:
    """Each window's maximum and its place: that of the last NaN, or else of the first maximum."""
    windows, places = unfold(x, slides, fill=-math.inf), _places(slides)
    best = reduce("max", windows, _WITHIN)
    first = reduce("min", where(apply("eq", windows, best), places, math.inf), _WITHIN)
    last_nan = reduce("max", where(apply("ne", windows, windows), places, -1), _WITHIN)
    place = where(last_nan < 0, first, last_nan)
    place.bounds = 0, x.shape[-2] * x.shape[-1] - 1
    return [best, place]


def _to_maxima(gradient: Node, indices: Node, slides: list[Slide]) -> Node:
    is_chosen = apply("eq", _places(slides), _for_each_window(indices))
    return fold(where(is_chosen, _for_each_window(gradient), 0), slides)


def _shared_out(gradient: Node, divisor: Operand, slides: list[Slide]) -> Node:
    shares = _for_each_window(gradient) / divisor
    shape = (*shares.shape[:-4], *(slide.size for slide in slides), *shares.shape[-2:])
    return fold(expand(shares, shape, shares.axis), slides)


def _places(slides: list[Slide]) -> Node:
    """[*sizes, *counts]: where each entry lies in the flat image. The padding lies past its end."""
    height, width = (slide.length for slide in slides)
    image = expand(0, (height, width), None)
    flat = positions(image, 0) * width + positions(image, 1)
    return unfold(flat, slides, fill=height * width)


def _entries(slides: list[Slide], with_padding: bool) -> Node:
    """[1, 1, *counts]: how many entries each window holds."""
    ones = expand(1, tuple(slide.length for slide in slides), None)
    if with_padding:
        ones = pad(ones, [(slide.padding, slide.padding) for slide in slides], fill=1)
        slides = [
            slide._replace(length=slide.length + 2 * slide.padding, padding=0) for slide in slides
        ]
    return reduce("add", unfold(ones, slides), _WITHIN)


def _for_each_window(x: Node) -> Node:
    """[..., *counts], in a shape that broadcasts with windows."""
    return unsqueeze(unsqueeze(x, -3), -3)


def _slides(
    x: Node,
    pooled: Shape,
    sizes: list[int],
    stride: list[int],
    padding: list[int],
    dilation: list[int],
) -> list[Slide]:
    return slides_of(x.shape[-2:], sizes, pooled[-2:], stride or sizes, dilation, padding)


def _even_slides(x: Node, pooled: Shape) -> list[Slide]:
    """Adaptive pooling's windows, if they are all alike."""
    slides = []
    for length, count in zip(x.shape[-2:], pooled[-2:], strict=True):
        stride = max(length // count, 1)
        size = length - (count - 1) * stride
        for index in range(count):
            start, stop = index * length // count, math.ceil((index + 1) * length / count)
            if (start, stop) != (index * stride, index * stride + size):
                raise Unsupported("adaptive pooling with windows of several sizes")
        slides.append(Slide(length, size, count, stride, dilation=1, padding=0))
    return slides
